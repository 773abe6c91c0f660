//! Launches that need nothing but to be written.
//!
//! A full launch works out how far both rings can fill before it has more to do. Up to there, each
//! argument is checked and written in one pass, into space that is not taken until all have passed.
//! Whatever does not pass is left to a full launch, which knows what to do or to say.

use super::{Doorbell, Producer};
use crate::dispatch::arguments::{BufferUse, Erased, Form};
use crate::dispatch::grid::Geometry;
use crate::dispatch::{Arguments, Grid, Kernel, LaunchError, LaunchOptions};
use crate::sync::{Access, Stamp, Uses};

/// A refusal without its reason, which is quicker for not building one.
#[derive(Debug)]
pub(crate) struct NotQuick;

impl From<LaunchError> for NotQuick {
    #[inline(always)]
    fn from(problem: LaunchError) -> Self {
        // The quick checks' errors own no memory, and a call to drop one would keep them built.
        std::mem::forget(problem);
        Self
    }
}

/// The arguments of a quick launch, while they are written.
#[derive(Debug)]
pub(crate) struct Draft<'a> {
    kernel: &'a Kernel,
    stamp: Stamp,
    block: *mut u8,
    /// Where the group memory so far ends.
    group_end: u64,
}

impl Draft<'_> {
    #[inline(always)]
    unsafe fn put_erased(&mut self, index: usize, argument: Erased<'_>) -> Result<(), NotQuick> {
        if let Erased::Buffer(used) = argument {
            self.require_buffer(used)?;
        }
        // SAFETY: the kernel has that count, and the block has room for its arguments.
        unsafe { self.kernel.signature().put(self.block, index, argument, &mut self.group_end) }
    }

    #[inline(always)]
    fn put_all(&mut self, arguments: &impl Arguments) -> Result<(), NotQuick> {
        arguments.try_each(
            #[inline(always)]
            // SAFETY: the count is that of these arguments.
            |index, argument| unsafe { self.put_erased(index, argument) },
        )?;
        arguments.try_each_declared(&mut |used| self.require_buffer(used))
    }

    #[inline(always)]
    fn require_buffer(&self, used: BufferUse<'_>) -> Result<(), NotQuick> {
        // SAFETY: nothing is recorded.
        self.require(unsafe { used.block.uses() }, used.access)
    }

    /// What the open epoch covers has passed every check against this queue and its GPU.
    #[inline(always)]
    fn require(&self, uses: &Uses, access: Access) -> Result<(), NotQuick> {
        if uses.covers(self.stamp, access) { Ok(()) } else { Err(NotQuick) }
    }
}

impl Producer {
    /// Succeeds if `stamp` is that of the open epoch.
    #[inline(always)]
    pub(in crate::dispatch::queue) fn require_epoch(&self, stamp: Stamp) -> Result<(), NotQuick> {
        if self.stamp.is(stamp) { Ok(()) } else { Err(NotQuick) }
    }

    /// Submits a launch with the default options if it is a quick one.
    ///
    /// # Safety
    ///
    /// The kernel keeps to its module and its buffers.
    #[inline(always)]
    pub(in crate::dispatch::queue) unsafe fn submit_quickly(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &impl Arguments,
        doorbell: Doorbell,
    ) -> Result<(), NotQuick> {
        // SAFETY: the caller's promise, and every argument is put.
        unsafe {
            self.submit_drafted(
                kernel,
                grid,
                arguments.form(),
                #[inline(always)]
                |draft| draft.put_all(arguments),
                doorbell,
            )
        }
    }

    /// # Safety
    ///
    /// As for [`submit_quickly`](Self::submit_quickly). If `fill` succeeds, it has put each of the
    /// separate arguments that `form` counts, in order.
    #[inline(always)]
    pub(in crate::dispatch::queue) unsafe fn submit_drafted(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        form: Form<'_>,
        fill: impl FnOnce(&mut Draft<'_>) -> Result<(), NotQuick>,
        doorbell: Doorbell,
    ) -> Result<(), NotQuick> {
        let (size, end) = (kernel.quick_size(), self.quick_end);
        if self.queue.next_id() >= end.packets || self.kernargs.head() + size > end.kernargs {
            return Err(NotQuick);
        }
        let geometry: Geometry = grid.check::<NotQuick>(kernel.limits())?;
        let (block, group_end) = (self.kernargs.next_block(), kernel.free_group_offset(&geometry));
        let mut draft = Draft { kernel, stamp: self.stamp, block, group_end };
        draft.require(kernel.module().uses(), Access::Read)?;
        kernel.signature().check_form::<NotQuick>(form)?;
        // SAFETY: the form has passed, and the ring has room up to `quick_end`.
        unsafe { kernel.signature().write_if_packed(block, form) };
        fill(&mut draft)?;
        let group_memory = kernel.limits().check_group_memory::<NotQuick>(draft.group_end)?;

        self.note_kernel(kernel.raw());
        self.kernargs.take(size);
        // SAFETY: the packet ring has room too. The open epoch keeps the code, the buffers and the
        // arguments until it finishes.
        unsafe {
            let dispatch = kernel.complete(block, &geometry, group_memory, &self.values);
            self.push(LaunchOptions::new().packet(dispatch), doorbell);
        }
        Ok(())
    }
}
