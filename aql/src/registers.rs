//! What a ring needs of its queue besides the slots.

use crate::Reservations;

/// A queue's indices and doorbell. Under ROCr these are calls, which profilers intercept.
pub trait Registers {
    /// The id of the first packet that has not been taken, with acquire ordering.
    fn read_index(&self) -> u64;

    /// Sets the write index.
    ///
    /// # Safety
    ///
    /// No other producer moves the index meanwhile, and the caller fills every slot below `index`.
    unsafe fn set_write_index(&self, index: u64);

    /// Stores `id` to the doorbell, with release ordering.
    ///
    /// # Safety
    ///
    /// Packet `id` has been published. Each one before it has been too, or will be by a producer
    /// that then rings.
    unsafe fn ring_doorbell(&self, id: u64);

    /// Called between packets' bodies and their publication. A ring in write-combined memory, where
    /// a release store orders nothing, needs [a fence](crate::stores::drain_write_combining) here.
    #[inline(always)]
    fn order_stores(&self) {}
}

/// The registers of a queue that has several producers.
pub trait SharedRegisters: Registers {
    /// The id that the next packet gets. It needs no ordering.
    fn write_index(&self) -> u64;

    /// Sets the write index to `new` if it is `current`, as one atomic step that needs no ordering.
    /// Either way, returns the previous index.
    ///
    /// # Safety
    ///
    /// If the swap succeeds, the caller fills the slots from `current` up to `new`.
    unsafe fn compare_and_swap_write_index(&self, current: u64, new: u64) -> u64;

    /// The queue's private write index, if it has one. Every call must return the same object.
    ///
    /// Without it, a push must move the write index before it writes its packets. On an Intel host
    /// the firmware can then, rarely, run a new header with the body of the slot's previous packet.
    #[inline(always)]
    fn reservations(&self) -> Option<&Reservations> {
        None
    }
}
