//! Memory that starts with known contents.

use std::mem::MaybeUninit;

use crate::Result;
use crate::pools::sharing::PhysicalMemory;
use crate::pools::{Allocator, Buffer, Pod, Source};

impl Allocator {
    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.uninit(len)?.init_zeroed()
    }

    /// A buffer of `len` copies of `value`.
    pub fn filled<T: Pod>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        self.uninit(len)?.init_filled(value)
    }

    /// A buffer that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.copy_of(data)
    }

    /// A buffer that holds a copy of `source`, which can be a buffer of any GPU.
    pub fn copy_of<T: Pod>(&self, source: &(impl Source<T> + ?Sized)) -> Result<Buffer<T>> {
        self.uninit(source.origin().len())?.init_from(source)
    }

    /// Allocates `bytes` of zeroed memory with no address, to
    /// [map](crate::sharing::Reservation::map) later. This allocator's pool must be a GPU's, and
    /// `bytes` a multiple of its [granule](crate::Pool::granule).
    #[doc(alias = "hsa_amd_vmem_handle_create", alias = "hipMemCreate")]
    pub fn physical_zeros(&self, bytes: usize) -> Result<PhysicalMemory> {
        // SAFETY: it is given out only if all of it has been written.
        let memory = unsafe { self.physical_uninit(bytes) }?;
        let mut buffer = self.reserve(bytes)?.map::<u8>(0, memory)?;
        buffer.fill(0)?;
        Ok(buffer.unmap()?.pop().expect("the buffer has exactly one mapping"))
    }
}

impl<T: Pod> Buffer<MaybeUninit<T>> {
    /// Sets every element to zero.
    pub fn init_zeroed(self) -> Result<Buffer<T>> {
        self.init(|buffer| buffer.bytes_mut().fill(0))
    }

    /// Sets every element to `value`.
    pub fn init_filled(self, value: T) -> Result<Buffer<T>> {
        self.init(|buffer| buffer.fill(value))
    }

    /// Copies every element from `source`.
    pub fn init_from(self, source: &(impl Source<T> + ?Sized)) -> Result<Buffer<T>> {
        self.init(|buffer| buffer.copy_from(source))
    }

    fn init(self, write_all: impl FnOnce(&mut Buffer<T>) -> Result<()>) -> Result<Buffer<T>> {
        // SAFETY: the buffer is given out only if all of it has been written.
        let mut buffer = unsafe { self.assume_init() };
        write_all(&mut buffer)?;
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// A copy of the buffer, from its [`allocator`](crate::Elements::allocator).
    pub fn try_clone(&self) -> Result<Self> {
        self.allocator().copy_of(self)
    }
}
