//! Buffers that nothing has written yet.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::Buffer;

/// An uninitialised buffer can be a launch's argument. It cannot be read, viewed or copied from.
impl<T: Pod> Buffer<MaybeUninit<T>> {
    /// Converts to a buffer of `T`, without waiting or writing anything.
    ///
    /// # Safety
    ///
    /// Each element is written before it is read. A write by work that is already submitted counts.
    #[inline]
    pub unsafe fn assume_init(self) -> Buffer<T> {
        let len = self.len();
        // SAFETY: the layout is the same, and the caller vouches for the values.
        unsafe { self.retype(len) }
    }
}
