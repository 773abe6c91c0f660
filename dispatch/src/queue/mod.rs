//! Checked launches. One goes from here through [`producer`] to the ring in `hsa-aql`.

mod biased;
mod kernargs;
mod options;
mod producer;
mod raw;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, hint};

use hsa_agents::Agent;
use hsa_core::error::LaunchError;
use hsa_core::tracking::{Timeline, Uses};
use hsa_core::{Completion, Result, Wait};
use hsa_pools::QueueOrder;

use self::biased::{BiasedMutex, Guard};
pub(crate) use self::kernargs::KernargLayout;
pub use self::options::QueueOptions;
use self::producer::{Obstacle, Producer};
pub use self::raw::{HardwareQueue, Priority, RawQueue};
use crate::{Arguments, Grid, Kernel};

/// Runs kernels on one GPU, in order.
///
/// Dropping a queue does not wait: its launches still run, and it is destroyed after them.
pub struct Queue {
    producer: Arc<BiasedMutex<Producer>>,
    timeline: Arc<Timeline>,
    gpu: Agent,
    max_kernarg_size: usize,
    timeout: Option<Duration>,
}

impl Queue {
    /// A queue on `gpu`.
    pub fn new(gpu: &Agent, options: QueueOptions) -> Result<Self> {
        let producer = Producer::new(RawQueue::new(gpu, options.slots)?, options.slots)?;
        let (timeline, max_kernarg_size) =
            (producer.timeline().clone(), producer.max_kernarg_size());
        let producer = Arc::new(BiasedMutex::new(producer));
        timeline.attach(Arc::<BiasedMutex<_>>::downgrade(&producer));
        Ok(Self {
            producer,
            timeline,
            gpu: gpu.clone(),
            max_kernarg_size,
            timeout: options.timeout,
        })
    }

    /// Submits a kernel, to run after this queue's earlier launches.
    ///
    /// The grid, and the count, kinds and sizes of the arguments, are checked against the kernel's
    /// metadata. The call blocks only while the queue is full, or while other queues and copies
    /// finish work that conflicts with its buffers. On an error the kernel is not submitted. A
    /// queue that has failed may take some more launches before it says so; a wait always does.
    ///
    /// Launches complete in batches, so a wait for one can include later ones on its queue. Call
    /// [`completion`](Self::completion), which ends the batch, before a kernel that waits for the
    /// host.
    ///
    /// # Safety
    ///
    /// The library cannot see inside a kernel. With this grid and these arguments, the kernel must:
    ///
    /// - touch no global memory but its own module's and the buffers that it is passed, within
    ///   their lengths;
    /// - write to no buffer that is passed as `&Buffer` or `Slice`;
    /// - stay within its group memory and, if its stack is dynamic, within 1 KiB of that;
    /// - write no variable of its module while a launch on another queue uses that variable.
    ///
    /// If the host uses [`atomics`](hsa_pools::Elements::atomics) on an argument before the
    /// launch has finished, all this must hold whatever it stores, and the kernel must access that
    /// buffer atomically.
    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        if let Ok(launch) = kernel.check::<_, Refused>(grid, &arguments) {
            // SAFETY: `&mut self` makes this the one owner. The kernel is the caller's.
            let submitted = unsafe {
                self.producer.if_biased(
                    #[inline(always)]
                    |producer| producer.submit_quickly(&launch),
                )
            };
            if submitted == Some(true) {
                return Ok(());
            }
        }
        // Copied here, or the quick path would store both for a call that it does not make.
        let (grid, arguments) = hint::black_box((grid, arguments));
        // SAFETY: the caller's promise.
        unsafe { self.launch_in_full(kernel, grid, arguments) }
    }

    /// The first launch of a tick, a launch that must wait, or one that is refused.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    #[cold]
    #[inline(never)]
    unsafe fn launch_in_full(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        let launch = (kernel.check_suits(&self.gpu, self.max_kernarg_size, &arguments))
            .and_then(|()| kernel.check(grid, &arguments))
            .map_err(|problem| kernel.refusal(&self.gpu, problem))?;
        let mut wait = None;
        loop {
            self.timeline.check()?;
            // SAFETY: `&mut self` makes this the one owner, and `check_suits` has passed.
            let submitted = unsafe { self.producer.lock_as_owner().submit(&launch) };
            let Err(obstacle) = submitted else { return Ok(()) };
            let wait = *wait.get_or_insert_with(|| Wait::from(self.timeout));
            match obstacle {
                Obstacle::Work(work) => work.wait(wait)?,
                Obstacle::ReadIndex => self.poll_for_room(kernel, wait)?,
            }
        }
    }

    /// The end of the launches so far. The GPU is told to report it to the host and to copies,
    /// which can take two packets.
    pub fn completion(&self) -> Completion {
        self.visit().close_and_mark()
    }

    /// Waits until the launches so far have finished, and their writes are visible to every agent.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.close().wait(wait)?;
        self.gpu.instance().release_finished();
        Ok(())
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.gpu
    }

    /// The raw handle, which is valid while `self` lives. It must get no second producer.
    pub fn raw(&self) -> *mut hsa_sys::hsa_queue_t {
        self.visit().queue().raw()
    }

    fn close(&self) -> Completion {
        self.visit().close()
    }

    fn visit(&self) -> Guard<'_, Producer> {
        // SAFETY: a quick launch does not call this.
        unsafe { self.producer.lock() }
    }

    fn poll_for_room(&self, kernel: &Kernel, wait: Wait) -> Result<()> {
        self.close().wait(wait)?;
        wait.run(&self.timeline, |slice| {
            self.timeline.check()?;
            wait.pause(slice);
            Ok(self.visit().make_room(kernel.kernarg_layout()).ok().map(drop))
        })
    }
}

/// A refusal without its reason, which the quick path is faster for not building.
struct Refused;

impl From<LaunchError> for Refused {
    #[inline(always)]
    fn from(_: LaunchError) -> Self {
        Self
    }
}

impl QueueOrder for Queue {
    #[inline]
    unsafe fn timeline(&self) -> &Timeline {
        &self.timeline
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.gpu.instance().release_after(Uses::until([self.close()]), self.producer.clone());
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.timeline)
    }
}
