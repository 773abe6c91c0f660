//! How a raw queue's user learns that it has stopped.

use super::HardwareQueue;
use crate::Result;
use crate::hsa::{Condition, Signal, Wait};
use crate::sync::Fault;

impl HardwareQueue {
    /// The error that stopped the queue, or its whole GPU, for good.
    ///
    /// On a cooperative or a borrowed queue this shows only a lost GPU, since the queue's own
    /// errors go to ROCr or to its owner.
    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.failure.get()
    }

    /// Waits for a signal that the queue's packets change, as [`Signal::wait`] does. If the queue
    /// has stopped, the signal will never change, so this fails with the queue's fault.
    pub fn wait_for_signal(
        &self,
        signal: &Signal,
        condition: Condition,
        wait: impl Into<Wait>,
    ) -> Result<i64> {
        signal.wait_unless(condition, wait.into(), || self.failure.check())
    }
}
