//! Buffers in the caller's own host memory.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::ptr::NonNull;
use std::{any, fmt, mem, panic, ptr};

use bytemuck::Pod;
use memmap2::MmapOptions;

use super::listed::ListedPin;
use crate::agents::Agent;
use crate::hsa::{Status, open_regular_file, process};
use crate::pools::block::{Backing, Foreign};
use crate::pools::{Allocator, Block, Buffer, BufferError, Grain, Rejected};
use crate::sync::{Access, Visibility};
use crate::{Error, Result, sync};

/// Keeps a value in place while GPUs have its memory.
struct Pinned<O: Send + 'static> {
    listing: ListedPin,
    /// Before `owner`, so that the memory is unlocked before it is freed.
    lock: Option<Lock>,
    owner: AliasableBox<O>,
}

impl<O: Send + 'static> Foreign for Pinned<O> {
    fn runs_users_code(&self) -> bool {
        mem::needs_drop::<O>()
    }
}

impl<O: Send + 'static> Foreign for AliasableBox<O> {
    fn runs_users_code(&self) -> bool {
        mem::needs_drop::<O>()
    }
}

/// A box that can move while its contents are borrowed.
struct AliasableBox<O: Send + 'static>(NonNull<O>);

// SAFETY: it owns the value, as a box would.
unsafe impl<O: Send> Send for AliasableBox<O> {}
// SAFETY: a shared reference gives no access to the value.
unsafe impl<O: Send> Sync for AliasableBox<O> {}

impl<O: Send> AliasableBox<O> {
    fn into_inner(self) -> O {
        let owner = mem::ManuallyDrop::new(self).0;
        // SAFETY: it came from a box, and is not dropped again.
        *unsafe { Box::from_raw(owner.as_ptr()) }
    }
}

impl<O: Send> Drop for AliasableBox<O> {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        // SAFETY: it came from a box.
        let owner = unsafe { Box::from_raw(self.0.as_ptr()) };
        if sync::is_sweeping() && mem::needs_drop::<O>() {
            return sync::drop_after(Vec::new(), owner);
        }
        // A panic must not cut short the release of the rest of the block.
        mem::forget(panic::catch_unwind(AssertUnwindSafe(|| drop(owner))));
    }
}

/// Host pages that ROCr has mapped for GPUs.
pub(in crate::pools) struct Lock {
    gpu: Agent,
    host_address: usize,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        let host = ptr::without_provenance_mut(self.host_address);
        // SAFETY: we locked it, and no work uses it any more.
        unsafe { self.gpu.api().hsa_amd_memory_unlock(host) };
    }
}

impl Allocator {
    /// Pins the host memory of `owner`, such as a `Vec`, and returns it as a buffer, with no copy.
    ///
    /// This allocator's GPUs reach it across the bus, and copies to and from it need no staging.
    /// The buffer keeps `owner` until [`unpin`](Buffer::unpin), or until it is dropped and its work
    /// has finished. Pinning is slow, so it pays for memory that is large or used often.
    ///
    /// If no work uses the buffer, `owner` is dropped in the call that drops the buffer, or the
    /// last of its parts and recordings. Otherwise a library thread drops `owner` when the work has
    /// finished. A panic in the drop of `owner` is ignored.
    #[doc(alias = "hsa_amd_memory_lock", alias = "hipHostRegister")]
    pub fn pin<T: Pod, O>(&self, owner: O) -> Result<Buffer<T>, Rejected<O>>
    where
        O: AsMut<[T]> + Send + 'static,
    {
        sync::release_finished();
        let mut owner = AliasableBox(NonNull::from(Box::leak(Box::new(owner))));
        // SAFETY: nothing else touches the value until this borrow has ended, with the buffer.
        let memory = NonNull::from(unsafe { owner.0.as_mut() }.as_mut());
        let (host, bytes) = (memory.cast::<u8>(), memory.len() * size_of::<T>());
        let (mut block, lock) = match self.lock(host, bytes) {
            Ok(locked) => locked,
            Err(error) => return Err(Rejected::new(owner.into_inner(), error)),
        };
        let listing = ListedPin::new(&block, host);
        block.backing = Backing::Foreign(Box::new(Pinned { listing, lock, owner }));
        // SAFETY: the block is these elements, and keeps them.
        Ok(unsafe { Buffer::from_block(block, self, memory.len()) })
    }

