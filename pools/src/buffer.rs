//! Typed memory that knows which work is using it.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{fmt, slice};

use bytemuck::Pod;
use hsa_core::tracking::Access;
use hsa_core::{Error, Result, Wait};

use crate::{Grain, Pool, RawBuffer};

/// An array of plain data that a GPU can use.
///
/// A launch reads a buffer that it gets as `&buffer`, and may write one that it gets as
/// `&mut buffer`. The buffer remembers that work: later reads and writes wait for it, and a drop
/// returns at once but frees the memory only after the work has finished.
///
/// Launches complete in batches, so such a wait can also include later launches on the same queue.
pub struct Buffer<T> {
    raw: RawBuffer,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn from_raw(raw: RawBuffer, len: usize) -> Self {
        Self { raw, len, element: PhantomData }
    }

    /// Replaces the contents with `data`, after all work that uses the buffer has finished.
    ///
    /// If this fails part of the way, the buffer holds a mixture of old and new values.
    #[doc(alias = "upload")]
    pub fn copy_from(&mut self, data: &[T]) -> Result<()> {
        self.check_length(data)?;
        self.raw.write(bytes_of(data))
    }

    /// Copies the contents to `data`, after the work that writes the buffer has finished.
    #[doc(alias = "download")]
    pub fn copy_to(&self, data: &mut [T]) -> Result<()> {
        self.check_length(data)?;
        self.raw.read(if size_of::<T>() == 0 { &mut [] } else { bytemuck::cast_slice_mut(data) })
    }

    /// The contents, after the work that writes the buffer has finished.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = Vec::new();
        // A GPU can have more memory than its host.
        data.try_reserve_exact(self.len)
            .map_err(|_| Error::HostMemory { bytes: self.raw.block.size() })?;
        data.resize(self.len, T::zeroed());
        self.copy_to(&mut data)?;
        Ok(data)
    }

    fn check_length(&self, data: &[T]) -> Result<()> {
        match data.len() {
            len if len == self.len => Ok(()),
            slice => Err(Error::LengthMismatch { buffer: self.len, slice }),
        }
    }
}

fn bytes_of<T: Pod>(data: &[T]) -> &[u8] {
    if size_of::<T>() == 0 { &[] } else { bytemuck::cast_slice(data) }
}

impl<T> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The pool that the memory came from.
    pub fn pool(&self) -> &Pool {
        self.raw.block.pool()
    }

    /// The address, for raw packets. Work that uses it is not tracked, and the host may be unable
    /// to dereference it.
    pub fn as_ptr(&self) -> *mut T {
        self.raw.block.as_ptr().cast()
    }

    /// Waits until the work that writes the buffer has finished.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.raw.uses().wait(Access::Read, wait.into())
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn as_raw(&self) -> &RawBuffer {
        &self.raw
    }
}

macro_rules! atomic_views {
    ($($integer:ty => $atomic:ty),*) => {$(
        impl Buffer<$integer> {
            /// The contents as atomics, with no wait: the way to talk to a running kernel.
            ///
            /// The buffer must be fine-grained host memory. Whoever launched a kernel on it has
            /// promised that the kernel is ready for this.
            pub fn atomics(&mut self) -> Result<&[$atomic]> {
                let pool = self.pool();
                let is_fine = matches!(pool.grain(), Some(Grain::Fine | Grain::ExtendedFine));
                if !is_fine || !pool.is_on_host() {
                    return Err(Error::NotCoherent { pool: pool.to_string() });
                }
                // SAFETY: the memory is the host's, aligned and initialised. The unique borrow
                // shuts out the host's plain accesses, and atomics may change at any time.
                Ok(unsafe { slice::from_raw_parts(self.as_ptr().cast(), self.len) })
            }
        }
    )*};
}
atomic_views!(u32 => AtomicU32, u64 => AtomicU64);

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).field("pool", self.pool()).finish()
    }
}
