//! A fetch of a slot that splits in two, as the firmware's can on an Intel host.
//!
//! The firmware may start to fetch any slot that the write index covers, with or without a doorbell.
//! Here the second half of each slot is read at that moment, and the header when it is valid.

use std::collections::VecDeque;

use super::packet::Words;

pub type Half = [u32; 8];

#[derive(Default)]
pub struct Tearing {
    /// The id after the last slot whose second half has been read.
    pub end: u64,
    /// The halves before that which have not been joined to a header.
    halves: VecDeque<Half>,
}

impl Tearing {
    pub fn push(&mut self, half: Half) {
        self.halves.push_back(half);
        self.end += 1;
    }

    /// Packet `id` as it was fetched, if its slot now holds `words`.
    pub fn join(&mut self, id: u64, mut words: Words) -> Words {
        let from_id_on = self.end.saturating_sub(id) as usize;
        self.halves.drain(..self.halves.len().saturating_sub(from_id_on));
        self.halves.pop_front().inspect(|half| words[8..].copy_from_slice(half));
        words
    }
}
