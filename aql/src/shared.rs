//! The ring of a queue that has many producers, not all of them ours.
//!
//! **Threads.** Any thread can push, and none waits for another. The packet processor does wait: it
//! stops at a slot that is reserved and not yet filled. So no caller's code runs in between.
//!
//! **Order.** While the queue has no foreign producer, slots are reserved from a [private
//! index](crate::Reservations), and the write index follows the bodies. A foreign producer reserves
//! by the write index, so from then on we must too.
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
use crate::{Full, Packet, Reservations, SharedRegisters};

/// Why none of several packets was pushed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoRoom {
    /// The ring has too few free slots now. Try again.
    Full,
    /// There are more packets than the ring can ever hold.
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

/// Writes packets to a queue's ring from any number of threads. The queue may have other producers
/// too.
#[derive(Debug)]
pub struct SharedRing<R> {
    registers: R,
    slots: Slots,
    /// The id after the highest that we have published, or 0.
    end: AtomicU64,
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
    ///
    /// If `registers` has [reservations](SharedRegisters::reservations), they were made for this
    /// queue as it is now, and no other producer starts before they have ended.
    pub unsafe fn new(registers: R, base: NonNull<u8>, slots: u32) -> Self {
        // SAFETY: the caller's promise.
        let slots = unsafe { Slots::new(base, slots) };
        Self { registers, slots, end: AtomicU64::new(0), requests: AtomicU64::new(0) }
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

    /// Publishes a packet, rings the doorbell if needed, and returns the packet's id.
    ///
    /// # Safety
    ///
    /// As for [`Ring::push`](crate::Ring::push).
    #[inline]
    pub unsafe fn push(&self, packet: Packet) -> Result<u64, Full> {
        // SAFETY: the caller's promise.
        unsafe { self.push_all(&[packet]) }.map(|ids| ids.start).map_err(|_| Full)
    }

    /// Publishes all of `packets` or none, with no other producer's between them. It rings the
    /// doorbell if needed, and returns their ids.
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
        if count == 0 {
            let next = self.registers.write_index();
            return Ok(next..next);
        }
        if let Some(private) = self.registers.reservations()
            && let Some(start) =
                private.reserve(count, self.capacity(), &self.registers).or(Err(NoRoom::Full))?
        {
            // SAFETY: these ids are ours, and their slots are free.
            unsafe { self.write_bodies(start, packets) };
            (start..).zip(packets).for_each(|(id, packet)| private.finish(id, packet));
            self.announce();
            return Ok(start..start + count);
        }
        let start = self.reserve_by_write_index(count)?;
        // SAFETY: the swap has made these ids ours, and their slots were free before it.
        unsafe {
            self.write_bodies(start, packets);
            (start..).zip(packets).for_each(|(id, it)| self.slots.write_header(id, it.first));
        }
        // Release: a ringer that takes this id ahead of our request sees its header too.
        self.end.fetch_max(start + count, Ordering::Release);
        self.announce();
        Ok(start..start + count)
    }

    /// Returns the first of `count` ids, whose slots the caller must fill.
    #[inline]
    fn reserve_by_write_index(&self, count: u64) -> Result<u64, NoRoom> {
        let mut start = self.registers.write_index();
        loop {
            // Acquire: the processor has finished with a slot before we write it again. An old
            // `start` errs towards room, which the swap then finds out.
            if start + count > self.registers.read_index() + self.capacity() {
                return Err(NoRoom::Full);
            }
            // SAFETY: the one caller fills the slots.
            match unsafe { self.registers.compare_and_swap_write_index(start, start + count) } {
                found if found == start => return Ok(start),
                found => start = found,
            }
        }
    }

    /// # Safety
    ///
    /// The caller has reserved the ids from `start` on.
    #[inline]
    unsafe fn write_bodies(&self, start: u64, packets: &[Packet]) {
        // SAFETY: the caller's promise.
        (start..).zip(packets).for_each(|(id, &it)| unsafe { self.slots.write_body(id, it) });
        self.registers.order_stores();
    }

    /// Has the finished packets published, and the doorbell rung for them, after this call began.
    #[inline]
    fn announce(&self) {
        // Release gives the ringer our headers and id. Acquire puts our ring after the last one's.
        if self.requests.fetch_add(1, Ordering::AcqRel) != 0 {
            return;
        }
        let mut answered = 1;
        while answered != 0 {
            // SAFETY: one thread at a time is in this loop, and `requests` orders their turns.
            let publish = |it: &Reservations| unsafe { it.publish(&self.slots, &self.registers) };
            if let Some(end) = self.registers.reservations().and_then(publish) {
                self.end.fetch_max(end, Ordering::Relaxed);
            }
            if let Some(last) = self.end.load(Ordering::Acquire).checked_sub(1) {
                // SAFETY: that packet is published, and every producer rings after it publishes.
                unsafe { self.registers.ring_doorbell(last) };
            }
            // Acquire takes in the requests that came meanwhile. Release is for the next ringer.
            answered = self.requests.fetch_sub(answered, Ordering::AcqRel) - answered;
        }
    }
}
