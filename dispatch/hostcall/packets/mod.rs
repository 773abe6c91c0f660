//! The buffer through which wavefronts call the host, as AMD's device libraries lay it out.
//!
//! **Threads.** Any number of wavefronts, and one host thread.
//!
//! **Order.** A wavefront pops a packet from the free stack, fills it, pushes it on the ready stack
//! with a release, and rings the doorbell. The host takes the whole ready stack with an acquire,
//! and clears each packet's pending bit with a release. The wavefront then frees the packet.
//!
//! **Back-pressure.** There is none. A wavefront never checks for an empty free stack, so there
//! must be a packet for each one that can run.
//!
//! **Trust.** A kernel can write anything anywhere in the buffer, at any time. So it is only ever
//! seen as atomics, and the pointers and the mask in its head are never read back.

use std::array;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::dispatch::HostCallError;

/// The head's six words, and two zeros that keep the payloads aligned. AMD's phased protocol takes
/// the first zero for its count of packets, which keeps it from writing all over the doorbell.
const HEAD_WORDS: usize = 8;
const READY_STACK: usize = 4;

/// A packet's link to the next, its active lanes, and its service with its control bits.
const HEADER_WORDS: usize = 3;
const PENDING: u64 = 1 << 32;

/// Wavefronts of 32 have the same payload.
const LANES: usize = 64;
const LANE_WORDS: usize = 8;

/// What one work-item sends.
pub(super) type Request = [u64; LANE_WORDS];
/// What it gets back.
pub(super) type Reply = [u64; 2];

type Header = [AtomicU64; HEADER_WORDS];
type Lane = [AtomicU64; LANE_WORDS];

pub(super) struct Packets<'a> {
    head: &'a [AtomicU64],
    payloads: &'a [[Lane; LANES]],
    headers: &'a [Header],
}

impl<'a> Packets<'a> {
    const WORDS_EACH: usize = HEADER_WORDS + LANES * LANE_WORDS;

    pub(super) const fn words_for(count: usize) -> usize {
        HEAD_WORDS + count * Self::WORDS_EACH
    }

    /// `words` has the length that [`words_for`](Self::words_for) gave for one packet or more.
    pub(super) fn new(words: &'a [AtomicU64]) -> Self {
        let (head, rest) = words.split_at(HEAD_WORDS);
        let (payloads, headers) = rest.split_at(rest.len() / Self::WORDS_EACH * LANES * LANE_WORDS);
        Self {
            head,
            payloads: payloads.as_chunks().0.as_chunks().0,
            headers: headers.as_chunks().0,
        }
    }

    /// Makes every packet free. The device finds the buffer where the host does.
    pub(super) fn initialise(&self, doorbell: u64) {
        // A link is a tag above an index, and 0 is null. The tag tells packet 0 from null.
        let tag = self.index_mask() + 1;
        let mut top = 0;
        for (index, [next, _, control]) in (0..).zip(self.headers) {
            next.store(top, Relaxed);
            control.store(0, Relaxed);
            top = tag | index;
        }
        let headers = self.headers.as_ptr().addr() as u64;
        let payloads = self.payloads.as_ptr().addr() as u64;
        let head = [headers, payloads, doorbell, top, 0, self.index_mask(), 0, 0];
        self.head.iter().zip(head).for_each(|(word, value)| word.store(value, Relaxed));
    }

    fn index_mask(&self) -> u64 {
        self.headers.len().next_power_of_two() as u64 - 1
    }

    /// Takes the packets that wait for the host, oldest first. If the list is damaged anywhere,
    /// none of it can be trusted.
    pub(super) fn take_ready(&self) -> Result<Vec<usize>, HostCallError> {
        let (mut link, mut ready) = (self.head[READY_STACK].swap(0, Acquire), Vec::new());
        while link != 0 {
            let index = (link & self.index_mask()) as usize;
            let [next, ..] = self.pending(index)?;
            if ready.len() == self.headers.len() {
                return Err(HostCallError::EndlessList);
            }
            ready.push(index);
            link = next.load(Relaxed);
        }
        ready.reverse();
        Ok(ready)
    }

    /// Has `answer` reply to each active lane of a packet, given its service, and then lets the
    /// wavefront go on. After an error the wavefront is left waiting.
    pub(super) fn serve(
        &self,
        index: usize,
        mut answer: impl FnMut(u32, Request) -> Result<Reply, HostCallError>,
    ) -> Result<(), HostCallError> {
        let [_, active, control] = self.pending(index)?;
        let (active, service) = (active.load(Relaxed), control.load(Relaxed) as u32);
        for (_, lane) in (0..).zip(&self.payloads[index]).filter(|(n, _)| active >> n & 1 == 1) {
            let reply = answer(service, array::from_fn(|word| lane[word].load(Relaxed)))?;
            lane.iter().zip(reply).for_each(|(word, value)| word.store(value, Relaxed));
        }
        control.fetch_and(!PENDING, Release);
        Ok(())
    }

    fn pending(&self, index: usize) -> Result<&Header, HostCallError> {
        match self.headers.get(index) {
            None => Err(HostCallError::NoSuchPacket { index, packets: self.headers.len() }),
            Some([.., control]) if control.load(Relaxed) & PENDING == 0 => {
                Err(HostCallError::IdlePacket { index })
            }
            Some(header) => Ok(header),
        }
    }
}

#[cfg(test)]
mod tests;
