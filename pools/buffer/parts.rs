//! Splitting a buffer into parts that are tracked apart.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range, RangeBounds};
use std::ptr::NonNull;

use super::{Buffer, BufferError, Elements, Held};
use crate::Result;
use crate::hsa::{format_as, process};
use crate::pools::block::Backing;
use crate::pools::{Block, Rejected};
use crate::sync::Visibility;

/// A borrowed range of a buffer whose work is tracked separately. It dereferences to its
/// [`Elements`].
///
/// Work on it does not wait for work on the buffer's other parts. It does come after the buffer's
/// earlier work, and before the buffer's later work.
pub struct PartMut<'a, T> {
    part: Buffer<T>,
    whole: PhantomData<&'a mut [T]>,
}

impl<T> Elements<T> {
    /// Borrows the elements before `middle`, and those from it on, as two parts.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(PartMut<'_, T>, PartMut<'_, T>)> {
        // SAFETY: the results borrow `self`.
        let (front, back) = unsafe { self.halves(middle) }?;
        Ok((PartMut::new(front), PartMut::new(back)))
    }

    /// Borrows each of `ranges` as a part. They can be in any order and leave gaps, but must not
    /// overlap.
    pub fn parts_mut(
        &mut self,
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Vec<PartMut<'_, T>>> {
        // SAFETY: the results borrow `self`.
        Ok(unsafe { self.disjoint_parts(ranges) }?.into_iter().map(PartMut::new).collect())
    }

    /// A part over `range` that does not borrow the buffer, for a runtime that sub-allocates
    /// tensors from one buffer. The part keeps the memory allocated, even after the buffer is
    /// dropped.
    ///
    /// The part's work is ordered with the work of the buffer and of every overlapping part,
    /// including dropped parts. So a range can be reused for a new part at once, with no wait.
    ///
    /// # Safety
    ///
    /// The compiler does not see that the part overlaps the buffer, and maybe other parts. The
    /// caller must uphold the borrow rules: while any of them is borrowed mutably, none that
    /// overlaps it is borrowed. A [replay](crate::Queue::replay) counts as borrowing the buffers
    /// that it uses.
    pub unsafe fn part_unchecked(&self, range: impl RangeBounds<usize>) -> Result<Buffer<T>> {
        process::check()?;
        let elements = self.slice(range)?;
        let (start, bytes) = (elements.as_ptr().cast::<u8>(), elements.size());
        let address = NonNull::new(start).expect("a buffer's address is not null");
        let (parent, first) = (self.block(), start.addr() as u64);
        // SAFETY: the block is borrowed, or held by `parent`, and no bytes are asked for.
        let whole = unsafe { Held::new(parent.whole(), first..first) };
        // SAFETY: the new block keeps `whole`, and a block that is held is not borrowed mutably.
        let usage = unsafe { parent.usage.part(first..first + bytes as u64) };
        let (site, whole) = (parent.site.clone(), Backing::Part(whole.into()));
        let mut block = Block::with_usage(address, bytes, site, whole, Visibility::Hidden, usage);
        block.host = elements.as_host_ptr().and_then(|host| NonNull::new(host.cast()));
        // SAFETY: the block is these elements, and keeps them.
        Ok(unsafe { Buffer::from_block(block, self.allocator(), elements.len()) })
    }

    /// # Safety
    ///
    /// Nothing borrows `self` while the results are used.
    unsafe fn halves(&self, middle: usize) -> Result<(Buffer<T>, Buffer<T>)> {
        // SAFETY: the caller's promise, and the two do not overlap.
        unsafe { Ok((self.part_unchecked(..middle)?, self.part_unchecked(middle..)?)) }
    }

    /// # Safety
    ///
    /// Nothing borrows `self` while the results are used.
    unsafe fn disjoint_parts(
        &self,
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Vec<Buffer<T>>> {
        let ranges = ranges.into_iter().map(|range| self.check_range(range));
        let ranges = ranges.collect::<Result<Vec<_>>>()?;
        let mut sorted = Vec::from_iter(ranges.iter().filter(|range| !range.is_empty()));
        sorted.sort_by_key(|range| range.start);
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0].end > pair[1].start) {
            let (first, second) = (pair[0].clone(), pair[1].clone());
            return Err(BufferError::Overlap { first, second }.into());
        }
        // SAFETY: the caller's promise, and no two overlap.
        ranges.into_iter().map(|range| unsafe { self.part_unchecked(range) }).collect()
    }
}

/// Each part is a buffer whose work is tracked separately, so work on one part does not wait for
/// work on another. The memory is freed or reused after all parts are dropped and their work has
/// finished.
///
/// A part cannot be granted, exported, remapped or unpinned. It keeps the whole buffer's grants.
impl<T> Buffer<T> {
    /// Splits the buffer into the elements before `middle`, and those from it on.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self), Rejected<Self>> {
        // SAFETY: `self` is dropped if there are results.
        unsafe { self.halves(middle) }.map_err(|error| Rejected::new(self, error))
    }

    /// Splits the buffer into a part for each of `ranges`. They can be in any order and leave gaps,
    /// but must not overlap.
    pub fn into_parts(
        self,
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Vec<Self>, Rejected<Self>> {
        // SAFETY: `self` is dropped if there are results.
        unsafe { self.disjoint_parts(ranges) }.map_err(|error| Rejected::new(self, error))
    }
}

impl<T> PartMut<'_, T> {
    fn new(part: Buffer<T>) -> Self {
        Self { part, whole: PhantomData }
    }
}

impl<T> Deref for PartMut<'_, T> {
    type Target = Elements<T>;

    #[inline(always)]
    fn deref(&self) -> &Elements<T> {
        &self.part
    }
}

impl<T> DerefMut for PartMut<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Elements<T> {
        &mut self.part
    }
}

format_as!(<T> Debug for PartMut<'_, T>, |it| "{}", it.describe("PartMut"));
