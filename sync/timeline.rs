//! One signal that counts a queue's finished epochs.
//!
//! Work joins the *open* epoch for free. The epoch is *closed* by a packet that has the barrier
//! bit, a system-scope release, and the timeline's signal as its completion signal. So each fall of
//! the signal says that one more epoch has finished, and its writes are visible to every agent.
//!
//! Only the host can wait for a count. For a device, the queue lowers an *event* from 1 to 0.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::hsa_signal_t;

use super::completion::Work;
use super::journal::Journal;
use super::prerequisites::event_after_ends;
use super::producer::ProducerWith;
use super::usage::Owner;
use super::{Completion, Failure, Fault, InFlight, registry};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Condition, Instance, Order, Signal, SpinLock, ThreadNumber, Wait, format_as};

/// The signal's value at epoch 0. It is far enough from zero never to get there.
const START: i64 = 1 << 62;

/// Room for the threads that submit to one queue, so that a launch does not allocate.
const USUAL_THREADS: usize = 8;

/// The progress of one queue.
pub(crate) struct Timeline {
    signal: Signal,
    owner: Owner,
    /// The last epoch that was closed.
    closed: AtomicU64,
    last_awaited: AtomicU64,
    failure: Arc<Failure>,
    /// Lets waiters close epochs, for as long as the queue exists.
    pub(super) producer: OnceLock<Weak<SpinLock<ProducerWith<dyn Send>>>>,
    pub(super) journal: Journal,
    /// The threads that may have unfinished work here, each with the epoch of its latest.
    submitters: SpinLock<Vec<(ThreadNumber, u64)>>,
}

impl Timeline {
    /// A timeline for a queue on `gpu` with this many `slots`, a power of two. It stays in the
    /// [`registry`] until the caller removes it.
    pub(super) fn new(gpu: &Agent, slots: u32, failure: Arc<Failure>) -> Result<Arc<Self>> {
        let (signal, journal) = (Signal::new(gpu.instance(), START)?, Journal::new(slots));
        failure.set_raw(false);
        registry::add(gpu, |owner, origin| {
            signal.store_silently(START - origin as i64, Order::Relaxed);
            let (closed, last_awaited, producer) = (origin.into(), 0.into(), OnceLock::new());
            let submitters = SpinLock::new(Vec::with_capacity(USUAL_THREADS));
            Self { signal, owner, closed, last_awaited, failure, producer, journal, submitters }
        })
    }

    /// The queue's identity in usage records.
    #[inline(always)]
    pub(super) fn owner(&self) -> &Owner {
        &self.owner
    }

    pub(super) fn instance(&self) -> &Instance {
        self.signal.instance()
    }

    /// The completion signal for a packet that closes an epoch.
    pub(crate) fn signal(&self) -> hsa_signal_t {
        self.signal.raw()
    }

    /// The epoch that new work joins. Only the producer can rely on the answer.
    pub(crate) fn open_epoch(&self) -> u64 {
        self.closed.load(Ordering::Relaxed) + 1
    }

    /// The kernels after the last epoch that has finished, in the order of their first launches.
    pub(super) fn in_flight(&self) -> Vec<InFlight> {
        let mut seen = BTreeSet::new();
        let distinct = self.journal.after(self.finished()).filter(|&it| seen.insert(it));
        // A kernel has no name only if it has just finished and its module has been unloaded.
        let describe = |descriptor| {
            let kernel = self.failure.activity()?.kernels.name_of(descriptor)?;
            Some(InFlight { kernel, queue: self.failure.name() })
        };
        distinct.filter_map(describe).collect()
    }

    /// Notes that the producer has submitted the packet that closes the open epoch.
    pub(crate) fn advance(&self) {
        self.closed.store(self.open_epoch(), Ordering::Relaxed);
    }

    /// The last epoch that has finished.
    pub(crate) fn finished(&self) -> u64 {
        // A profiler raises the signal for a while, so its value alone can go back, even below 0.
        let seen = (START - self.signal.load(Order::Acquire)).max(0) as u64;
        let most = registry::note_finished(self.owner.point(seen));
        // Epochs beyond the closed ones are those of a later timeline with the same id.
        seen.max(most.min(self.closed.load(Ordering::Relaxed)))
    }

    /// Whether `epoch` has finished, or its queue has failed and uses no memory any more.
    pub(super) fn has_ended(&self, epoch: u64) -> bool {
        self.finished() >= epoch || self.failure.has_stopped()
    }

