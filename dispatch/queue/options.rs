//! How a queue is set up, and how a launch is ordered.

use std::time::Duration;

use hsa_aql::{KernelDispatch, Packet, Scope};

use super::{HardwareQueue, Priority};
use crate::Result;

/// How to set up a [`Queue`](crate::Queue).
#[derive(Debug, Clone)]
#[must_use]
pub struct QueueOptions {
    pub(super) slots: u32,
    pub(super) timeout: Option<Duration>,
    /// `None` leaves it to the environment.
    pub(super) debugs: Option<bool>,
    /// The most wavefronts that its kernels run at once, if that is fewer than the GPU holds.
    pub(super) wavefronts: Option<usize>,
    pub(super) is_dataflow: bool,
    priority: Option<Priority>,
    compute_unit_mask: Option<Vec<u32>>,
}

impl QueueOptions {
    /// The defaults: 4,096 slots, no timeout, normal priority and every compute unit.
    pub const fn new() -> Self {
        Self {
            slots: 4096,
            timeout: None,
            debugs: None,
            wavefronts: None,
            is_dataflow: false,
            priority: None,
            compute_unit_mask: None,
        }
    }

    /// Sets how many packets the hardware queue holds, which limits the launches in flight: a power
    /// of two, from 64 to 131,072.
    ///
    /// Each slot also takes up to 1 KiB of GPU memory or pinned host memory, for kernel arguments.
    /// One launch's arguments may take up to `96 * slots` bytes, or 16 KiB if that is more.
    pub fn slots(self, slots: u32) -> Self {
        Self { slots, ..self }
    }

    /// Limits how long a call may block, as when the queue is full.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Has each launch run alone on its GPU, and return only when it has finished, so that an error
    /// names the launch. `HSA_DRIVER_DEBUG=1` does this to every queue.
    ///
    /// Such a launch blocks for up to the queue's timeout, even if it is non-blocking. If the
    /// kernel is still running then, the launch returns `Ok`, and the error of the next wait or
    /// launch names the kernel. Launches inside a host callback are not affected.
    pub fn debug_mode(self) -> Self {
        Self { debugs: Some(true), ..self }
    }

    /// Starts the queue, or each of its streams, in [dataflow order](crate::Queue::set_dataflow).
    ///
    /// # Safety
    ///
    /// As for [`Queue::set_dataflow`](crate::Queue::set_dataflow).
    pub unsafe fn dataflow(self) -> Self {
        Self { is_dataflow: true, ..self }
    }

    /// Sets the priority against the GPU's other queues.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Restricts the queue's kernels to some compute units. See
    /// [`set_compute_unit_mask`](crate::HardwareQueue::set_compute_unit_mask).
    pub fn compute_unit_mask(self, mask: &[u32]) -> Self {
        Self { compute_unit_mask: Some(mask.to_vec()), ..self }
    }

    /// For a queue that must not block.
    pub(crate) fn never_in_debug_mode(self) -> Self {
        Self { debugs: Some(false), ..self }
    }

    /// For a queue that runs only single work-items, in order. Its hostcall buffer is then tiny.
    pub(crate) fn for_one_wavefront(self) -> Self {
        Self { wavefronts: Some(1), ..self }
    }

    /// Sets the timeout unless one is already set.
    pub(crate) fn or_timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout: self.timeout.or(timeout), ..self }
    }

    pub(super) fn apply(&self, queue: &HardwareQueue) -> Result<()> {
        self.priority.map_or(Ok(()), |priority| queue.set_priority(priority))?;
        self.compute_unit_mask.as_ref().map_or(Ok(()), |mask| queue.set_compute_unit_mask(mask))
    }
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// How one launch is ordered. See [`Submit::launch_with`](crate::Submit::launch_with).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct LaunchOptions {
    pub(crate) is_independent: bool,
    pub(crate) acquire: Scope,
    pub(crate) release: Scope,
    pub(super) blocks: bool,
}

impl LaunchOptions {
    /// The defaults: run after all earlier work, fence at agent scope, and block on a full queue.
    #[inline(always)]
    pub const fn new() -> Self {
        Self { is_independent: false, acquire: Scope::Agent, release: Scope::Agent, blocks: true }
    }

    /// Lets the launch run concurrently with the independent launches next to it. All of them still
    /// follow earlier work, and come before later work.
    ///
    /// Two launches stay in order if one writes a range of a buffer that the other uses. The caller
    /// promises that they do not race on anything else, such as a module's variables.
    pub const fn independent(self) -> Self {
        Self { is_independent: true, ..self }
    }

    /// Sets the scope of the fence before the kernel, which decides whose writes it sees. The
    /// library widens the scope if one of the launch's buffers was written from elsewhere.
    ///
    /// On gfx1200 and gfx1201 it is always `System`.
    ///
    /// With `System` the kernel sees what the host wrote to memory that is not tracked. With `None`
    /// the caller promises that the kernel reads nothing that may be stale, its arguments included.
    pub const fn acquire(self, scope: Scope) -> Self {
        Self { acquire: scope, ..self }
    }

    /// Sets the scope of the fence after the kernel, which decides who sees its writes. Whoever
    /// waits for the launch gets a system-scope release anyway.
    ///
    /// With `None` the caller promises that no later launch on the hardware queue uses the memory
    /// that this one writes, until a launch with a wider fence has ended.
    pub const fn release(self, scope: Scope) -> Self {
        Self { release: scope, ..self }
    }

    /// Makes the launch fail at once with [`QueueFull`](crate::Error::QueueFull) if the queue is
    /// full. The error has a completion to wait for, or to await, before you try again. A recording
    /// ignores this option.
    #[inline(always)]
    pub const fn non_blocking(self) -> Self {
        Self { blocks: false, ..self }
    }

    /// Drops the usual fences that a launch in dataflow order does not need.
    #[inline(always)]
    pub(crate) fn narrowed(self, has_acquired: bool, writes: bool) -> Self {
        let narrow = |scope, is_needless| {
            if is_needless && scope == Scope::Agent { Scope::None } else { scope }
        };
        Self {
            acquire: narrow(self.acquire, has_acquired),
            release: narrow(self.release, !writes),
            ..self
        }
    }

    #[inline(always)]
    pub(crate) fn packet(self, dispatch: KernelDispatch) -> Packet {
        Packet::from(dispatch).acquire(self.acquire).release(self.release)
    }
}

impl Default for LaunchOptions {
    fn default() -> Self {
        Self::new()
    }
}
