//! Queues that take packets as they are.

mod fault;
mod giving_back;
mod hardware;
mod mask;
mod mask_error;
mod pool;
mod registers;
mod rocr_queue;
mod scheduling;
mod shared;

use std::ops::Deref;

use hsa_aql::{Full, Packet, Ring, SharedRegisters};

pub use self::hardware::HardwareQueue;
pub(super) use self::mask::allowed_by_environment;
pub use self::mask_error::MaskError;
pub(crate) use self::pool::empty_queue_pools;
pub(super) use self::pool::ended_leases;
pub use self::scheduling::Priority;
pub use self::shared::SharedRawQueue;
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{format_as, process};

/// A user queue for packets that you build yourself. Nothing is checked or tracked.
///
/// Dropping it waits up to 100 ms for unfinished packets. After the drop, none of them runs.
pub struct RawQueue {
    ring: Ring<HardwareQueue>,
}

impl RawQueue {
    /// A queue on `gpu` with this many slots: a power of two, within the agent's limits.
    #[doc(alias = "hsa_queue_create")]
    pub fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        let queue = HardwareQueue::new(gpu, slots, None)?;
        let ((base, slots), write_index) = (queue.registers.ring(), queue.write_index());
        // SAFETY: this is the queue's own ring, and nobody else has its address.
        Ok(Self { ring: unsafe { Ring::new(queue, base, slots, write_index) } })
    }

    /// Publishes a packet and returns its id. Follow it with
    /// [`ring_doorbell`](Self::ring_doorbell).
    ///
    /// # Safety
    ///
    /// The packet is valid for this GPU. Everything that it leads to, such as code, arguments,
    /// buffers and signals, is mapped for the GPU and lives until the packet completes. What it
    /// does races with nothing. This process did not inherit the queue through `fork`.
    #[inline]
    pub unsafe fn push(&mut self, packet: impl Into<Packet>) -> Result<u64, Full> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.push(packet.into()) }
    }

    /// Makes sure that the GPU sees the packets pushed so far.
    #[inline]
    pub fn ring_doorbell(&mut self) {
        if process::is_forked() {
            return;
        }
        self.ring.ring_doorbell();
    }

    /// Whether the next `count` pushes will succeed. A free slot does not mean that its packet has
    /// completed.
    #[inline]
    pub fn has_room(&mut self, count: u32) -> bool {
        !process::is_forked() && self.ring.has_room(count)
    }

    /// The most packets that the ring holds, which is one less than its slots.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.ring.capacity()
    }

    /// The id that the next packet gets.
    #[inline]
    pub fn next_id(&self) -> u64 {
        self.ring.next_id()
    }
}

impl Deref for RawQueue {
    type Target = HardwareQueue;

    #[inline]
    fn deref(&self) -> &HardwareQueue {
        self.ring.registers()
    }
}

format_as!(Display for RawQueue, |queue| "{}", **queue);
format_as!(Debug for RawQueue, |queue| "RawQueue({queue})");
