//! One hardware queue for many threads.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::channel::Channel;
use super::{Launch, LaunchOptions, Queue, QueueOptions, Sharing, Stream, Submitter};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::{Arguments, Grid, Kernel};
use crate::hsa::{Wait, format_as};
use crate::sync::{Completion, Doorbell, Fault};

/// A hardware queue that threads share. It is cheap to clone.
///
/// Launches run in the order in which they are submitted. For copies, events and the other calls of
/// a [`Queue`], take a [`stream`](Self::stream).
#[derive(Clone)]
pub struct SharedQueue {
    channel: Arc<Channel>,
    timeout: Option<Duration>,
}

impl SharedQueue {
    pub(crate) fn new(gpu: &Agent, options: &QueueOptions) -> Result<Self> {
        Ok(Self { channel: Channel::new(gpu, options, options.timeout)?, timeout: options.timeout })
    }

    /// A new stream that always uses this hardware queue, and so fails with it. This allocates
    /// nothing.
    pub fn stream(&self) -> Stream {
        Queue::on(self.channel.clone(), Sharing::Fixed, self.timeout)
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
        let (options, doorbell) = (LaunchOptions::new(), Doorbell::Now);
        let launch = Launch::new(kernel, grid, options, doorbell);
        let (channel, submitter) = (&self.channel, &mut Submitter::of_whole_queue(self.timeout));
        submitter.is_dataflow = channel.is_dataflow;
        // SAFETY: the caller's promise.
        unsafe {
            if channel.launch_at_once(submitter, launch, &arguments) {
                return Ok(());
            }
            channel.prepare_and_launch(submitter, launch, &arguments, Location::caller())
        }
    }

    /// A [`Completion`] for the launches that all threads and streams have submitted here so far.
    pub fn completion(&self) -> Completion {
        Submitter::of_whole_queue(None).completion(&self.channel.timeline)
    }

    /// Waits for every thread's and every stream's launches so far.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.channel.wait(&self.completion(), &Default::default(), wait.into())
    }

    /// Labels the hardware queue, for errors and traces.
    pub fn set_label(&self, label: &str) {
        self.stream().set_label(label);
    }

    /// The error that stopped the hardware queue for good, if there was one.
    pub fn fault(&self) -> Option<&Fault> {
        self.channel.timeline.failure()
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.channel.gpu
    }
}

format_as!(Debug for SharedQueue, |queue| "SharedQueue({})", queue.channel.timeline);
