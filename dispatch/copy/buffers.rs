//! A buffer's copies and fills, checked and turned into bytes.

use std::ops::RangeBounds;
use std::ptr::NonNull;

use super::route;
use crate::pools::copy::{Pace, Plan};
use crate::pools::{BufferError, Elements, Origin, Pod, Rect, Source};
use crate::sync::Completion;
use crate::{Error, Result};

/// Each copy and fill runs after earlier work that writes its source or uses its destination. Later
/// work that conflicts with it waits for it.
///
/// The plain methods return when the copy or fill has finished. The `_async` methods return a
/// [`Completion`], and the buffers' memory stays allocated until it finishes. An `_async` copy from
/// ordinary host memory has read its source when it returns. It waits for earlier work once the
/// thread has about 80 MiB of such copies unfinished. If that work stalls, it goes on, up to 1 GiB.
impl<T: Pod> Elements<T> {
    /// Copies `source`, a host slice or a buffer of the same length, into the elements.
    #[doc(alias = "upload", alias = "hipMemcpy")]
    pub fn copy_from(&mut self, source: &(impl Source<T> + ?Sized)) -> Result<()> {
        self.copy_all(source.origin(), self.blocking()).map(drop)
    }

    /// Starts a [`copy_from`](Self::copy_from). To download, start a copy to a buffer in
    /// [host](crate::Placement::host) or [pinned](crate::Allocator::pin) memory.
    pub fn copy_from_async(&mut self, source: &(impl Source<T> + ?Sized)) -> Result<Completion> {
        self.copy_all(source.origin(), self.asynchronous())
    }

    /// Copies the 2D or 3D region that `rect` describes from `source`.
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

    /// Copies the elements in the range `from` to the position `to`. If the two ranges overlap,
    /// this allocates a temporary buffer of their size.
    pub fn copy_within(&mut self, from: impl RangeBounds<usize>, to: usize) -> Result<()> {
        let from = self.check_range(from)?;
        let (end, len) = (to as u128 + from.len() as u128, self.len());
        if end > len as u128 {
            return Err(BufferError::OutOfRange { start: to as u128, end, len }.into());
        }
        let [to, from, bytes] = [to, from.start, from.len()].map(|count| count * size_of::<T>());
        let wait = self.allocator().wait();
        route::within(&mut self.bytes_mut(), to, from, bytes, wait)
    }

    /// Copies the elements to `data`, which must have the same length.
    #[doc(alias = "download")]
    pub fn copy_to(&self, data: &mut [T]) -> Result<()> {
        if data.len() != self.len() {
            return Err(BufferError::LengthMismatch { from: self.len(), to: data.len() }.into());
        }
        self.download(data, Plan::linear(self.size()))
    }

    /// Copies the 2D or 3D region that `rect` describes to `data`.
    pub fn copy_rect_to<const N: usize>(&self, data: &mut [T], rect: Rect<N>) -> Result<()> {
        let plan = rect.plan::<T>(data.len(), self.len())?;
        self.download(data, plan)
    }

    /// Downloads the elements into a new `Vec`, after the work that writes them has finished.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        // A GPU can have more memory than its host.
        let mut data = bytemuck::allocation::try_zeroed_vec(self.len())
            .map_err(|()| Error::HostMemory { bytes: self.size() })?;
        self.copy_to(&mut data)?;
        Ok(data)
    }

    /// Calls `read` with the elements as a slice: in place if they are
    /// [host-visible](Self::is_host_visible), and otherwise a downloaded copy.
    pub fn inspect<R>(&self, read: impl FnOnce(&[T]) -> R) -> Result<R> {
        if self.is_host_visible() {
            return self.unless_wiped(read(self.host_slice()?));
        }
        Ok(read(&self.to_vec()?))
    }

    /// Calls `change` with the elements as a mutable slice: in place if they are
    /// [host-visible](Self::is_host_visible), and otherwise a copy that is then written back.
    pub fn modify<R>(&mut self, change: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        if self.is_host_visible() {
            let result = change(self.host_slice_mut()?);
            return self.unless_wiped(result);
        }
        let mut copy = self.to_vec()?;
        let result = change(&mut copy);
        self.copy_from(&copy)?;
        Ok(result)
    }

    /// Sets every element to `value`.
    #[doc(alias = "hipMemset")]
    pub fn fill(&mut self, value: T) -> Result<()> {
        let pace = self.blocking();
        route::fill(&mut self.bytes_mut(), bytemuck::bytes_of(&value), pace).map(drop)
    }

    /// Starts a [`fill`](Self::fill).
    pub fn fill_async(&mut self, value: T) -> Result<Completion> {
        let pace = self.asynchronous();
        route::fill(&mut self.bytes_mut(), bytemuck::bytes_of(&value), pace)
    }

    fn copy_all(&mut self, origin: Origin<'_, T>, pace: Pace<'_>) -> Result<Completion> {
        self.copy_by(origin, origin.plan_to(self)?, pace)
    }

    fn copy_by(&mut self, origin: Origin<'_, T>, plan: Plan, pace: Pace<'_>) -> Result<Completion> {
        origin.with_bytes(|from| route::copy(&mut self.bytes_mut(), from, plan, pace))
    }

    fn download(&self, data: &mut [T], plan: Plan) -> Result<()> {
        assert!(plan.is_empty() || plan.end(plan.to) <= size_of_val(data));
        let (to, wait) = (NonNull::from_mut(data).cast(), self.allocator().wait());
        // SAFETY: `data` holds the box, and any bytes are a `T`.
        unsafe { route::download(to, &self.bytes(), plan, wait) }
    }

    fn blocking(&self) -> Pace<'static> {
        Pace::blocking(self.allocator().wait())
    }

    fn asynchronous(&self) -> Pace<'static> {
        Pace::at_once(self.allocator().wait())
    }
}

impl Elements<u8> {
    /// Fills the bytes with repeats of `pattern`, a whole number of which must fit.
    pub fn fill_pattern(&mut self, pattern: &[u8]) -> Result<()> {
        route::fill(self, pattern, self.blocking()).map(drop)
    }

    /// Starts a [`fill_pattern`](Self::fill_pattern).
    pub fn fill_pattern_async(&mut self, pattern: &[u8]) -> Result<Completion> {
        route::fill(self, pattern, self.asynchronous())
    }
}