    /// Like [`borrow_raw`](Self::borrow_raw), for memory that `owner` keeps allocated. As with
    /// [`pin`](Self::pin), `owner` is dropped once the buffer is gone and its work has finished.
    ///
    /// # Safety
    ///
    /// As for [`borrow_raw`](Self::borrow_raw), for as long as `owner` lives.
    pub unsafe fn adopt_raw<T: Pod>(
        &self,
        pointer: *mut T,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        let mut buffer = unsafe { self.borrow_raw(pointer, len) }?;
        let owner = AliasableBox(NonNull::from(Box::leak(Box::new(owner))));
        buffer.block_mut().backing = Backing::Foreign(Box::new(owner));
        Ok(buffer)
    }

    /// Maps a file and [pins](Self::pin) it. Writes to the buffer do not reach the file.
    ///
    /// The driver pins pages for writing, so the system may give the process a copy of each.
    ///
    /// # Safety
    ///
    /// Nothing changes or truncates the file while the buffer, or work on it, lasts.
    pub unsafe fn pin_file(&self, path: impl AsRef<Path>) -> Result<Buffer<u8>> {
        let path = path.as_ref();
        // SAFETY: the caller's promise. The driver pins only pages that it may write to.
        let map = |file| unsafe { MmapOptions::new().map_copy(&file) };
        let map = (open_regular_file(path).and_then(map))
            .map_err(|error| self.pin_error(format_args!("the file {path:?}"), error))?;
        Ok(self.pin(map)?)
    }

    pub(in crate::pools) fn lock(
        &self,
        host: NonNull<u8>,
        bytes: usize,
    ) -> Result<(Box<Block>, Option<Lock>)> {
        let _call = process::Call::begin()?;
        let gpu = self.agent();
        let mut handles: Vec<_> = self.gpus().iter().map(Agent::raw).collect();
        // ROCr's releases differ in the grain, so no more than coarse is relied on.
        let site = self.site_on_host(Grain::Coarse)?.into();
        if bytes == 0 {
            return Ok((Block::new(host, 0, site, Backing::Nothing, Visibility::Hidden), None));
        }
        let (list, count, mut mapped) = (handles.as_mut_ptr(), handles.len() as _, ptr::null_mut());
        // SAFETY: the memory is ours, and the list has `count` agents.
        let status = unsafe {
            gpu.api().hsa_amd_memory_lock(host.as_ptr().cast(), bytes, list, count, &mut mapped)
        };
        let mapped = Status::check(status)
            .and_then(|()| NonNull::new(mapped.cast()).ok_or(Status::INVALID_ALLOCATION))
            .map_err(|status| self.pin_error(format_args!("{bytes} bytes at {host:p}"), status))?;
        let mut block = Block::new(mapped, bytes, site, Backing::Nothing, Visibility::Owned);
        block.host = Some(host);
        Ok((block, Some(Lock { gpu: gpu.clone(), host_address: host.addr().get() })))
    }

    fn pin_error(&self, subject: impl fmt::Display, reason: impl fmt::Display) -> Error {
        let (subject, reason) = (subject.to_string(), reason.to_string());
        Error::Pin { subject, agent: self.agent().to_string(), reason }
    }
}

impl<T> Buffer<T> {
    /// Waits for all work on the buffer, and returns the owner that was given to
    /// [`Allocator::pin`]. `O` must be the owner's type.
    pub fn unpin<O: Send + 'static>(self) -> Result<O, Rejected<Self>> {
        if self.block().keeper::<Pinned<O>>().is_none() {
            let problem = BufferError::NotPinned { owner: any::type_name::<O>() };
            return Err(Rejected::new(self, problem));
        }
        let idle = |()| self.block().usage.wait(Access::Write, self.allocator().wait());
        if let Err(error) = self.require_unheld().and_then(idle) {
            return Err(Rejected::new(self, error));
        }
        let Backing::Foreign(keeper) = self.into_block().backing else {
            unreachable!("pinned memory is foreign")
        };
        let pinned = (keeper as Box<dyn Any>)
            .downcast::<Pinned<O>>()
            .expect("the type of the owner was checked");
        let Pinned { listing, lock, owner } = *pinned;
        drop((listing, lock));
        Ok(owner.into_inner())
    }
}
