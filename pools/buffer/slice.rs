//! Borrowing a range of a buffer, or its bytes as another type.

use std::any;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};

use bytemuck::Pod;

use super::{Elements, View};
use crate::Result;
use crate::hsa::format_as;
use crate::pools::BufferError;

/// A range of a buffer, to read. It dereferences to its [`Elements`].
pub struct Slice<'a, T> {
    view: View,
    buffer: PhantomData<&'a [T]>,
}

/// A range of a buffer, to read and write. It dereferences to its [`Elements`].
pub struct SliceMut<'a, T> {
    view: View,
    buffer: PhantomData<&'a mut [T]>,
}

impl<T> Elements<T> {
    /// The elements in `range`, as a launch's argument or the source of a copy.
    #[inline(always)]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        Ok(Slice { view: self.view_of(range)?, buffer: PhantomData })
    }

    /// The elements in `range`, as an argument to write or the destination of a copy.
    #[inline(always)]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        Ok(SliceMut { view: self.view_of(range)?, buffer: PhantomData })
    }

    /// Like [`slice_mut`](Self::slice_mut) through a shared borrow, for bindings whose threads
    /// share a buffer. Concurrent calls that use such slices are not ordered with each other. Later
    /// calls come after all of them.
    ///
    /// # Safety
    ///
    /// The host holds no reference to an element that is written through the result. While one call
    /// has the host or a device write an element, no concurrent call uses that element.
    #[inline(always)]
    pub unsafe fn slice_mut_unchecked(
        &self,
        range: impl RangeBounds<usize>,
    ) -> Result<SliceMut<'_, T>> {
        Ok(SliceMut { view: self.view_of(range)?, buffer: PhantomData })
    }

    /// # Safety
    ///
    /// The host reads only bytes that are initialised, and what is written is values of `T`.
    pub(super) unsafe fn raw_bytes_mut(&mut self) -> SliceMut<'_, u8> {
        SliceMut { view: View { len: self.size(), ..self.view }, buffer: PhantomData }
    }

    #[inline(always)]
    fn view_of(&self, range: impl RangeBounds<usize>) -> Result<View> {
        let range = self.check_range(range)?;
        let address = self.as_ptr().wrapping_add(range.start).cast();
        Ok(View { address, len: range.end - range.start, ..self.view })
    }

    #[inline(always)]
    pub(crate) fn check_range(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        // Wider than an index, so that `..=usize::MAX` is out of range like any other.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len() as u128,
        };
        if start > end || end > self.len() as u128 {
            return Err(BufferError::OutOfRange { start, end, len: self.len() }.into());
        }
        Ok(start as usize..end as usize)
    }
}

impl<T: Pod> Elements<T> {
    /// The raw bytes.
    pub fn bytes(&self) -> Slice<'_, u8> {
        Slice { view: View { len: self.size(), ..self.view }, buffer: PhantomData }
    }

    /// The raw bytes, to write.
    pub fn bytes_mut(&mut self) -> SliceMut<'_, u8> {
        // SAFETY: plain data is nothing but its bytes.
        unsafe { self.raw_bytes_mut() }
    }

    /// Views the bytes as elements of `U`. Their size must be a multiple of the size of `U`, and
    /// their address aligned for `U`.
    pub fn cast<U: Pod>(&self) -> Result<Slice<'_, U>> {
        Ok(Slice { view: self.view_as::<U>()?, buffer: PhantomData })
    }

    /// Like [`cast`](Self::cast), to write.
    pub fn cast_mut<U: Pod>(&mut self) -> Result<SliceMut<'_, U>> {
        Ok(SliceMut { view: self.view_as::<U>()?, buffer: PhantomData })
    }

    fn view_as<U>(&self) -> Result<View> {
        let (bytes, size, alignment) = (self.size(), size_of::<U>(), align_of::<U>());
        // Pinned memory has two addresses, which agree only within a page.
        let address = self.as_ptr().addr();
        let either = address | self.as_host_ptr().map_or(0, |host| host.addr());
        if !bytes.is_multiple_of(size) || !either.is_multiple_of(alignment) {
            let element = any::type_name::<U>();
            return Err(BufferError::Cast { address, bytes, element, size, alignment }.into());
        }
        Ok(View { len: bytes.checked_div(size).unwrap_or(0), ..self.view })
    }
}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

impl<T> Deref for Slice<'_, T> {
    type Target = Elements<T>;

    #[inline(always)]
    fn deref(&self) -> &Elements<T> {
        // SAFETY: the slice borrows the buffer, and its range and type were checked.
        unsafe { Elements::of(&self.view) }
    }
}

impl<T> Deref for SliceMut<'_, T> {
    type Target = Elements<T>;

    #[inline(always)]
    fn deref(&self) -> &Elements<T> {
        // SAFETY: the slice borrows the buffer, and its range and type were checked.
        unsafe { Elements::of(&self.view) }
    }
}

impl<T> DerefMut for SliceMut<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Elements<T> {
        // SAFETY: as above, and its borrow is the only one.
        unsafe { Elements::of_mut(&mut self.view) }
    }
}

format_as!(<T> Debug for Slice<'_, T>, |it| "{}", it.describe("Slice"));
format_as!(<T> Debug for SliceMut<'_, T>, |it| "{}", it.describe("SliceMut"));
