//! The ring of a queue that has many producers, not all of them ours.
//!
//! **Threads.** Any thread can push, and none waits for another. The packet processor does wait: it
//! stops at a slot that is reserved and not yet filled. So no caller's code runs in between.
//!
//! **Back-pressure.** Slots are reserved by compare-and-swap, and only if they are free, since a
//! reservation cannot be undone. A foreign producer may instead add to the write index and then
//! wait for its slot. The ring is then full for us until that one has had its turn.
//!
//! **The doorbell.** If each producer rang for itself, a late one would take the doorbell back to a
//! lower id. The specification allows that, but ROCr passes the value straight to firmware. So one
//! thread at a time rings, for all that ask meanwhile, with the highest id so far. Our values then
//! never fall, and each packet is followed by a ring that its header is visible to, which a
//! processor needs that has stopped at its slot. Foreign producers ring as they please.

use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::Ordering;

use crate::slot::Slots;
use crate::sync::AtomicU64;
use crate::{Full, Packet, SharedRegisters};

/// Why none of several packets was pushed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoRoom {
    /// The ring has too few free slots now. Try again.
    Full,
    /// The ring never holds so many.
    TooMany {
        /// The most that it holds.
        capacity: u64,
    },
}

impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => Full.fmt(f),
            Self::TooMany { capacity } => write!(f, "the queue holds only {capacity} packets"),
        }
    }
}

impl core::error::Error for NoRoom {}

/// A producer that threads share, on a queue that may have others.
#[derive(Debug)]
pub struct SharedRing<R> {
    registers: R,
    slots: Slots,
    /// The highest id that we have published.
    highest: AtomicU64,
    /// Requests for the doorbell that no ring has answered. Whoever raises it from 0 rings.
    requests: AtomicU64,
}

impl<R: SharedRegisters> SharedRing<R> {
    /// Becomes a producer of a queue.
    ///
    /// # Safety
    ///
    /// `base` is the 64-byte-aligned ring of the queue that `registers` controls, with `slots`
    /// slots, which is a power of two above 1. It outlives the result. Every other producer
    /// reserves its slots by an atomic change of the write index.
    pub unsafe fn new(registers: R, base: NonNull<u8>, slots: u32) -> Self {
        // SAFETY: the caller's promise.
        let slots = unsafe { Slots::new(base, slots) };
        Self { registers, slots, highest: AtomicU64::new(0), requests: AtomicU64::new(0) }
    }

    /// The queue's registers.
    pub fn registers(&self) -> &R {
        &self.registers
    }

    /// The most packets that the ring holds. One slot stays spare, as it does under HIP.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.slots.capacity()
    }

    /// Publishes a packet, sees to the doorbell, and returns the packet's id.
    ///
    /// # Safety
    ///
    /// As for [`Ring::push`](crate::Ring::push).
    #[inline]
    pub unsafe fn push(&self, packet: Packet) -> Result<u64, Full> {
        // SAFETY: the caller's promise.
        unsafe { self.push_all(&[packet]) }.map(|ids| ids.start).map_err(|_| Full)
    }

    /// Publishes all of `packets` or none, with no other producer's between them. It sees to the
    /// doorbell, and returns their ids.
    ///
    /// # Safety
    ///
    /// As for [`Ring::push`](crate::Ring::push), for each packet.
    #[inline]
    pub unsafe fn push_all(&self, packets: &[Packet]) -> Result<Range<u64>, NoRoom> {
        let count = packets.len() as u64;
        if count > self.capacity() {
            return Err(NoRoom::TooMany { capacity: self.capacity() });
        }
        let mut start = self.registers.write_index();
        if count == 0 {
            return Ok(start..start);
        }
        loop {
            // Acquire: the processor has finished with a slot before we write it again. An old
            // `start` errs towards room, which the swap then finds out.
            if start + count > self.registers.read_index() + self.capacity() {
                return Err(NoRoom::Full);
            }
            // SAFETY: the slots are filled below.
            match unsafe { self.registers.compare_and_swap_write_index(start, start + count) } {
                found if found == start => break,
                found => start = found,
            }
        }
        for (id, &packet) in (start..).zip(packets) {
            // SAFETY: the swap has made these ids ours, and their slots were free before it.
            unsafe {
                self.slots.write_body(id, packet);
                self.registers.order_stores();
                self.slots.write_header(id, packet.first);
            }
        }
        self.announce(start + count - 1);
        Ok(start..start + count)
    }

    /// Has the doorbell rung after this call began, with `id` or higher.
    #[inline]
    fn announce(&self, id: u64) {
        // Release: a ringer that takes this id ahead of our request sees its header too.
        self.highest.fetch_max(id, Ordering::Release);
        // Release gives the ringer our headers and id. Acquire puts our ring after the last one's.
        if self.requests.fetch_add(1, Ordering::AcqRel) != 0 {
            return;
        }
        let mut answered = 1;
        while answered != 0 {
            // SAFETY: that packet is published, and every producer rings after it publishes.
            unsafe { self.registers.ring_doorbell(self.highest.load(Ordering::Acquire)) };
            // Acquire takes in the requests that came meanwhile. Release is for the next ringer.
            answered = self.requests.fetch_sub(answered, Ordering::AcqRel) - answered;
        }
    }
}
