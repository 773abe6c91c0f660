//! Buffers that nothing has written yet.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Buffer, Source};
use crate::Result;

/// Such a buffer can be a launch's argument. It cannot be read, viewed or copied from.
impl<T: Pod> Buffer<MaybeUninit<T>> {
    /// Declares the elements written.
    ///
    /// # Safety
    ///
    /// Each element is written before it is read. Work that has been submitted counts.
    #[inline]
    pub unsafe fn assume_init(self) -> Buffer<T> {
        let len = self.len();
        // SAFETY: the layout is the same, and the caller vouches for the values.
        unsafe { self.retype(len) }
    }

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
