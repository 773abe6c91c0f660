//! Queues and streams. A launch goes through [`launch`] and the producer to the ring in `hsa-aql`.

mod bare;
mod batch;
mod blit;
mod capture;
mod channel;
mod closer;
mod cooperative;
mod copies;
mod debug;
mod kernargs;
mod launch;
mod options;
mod ordering;
mod overlap;
mod raw;
mod replay;
mod shared;
mod shared_stream;
mod streams;
mod submitter;

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

use self::bare::BareEnds;
pub use self::batch::Batch;
pub(crate) use self::blit::{BlitQueue, submit_behind};
use self::channel::Channel;
pub(crate) use self::kernargs::{KernargLayout, KernargUploader};
use self::launch::Launch;
pub use self::options::{LaunchOptions, QueueOptions};
pub(crate) use self::overlap::{Footprint, Notes, Overlap, StreamOrder};
pub(crate) use self::raw::empty_queue_pools;
pub use self::raw::{HardwareQueue, MaskError, Priority, RawQueue, SharedRawQueue};
pub use self::shared::SharedQueue;
pub use self::shared_stream::SharedStream;
pub(crate) use self::streams::StreamQueues;
pub use self::streams::{Stream, Streams};
use self::submitter::{Sharing, Submitter};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::copy::Blits;
use crate::dispatch::{Arguments, Grid, Kernel, Recording, Submit};
use crate::hsa::{Label, format_as, process};
use crate::pools::{Allocator, Buffer, Pod};
use crate::sync::{Fault, Timeline};

/// Runs work on one GPU, in order: launches, [copies and fills](Submit), and callbacks.
///
/// A queue from `Gpu::queue` has its own hardware queue. A [`Stream`] takes one while it has work.
///
/// Dropping a queue does not wait: its work still runs, and its hardware queue is reused after that.
pub struct Queue {
    channel: Arc<Channel>,
    submitter: Submitter,
    /// The GPU's built-in kernels, once a copy or a fill has found them.
    blits: Option<Arc<Blits>>,
    /// Made by the first copy or fill on a bare pointer.
    bare_ends: Option<Box<BareEnds>>,
    capture: Option<Box<Recording>>,
}

impl Queue {
    pub(crate) fn new(gpu: &Agent, options: &QueueOptions) -> Result<Self> {
        let channel = Channel::new(gpu, options, options.timeout)?;
        Ok(Self::on(channel, Sharing::None, options.timeout))
    }

    fn on(channel: Arc<Channel>, sharing: Sharing, timeout: Option<Duration>) -> Self {
        let mut submitter = Submitter::new(sharing, timeout);
        submitter.is_dataflow = channel.is_dataflow;
        Self { channel, submitter, blits: None, bare_ends: None, capture: None }
    }

    /// Submits a kernel, to run after this queue's earlier work.
    ///
    /// The grid, and the count, kinds and sizes of the arguments, are checked against the kernel's
    /// metadata. If other queues or copies have work that conflicts with its buffers, the kernel
    /// waits for that on the device. The call blocks only while the queue is full. On an error the
    /// kernel is not submitted. In [debug mode](QueueOptions::debug_mode) the call waits for the
    /// kernel, so an error can also come from one that has run.
    ///
    /// Work completes in batches, so a wait for some can include later work on its queue. Call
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
        unsafe { self.launch_with(kernel, grid, arguments, LaunchOptions::new()) }
    }

    /// Turns dataflow order on or off, for later launches, copies and fills.
    ///
    /// In dataflow order a launch overlaps the launches just before it, unless one writes a range of a
    /// buffer that the other uses. It also has only the fences that it needs. A launch stays in order
    /// with all others if it has an [`Address`](crate::Address) other than null, a variable or a host
    /// service, or raw arguments with no declared buffer. Waits, events and replays stay in order.
    ///
    /// # Safety
    ///
    /// While it is on, the other launches touch only the buffers that they are passed or declare,
    /// and memory that no launch writes. A pointer inside a value or a buffer must be declared, and
    /// so must a module's variable that some launch writes.
    pub unsafe fn set_dataflow(&mut self, is_on: bool) {
        if !process::is_forked() {
            self.submitter.is_dataflow = is_on;
            self.channel.locked.lock().queue.overlap.end_group();
        }
    }

    /// Names it, for errors and traces. Streams that share a hardware queue go by the label of the
    /// first.
    pub fn set_label(&self, label: &str) {
        if process::is_forked() {
            return;
        }
        let label = Label::new(label);
        self.submitter.set_label(&label);
        self.channel.locked.lock().queue.set_label(Some(&label));
    }

    /// The error that has stopped its work for good, if there was one.
    pub fn fault(&self) -> Option<&Fault> {
        let (channel, submitter) = (&self.channel, &self.submitter);
        let is_bound = || !process::is_forked() && self.timeline_in_use().is_some();
        (channel.timeline.failure().filter(|_| is_bound()))
            .or_else(|| channel.activity.loss())
            .or_else(|| (!process::is_forked()).then(|| submitter.fault_elsewhere())?)
    }

    /// The timeline that its next launch is sure to be on.
    #[inline]
    fn timeline_in_use(&self) -> Option<&Timeline> {
        let (timeline, submitter) = (&*self.channel.timeline, &self.submitter);
        let can_move = matches!(submitter.sharing, Sharing::Among(_));
        (!can_move || submitter.has_work_on(timeline)).then_some(timeline)
    }

    /// Limits how long this handle's calls wait for room. It starts with its options' timeout.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.submitter.timeout = timeout;
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.channel.gpu
    }

    /// The raw handle, which is valid while `self` lives. It must get no other producer. A stream
    /// may have another once its work has finished.
    pub fn raw(&self) -> *mut hsa_sys::hsa_queue_t {
        if process::is_forked() {
            return std::ptr::null_mut();
        }
        self.channel.locked.lock().queue.hardware.raw()
    }
}

impl Allocator {
    /// Like [`uninit`](Self::uninit), in the order of a [`Queue`] or a [`Stream`]: it may get the
    /// memory of a dropped buffer that earlier launches on that queue still use.
    ///
    /// So a loop that allocates, launches and drops runs in constant memory, and never waits. Any
    /// other use of the buffer waits for those launches.
    #[doc(alias = "hipMallocAsync")]
    #[inline]
    pub fn uninit_on<T: Pod>(&self, queue: &Queue, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        // A replay may run anywhere, and so not after the launches that this queue has had.
        self.allocate(len, queue.timeline_in_use().filter(|_| queue.capture.is_none()))
    }
}

format_as!(Debug for Queue, |queue| "Queue({})", queue.channel.timeline);
