//! A hardware queue, as all its handles share it, and how a submission gets past its obstacles.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hsa_aql::{Ring, SharedRegisters};

use super::cooperative::CooperativeQueue;
use super::debug::DebugTurn;
use super::kernargs::KernargRing;
use super::submitter::Submitter;
use super::{HardwareQueue, Overlap, QueueOptions};
use crate::agents::Agent;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::hostcall::{Caller, Needs, Provided, Services};
use crate::dispatch::kernel::QueueValues;
use crate::hsa::{Label, SpinLock, Wait, is_debug_mode_requested, process};
use crate::sync::{
    Activity, Completion, Dependency, Failure, Full, Obstacle, ProducerWith, Timeline,
};
use crate::{Error, Result, sync};

/// Room for nearly any launch's buffers, so that the list of them does not grow.
const USUAL_BUFFERS: usize = 64;

/// Dropping it does not wait: the hardware queue goes back to its pool after its work.
pub(super) struct Channel {
    pub(super) locked: Arc<SpinLock<Locked>>,
    pub(super) timeline: Arc<Timeline>,
    pub(super) gpu: Agent,
    pub(super) activity: Arc<Activity>,
    /// In debug mode, what its launches take turns at.
    pub(super) debug_turn: Option<Arc<DebugTurn>>,
    /// The [`ready_on`](crate::Kernel::ready_on) of kernels that it launches with no preparation.
    /// In debug mode it is that of none.
    pub(super) ready_on: u64,
    failure: Arc<Failure>,
    pub(super) values: QueueValues,
    pub(super) max_kernarg_size: usize,
    /// Whether its new submitters are in dataflow order.
    pub(super) is_dataflow: bool,
    /// Found by the first cooperative launch.
    pub(super) cooperative: OnceLock<Arc<CooperativeQueue>>,
    pub(super) services: Arc<Services>,
}

/// What the queue's lock guards.
pub(super) type Locked = ProducerWith<QueueState>;

pub(super) struct QueueState {
    /// First, so that the queue is given up before the memory that it uses.
    pub(super) hardware: HardwareQueue,
    pub(super) kernargs: KernargRing,
    /// Where a launch lists its buffers if it lacks a permit. They go stale.
    pub(super) buffers: Vec<BufferUse>,
    pub(super) overlap: Overlap,
    /// Whether a second stream has given it work since it was last idle.
    pub(super) is_shared: bool,
    /// The label that errors show for it.
    label: Option<Label>,
    /// Kept for as long as the queue can run, which may be longer than its channel lives.
    _services: Arc<Services>,
}

impl QueueState {
    pub(super) fn set_label(&mut self, label: Option<&Label>) {
        if self.label.as_ref() != label {
            self.label = label.cloned();
            self.hardware.show_label(label);
        }
    }
}

impl Channel {
    /// If the GPU is out of queues, this waits up to `patience` for a dropped one.
    pub(super) fn new(
        gpu: &Agent,
        options: &QueueOptions,
        patience: Option<Duration>,
    ) -> Result<Arc<Self>> {
        let hardware = HardwareQueue::new(gpu, options.slots, patience)?;
        options.apply(&hardware)?;
        let (registers, failure, values) =
            (hardware.registers, hardware.shared_failure(), hardware.values());
        let (base, slots) = registers.ring();
        // SAFETY: this is the queue's own ring, and the producer keeps the queue.
        let ring = unsafe { Ring::new(registers, base, slots, registers.write_index()) };
        let services = Arc::new(Services::new(options.wavefronts));
        let kernargs = KernargRing::new(gpu, options.slots)?;
        let max_kernarg_size = kernargs.largest_block();
        let (buffers, overlap) = (Vec::with_capacity(USUAL_BUFFERS), Overlap::new());
        let state = QueueState {
            hardware,
            kernargs,
            buffers,
            overlap,
            is_shared: false,
            label: None,
            _services: services.clone(),
        };
        let locked = ProducerWith::new(gpu, ring, failure.clone(), state)?;
        let timeline = locked.lock().producer.timeline().clone();
        // The hardware queue outlives the channel, for as long as it has work.
        let queue = Arc::downgrade(&locked);
        failure.stop_by(move || queue.upgrade().is_some_and(|queue| stop(&queue)));
        let debugs = options.debugs.unwrap_or_else(is_debug_mode_requested);
        let this = Arc::new(Self {
            locked,
            timeline,
            gpu: gpu.clone(),
            activity: gpu.activity(),
            ready_on: if debugs { u64::MAX } else { gpu.raw().handle },
            failure,
            debug_turn: debugs.then(|| DebugTurn::of(gpu)),
            values,
            max_kernarg_size,
            is_dataflow: options.is_dataflow,
            cooperative: OnceLock::new(),
            services,
        });
        this.timeline.set_queue(Arc::downgrade(&this));
        Ok(this)
    }

    /// Whether it is healthy, has room, and all its work has been seen to finish.
    pub(super) fn is_idle(&self) -> bool {
        self.locked.lock().producer.is_idle()
    }

