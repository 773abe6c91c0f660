//! Lets the rings of `hsa-aql` drive a hardware queue.

use hsa_aql::{Registers, Reservations, SharedRegisters};

use super::HardwareQueue;

impl Registers for HardwareQueue {
    #[inline]
    fn read_index(&self) -> u64 {
        self.registers.read_index()
    }

    #[inline]
    unsafe fn set_write_index(&self, index: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.registers.set_write_index(index) }
    }

    #[inline]
    unsafe fn ring_doorbell(&self, id: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.registers.ring_doorbell(id) }
    }

    #[inline]
    fn order_stores(&self) {
        self.registers.order_stores();
    }
}

impl SharedRegisters for HardwareQueue {
    #[inline]
    fn write_index(&self) -> u64 {
        self.registers.write_index()
    }

    #[inline]
    unsafe fn compare_and_swap_write_index(&self, current: u64, new: u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.registers.compare_and_swap_write_index(current, new) }
    }

    #[inline]
    fn reservations(&self) -> Option<&Reservations> {
        self.reservations.as_deref()
    }
}
