//! Raw pointers, for runtimes that track lifetimes themselves.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::{ptr, slice};

use bytemuck::Pod;

use super::size_of_array;
use crate::Result;
use crate::hsa::{lock, process};
use crate::pools::block::Backing;
use crate::pools::copy::{check_pattern, repeat};
use crate::pools::pointer::{bad_pointer, require_aligned};
use crate::pools::site::Site;
use crate::pools::{Allocator, Block, Buffer, Grain, PointerInfo, PointerKind};
use crate::sync::{Access, Completion, Visibility, WorkSet};

/// The buffers behind the live raw pointers, by address. Each keeps the cache alive.
#[derive(Default)]
pub(super) struct Untracked(Mutex<HashMap<usize, Buffer<MaybeUninit<u8>>>>);

impl Allocator {
    /// Takes `bytes` of uninitialised memory from the cache, until [`free_raw`](Self::free_raw).
    /// Each call gives a distinct address, even for 0 bytes. To pass the memory to a checked
    /// launch, [borrow](Self::borrow_raw) it.
    #[doc(alias = "hipMalloc")]
    pub fn allocate_raw(&self, bytes: usize) -> Result<NonNull<u8>> {
        let buffer = self.uninit::<u8>(bytes.max(1))?;
        let address = buffer.block().address;
        lock(&self.0.untracked.0).insert(address.addr().get(), buffer);
        Ok(address)
    }

    /// Gives back memory from [`allocate_raw`](Self::allocate_raw) of any allocator with this
    /// cache. It is not reused before the work in `after` has finished. This does not wait.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory any more, except the work in `after`.
    #[doc(alias = "hipFree")]
    pub unsafe fn free_raw(&self, pointer: NonNull<u8>, after: &[Completion]) -> Result<()> {
        process::check()?;
        let mut buffers = lock(&self.0.untracked.0);
        let (buffer, left) = (buffers.remove(&pointer.addr().get()), buffers.len());
        if buffers.capacity() > 8 * left.max(1024) {
            buffers.shrink_to(2 * left);
        }
        drop(buffers);
        let reason = "is not from this GPU handle's allocate_raw, or was freed before";
        let buffer = buffer.ok_or_else(|| bad_pointer(pointer.as_ptr(), reason))?;
        record_writes(buffer.block(), after);
        Ok(())
    }

    /// Starts a copy of `bytes` that runs after the work in `after`.
    ///
    /// Either end can be memory of any pool, or ordinary host memory. The call waits for a copy to
    /// ordinary memory. If the source is ordinary memory, it has been read when the call returns.
    /// Pinned memory counts as ordinary where the driver pins through SVM, since ROCr then keeps no
    /// record of it.
    ///
    /// # Safety
    ///
    /// Both ends have that many bytes, and do not overlap. The bytes of `from` are initialised.
    /// Until the copy has finished, also after a timeout, both stay allocated, nothing else writes
    /// `from`, and nothing else uses `to`.
    #[doc(alias = "hipMemcpyAsync")]
    pub unsafe fn copy_raw(
        &self,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        after: &[Completion],
    ) -> Result<Completion> {
        if size_of_array::<u8>(bytes)? == 0 {
            return Ok(Completion::finished());
        }
        let from = from.cast_mut();
        // SAFETY: the caller vouches for both ends, and what ROCr does not know is the host's.
        unsafe {
            let wrap = |end| self.wrap::<u8>(end, bytes, after, Visibility::Hidden);
            match (wrap(to)?, wrap(from)?) {
                (Some(mut to), Some(from)) => return to.copy_from_async(&from),
                (Some(mut to), None) => {
                    // The work in `after` may write the source.
                    self.wait_for(after)?;
                    return to.copy_from_async(slice::from_raw_parts(from, bytes));
                }
                (None, Some(from)) => {
                    self.wait_for(after)?;
                    from.copy_to(zeroed(to, bytes))?;
                }
                (None, None) => {
                    self.wait_for(after)?;
                    ptr::copy_nonoverlapping(from, to, bytes);
                }
            }
        }
        Ok(Completion::finished())
    }

