//! How a queue is set up.

use std::time::Duration;

/// How to set up a [`Queue`](crate::Queue).
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct QueueOptions {
    pub(super) slots: u32,
    pub(super) timeout: Option<Duration>,
}

impl QueueOptions {
    /// 1,024 slots and no timeout.
    pub const fn new() -> Self {
        Self { slots: 1024, timeout: None }
    }

    /// Sets the size of the ring, which bounds the launches in flight: a power of two, from 64 to
    /// 131,072.
    ///
    /// Each slot also takes 384 bytes of pinned host memory for arguments. One launch's arguments
    /// may take 96 bytes for each slot, or 16 KiB if that is more.
    pub const fn slots(self, slots: u32) -> Self {
        Self { slots, ..self }
    }

    /// Limits how long a launch waits for room, or for other queues' work on its buffers.
    pub const fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self::new()
    }
}
