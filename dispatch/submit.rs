//! The calls that queues, batches and recordings have in common.

use crate::dispatch::{Arguments, Grid, Kernel, LaunchOptions};
use crate::pools::copy::{Layout, Plan, check_pattern};
use crate::pools::{Elements, Origin, Pod, Rect, Source, bad_pointer, size_of_array};
use crate::{Error, Result};

/// Keeps other crates from implementing [`Submit`], which will grow.
pub trait Sealed {
    /// Submits a copy whose `plan` has been checked to lie within both ends.
    fn copy_bytes(&mut self, to: &mut Elements<u8>, from: Origin<'_, u8>, plan: Plan)
    -> Result<()>;

    /// # Safety
    ///
    /// As for [`Submit::copy_raw`]. `plan` is not empty.
    unsafe fn copy_bare(&mut self, to: *mut u8, from: *const u8, plan: Plan) -> Result<()>;

    /// # Safety
    ///
    /// As for [`Submit::fill_raw`]. `bytes` is not 0.
    unsafe fn fill_bare(&mut self, to: *mut u8, bytes: usize, pattern: &[u8]) -> Result<()>;
}

/// The length of the memory behind a bare pointer, for all that is known of it.
const UNKNOWN_LEN: usize = isize::MAX as usize;

pub(super) fn not_fillable(pointer: *const u8) -> Error {
    bad_pointer(pointer, "is ordinary host memory, which no GPU can fill")
}

/// Submits launches, copies and fills, each to run after those before it. Import it to call `copy`
/// and `fill` on a queue.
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

    /// Like [`launch`](Self::launch), with [`LaunchOptions`].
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

    /// Submits a copy between any two buffers of the same length, or from ordinary host memory.
    /// Ordinary host memory is read before the call returns.
    ///
    /// Most copies run as a built-in kernel on this queue. The others can block as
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

    /// Submits a [`copy`](Self::copy) of the 2D or 3D region that `rect` describes.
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

    /// Submits a copy between raw pointers. The memory is not tracked, so only this queue's order
    /// protects it.
    ///
    /// Either pointer can be to any GPU's memory, pinned memory or ordinary host memory.
    ///
    /// An ordinary destination is written when the copy runs. An ordinary source is read during
    /// this call, unless an unfinished copy will write some of it, or a recording replays the copy.
    /// The call can wait for earlier work once the thread has 80 MiB of ordinary memory on its way
    /// to a GPU.
    ///
    /// # Safety
    ///
    /// `to` and `from` are each valid for `bytes`, and stay allocated until the copy has ended.
    /// Other work that conflicts with the copy is ordered before or after it. For a recording, this
    /// must hold at each replay.
    ///
    /// Later work can fail while a copy still uses ordinary memory. A wait for this queue returns the
    /// fault only once that copy has ended.
    #[doc(alias = "hipMemcpyAsync", alias = "hipMemcpyPeerAsync")]
    #[inline]
    unsafe fn copy_raw(&mut self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        match to.addr().abs_diff(from.addr()) {
            distance if distance == 0 || size_of_array::<u8>(bytes)? == 0 => Ok(()),
            distance if distance < bytes => Err(bad_pointer(to, "overlaps the source of its copy")),
            // SAFETY: the caller's promise.
            _ => unsafe { self.copy_bare(to, from, Plan::linear(bytes)) },
        }
    }

    /// Submits a [`copy_raw`](Self::copy_raw) of a 2D or 3D region. `rect` counts bytes.
    ///
    /// # Safety
    ///
    /// As for [`copy_raw`](Self::copy_raw), for the bytes of the region. The source and the
    /// destination do not overlap.
    #[doc(alias = "hipMemcpy2DAsync", alias = "hipMemcpy3DAsync")]
    unsafe fn copy_rect_raw<const N: usize>(
        &mut self,
        to: *mut u8,
        from: *const u8,
        rect: Rect<N>,
    ) -> Result<()> {
        let plan = rect.plan::<u8>(UNKNOWN_LEN, UNKNOWN_LEN)?;
        // SAFETY: the caller's promise.
        if plan.is_empty() { Ok(()) } else { unsafe { self.copy_bare(to, from, plan) } }
    }

    /// Like [`fill_pattern`](Self::fill_pattern), for a raw pointer to memory that a GPU can
    /// access.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_raw`](Self::copy_raw).
    #[doc(alias = "hipMemsetAsync", alias = "hipMemsetD32Async")]
    #[inline]
    unsafe fn fill_raw(&mut self, to: *mut u8, bytes: usize, pattern: &[u8]) -> Result<()> {
        check_pattern(pattern, size_of_array::<u8>(bytes)?)?;
        // SAFETY: the caller's promise.
        if bytes == 0 { Ok(()) } else { unsafe { self.fill_bare(to, bytes, pattern) } }
    }

    /// Submits a [`fill_raw`](Self::fill_raw) of each row of the destination region of `rect`,
    /// which counts bytes. In a recording it takes up to three steps: a row, the rest of its plane,
    /// and the other planes.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_rect_raw`](Self::copy_rect_raw).
    #[doc(alias = "hipMemset2DAsync", alias = "hipMemset3DAsync")]
    unsafe fn fill_rect_raw<const N: usize>(
        &mut self,
        to: *mut u8,
        rect: Rect<N>,
        pattern: &[u8],
    ) -> Result<()> {
        check_pattern(pattern, rect.width())?;
        let plan = rect.plan::<u8>(UNKNOWN_LEN, UNKNOWN_LEN)?;
        let first = plan.to;
        let rows = Plan {
            rows: plan.rows - 1,
            planes: 1,
            to: Layout { offset: first.offset + first.row, ..first },
            from: Layout { row: 0, ..first },
            ..plan
        };
        let planes = Plan {
            planes: plan.planes - 1,
            to: Layout { offset: first.offset + first.plane, ..first },
            from: Layout { plane: 0, ..first },
            ..plan
        };
        // SAFETY: the caller's promise. Each copy reads only what the steps before it have written.
        unsafe {
            self.fill_raw(to.wrapping_add(first.offset), plan.width, pattern)?;
            let mut copies = [rows, planes].into_iter().filter(|copy| !copy.is_empty());
            copies.try_for_each(|copy| self.copy_bare(to, to, copy))
        }
    }
}
