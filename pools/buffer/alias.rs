//! Copies between ranges that may share bytes, as those of a language binding can.

use bytemuck::Pod;

use super::Elements;
use crate::Result;

impl<T> Elements<T> {
    /// Whether the two ranges share any bytes. A range that can be written shares none, unless it is
    /// from a call such as [`slice_mut_unchecked`](Self::slice_mut_unchecked).
    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        let (one, other) = (self.addresses(), other.addresses());
        one.start.max(other.start) < one.end.min(other.end)
    }
}

impl<T: Pod> Elements<T> {
    /// Copies `from` to these elements, as `memmove` does. `copy` is given a destination and a source
    /// that do not [overlap](Self::overlaps). It is called once, or twice if the elements must go
    /// through a temporary buffer.
    ///
    /// # Safety
    ///
    /// `copy` copies its source to its destination, or submits such a copy, or fails.
    #[inline(always)]
    pub unsafe fn move_with(
        &mut self,
        from: &Self,
        mut copy: impl FnMut(&mut Self, &Self) -> Result<()>,
    ) -> Result<()> {
        if !self.overlaps(from) {
            return copy(self, from);
        }
        // SAFETY: by the caller's promise, the first copy writes all of it before anything reads it.
        let mut aside = unsafe { from.allocator().uninit(from.len())?.assume_init() };
        copy(&mut aside, from)?;
        copy(self, &aside)
    }
}
