//! Borrows the ends of a copy, which C gives as numbers and as pointers that may alias.

use std::ffi::c_void;
use std::ops::Range;

use hsa::error::BufferError;
use hsa::{Error, Slice, SliceMut};

use crate::boundary::{Failure, Outcome, slice};
use crate::buffer::hsadrv_buffer_t;
use crate::status::HSADRV_ERROR_OUT_OF_RANGE;

#[inline(always)]
pub(crate) fn range(offset: usize, size: usize) -> Outcome<Range<usize>> {
    #[cold]
    fn overflow(offset: usize, size: usize) -> Failure {
        let message = format_args!("{size} bytes at offset {offset} overflow the address space");
        Failure::new(HSADRV_ERROR_OUT_OF_RANGE, message)
    }
    Ok(offset..offset.checked_add(size).ok_or_else(|| overflow(offset, size))?)
}

impl hsadrv_buffer_t {
    #[inline(always)]
    pub(crate) fn slice(&self, offset: usize, size: usize) -> Outcome<Slice<'_, u8>> {
        Ok(self.bytes.slice(range(offset, size)?)?)
    }

    #[inline(always)]
    pub(crate) fn slice_mut(&self, offset: usize, size: usize) -> Outcome<SliceMut<'_, u8>> {
        // SAFETY: no reference to the bytes outlives a call, and by the header the caller keeps
        // apart the work and the calls that write and use the same bytes.
        Ok(unsafe { self.bytes.slice_mut_unchecked(range(offset, size)?) }?)
    }

    /// All of it, as for [`slice_mut`](Self::slice_mut).
    #[inline(always)]
    pub(crate) fn whole_mut(&self) -> Outcome<SliceMut<'_, u8>> {
        self.slice_mut(0, self.bytes.len())
    }

    /// Refuses the buffer's own memory as the other end of a copy, which the CPU would do as if
    /// the two could not overlap.
    pub(crate) fn check_apart(&self, data: *const c_void, size: usize, name: &str) -> Outcome {
        let overlaps = |start: *mut u8| {
            start.addr().max(data.addr())
                < (start.addr() + self.bytes.len()).min(data.addr().saturating_add(size))
        };
        if overlaps(self.bytes.as_ptr()) || self.bytes.as_host_ptr().is_some_and(overlaps) {
            return Err(Failure::invalid(format_args!("`{name}` is in the buffer's own memory")));
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`slice`].
    pub(crate) unsafe fn upload_ends(
        &self,
        offset: usize,
        data: *const c_void,
        size: usize,
    ) -> Outcome<(SliceMut<'_, u8>, &[u8])> {
        // A size that is too large is the likelier mistake, and would seem to be an overlap.
        self.slice(offset, size)?;
        self.check_apart(data, size, "data")?;
        // SAFETY: the caller's promise, and the copy writes only the buffer.
        Ok((self.slice_mut(offset, size)?, unsafe { slice(data.cast(), size, "data") }?))
    }

    /// # Safety
    ///
    /// As for [`slice`].
    #[inline(always)]
    pub(crate) unsafe fn fill_ends(
        &self,
        offset: usize,
        size: usize,
        pattern: *const c_void,
        pattern_size: usize,
    ) -> Outcome<(SliceMut<'_, u8>, &[u8])> {
        if pattern_size == 0 || !size.is_multiple_of(pattern_size) {
            let uneven = BufferError::Pattern { pattern: pattern_size, bytes: size };
            return Err(Error::from(uneven).into());
        }
        self.check_apart(pattern, pattern_size, "pattern")?;
        // SAFETY: the caller's promise, and the fill writes only the buffer.
        let pattern = unsafe { slice(pattern.cast(), pattern_size, "pattern") }?;
        Ok((self.slice_mut(offset, size)?, pattern))
    }
}