    /// Starts to fill `bytes` with `pattern`, after the work in `after`. The call waits if they
    /// are ordinary host memory.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_raw`](Self::copy_raw).
    #[doc(alias = "hipMemsetAsync")]
    pub unsafe fn fill_raw(
        &self,
        to: *mut u8,
        bytes: usize,
        pattern: &[u8],
        after: &[Completion],
    ) -> Result<Completion> {
        check_pattern(pattern, size_of_array::<u8>(bytes)?)?;
        if bytes == 0 {
            return Ok(Completion::finished());
        }
        // SAFETY: the caller vouches for the memory, and what ROCr does not know is the host's.
        unsafe {
            if let Some(mut to) = self.wrap::<u8>(to, bytes, after, Visibility::Hidden)? {
                return to.fill_pattern_async(pattern);
            }
            self.wait_for(after)?;
            repeat(zeroed(to, bytes), pattern);
        }
        Ok(Completion::finished())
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
            return self.zeros(len);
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
    unsafe fn wrap<T: Pod>(
        &self,
        pointer: *mut T,
        len: usize,
        after: &[Completion],
        visibility: Visibility,
    ) -> Result<Option<Buffer<T>>> {
        let (start, bytes) = (pointer.cast::<u8>(), size_of_array::<T>(len)?);
        require_aligned(pointer)?;
        let Some(info) = PointerInfo::of(self.agent().instance(), start)? else { return Ok(None) };
        let offset = info.offset_of(start);
        let left = info.room(self.agent().instance(), start, bytes)?;
        if let Some(left) = left.filter(|&left| left < bytes) {
            // Ordinary memory can begin in a page that was pinned for something else.
            if info.kind == PointerKind::LOCKED {
                return Ok(None);
            }
            return Err(bad_pointer(start, format!("has {left} bytes after it, not {bytes}")));
        }

        let at = |base: *mut u8| NonNull::new(base).map(|base| base.as_ptr().wrapping_add(offset));
        let [address, host] = [info.gpu_base, info.host_base].map(|base| NonNull::new(at(base)?));
        let owner = info.owner.unwrap_or_else(|| self.agent().clone());
        let site = Site::foreign(owner, info.grain.unwrap_or(Grain::Coarse), info.gpus);
        let allocator = match site.gpus.first() {
            _ if site.gpus.contains(self.agent()) => self.clone(),
            // Each buffer is reached by the GPU whose engine copies it.
            Some(other) => self.for_other_gpu(other)?,
            None if site.is_on_host => return Ok(None),
            None => return Err(bad_pointer(start, "is mapped for no GPU")),
        };
        let address = address.ok_or_else(|| bad_pointer(start, "has no address on a GPU"))?;
        let host = host.filter(|_| site.is_on_host);
        let mut block = Block::new(address, bytes, site.into(), Backing::Nothing, visibility);
        block.host = host;
        record_writes(&block, after);
        // SAFETY: the block is these elements, and the caller keeps them.
        Ok(Some(unsafe { Buffer::from_block(block, &allocator, len) }))
    }

    fn wait_for(&self, work: &[Completion]) -> Result<()> {
        let wait = self.wait();
        work.iter().try_for_each(|work| work.wait(wait))
    }
}

/// Notes that all of `work` may write `block`.
fn record_writes(block: &Block, work: &[Completion]) {
    work.iter().for_each(|work| block.usage.record_job(work, Access::Write, &WorkSet::default()));
}

/// A slice of memory that may have been uninitialised.
///
/// # Safety
///
/// The CPU may write `bytes` at `start`, and nothing else uses them while the slice lasts.
unsafe fn zeroed<'a>(start: *mut u8, bytes: usize) -> &'a mut [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        start.write_bytes(0, bytes);
        slice::from_raw_parts_mut(start, bytes)
    }
}
