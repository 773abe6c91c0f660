//! Checked launches. One goes from here through [`producer`] to the ring in `hsa-aql`.

mod batch;
mod channel;
mod cooperative;
mod debug;
mod kernargs;
mod options;
mod ordering;
mod overlap;
mod producer;
mod raw;
mod replay;
mod shared;
mod streams;

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, hint};

pub use self::batch::Batch;
use self::channel::{Channel, WhenFull};
pub(crate) use self::kernargs::KernargLayout;
pub use self::options::{LaunchOptions, QueueOptions};
use self::ordering::Last;
pub(crate) use self::overlap::Overlap;
pub(super) use self::producer::NotQuick;
use self::producer::{Doorbell, Producer};
pub use self::raw::{HardwareQueue, MaskError, Priority, RawQueue, SharedRawQueue};
pub use self::shared::SharedQueue;
pub use self::streams::{Stream, Streams};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::{Arguments, Grid, Kernel};
use crate::hsa::biased::BiasedMutex;
use crate::hsa::process;
use crate::pools::QueueOrder;
use crate::sync::{Fault, Stamp, Timeline};

/// Runs work on one GPU, in order: launches, [copies and fills](crate::Submit), and callbacks.
///
/// One from `Gpu::queue` has a hardware queue to itself. A [`Stream`] shares one.
///
/// Dropping a queue does not wait: its work still runs, and it is destroyed after that.
pub struct Queue {
    /// The channel's, one step nearer for the quick path.
    producer: Arc<BiasedMutex<Producer>>,
    channel: Arc<Channel>,
    last: Last,
    /// That of the epoch which has its last work. While that is open, its launches can be quick.
    stamp: Stamp,
    timeout: Option<Duration>,
}

impl Queue {
    /// A queue on `gpu`.
    pub(crate) fn new(gpu: &Agent, options: &QueueOptions) -> Result<Self> {
        Ok(Self::on(Channel::new(gpu, options, false)?, options.timeout))
    }

    /// Unless `channel` is shared, this is its one handle.
    fn on(channel: Arc<Channel>, timeout: Option<Duration>) -> Self {
        let (producer, last) = (channel.producer.clone(), Last::at(&channel, 0));
        Self { producer, channel, last, stamp: Stamp::NONE, timeout }
    }

    /// Submits a kernel, to run after this queue's earlier work.
    ///
    /// The grid, and the count, kinds and sizes of the arguments, are checked against the kernel's
    /// metadata. If other queues or copies have work that conflicts with its buffers, the kernel
    /// waits for that on the device. The call blocks only while the queue is full. On an error the
    /// kernel is not submitted. A queue that has failed may take some more launches before it says
    /// so; a wait always does. In [debug mode](QueueOptions::debug_mode) the call waits for the
    /// kernel, so an error can also come from one that has run.
    ///
    /// Launches complete in batches, so a wait for one can include later ones on its queue. Call
    /// [`mark`](Self::mark), which ends the batch, before a kernel that waits for the host.
    ///
    /// # Safety
    ///
    /// The library cannot see inside a kernel. With this grid and these arguments, the kernel must:
    ///
    /// - touch no global memory but its own module's, its blocks of the [heap](crate::HostCalls)
    ///   and the buffers that it is passed or that are [declared](Arguments::using), within their
    ///   lengths, or memory that the caller keeps alive and free of races until it has finished.
    ///   The heap is such memory, unless some kernel of the module asks for a host service;
    /// - write to no buffer that is passed as `&Buffer` or `Slice`;
    /// - stay within its group memory and its stack;
    /// - write no variable of its module while a launch on another queue, or another thread's call
    ///   on a [`Variable`](crate::Variable), uses that variable.
    ///
    /// If the host uses [`atomics`](crate::Elements::atomics) on an argument before the
    /// launch has finished, all this must hold whatever it stores, and the kernel must access that
    /// buffer atomically.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(kernel, grid, arguments, LaunchOptions::new(), Doorbell::Now) }
    }

    /// # Safety
    ///
    /// As for [`launch_with`](crate::Submit::launch_with).
    #[inline(always)]
    #[track_caller]
    unsafe fn submit(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
        doorbell: Doorbell,
    ) -> Result<()> {
        if options.is_plain()
            && let Some(Ok(())) = self.producer.if_biased(
                #[inline(always)]
                // SAFETY: the caller's promise.
                |producer| unsafe {
                    self.submit_quickly(producer, kernel, grid, &arguments, doorbell)
                },
            )
        {
            return Ok(());
        }
        // Copied here, or the quick path would store both for a call that it does not make.
        let (grid, arguments) = hint::black_box((grid, arguments));
        // SAFETY: the caller's promise.
        unsafe { self.submit_in_full(kernel, grid, arguments, options, doorbell) }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[inline(always)]
    unsafe fn submit_quickly(
        &self,
        producer: &mut Producer,
        kernel: &Kernel,
        grid: Grid,
        arguments: &impl Arguments,
        doorbell: Doorbell,
    ) -> Result<(), NotQuick> {
        producer.require_epoch(self.stamp)?;
        // SAFETY: the caller's promise.
        unsafe { producer.submit_quickly(kernel, grid, arguments, doorbell) }
    }

    /// The first or last launch of an epoch, or one that waits, calls the host or is refused.
    ///
    /// # Safety
    ///
    /// As for [`launch_with`](crate::Submit::launch_with).
    #[cold]
    #[inline(never)]
    #[track_caller]
    unsafe fn submit_in_full(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
        doorbell: Doorbell,
    ) -> Result<()> {
        process::check()?;
        // It may lack only the lock's bias.
        if options.is_plain() {
            let producer = &mut self.producer.lock();
            // SAFETY: the caller's promise.
            if unsafe { self.submit_quickly(producer, kernel, grid, &arguments, doorbell) }.is_ok()
            {
                return Ok(());
            }
        }
        let launch =
            kernel.check_in_full(self.agent(), self.channel.max_kernarg_size, grid, &arguments)?;
        let when_full =
            if options.blocks { WhenFull::Wait(self.timeout) } else { WhenFull::Refuse };
        let provided = self.channel.provide(kernel.host_needs())?;
        // SAFETY: the launch suits this queue, and the kernel is the caller's.
        let step = |producer: &mut Producer| unsafe {
            producer.submit(&launch, &provided, options, doorbell)
        };
        let submit = |queue: &mut Self| queue.in_order(when_full, step);
        self.alone_if_debugging(kernel, &launch, Location::caller(), submit)
    }

    /// Gives the hardware queue a name of yours, for errors and traces. Streams that share one
    /// share its label.
    pub fn set_label(&self, label: &str) {
        if process::is_forked() {
            return;
        }
        self.producer.lock().queue().set_label(label);
    }

    /// The error that stopped the hardware queue for good, if there was one.
    pub fn fault(&self) -> Option<&Fault> {
        self.channel.timeline.failure()
    }

    /// Limits how long this handle's calls wait for room. It starts with its options' timeout.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.channel.gpu
    }

    /// The raw handle, which is valid while `self` lives. It must get no other producer.
    pub fn raw(&self) -> *mut hsa_sys::hsa_queue_t {
        if process::is_forked() {
            return std::ptr::null_mut();
        }
        self.producer.lock().queue().raw()
    }
}

impl QueueOrder for Queue {
    #[inline]
    unsafe fn timeline(&self) -> &Timeline {
        &self.channel.timeline
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.channel.timeline)
    }
}