    /// Starts the host services that are missing.
    pub(super) fn provide(&self, needs: Needs) -> Result<Provided> {
        if !needs.any() {
            return Ok(Provided::default());
        }
        self.timeline.check()?;
        self.services.provide(&self.gpu, needs, || Caller::of_queue(self.failure.clone()))
    }

    /// Calls `attempt` under the queue's lock. Its first packet comes after the submitter's work so
    /// far. If the call `can_move`, a stream with no work here declines a busy hardware queue.
    #[inline(always)]
    pub(super) fn try_submit<R>(
        &self,
        submitter: &mut Submitter,
        can_move: bool,
        attempt: impl FnOnce(&mut Locked) -> Result<R, Obstacle>,
    ) -> Result<R, Obstacle> {
        process::check()?;
        self.failure.check_stopped()?;
        let mut locked = self.locked.lock();
        submitter.enter(&mut locked, can_move)?;
        let done = attempt(&mut locked)?;
        submitter.leave(&mut locked.producer);
        Ok(done)
    }

    /// Clears the obstacles of `attempt` until it has none. Unless the call `blocks`, a full queue
    /// is an error.
    pub(super) fn submit<R>(
        &self,
        submitter: &mut Submitter,
        blocks: bool,
        attempt: impl FnMut(&mut Locked) -> Result<R, Obstacle>,
    ) -> Result<R> {
        self.submit_by(submitter, blocks, None, attempt)
    }

    /// Like [`submit`](Self::submit). A `wait` takes the place of the submitter's timeout.
    pub(super) fn submit_by<R>(
        &self,
        submitter: &mut Submitter,
        blocks: bool,
        mut wait: Option<Wait>,
        mut attempt: impl FnMut(&mut Locked) -> Result<R, Obstacle>,
    ) -> Result<R> {
        let timeout = submitter.timeout;
        loop {
            match self.try_submit(submitter, false, &mut attempt) {
                Ok(done) => return Ok(done),
                Err(obstacle) => self.clear(obstacle, blocks.then_some((&mut wait, timeout)))?,
            }
        }
    }

    /// Makes the queue wait for conflicting work, or the caller for room. `patience` has the
    /// caller's wait, which starts with its timeout when it is first needed.
    #[cold]
    fn clear(
        &self,
        obstacle: Obstacle,
        patience: Option<(&mut Option<Wait>, Option<Duration>)>,
    ) -> Result<()> {
        let full = match obstacle {
            Obstacle::Error(error) => return Err(*error),
            Obstacle::Occupied => unreachable!("only a first attempt declines"),
            Obstacle::Full(full) => full,
            Obstacle::Conflicts(work) => {
                let slots = self.locked.lock().producer.slots_per_epoch();
                let work = Vec::from_iter(
                    work.iter().take(Dependency::most_work(slots as usize)).cloned(),
                );
                let dependency = Dependency::new(self.gpu.instance(), &work, &self.timeline)?;
                let outcome = self.locked.lock().producer.wait_for(dependency, work);
                return outcome.or_else(|obstacle| self.clear(obstacle, patience));
            }
        };
        let until = match full {
            Full::Until(epoch) => self.timeline.completion(epoch),
            Full::ReadIndex(_) => Completion::finished(),
        };
        let Some((wait, timeout)) = patience else {
            return Err(Error::QueueFull { queue: self.timeline.to_string(), until });
        };
        let wait = *wait.get_or_insert_with(|| timeout.into());
        let Full::ReadIndex(packets) = full else { return until.wait(wait) };
        wait.poll_until(&self.timeline, || {
            self.timeline.check()?;
            Ok(!matches!(self.locked.lock().producer.make_room(packets), Err(Full::ReadIndex(_))))
        })
    }

    /// Waits for a submitter's `work` so far, as [`Queue::wait`](crate::Queue::wait) does. If the work
    /// fails, this still waits for the submitter's `host_copies`.
    pub(super) fn wait(
        &self,
        work: &Completion,
        host_copies: &VecDeque<Completion>,
        wait: Wait,
    ) -> Result<()> {
        if let Err(error) = work.wait(wait) {
            self.services.flush(wait);
            return Err(error.once_ended(host_copies, wait));
        }
        self.activity.check()?;
        sync::release_finished();
        Ok(())
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            // Others may still need the producer, to close its epoch.
            return mem::forget(self.locked.clone());
        }
        let mut locked = self.locked.lock();
        let end = locked.producer.end_of_work().end();
        locked.queue.hardware.set_draining();
        drop(locked);
        // A lost GPU's work never ends.
        if end.check().is_ok() {
            sync::release_after(vec![end], self.locked.clone());
        }
    }
}

/// Stops a queue that has failed. Returns whether the GPU's caches are then rid of its writes.
fn stop(queue: &SpinLock<Locked>) -> bool {
    let mut locked = queue.lock();
    locked.producer.halt();
    let hardware = &locked.queue.hardware;
    // SAFETY: the producer has halted.
    unsafe { hardware.stop() };
    let (gpu, slots) = (hardware.agent().clone(), hardware.registers.ring().1);
    drop(locked);
    HardwareQueue::write_caches_back(&gpu, slots)
}
