//! Raw pointers, for runtimes that track lifetimes themselves.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Mutex;

use bytemuck::Pod;

use super::size_of_array;
use crate::Result;
use crate::hsa::{lock, process};
use crate::pools::block::Backing;
use crate::pools::copy::in_place;
use crate::pools::pointer::{bad_pointer, require_aligned};
use crate::pools::site::Site;
use crate::pools::{Allocator, Block, Buffer, Grain, PointerKind};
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
        let Some(info) = in_place::lasting_info(self.agent(), start, bytes)? else {
            return Ok(None);
        };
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
}

/// Notes that all of `work` may write `block`.
fn record_writes(block: &Block, work: &[Completion]) {
    work.iter().for_each(|work| block.usage.record_job(work, Access::Write, &WorkSet::default()));
}
