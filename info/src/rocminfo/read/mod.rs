//! Finds rocminfo's reports among other text.

mod draft;
mod marker;

use anyhow::Result;

use self::draft::Draft;
use self::marker::Marker;
use crate::paste::Reading;

/// The fullest report in `lines`, which have lost their indentation, quotes and colours. Unless
/// `ends_whole`, the last line may have been cut short.
pub fn read<'a>(lines: impl Iterator<Item = &'a str>, ends_whole: bool) -> Result<Option<Reading>> {
    let mut lines = lines.peekable();
    let mut found = Found::default();
    let mut open: Option<Draft> = None;
    while let Some(line) = lines.next() {
        let next = lines.peek().copied();
        let marker = Marker::of(line, next.unwrap_or_default());
        if marker.opens_report() && !open.as_ref().is_some_and(|draft| draft.goes_on_with(marker)) {
            found.add(open.replace(Draft::default()));
        }
        if let Some(draft) = &mut open {
            match marker {
                Marker::Other if next.is_none() && !ends_whole => draft.take_unknown(line),
                _ => draft.take(marker, line)?,
            }
        }
    }
    found.add(open);
    Ok(found.fullest.map(|draft| Reading {
        report: draft.finish(),
        reports: found.count.max(1),
        damage: None,
    }))
}

#[derive(Default)]
struct Found {
    fullest: Option<Draft>,
    /// Leaves out excerpts, such as the `rocminfo | grep Name` that bug templates ask for.
    count: usize,
}

impl Found {
    fn add(&mut self, draft: Option<Draft>) {
        let Some(draft) = draft.filter(|draft| draft.known_lines > 0) else { return };
        self.count += usize::from(!draft.is_excerpt());
        if self.fullest.as_ref().is_none_or(|fullest| draft.known_lines > fullest.known_lines) {
            self.fullest = Some(draft);
        }
    }
}
