//! The protocol of AMD's device libraries by default.
//!
//! **Order.** A wavefront pops a packet from the free stack, fills it, pushes it on the ready stack
//! with a release, and rings the doorbell. The host takes the whole ready stack with an acquire,
//! and clears each packet's pending bit with a release. The wavefront then frees the packet.
//!
//! **Back-pressure.** There is none. A wavefront never checks for an empty free stack, so there
//! must be a packet for each one that can run.
//!
//! **Other protocols.** Packet 0 is a decoy that is never free, so a write to it gives away code of
//! another protocol. Phased code takes the decoy's header and payload for its phases. They differ,
//! so that code writes nowhere, and only claims and releases a packet for ever. It takes the
//! doorbell for its bitmap of claims, where the server sees it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Answer, HEAD_WORDS, PAYLOAD_WORDS, Packets, Payload, address, answer_lanes, payloads};
use crate::dispatch::HostCallError;

const FREE_STACK: usize = 3;
const READY_STACK: usize = 4;
/// What phased code takes for its count of packets. The doorbell's first bit is always set.
const DECOY_PACKETS: u64 = 2;

/// A packet's link to the next, its active lanes, and its service with its control bits.
const HEADER_WORDS: usize = 3;
const PENDING: u64 = 1 << 32;
const WORDS_EACH: usize = HEADER_WORDS + PAYLOAD_WORDS;

type Header = [AtomicU64; HEADER_WORDS];

pub(in crate::dispatch::hostcall) struct Stacked<'a> {
    head: &'a [AtomicU64],
    payloads: &'a [Payload],
    headers: &'a [Header],
    doorbell: u64,
}

impl<'a> Stacked<'a> {
    pub(in crate::dispatch::hostcall) fn words_for(wavefronts: usize) -> usize {
        HEAD_WORDS + (1 + wavefronts.max(1)) * WORDS_EACH
    }

    /// `words` has a length that [`words_for`](Self::words_for) gave.
    pub(in crate::dispatch::hostcall) fn new(words: &'a [AtomicU64], doorbell: u64) -> Self {
        let (head, rest) = words.split_at(HEAD_WORDS);
        let (payload_words, headers) = rest.split_at(rest.len() / WORDS_EACH * PAYLOAD_WORDS);
        Self { head, payloads: payloads(payload_words), headers: headers.as_chunks().0, doorbell }
    }

    fn index_mask(&self) -> u64 {
        self.headers.len().next_power_of_two() as u64 - 1
    }

    /// The words that never change, with their values.
    fn constants(&self) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let pointers = [address(self.headers), address(self.payloads), self.doorbell];
        (self.head[..FREE_STACK].iter().zip(pointers))
            .chain(self.head[READY_STACK + 1..].iter().zip([self.index_mask(), DECOY_PACKETS, 0]))
            .chain(self.headers[0].iter().map(|word| (word, 0)))
            .chain(self.payloads[0][0].iter().map(|word| (word, !0)))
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

impl Packets for Stacked<'_> {
    fn initialise(&self) {
        // A link is a tag above an index, and 0 is null.
        let mut top = 0;
        for (index, [next, _, control]) in (0..).zip(self.headers).skip(1) {
            next.store(top, Relaxed);
            control.store(0, Relaxed);
            top = index;
        }
        self.head[FREE_STACK].store(top, Relaxed);
        self.head[READY_STACK].store(0, Relaxed);
        self.constants().for_each(|(word, value)| word.store(value, Relaxed));
    }

    fn has_calls(&self) -> bool {
        self.head[READY_STACK].load(Relaxed) != 0
    }

    fn is_intact(&self) -> bool {
        self.constants().all(|(word, value)| word.load(Relaxed) == value)
    }

    /// Oldest first. If the list is damaged anywhere, none of it can be trusted.
    fn take_ready(&self) -> Result<Vec<usize>, HostCallError> {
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

    fn answer(&self, index: usize, answer: Answer<'_>) -> Result<(), HostCallError> {
        let [_, active, control] = self.pending(index)?;
        let (active, service) = (active.load(Relaxed), control.load(Relaxed) as u32);
        answer_lanes(&self.payloads[index], active, service, answer)
    }

    fn resume(&self, index: usize) {
        let [.., control] = &self.headers[index];
        control.fetch_and(!PENDING, Release);
    }
}

#[cfg(test)]
mod tests;
