//! Joins the packets of the host call `printf` into messages.
//!
//! A work-item sends a descriptor and up to seven words at a time, and takes its next descriptor
//! from the reply. A whole message is a word that names the stream, the format, and the arguments.

use std::collections::BTreeMap;

use super::{Printed, StandardStream, limits, text};
use crate::dispatch::PrintfError;

const BEGIN: u64 = 1 << 0;
const END: u64 = 1 << 1;
const COUNT_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;
const BELOW_ID: u64 = (1 << ID_SHIFT) - 1;

/// The id that a message has after an error, so that its later packets are dropped silently.
const REFUSED: u64 = u64::MAX >> ID_SHIFT;

/// Room for a short format and its arguments, so that later packets need no reallocation.
const USUAL_WORDS: usize = 16;

/// What `printf` returns after an error.
const FAILED: u64 = -1i64 as u64;

/// The calls of `printf` that work-items have begun and not ended.
#[derive(Debug, Default)]
pub struct Messages {
    /// The words so far, by id. No id is used twice, so a stale id cannot reach a new message.
    pub(super) open: BTreeMap<u64, Vec<u64>>,
    last_id: u64,
    pub(super) held_bytes: usize,
}

impl Messages {
    /// Takes one work-item's part of a packet. Returns the words that replace its first two, and
    /// the message if this ended it. Each message gives one result at most.
    pub fn receive(&mut self, lane: [u64; 8]) -> ([u64; 2], Option<Result<Printed, PrintfError>>) {
        let [descriptor, words @ ..] = lane;
        let words = &words[..(descriptor >> COUNT_SHIFT) as usize % 8];
        let id = (descriptor & BEGIN == 0).then_some(descriptor >> ID_SHIFT);
        let ends = descriptor & END != 0;
        let continuing = |id| id << ID_SHIFT | descriptor & BELOW_ID & !BEGIN;
        let refusal = if ends { FAILED } else { continuing(REFUSED) };

        let (reply, outcome) = match (id != Some(REFUSED)).then(|| self.append(id, words)) {
            None => (refusal, None),
            Some(Err(error)) => (refusal, Some(Err(error))),
            Some(Ok(id)) if !ends => (continuing(id), None),
            Some(Ok(id)) => {
                let printed = print(&self.close(id));
                (printed.as_ref().map_or(FAILED, |it| it.bytes.len() as u64), Some(printed))
            }
        };
        ([reply, lane[1]], outcome)
    }

    /// Adds to the message `id`, or to a new one, and returns its id. An error closes it.
    fn append(&mut self, id: Option<u64>, words: &[u64]) -> Result<u64, PrintfError> {
        let id = id.map_or_else(|| self.begin(), Ok)?;
        let message = self.open.get_mut(&id).ok_or(PrintfError::UnknownMessage { id })?;
        message.extend_from_slice(words);
        self.held_bytes += size_of_val(words);
        limits::MESSAGE
            .check(size_of_val(&message[..]))
            .and(limits::HELD.check(self.held_bytes))
            .inspect_err(|_| drop(self.close(id)))?;
        Ok(id)
    }

    fn begin(&mut self) -> Result<u64, PrintfError> {
        limits::OPEN.check(self.open.len() + 1)?;
        // 56 bits last for centuries.
        self.last_id += 1;
        self.open.insert(self.last_id, Vec::with_capacity(USUAL_WORDS));
        Ok(self.last_id)
    }

    fn close(&mut self, id: u64) -> Vec<u64> {
        let message = self.open.remove(&id).unwrap_or_default();
        self.held_bytes -= size_of_val(&message[..]);
        message
    }
}

fn print(message: &[u64]) -> Result<Printed, PrintfError> {
    let (stream, rest) = match *message {
        [0, ref rest @ ..] => (StandardStream::Output, rest),
        [1, ref rest @ ..] => (StandardStream::Error, rest),
        [control, ..] => return Err(PrintfError::UnknownStream { control }),
        [] => return Err(PrintfError::UnterminatedFormat),
    };
    let mut bytes = Vec::new();
    text::print_inline(bytemuck::cast_slice(rest), &mut bytes)?;
    Ok(Printed { stream, bytes })
}
