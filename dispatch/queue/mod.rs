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
pub(crate) use self::overlap::{Overlap, StreamOrder};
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
/// A queue from [`Gpu::queue`](crate::Gpu::queue) has a hardware queue to itself. A [`Stream`] is
/// the same type, but shares a few hardware queues with other streams.
///
/// Dropping a queue does not wait: its work still runs, and its hardware queue is then reused.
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
    /// metadata. The kernel also waits, on the GPU, for earlier work elsewhere that writes a buffer
    /// which it uses, or uses a buffer which it writes. The call blocks only while the queue is
    /// full.
    ///
    /// On an error the kernel is not submitted. The exception is
    /// [debug mode](QueueOptions::debug_mode), where the call waits for the kernel and also returns
    /// its errors.
    ///
    /// The GPU reports finished launches in groups, so a wait for one launch may also wait for
    /// later launches on its queue. [`mark`](Self::mark) ends a group: call it before you launch a
    /// kernel that waits for the host.
    ///
    /// # Safety
    ///
    /// The library cannot see inside a kernel. With this grid and these arguments, the kernel must:
    ///
    /// - touch no global memory but its own module's, its blocks of the [heap](crate::HostCalls)
    ///   and the buffers that it is passed or that are [declared](Arguments::using), within their
    ///   lengths, or memory that the caller keeps alive and free of races until it has finished.
    ///   The heap counts as the caller's memory here, unless some kernel of the module asks for a
    ///   host service (`printf`, `malloc` or a host function);
    /// - write to no buffer that is passed as `&Buffer` or `Slice`;
    /// - stay within its group memory and its stack;
    /// - write no variable of its module while a launch on another queue, or another thread's call
    ///   on a [`Variable`](crate::Variable), uses that variable.
    ///
    /// If the host uses [`atomics`](crate::Elements::atomics) on an argument before the launch has
    /// finished, these rules must hold whatever the host stores, and the kernel must access that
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
    /// In dataflow order a launch may run at the same time as the launches just before it, unless
    /// one of them writes a range of a buffer that the other uses. Fences that it does not need are
    /// left out.
    ///
    /// A launch still runs in order with all others if the library cannot tell what it touches: if
    /// it has an [`Address`](crate::Address) other than null, a [`Variable`](crate::Variable), a
    /// host service, [`ArgumentPointers`](crate::ArgumentPointers), or raw arguments with no declared
    /// buffer. Waits, events and replays also stay in order.
    ///
    /// # Safety
    ///
    /// While it is on, each launch that may overlap must touch only the buffers that it is passed
    /// or [declares](Arguments::using), and memory that no launch writes. A pointer inside a value
    /// or a buffer must be declared, and so must a module's variable that some launch writes.
    pub unsafe fn set_dataflow(&mut self, is_on: bool) {
        if !process::is_forked() {
            self.submitter.is_dataflow = is_on;
            self.channel.locked.lock().queue.overlap.end_group();
        }
    }

    /// Names the queue in errors and traces. Streams that share a hardware queue go by the label of
    /// the first stream.
    pub fn set_label(&self, label: &str) {
        if process::is_forked() {
            return;
        }
        let label = Label::new(label);
        self.submitter.set_label(&label);
        // Any other stream names its hardware queue when it next takes one.
        let mut locked = self.channel.locked.lock();
        if !matches!(self.submitter.sharing, Sharing::Among(_)) || self.submitter.is_alone(&locked)
        {
            locked.queue.set_label(Some(&label));
        }
    }

    /// The fault that has permanently stopped this queue's work, if any.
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

    /// Sets how long this handle's calls may block, as when the queue is full. `None` means no
    /// limit. It starts as [`QueueOptions::timeout`], and does not apply to [`wait`](Self::wait).
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.submitter.timeout = timeout;
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.channel.gpu
    }

    /// ROCr's handle to the hardware queue, which is valid while `self` lives. No other code may
    /// write packets to it. A stream may move to another hardware queue once its work has finished.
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
    /// So a loop that allocates, launches and drops runs in constant memory, and never waits. Using
    /// the buffer anywhere but on `queue` first waits for those earlier launches.
    #[doc(alias = "hipMallocAsync")]
    #[inline(always)]
    pub fn uninit_on<T: Pod>(&self, queue: &Queue, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        // A replay may run anywhere, and so not after the launches that this queue has had.
        self.allocate(len, queue.timeline_in_use().filter(|_| queue.capture.is_none()))
    }
}

format_as!(Debug for Queue, |queue| "Queue({})", queue.channel.timeline);
