//! Raw pointers, for runtimes that track lifetimes themselves.

use std::ptr::NonNull;

use bytemuck::Pod;

use super::{RawAllocation, listed, size_of_array};
use crate::Result;
use crate::hsa::process;
use crate::pools::block::Backing;
use crate::pools::pointer::{bad_pointer, require_aligned};
use crate::pools::{Allocator, Block, Buffer};
use crate::sync::{Access, Completion, Visibility, WorkSet};

impl RawAllocation {
    /// Keeps it until [`take`](Self::take) is given the result.
    pub(crate) fn into_raw(self) -> NonNull<u8> {
        listed::add_allocation(self)
    }

    pub(crate) fn take(pointer: NonNull<u8>) -> Result<Self> {
        process::check()?;
        let reason = "is not from allocate_raw, or was freed before";
        listed::remove_allocation(pointer).ok_or_else(|| bad_pointer(pointer.as_ptr(), reason))
    }

    /// Keeps its memory from other buffers until all of `work` has ended.
    pub(crate) fn keep_for(&self, work: &[Completion]) {
        for work in work.iter().filter(|work| !work.is_finished()) {
            self.block().usage.record_job(work, Access::Read, &WorkSet::default());
        }
    }
}

impl Allocator {
    /// Allocates `bytes` of uninitialised, untracked memory, to be freed with
    /// [`free_raw`](Self::free_raw). Each call gives a distinct address, even for 0 bytes. To pass
    /// the memory to a checked launch, [borrow](Self::borrow_raw) it.
    #[doc(alias = "hipMalloc")]
    pub fn allocate_raw(&self, bytes: usize) -> Result<NonNull<u8>> {
        Ok(self.uninit::<u8>(bytes.max(1))?.into_raw())
    }

    /// Frees memory from [`allocate_raw`](Self::allocate_raw) of any allocator. It is not reused
    /// before the work in `after` has ended. This does not wait.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory any more, except the work in `after`.
    pub unsafe fn free_raw(&self, pointer: NonNull<u8>, after: &[Completion]) -> Result<()> {
        RawAllocation::take(pointer).map(|allocation| allocation.keep_for(after))
    }

    /// Like [`free_raw`](Self::free_raw), after all work so far on each GPU that can access the
    /// memory.
    /// [`Queue::free_raw`](crate::Queue::free_raw) is cheaper.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory any more, except work that was already submitted through this
    /// library.
    #[doc(alias = "hipFree", alias = "hipHostFree")]
    pub unsafe fn free_raw_after_all(&self, pointer: NonNull<u8>) -> Result<()> {
        let allocation = RawAllocation::take(pointer)?;
        allocation.gpus().iter().for_each(|gpu| allocation.keep_for(&gpu.activity().work_so_far()));
        Ok(())
    }

    /// A buffer over `len` elements that someone else allocated through ROCr, such as HIP.
    /// Work on the buffer is tracked, and dropping it frees nothing.
    ///
    /// # Safety
    ///
    /// The elements are initialised. They stay allocated, and nothing else uses them, until the
    /// buffer and any recording of it are gone, and its work has finished.
    pub unsafe fn borrow_raw<T: Pod>(&self, pointer: *mut T, len: usize) -> Result<Buffer<T>> {
        if size_of_array::<T>(len)? == 0 {
            // SAFETY: the buffer has no bytes.
            return Ok(unsafe { self.uninit(len)?.assume_init() });
        }
        // SAFETY: the caller's promise.
        unsafe { self.wrap(pointer, len, &[], Visibility::Borrowed) }?
            .ok_or_else(|| bad_pointer(pointer.cast(), "is not memory that ROCr knows"))
    }

    /// A buffer that the work in `after` writes, or `None` if ROCr does not know the memory.
    ///
    /// # Safety
    ///
    /// As for [`borrow_raw`](Self::borrow_raw), once that work has finished.
    pub(crate) unsafe fn wrap<T: Pod>(
        &self,
        pointer: *mut T,
        len: usize,
        after: &[Completion],
        visibility: Visibility,
    ) -> Result<Option<Buffer<T>>> {
        let (start, bytes) = (pointer.cast::<u8>(), size_of_array::<T>(len)?);
        require_aligned(pointer)?;
        let Some(place) = self.locate(start, bytes)? else { return Ok(None) };
        let (allocator, site) = (place.allocator, place.site);
        let mut block = Block::new(place.address, bytes, site, Backing::Nothing, visibility);
        block.host = place.host;
        for work in after {
            block.usage.record_job(work, Access::Write, &WorkSet::default());
        }
        // SAFETY: the block is these elements, and the caller keeps them.
        Ok(Some(unsafe { Buffer::from_block(block, &allocator, len) }))
    }
}
