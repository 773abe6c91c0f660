//! A raw queue with many producers.

use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU32;

use hsa_aql::{Full, NoRoom, Packet, Reservations, SharedRing};
use hsa_sys::hsa_queue_t;

use super::HardwareQueue;
use crate::Result;
use crate::agents::Agent;
use crate::hsa::format_as;

/// A [`RawQueue`](super::RawQueue) that threads share, with each other and with foreign producers
/// such as HIP. No push takes a lock, and each push rings the doorbell if needed.
pub struct SharedRawQueue {
    ring: SharedRing<HardwareQueue>,
}

impl SharedRawQueue {
    /// A queue on `gpu` with this many slots: a power of two, within the agent's limits.
    ///
    /// Dropping it waits up to 100 ms for unfinished packets. After the drop, none of them runs.
    pub fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        let mut queue = HardwareQueue::new(gpu, slots, None)?;
        let headers = Box::from_iter((0..slots).map(|_| AtomicU32::default()));
        queue.reservations = Some(Box::new(Reservations::new(queue.first_id, headers)));
        Ok(Self::on(queue))
    }

    /// The cooperative queue of `gpu`: the queue whose kernels get the whole GPU and its global
    /// wave sync. A process has one, which it shares with HIP, and ROCr chooses its size.
    ///
    /// ROCr also handles its errors: it prints the error and aborts the process, or with
    /// `HSA_ENABLE_QUEUE_FAULT_MESSAGE=0` stops the queue silently.
    #[doc(alias = "HSA_QUEUE_TYPE_COOPERATIVE")]
    pub fn cooperative(gpu: &Agent) -> Result<Self> {
        HardwareQueue::cooperative(gpu).map(Self::on)
    }

    /// Becomes one more producer of a queue that someone else owns and destroys.
    ///
    /// # Safety
    ///
    /// `raw` is a queue of `gpu` for many producers, and outlives the result. Each of them reserves
    /// its slots by an atomic change of the write index, which a `RawQueue` does not.
    pub unsafe fn borrow_raw(gpu: &Agent, raw: *mut hsa_queue_t) -> Self {
        // SAFETY: the caller's promise.
        Self::on(unsafe { HardwareQueue::borrow(gpu, raw) })
    }

    fn on(queue: HardwareQueue) -> Self {
        let (base, slots) = queue.registers.ring();
        // SAFETY: this is the queue's own ring. Any other producer is HIP, or was added by an
        // unsafe call on the raw handle. Getting that handle ends the reservations.
        Self { ring: unsafe { SharedRing::new(queue, base, slots) } }
    }

    /// Submits a packet and returns its id.
    ///
    /// # Safety
    ///
    /// As for [`RawQueue::push`](super::RawQueue::push).
    #[inline]
    pub unsafe fn push(&self, packet: impl Into<Packet>) -> Result<u64, Full> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.push(packet.into()) }
    }

    /// Submits all of `packets` or none, with no other producer's between them, and returns their
    /// ids.
    ///
    /// # Safety
    ///
    /// As for [`RawQueue::push`](super::RawQueue::push), for each packet.
    #[inline]
    pub unsafe fn push_all(&self, packets: &[Packet]) -> Result<Range<u64>, NoRoom> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.push_all(packets) }
    }

    /// The most packets that the ring holds, which is one less than its slots.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.ring.capacity()
    }
}

impl Deref for SharedRawQueue {
    type Target = HardwareQueue;

    #[inline]
    fn deref(&self) -> &HardwareQueue {
        self.ring.registers()
    }
}

format_as!(Display for SharedRawQueue, |queue| "{}", **queue);
format_as!(Debug for SharedRawQueue, |queue| "SharedRawQueue({queue})");
