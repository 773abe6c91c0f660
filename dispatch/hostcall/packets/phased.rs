//! The protocol of device libraries that were built with `USE_NEW_HOSTCALL_IMPL`.
//!
//! **Order.** Each packet has two phases of 32 bits, the device's and the host's, and holds a call
//! while they differ. A wavefront claims a packet in a bitmap, fills it, and flips the device's
//! phase with a release. The host answers, and makes its own phase equal with a release.
//!
//! A wavefront does not ring the doorbell if any of its module has just done so, even on another
//! queue. So the host must poll.
//!
//! **Back-pressure.** A wavefront spins until it finds a free packet.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Answer, HEAD_WORDS, PAYLOAD_WORDS, Packets, Payload, address, answer_lanes, payloads};
use crate::dispatch::HostCallError;

/// One thread serves them all, so more packets would only lengthen each poll.
const MOST_PACKETS: usize = 1024;
/// A packet's payload, its active lanes, its service, and its two phases.
const WORDS_EACH: usize = PAYLOAD_WORDS + 3;

pub(in crate::dispatch::hostcall) struct Phased<'a> {
    head: &'a [AtomicU64],
    payloads: &'a [Payload],
    headers: &'a [[AtomicU64; 2]],
    /// Each word has the phases of two packets.
    device_phases: &'a [AtomicU64],
    host_phases: &'a [AtomicU64],
    doorbell: u64,
    claims: u64,
}

impl<'a> Phased<'a> {
    /// The size of the bitmap in which wavefronts claim packets.
    pub(in crate::dispatch::hostcall) const CLAIM_BYTES: usize = MOST_PACKETS / 8;

    pub(in crate::dispatch::hostcall) fn words_for(wavefronts: usize) -> usize {
        HEAD_WORDS + wavefronts.clamp(1, MOST_PACKETS).next_multiple_of(2) * WORDS_EACH
    }

    /// `words` has a length that [`words_for`](Self::words_for) gave. `claims` is the address of a
    /// bitmap of zeros, which only the device uses.
    pub(in crate::dispatch::hostcall) fn new(
        words: &'a [AtomicU64],
        doorbell: u64,
        claims: u64,
    ) -> Self {
        let (head, rest) = words.split_at(HEAD_WORDS);
        let count = rest.len() / WORDS_EACH;
        let (payload_words, rest) = rest.split_at(count * PAYLOAD_WORDS);
        let (headers, phases) = rest.split_at(count * 2);
        let (device_phases, host_phases) = phases.split_at(count / 2);
        let (payloads, headers) = (payloads(payload_words), headers.as_chunks().0);
        Self { head, payloads, headers, device_phases, host_phases, doorbell, claims }
    }

    fn head(&self) -> [u64; HEAD_WORDS] {
        let [device, host] = [self.device_phases, self.host_phases].map(address);
        let (headers, payloads) = (address(self.headers), address(self.payloads));
        [device, host, self.claims, headers, payloads, self.doorbell, self.headers.len() as u64, 0]
    }

    /// The bits in which the phases differ, for each pair of packets.
    fn differences(&self) -> impl Iterator<Item = u64> {
        (self.device_phases.iter().zip(self.host_phases))
            .map(|(device, host)| device.load(Acquire) ^ host.load(Relaxed))
    }
}

impl Packets for Phased<'_> {
    fn initialise(&self) {
        self.device_phases.iter().chain(self.host_phases).for_each(|word| word.store(0, Relaxed));
        self.head.iter().zip(self.head()).for_each(|(word, value)| word.store(value, Relaxed));
    }

    fn has_calls(&self) -> bool {
        self.differences().any(|bits| bits != 0)
    }

    fn is_intact(&self) -> bool {
        self.head.iter().map(|word| word.load(Relaxed)).eq(self.head())
    }

    fn take_ready(&self) -> Result<Vec<usize>, HostCallError> {
        let phases = self.differences().flat_map(|bits| [bits as u32, (bits >> 32) as u32]);
        Ok(phases.enumerate().filter(|(_, bits)| *bits != 0).map(|(index, _)| index).collect())
    }

    fn answer(&self, index: usize, answer: Answer<'_>) -> Result<(), HostCallError> {
        let [active, service] = self.headers[index].each_ref().map(|word| word.load(Relaxed));
        answer_lanes(&self.payloads[index], active, service as u32, answer)
    }

    fn resume(&self, index: usize) {
        let (device, host) = (&self.device_phases[index / 2], &self.host_phases[index / 2]);
        let own_half = u64::from(u32::MAX) << (index % 2 * 32);
        host.store(host.load(Relaxed) & !own_half | device.load(Relaxed) & own_half, Release);
    }
}
