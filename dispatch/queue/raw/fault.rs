//! How a raw queue's user learns that it has stopped.

use super::HardwareQueue;
use crate::Result;
use crate::hsa::{Condition, Signal, Wait};
use crate::sync::Fault;

impl HardwareQueue {
    /// The error that stopped the queue, or its whole GPU, for good.
    ///
    /// A cooperative or a borrowed queue's own errors go elsewhere, so it shows only a lost GPU.
    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.failure.get()
    }

    /// Waits for a signal that the queue's packets change, as [`Signal::wait`] does. Nothing
    /// completes the signals of a queue that has stopped, so this then fails with its fault.
    pub fn wait_for_signal(
        &self,
        signal: &Signal,
        condition: Condition,
        wait: impl Into<Wait>,
    ) -> Result<i64> {
        signal.wait_unless(condition, wait.into(), || self.failure.check())
    }
}
