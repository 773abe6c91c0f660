//! One hardware queue for many threads.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::channel::Channel;
use super::ordering::Last;
use super::producer::Doorbell;
use super::{Queue, QueueOptions, Stream};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::{Arguments, Grid, Kernel};
use crate::hsa::{Wait, process};
use crate::sync::{Completion, Fault};

/// A hardware queue that threads share. It is cheap to clone.
///
/// Launches run in the order in which they are submitted. For all else that a [`Queue`] does, take
/// a [`stream`](Self::stream).
#[derive(Clone)]
pub struct SharedQueue {
    channel: Arc<Channel>,
    timeout: Option<Duration>,
}

impl SharedQueue {
    /// A queue on `gpu`.
    pub(crate) fn new(gpu: &Agent, options: &QueueOptions) -> Result<Self> {
        Ok(Self { channel: Channel::new(gpu, options, true)?, timeout: options.timeout })
    }

    /// A new stream on this hardware queue. It allocates nothing.
    pub fn stream(&self) -> Stream {
        Queue::on(self.channel.clone(), self.timeout)
    }

    /// Submits a kernel, as [`Queue::launch`] does.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`].
    #[track_caller]
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        process::check()?;
        // In debug mode each launch must take its turn.
        if self.channel.turn.is_none()
            // SAFETY: the caller's promise.
            && unsafe { self.channel.producer.lock().submit_quickly(kernel, grid, &arguments, Doorbell::Now) }.is_ok()
        {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.whole().launch(kernel, grid, arguments) }
    }

    /// The end of every thread's and every stream's launches so far.
    pub fn completion(&self) -> Completion {
        self.whole().completion()
    }

    /// Waits for that.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.whole().wait(wait)
    }

    /// Gives it a name of yours, for errors and traces.
    pub fn set_label(&self, label: &str) {
        self.stream().set_label(label);
    }

    /// The error that stopped it for good, if there was one.
    pub fn fault(&self) -> Option<&Fault> {
        self.channel.timeline.failure()
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.channel.gpu
    }

    /// A handle whose work so far is all that is on the hardware queue.
    fn whole(&self) -> Queue {
        Queue { last: Last::Queue, ..self.stream() }
    }

    /// How many other handles and streams it has.
    pub(super) fn users(&self) -> usize {
        Arc::strong_count(&self.channel) - 1
    }
}

impl fmt::Debug for SharedQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedQueue({})", self.channel.timeline)
    }
}