    /// Takes back the epochs that a failed queue lost, so that they stay unfinished when a later
    /// timeline has this one's id. Returns the first of them.
    pub(super) fn give_up_lost_epochs(&self) -> u64 {
        let finished = self.finished();
        self.closed.store(finished, Ordering::Relaxed);
        finished + 1
    }

    /// Notes that `thread` has submitted work in `epoch`.
    pub(crate) fn note_submitter(&self, thread: ThreadNumber, epoch: u64) {
        let mut submitters = self.submitters.lock();
        if let Some(known) = submitters.iter_mut().find(|(known, _)| *known == thread) {
            known.1 = epoch;
            return;
        }
        if submitters.len() == submitters.capacity() {
            let finished = self.finished();
            submitters.retain(|&(_, last)| last > finished);
        }
        submitters.push((thread, epoch));
    }

    /// The threads that have unfinished work here.
    pub(super) fn submitters(&self) -> Vec<ThreadNumber> {
        let (finished, submitters) = (self.finished(), self.submitters.lock());
        submitters.iter().filter(|(_, last)| *last > finished).map(|(thread, _)| *thread).collect()
    }

    /// The epoch that a thread last began to wait for. It is only a hint.
    pub(crate) fn last_awaited(&self) -> u64 {
        self.last_awaited.load(Ordering::Relaxed)
    }

    pub(crate) fn completion(self: &Arc<Self>, epoch: u64) -> Completion {
        Completion(Work::Epoch(self.clone(), epoch))
    }

    /// Closes the open epoch if it is in use, and returns the end of all work so far.
    pub(crate) fn end_of_work(self: &Arc<Self>) -> Completion {
        self.close(self.open_epoch());
        self.completion(self.open_epoch() - 1)
    }

    /// Whether `work` is an epoch of this timeline.
    pub(crate) fn has(&self, work: &Completion) -> bool {
        work.epoch().is_some_and(|(timeline, _)| std::ptr::eq(&**timeline, self))
    }

    /// Fails if the work has stopped for good.
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.check()
    }

    /// Fails if `epoch` will never finish. An epoch that finished before the queue failed is fine.
    pub(super) fn check_epoch(&self, epoch: u64) -> Result<()> {
        self.check().or_else(|error| if self.finished() >= epoch { Ok(()) } else { Err(error) })
    }

    pub(super) fn failure_state(&self) -> &Arc<Failure> {
        &self.failure
    }

    /// The error that stopped the work for good.
    pub(crate) fn failure(&self) -> Option<&Fault> {
        self.failure.get()
    }

    pub(super) fn wait_for(&self, epoch: u64, wait: Wait) -> Result<()> {
        self.last_awaited.store(epoch, Ordering::Relaxed);
        if self.finished() >= epoch {
            return Ok(());
        }
        self.close(epoch);
        let (signal, reached) = self.goal(epoch);
        wait.run(self, |slice| {
            self.check_epoch(epoch)?;
            Ok(signal
                .wait_once(reached, wait, slice)
                .map(|_| _ = registry::note_finished(self.owner.point(epoch))))
        })
    }

    pub(super) fn wait_for_end(&self, epoch: u64, wait: Wait) -> Result<()> {
        self.wait_for(epoch, wait).or_else(|error| self.has_ended(epoch).then_some(()).ok_or(error))
    }

    /// The signal, and the condition that it meets once `epoch` has finished.
    pub(super) fn goal(&self, epoch: u64) -> (&Signal, Condition) {
        (&self.signal, Condition::Less(START - epoch as i64 + 1))
    }

    /// Closes `epoch` if it is open, so that the device reports it. A dropped queue has already
    /// closed its last epoch.
    pub(super) fn close(&self, epoch: u64) {
        if epoch >= self.open_epoch()
            && let Some(producer) = self.producer()
        {
            producer.lock().producer.close_epoch(epoch);
        }
    }

    /// An event that falls when `epoch` has ended, and waits for no later work. The host lowers it
    /// if the queue has taken more work since, because a packet would go behind that work.
    pub(super) fn event(self: &Arc<Self>, epoch: u64) -> Result<Arc<Signal>> {
        if let Some(producer) = self.producer()
            && let Some(event) = producer.lock().producer.event_behind(epoch)?
        {
            return Ok(event);
        }
        event_after_ends(self.instance(), &[self.completion(epoch)])
    }

    fn producer(&self) -> Option<Arc<SpinLock<ProducerWith<dyn Send>>>> {
        self.producer.get()?.upgrade()
    }
}

format_as!(Display for Timeline, |timeline| "{}", timeline.failure);
format_as!(Debug for Timeline, |timeline| "Timeline({timeline})");
