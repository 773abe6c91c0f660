//! The buffers through which wavefronts call the host, as AMD's device libraries lay them out.
//!
//! A call is a packet: a service, the active lanes, and eight words from each lane. The two
//! protocols differ in how a wavefront finds a free packet, and hands it over.
//!
//! **Threads.** Any number of wavefronts, and one host thread.
//!
//! **Trust.** A kernel can write anything anywhere in a buffer, at any time. So it is only ever
//! seen as atomics, and the pointers in its head are never followed.

mod phased;
mod stacked;

use std::array;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub(super) use self::phased::Phased;
pub(super) use self::stacked::Stacked;
use crate::dispatch::HostCallError;

/// Both heads are padded to this, which keeps the payloads aligned.
const HEAD_WORDS: usize = 8;
/// Wavefronts of 32 have the same payload.
const LANES: usize = 64;
const LANE_WORDS: usize = 8;
const PAYLOAD_WORDS: usize = LANES * LANE_WORDS;

/// What one work-item sends.
pub(super) type Request = [u64; LANE_WORDS];
/// What it gets back.
pub(super) type Reply = [u64; 2];
/// Replies to one work-item, given the service that it called.
pub(super) type Answer<'a> = &'a mut dyn FnMut(u32, Request) -> Result<Reply, HostCallError>;

type Payload = [[AtomicU64; LANE_WORDS]; LANES];

/// The host's side of a protocol.
pub(super) trait Packets {
    /// Makes every packet free. The device finds the buffer where the host does.
    fn initialise(&self);

    /// Whether a wavefront waits for the host.
    fn has_calls(&self) -> bool;

    /// Whether the words that no wavefront of this protocol writes are as the host set them.
    fn is_intact(&self) -> bool;

    /// Takes the packets that wait for the host.
    fn take_ready(&self) -> Result<Vec<usize>, HostCallError>;

    /// Has `answer` reply to each active lane of a packet. The wavefront is left waiting.
    fn answer(&self, index: usize, answer: Answer<'_>) -> Result<(), HostCallError>;

    /// Lets the wavefront of an [answered](Self::answer) packet go on.
    fn resume(&self, index: usize);
}

fn payloads(words: &[AtomicU64]) -> &[Payload] {
    words.as_chunks().0.as_chunks().0
}

fn address<T>(items: &[T]) -> u64 {
    items.as_ptr().addr() as u64
}

fn answer_lanes(
    payload: &Payload,
    active: u64,
    service: u32,
    answer: Answer<'_>,
) -> Result<(), HostCallError> {
    for (_, lane) in (0..).zip(payload).filter(|(number, _)| active >> number & 1 == 1) {
        let reply = answer(service, array::from_fn(|word| lane[word].load(Relaxed)))?;
        lane.iter().zip(reply).for_each(|(word, value)| word.store(value, Relaxed));
    }
    Ok(())
}
