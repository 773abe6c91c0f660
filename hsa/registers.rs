//! A queue's indices and doorbell, through ROCr's functions, where profilers intercept them.

use hsa_aql::{Registers, SharedRegisters};

use super::HardwareQueue;
use crate::hsa::process;

impl Registers for HardwareQueue {
    #[inline]
    fn read_index(&self) -> u64 {
        if process::is_forked() {
            return 0;
        }
        // SAFETY: the queue lives.
        unsafe { self.api.hsa_queue_load_read_index_scacquire(self.raw()) }
    }

    #[inline]
    unsafe fn set_write_index(&self, index: u64) {
        // SAFETY: the queue lives, and has one producer.
        unsafe { self.api.hsa_queue_store_write_index_relaxed(self.raw(), index) }
    }

    #[inline]
    unsafe fn ring_doorbell(&self, id: u64) {
        // SAFETY: the doorbell lives as long as the queue, and the packet is published.
        unsafe { self.api.hsa_signal_store_screlease(self.doorbell, id as i64) }
    }

    #[inline]
    fn order_stores(&self) {
        if self.is_write_combined {
            drain_write_combining();
        }
    }
}

impl SharedRegisters for HardwareQueue {
    #[inline]
    fn write_index(&self) -> u64 {
        if process::is_forked() {
            return 0;
        }
        // SAFETY: the queue lives.
        unsafe { self.api.hsa_queue_load_write_index_relaxed(self.raw()) }
    }

    #[inline]
    unsafe fn compare_and_swap_write_index(&self, current: u64, new: u64) -> u64 {
        // SAFETY: the queue lives, and the caller fills what this reserves.
        unsafe { self.api.hsa_queue_cas_write_index_relaxed(self.raw(), current, new) }
    }
}

#[cold]
fn drain_write_combining() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
    #[cfg(not(target_arch = "x86_64"))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
