//! Lets the threads of one [`SharedRing`](crate::SharedRing) reserve slots without moving the write
//! index, so that the index never covers a slot whose body is unwritten.
//!
//! A thread reserves from a private index, writes its bodies, and leaves its headers here. Whichever
//! thread rings then publishes the finished packets that follow the write index without a gap.
//!
//! A foreign producer knows nothing of the private index. So this [ends](Reservations::end) before
//! the queue gets one.

use core::fmt;
use core::sync::atomic::Ordering;

use crate::packet::INVALID;
use crate::slot::Slots;
use crate::sync::{AtomicU32, AtomicU64, fence};
use crate::{Full, Packet, SharedRegisters};

/// The bit of the private index that says that it has gone out of use.
const ENDED: u64 = 1 << 63;

/// A private write index, from which threads reserve slots so that the real write index never
/// covers an unwritten packet. It works only while no other code writes packets to the queue. `H`
/// holds one word for each slot. See [`SharedRegisters::reservations`].
pub struct Reservations<H: ?Sized = dyn AsRef<[AtomicU32]> + Sync> {
    /// The id of the next packet, and [`ENDED`].
    next: AtomicU64,
    /// The write index as we last set it. Only the thread that rings uses this.
    published: AtomicU64,
    /// For each slot, the first word of a finished packet that is not yet published, or `INVALID`.
    headers: H,
}

impl<H: AsRef<[AtomicU32]>> Reservations<H> {
    /// For a queue whose write index is `write_index`. `headers` is as long as its ring.
    pub fn new(write_index: u64, headers: H) -> Self {
        headers.as_ref().iter().for_each(|header| header.store(INVALID, Ordering::Relaxed));
        Self { next: AtomicU64::new(write_index), published: AtomicU64::new(write_index), headers }
    }
}

impl Reservations {
    /// Stops using the private index: later pushes reserve by the real write index. Returns whether
    /// the real index covers all earlier pushes. Call it until it returns `true`: only then may
    /// other code write packets to the queue.
    pub fn end(&self, registers: &impl SharedRegisters) -> bool {
        registers.write_index() >= self.next.fetch_or(ENDED, Ordering::Relaxed) & !ENDED
    }

    /// Reserves `count` free slots and returns the first id, or `None` after the end.
    #[inline]
    pub(crate) fn reserve(
        &self,
        count: u64,
        capacity: u64,
        registers: &impl SharedRegisters,
    ) -> Result<Option<u64>, Full> {
        let mut start = self.next.load(Ordering::Relaxed);
        while start & ENDED == 0 {
            // Acquire: the processor has finished with a slot before we write it again.
            if start + count > registers.read_index() + capacity {
                return Err(Full);
            }
            let order = Ordering::Relaxed;
            match self.next.compare_exchange(start, start + count, order, order) {
                Ok(_) => return Ok(Some(start)),
                Err(found) => start = found,
            }
        }
        // The write index is no use until the last private reservation has been published.
        if registers.write_index() >= start & !ENDED { Ok(None) } else { Err(Full) }
    }

    /// Notes that the body of packet `id` has been written.
    #[inline]
    pub(crate) fn finish(&self, id: u64, packet: &Packet) {
        // Release: the thread that publishes the packet passes its body on.
        self.header(id).store(packet.first, Ordering::Release);
    }

    /// Publishes the finished packets up to the first gap. Returns the id after them, if there are
    /// any.
    ///
    /// # Safety
    ///
    /// `slots` and `registers` are the queue's. Calls take turns, and each sees the one before.
    #[inline]
    pub(crate) unsafe fn publish(
        &self,
        slots: &Slots,
        registers: &impl SharedRegisters,
    ) -> Option<u64> {
        // The ring's spare slot is always a gap.
        let start = self.published.load(Ordering::Relaxed);
        let end = (start..).find(|&id| self.header(id).load(Ordering::Acquire) == INVALID)?;
        if end == start {
            return None;
        }
        self.published.store(end, Ordering::Relaxed);
        // Release: whoever sees the new write index sees the bodies too.
        fence(Ordering::Release);
        // SAFETY: nobody else moves the index before it covers every private reservation.
        unsafe { registers.set_write_index(end) };
        for id in start..end {
            let first = self.header(id).load(Ordering::Relaxed);
            // Cleared first, since the slot can be reserved again as soon as its packet is taken.
            self.header(id).store(INVALID, Ordering::Relaxed);
            // SAFETY: `finish` was given this word after the body.
            unsafe { slots.write_header(id, first) };
        }
        Some(end)
    }

    #[inline]
    fn header(&self, id: u64) -> &AtomicU32 {
        let headers = self.headers.as_ref();
        &headers[id as usize & (headers.len() - 1)]
    }
}

impl<H: ?Sized> fmt::Debug for Reservations<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservations").field("published", &self.published).finish_non_exhaustive()
    }
}
