//! A buffer's copies and fills, checked and turned into bytes.

use std::ops::RangeBounds;

use bytemuck::Pod;

use super::{Elements, Origin, Source};
use crate::hsa::Wait;
use crate::pools::copy::{Pace, Plan};
use crate::pools::{BufferError, Rect, copy};
use crate::sync::Completion;
use crate::{Error, Result};

/// Each copy and fill comes after the earlier launches and copies that conflict with it, and before
/// the later ones.
///
/// The plain forms wait until they are done. The `_async` forms wait on the device instead, and the
/// buffers keep their memory until then. An `_async` copy from ordinary host memory has read its
/// source when it returns, and so waits for all but its last 32 MiB.
impl<T: Pod> Elements<T> {
    /// Replaces the elements with those of `source`, which is as long.
    #[doc(alias = "upload", alias = "hipMemcpy")]
    pub fn copy_from(&mut self, source: &(impl Source<T> + ?Sized)) -> Result<()> {
        self.copy_all(source.origin(), self.blocking()).map(drop)
    }

    /// Starts a [`copy_from`](Self::copy_from). To download, start a copy to a buffer in
    /// [host](crate::Placement::host) or [pinned](crate::Allocator::pin) memory.
    pub fn copy_from_async(&mut self, source: &(impl Source<T> + ?Sized)) -> Result<Completion> {
        self.copy_all(source.origin(), self.asynchronous())
    }

    /// Copies a box of elements from `source`.
    #[doc(alias = "hipMemcpy2D", alias = "hipMemcpy3D")]
    pub fn copy_rect_from<const N: usize>(
        &mut self,
        source: &(impl Source<T> + ?Sized),
        rect: Rect<N>,
    ) -> Result<()> {
        let origin = source.origin();
        let plan = rect.plan::<T>(self.len(), origin.len())?;
        self.copy_by(origin, plan, self.blocking()).map(drop)
    }

    /// Starts a [`copy_rect_from`](Self::copy_rect_from).
    pub fn copy_rect_from_async<const N: usize>(
        &mut self,
        source: &(impl Source<T> + ?Sized),
        rect: Rect<N>,
    ) -> Result<Completion> {
        let origin = source.origin();
        let plan = rect.plan::<T>(self.len(), origin.len())?;
        self.copy_by(origin, plan, self.asynchronous())
    }

    /// Copies the elements in `from` to those that start at `to`. If the two overlap, this takes
    /// a temporary buffer of their size.
    pub fn copy_within(&mut self, from: impl RangeBounds<usize>, to: usize) -> Result<()> {
        let from = self.check_range(from)?;
        let (end, len) = (to as u128 + from.len() as u128, self.len());
        if end > len as u128 {
            return Err(BufferError::OutOfRange { start: to as u128, end, len }.into());
        }
        let [to, from, bytes] = [to, from.start, from.len()].map(|count| count * size_of::<T>());
        let pace = self.blocking();
        copy::within(&mut self.bytes_mut(), to, from, bytes, pace)
    }

    /// Copies the elements to `data`, which is as long.
    #[doc(alias = "download")]
    pub fn copy_to(&self, data: &mut [T]) -> Result<()> {
        check_lengths(data.len(), self.len())?;
        self.download(data, Plan::linear(self.size()))
    }

    /// Copies a box of elements to `data`.
    pub fn copy_rect_to<const N: usize>(&self, data: &mut [T], rect: Rect<N>) -> Result<()> {
        let plan = rect.plan::<T>(data.len(), self.len())?;
        self.download(data, plan)
    }

    /// A copy of the elements on the heap.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        // A GPU can have more memory than its host.
        let mut data = bytemuck::allocation::try_zeroed_vec(self.len())
            .map_err(|()| Error::HostMemory { bytes: self.size() })?;
        self.copy_to(&mut data)?;
        Ok(data)
    }

    /// Sets every element to `value`.
    #[doc(alias = "hipMemset")]
    pub fn fill(&mut self, value: T) -> Result<()> {
        let pace = self.blocking();
        copy::fill(&mut self.bytes_mut(), bytemuck::bytes_of(&value), pace).map(drop)
    }

    /// Starts a [`fill`](Self::fill).
    pub fn fill_async(&mut self, value: T) -> Result<Completion> {
        let pace = self.asynchronous();
        copy::fill(&mut self.bytes_mut(), bytemuck::bytes_of(&value), pace)
    }

    /// A [`copy_from_async`](Self::copy_from_async) that also follows `after`.
    pub(crate) fn copy_from_after(
        &mut self,
        source: &(impl Source<T> + ?Sized),
        after: &Completion,
        wait: Wait,
    ) -> Result<Completion> {
        self.copy_all(source.origin(), Pace { after, blocks: false, wait })
    }

    fn copy_all(&mut self, origin: Origin<'_, T>, pace: Pace<'_>) -> Result<Completion> {
        check_lengths(self.len(), origin.len())?;
        self.copy_by(origin, Plan::linear(self.size()), pace)
    }

    fn copy_by(&mut self, origin: Origin<'_, T>, plan: Plan, pace: Pace<'_>) -> Result<Completion> {
        let to = &mut self.bytes_mut();
        match origin {
            _ if plan.is_empty() => Ok(Completion::finished()),
            Origin::Heap(data) => copy::upload(to, bytemuck::cast_slice(data), plan, pace),
            Origin::Buffer(from) => copy::between(to, &from.bytes(), plan, pace),
        }
    }

    fn download(&self, data: &mut [T], plan: Plan) -> Result<()> {
        if plan.is_empty() {
            return Ok(());
        }
        copy::download(bytemuck::cast_slice_mut(data), &self.bytes(), plan, self.allocator().wait())
    }

    fn blocking(&self) -> Pace<'static> {
        Pace::blocking(self.allocator().wait())
    }

    fn asynchronous(&self) -> Pace<'static> {
        Pace { blocks: false, ..self.blocking() }
    }
}

impl Elements<u8> {
    /// Repeats `pattern` over the bytes, a whole number of times.
    pub fn fill_pattern(&mut self, pattern: &[u8]) -> Result<()> {
        copy::fill(self, pattern, self.blocking()).map(drop)
    }

    /// Starts a [`fill_pattern`](Self::fill_pattern).
    pub fn fill_pattern_async(&mut self, pattern: &[u8]) -> Result<Completion> {
        copy::fill(self, pattern, self.asynchronous())
    }

    /// A [`fill_pattern_async`](Self::fill_pattern_async) that also follows `after`.
    pub(crate) fn fill_after(
        &mut self,
        pattern: &[u8],
        after: &Completion,
        wait: Wait,
    ) -> Result<Completion> {
        copy::fill(self, pattern, Pace { after, blocks: false, wait })
    }
}

pub(super) fn check_lengths(to: usize, from: usize) -> Result<(), BufferError> {
    if to == from { Ok(()) } else { Err(BufferError::LengthMismatch { from, to }) }
}
