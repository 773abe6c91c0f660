//! Finds rocminfo's reports among other text.

mod cursor;
mod draft;
mod marker;

use std::str::Lines;

use anyhow::Result;

use self::draft::Draft;
use self::marker::Marker;
use crate::paste::Choice;

/// Offers each report in `text`, which has lost its indentation, quotes and colours. Unless
/// `ends_whole`, the last line may have been cut short.
pub fn read(text: &str, ends_whole: bool, choice: &mut Choice) -> Result<()> {
    let mut lines = Marked::new(text);
    let mut open: Option<(Draft, usize)> = None;
    let mut close = |open: Option<(Draft, usize)>| {
        open.and_then(|(draft, start)| draft.finish(start)).map(|found| choice.offer(found))
    };
    for number in 1.. {
        let Some((marker, line)) = lines.next() else { break };
        if marker.opens_report() && !open.as_ref().is_some_and(|open| open.0.goes_on_with(marker)) {
            close(open.replace((Draft::default(), number)));
        }
        let Some((draft, _)) = &mut open else { continue };
        if marker == Marker::Other && lines.following.is_none() && !ends_whole {
            draft.take_unknown(line);
        } else {
            draft.take(marker, line, || lines.clone().next_agent())?;
        }
    }
    close(open);
    Ok(())
}

/// Lines with their markers.
#[derive(Clone)]
struct Marked<'a> {
    following: Option<&'a str>,
    rest: Lines<'a>,
}

impl<'a> Marked<'a> {
    fn new(text: &'a str) -> Self {
        let mut rest = text.lines();
        Self { following: rest.next(), rest }
    }

    /// The number in the next heading, if that is an agent's.
    fn next_agent(mut self) -> Option<u64> {
        match self.find(|&(marker, _)| marker.opens_report() || marker == Marker::Done)? {
            (Marker::Agent(number), _) => Some(number),
            _ => None,
        }
    }
}

impl<'a> Iterator for Marked<'a> {
    type Item = (Marker<'a>, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        let line = std::mem::replace(&mut self.following, self.rest.next())?;
        Some((Marker::of(line, self.following.unwrap_or_default()), line))
    }
}
