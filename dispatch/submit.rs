//! The calls that queues, batches and recordings have in common.

use crate::Result;
use crate::dispatch::{Arguments, Grid, Kernel, LaunchOptions};
use crate::pools::copy::Plan;
use crate::pools::{Elements, Origin, Pod, Rect, Source};

/// Keeps other crates from implementing [`Submit`], which will grow.
pub trait Sealed {
    /// Submits a copy whose `plan` has been checked to lie within both ends.
    fn copy_bytes(&mut self, to: &mut Elements<u8>, from: Origin<'_, u8>, plan: Plan)
    -> Result<()>;
}

/// Takes launches, copies and fills, each to run after those before it.
///
/// Code that is written against this trait can run at once on a [`Queue`](crate::Queue) or a
/// [`Batch`](crate::Batch), or be kept in a [`Recording`](crate::Recording). Other crates cannot
/// implement it.
pub trait Submit: Sealed {
    /// Submits a kernel.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`](crate::Queue::launch).
    #[inline(always)]
    #[track_caller]
    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and the default options ask for no more.
        unsafe { self.launch_with(kernel, grid, arguments, LaunchOptions::new()) }
    }

    /// Submits a kernel with other options.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`](crate::Queue::launch), and as each option says.
    unsafe fn launch_with(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
    ) -> Result<()>;

    /// Submits a copy between any two buffers of the same length, or from ordinary host memory,
    /// which the call reads.
    ///
    /// Most copies are launches of a built-in kernel. The others block as
    /// [`copy_from_async`](Elements::copy_from_async) does, chiefly while the GPU has 512 copies in
    /// flight or 512 that wait for other work.
    #[doc(alias = "hipMemcpyAsync")]
    #[inline]
    fn copy<T: Pod>(
        &mut self,
        to: &mut Elements<T>,
        from: &(impl Source<T> + ?Sized),
    ) -> Result<()> {
        let plan = from.origin().plan_to(to)?;
        from.origin().with_bytes(|from| self.copy_bytes(&mut to.bytes_mut(), from, plan))
    }

    /// Submits a [`copy`](Self::copy) of a box of elements.
    #[doc(alias = "hipMemcpy2DAsync", alias = "hipMemcpy3DAsync")]
    fn copy_rect<T: Pod, const N: usize>(
        &mut self,
        to: &mut Elements<T>,
        from: &(impl Source<T> + ?Sized),
        rect: Rect<N>,
    ) -> Result<()> {
        let plan = rect.plan::<T>(to.len(), from.origin().len())?;
        from.origin().with_bytes(|from| self.copy_bytes(&mut to.bytes_mut(), from, plan))
    }

    /// Submits a fill of every element with `value`.
    #[doc(alias = "hipMemsetAsync")]
    fn fill<T: Pod>(&mut self, to: &mut Elements<T>, value: T) -> Result<()> {
        self.fill_pattern(&mut to.bytes_mut(), bytemuck::bytes_of(&value))
    }

    /// Submits a fill with repeats of `pattern`, a whole number of which must fit.
    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()>;
}
