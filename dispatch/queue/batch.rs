//! Many launches, one doorbell.

use super::bare::Reading;
use super::{Launch, Queue};
use crate::Result;
use crate::dispatch::submit::Sealed;
use crate::dispatch::{Arguments, Grid, Kernel, LaunchOptions, Submit};
use crate::hsa::process;
use crate::pools::copy::Plan;
use crate::pools::{Elements, Origin};
use crate::sync::Doorbell;

/// Collects work for a queue through [`Submit`], and tells the GPU of it once, when the batch is
/// dropped. This saves ringing the doorbell for each launch.
///
/// The GPU is told earlier at a large copy, when anyone waits for the work, and each time that a
/// quarter of the queue has filled. So a batch can be of any length, and a wait for its work does
/// not depend on its drop.
#[derive(Debug)]
#[must_use]
pub struct Batch<'a>(pub(super) &'a mut Queue);

impl Queue {
    /// Starts a [`Batch`], whose work the GPU is told of together.
    pub fn batch(&mut self) -> Batch<'_> {
        Batch(self)
    }
}

impl Sealed for Batch<'_> {
    #[inline]
    fn copy_bytes(
        &mut self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
    ) -> Result<()> {
        self.0.submit_copy(to, from, plan, Doorbell::Later)
    }

    #[inline]
    unsafe fn copy_bare(&mut self, to: *mut u8, from: *const u8, plan: Plan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.submit_bare_copy((to, from), plan, Reading::InTheCall, Doorbell::Later) }
    }

    #[inline]
    unsafe fn fill_bare(&mut self, to: *mut u8, bytes: usize, pattern: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.submit_bare_fill(to, bytes, pattern, Doorbell::Later) }
    }
}

impl Submit for Batch<'_> {
    #[inline(always)]
    #[track_caller]
    unsafe fn launch_with(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
    ) -> Result<()> {
        let launch = Launch::new(kernel, grid, options, Doorbell::Later);
        // SAFETY: the caller's promise.
        unsafe { self.0.submit_launch(launch, arguments) }
    }

    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()> {
        self.0.submit_fill(to, pattern, Doorbell::Later)
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        self.0.channel.locked.lock().producer.ring_doorbell();
    }
}
