//! A queue's indices and doorbell, through ROCr's functions, where profilers intercept them.

use std::ptr::NonNull;

use hsa_aql::stores::drain_write_combining;
use hsa_aql::{Registers, SharedRegisters};
use hsa_sys::{Api, hsa_queue_t, hsa_signal_t};

use super::process;

#[derive(Clone, Copy)]
pub(crate) struct QueueRegisters {
    api: &'static Api,
    queue: *mut hsa_queue_t,
    doorbell: hsa_signal_t,
    /// `HSA_ALLOCATE_QUEUE_DEV_MEM=1` puts the ring in device memory, where a release store orders
    /// nothing.
    is_write_combined: bool,
}

// SAFETY: ROCr's queue calls work from any thread.
unsafe impl Send for QueueRegisters {}
// SAFETY: they also work from several threads at once.
unsafe impl Sync for QueueRegisters {}

impl QueueRegisters {
    /// # Safety
    ///
    /// `queue` lives for as long as the result, or any copy of it, is used.
    pub(crate) unsafe fn new(
        api: &'static Api,
        queue: *mut hsa_queue_t,
        is_write_combined: bool,
    ) -> Self {
        // SAFETY: the queue lives, and its doorbell never changes.
        Self { api, queue, doorbell: unsafe { (*queue).doorbell_signal }, is_write_combined }
    }

    /// The ring's address and its count of slots.
    pub(crate) fn ring(&self) -> (NonNull<u8>, u32) {
        // SAFETY: the queue lives and has a ring, and these fields never change.
        unsafe { (NonNull::new_unchecked((*self.queue).base_address.cast()), (*self.queue).size) }
    }
}

impl Registers for QueueRegisters {
    #[inline]
    fn read_index(&self) -> u64 {
        if process::is_forked() {
            return 0;
        }
        // SAFETY: the queue lives.
        unsafe { self.api.hsa_queue_load_read_index_scacquire(self.queue) }
    }

    #[inline]
    unsafe fn set_write_index(&self, index: u64) {
        // SAFETY: the queue lives, and has one producer.
        unsafe { self.api.hsa_queue_store_write_index_relaxed(self.queue, index) }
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

impl SharedRegisters for QueueRegisters {
    #[inline]
    fn write_index(&self) -> u64 {
        if process::is_forked() {
            return 0;
        }
        // SAFETY: the queue lives.
        unsafe { self.api.hsa_queue_load_write_index_relaxed(self.queue) }
    }

    #[inline]
    unsafe fn compare_and_swap_write_index(&self, current: u64, new: u64) -> u64 {
        // SAFETY: the queue lives, and the caller fills what this reserves.
        unsafe { self.api.hsa_queue_cas_write_index_relaxed(self.queue, current, new) }
    }
}
