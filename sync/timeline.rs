//! Which of a queue's epochs have finished.
//!
//! Work joins the *open* epoch for free. The epoch is *closed* by a packet that has the barrier
//! bit, a system-scope release, and a [completion signal](super::epoch_signals). So the fall of that
//! signal says that the epoch has finished, and its writes are visible to every agent.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::hsa_agent_t;

use super::completion::Work;
use super::epoch_signals::{EpochSignal, EpochSignals, zero_after_profiler};
use super::event::EventTime;
use super::journal::Journal;
use super::producer::ProducerWith;
use super::usage::Owner;
use super::{Completion, Failure, Fault, InFlight, registry};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{
    Condition, Instance, Need, Signal, SpinLock, ThreadNumber, Wait, format_as, process,
};

/// Room for the threads that submit to one queue, so that a launch does not allocate.
const USUAL_THREADS: usize = 8;

/// The progress of one queue.
pub(crate) struct Timeline {
    signals: SpinLock<EpochSignals>,
    instance: Instance,
    pub(super) gpu: hsa_agent_t,
    owner: Owner,
    /// The last epoch that was closed.
    closed: AtomicU64,
    /// The last epoch that has been seen to finish.
    finished: AtomicU64,
    last_awaited: AtomicU64,
    /// The epoch whose signal is sure of a waiter thread.
    listened_to: AtomicU64,
    failure: Arc<Failure>,
    /// Lets waiters close epochs, for as long as the queue exists.
    pub(super) producer: OnceLock<Weak<SpinLock<ProducerWith<dyn Send>>>>,
    queue: OnceLock<Weak<dyn Any + Send + Sync>>,
    pub(super) journal: Journal,
    /// The threads that may have unfinished work here, each with the epoch of its latest. The thread
    /// that submitted last has `u64::MAX`, so that it need not come back for each epoch.
    submitters: SpinLock<Vec<(ThreadNumber, u64)>>,
}

impl Timeline {
    /// A timeline for a queue on `gpu` with this many `slots`, a power of two. It stays in the
    /// [`registry`] until the caller removes it.
    pub(super) fn new(gpu: &Agent, slots: u32, failure: Arc<Failure>) -> Result<Arc<Self>> {
        let (signals, journal) = (EpochSignals::new(gpu.instance())?, Journal::new(slots));
        failure.set_raw(false);
        let timeline = registry::add(gpu, |owner, origin| Self {
            signals: SpinLock::new(signals.starting_after(origin)),
            instance: gpu.instance().clone(),
            gpu: gpu.raw(),
            owner,
            closed: origin.into(),
            finished: origin.into(),
            last_awaited: 0.into(),
            listened_to: 0.into(),
            failure,
            producer: OnceLock::new(),
            queue: OnceLock::new(),
            journal,
            submitters: SpinLock::new(Vec::with_capacity(USUAL_THREADS)),
        })?;
        timeline.failure.set_timeline(&timeline);
        Ok(timeline)
    }

    /// The queue's identity in usage records.
    #[inline(always)]
    pub(super) fn owner(&self) -> &Owner {
        &self.owner
    }

    pub(super) fn instance(&self) -> &Instance {
        &self.instance
    }

    /// A completion signal for the packet that will close the open epoch.
    pub(super) fn take_signal(&self) -> Result<EpochSignal> {
        let spare = self.take_spare(&mut self.signals.lock());
        spare.map_or_else(|| EpochSignal::new(&self.instance), Ok)
    }

    fn take_spare(&self, signals: &mut EpochSignals) -> Option<EpochSignal> {
        signals.take_spare().or_else(|| {
            self.poll(signals);
            signals.take_spare()
        })
    }

    /// The epoch that new work joins. Only the producer can rely on the answer.
    #[inline]
    pub(crate) fn open_epoch(&self) -> u64 {
        self.closed.load(Ordering::Acquire) + 1
    }

    /// How many launches the queue has taken.
    pub(crate) fn launches(&self) -> u64 {
        self.journal.added()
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

    /// Closes the open epoch. The producer is about to submit the packet that has this `signal`.
    /// Returns a signal for the next epoch, if one is spare.
    pub(super) fn advance(&self, signal: EpochSignal) -> Option<EpochSignal> {
        self.journal.end_epoch(self.open_epoch());
        let mut signals = self.signals.lock();
        let next = self.take_spare(&mut signals);
        signals.push(signal);
        // Whoever sees the epoch closed finds its signal.
        self.closed.store(self.open_epoch(), Ordering::Release);
        next
    }

    /// The last epoch that has finished.
    pub(crate) fn finished(&self) -> u64 {
        let known = self.finished.load(Ordering::Acquire);
        if known + 1 == self.open_epoch() || process::is_forked() {
            return known;
        }
        self.poll(&mut self.signals.lock())
    }

    /// Whether `epoch` has finished. This reads no signal if that is already known.
    #[inline]
    pub(crate) fn has_finished(&self, epoch: u64) -> bool {
        self.is_known_finished(epoch) || epoch < self.open_epoch() && self.finished() >= epoch
    }

    /// Whether anyone has seen `epoch` finish.
    #[inline]
    pub(crate) fn is_known_finished(&self, epoch: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= epoch
    }

    fn poll(&self, signals: &mut EpochSignals) -> u64 {
        let finished = signals.poll();
        if finished > self.finished.load(Ordering::Relaxed) {
            registry::note_finished(self.owner.point(finished));
            self.finished.store(finished, Ordering::Release);
        }
        finished
    }

    /// Whether `epoch` has finished, or its queue has failed and uses no memory any more.
    pub(super) fn has_ended(&self, epoch: u64) -> bool {
        self.has_finished(epoch) || self.failure.has_stopped()
    }

    /// Lowers the signals of a queue that runs no more packets. Its unfinished epochs stay so.
    pub(super) fn abandon(&self) {
        let mut signals = self.signals.lock();
        let raised = signals.abandon();
        self.poll(&mut signals);
        drop(signals);
        zero_after_profiler(&raised);
    }

    /// Gives back the signals of a queue that is gone, since completions may keep `self` for long.
    pub(super) fn release_signals(&self) {
        let signals = self.signals.lock().clear();
        drop(signals);
    }

    /// Notes that `thread` submits from now on. The thread before it last did so in `epoch`.
    pub(super) fn change_submitter(&self, thread: ThreadNumber, epoch: u64) {
        let mut submitters = self.submitters.lock();
        submitters.retain(|&(known, _)| known != thread);
        submitters.last_mut().into_iter().for_each(|(_, last)| *last = epoch);
        if submitters.len() == submitters.capacity() {
            let finished = self.finished();
            submitters.retain(|&(_, last)| last > finished);
        }
        submitters.push((thread, u64::MAX));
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
        Completion(Work::Epoch(self.clone(), epoch), None)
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
        self.check().or_else(|error| if self.has_finished(epoch) { Ok(()) } else { Err(error) })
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
        if self.has_finished(epoch) {
            return Ok(());
        }
        self.close(epoch);
        wait.run(self, |slice| {
            self.check_epoch(epoch)?;
            self.signal_of(epoch).inspect(|it| _ = it.wait_once(Condition::Less(1), wait, slice));
            Ok(self.has_finished(epoch).then_some(()))
        })
    }

    pub(super) fn wait_for_end(&self, epoch: u64, wait: Wait) -> Result<()> {
        self.wait_for(epoch, wait).or_else(|error| self.has_ended(epoch).then_some(()).ok_or(error))
    }

    /// A signal that is at 0 once the closed `epoch` has ended, and waits for no later work. `None`
    /// if that epoch is known to have ended. The signal is not reused while the caller holds it.
    pub(super) fn signal_of(&self, epoch: u64) -> Option<Arc<Signal>> {
        self.signals.lock().awaited_for(epoch)
    }

    /// One epoch at a time is sure of a waiter thread, however many have listeners.
    pub(super) fn need_of(&self, epoch: u64) -> Need {
        let favoured = self.listened_to.load(Ordering::Relaxed);
        if favoured != epoch && !self.has_finished(favoured) {
            return Need::Optional;
        }
        self.listened_to.store(epoch, Ordering::Relaxed);
        Need::Certain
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

    /// What gets the time at which the closed `epoch` ends. `None` if it has already finished.
    pub(super) fn time(&self, epoch: u64) -> Option<Arc<EventTime>> {
        (!self.has_finished(epoch)).then(|| self.signals.lock().time(epoch))?
    }

    /// Lets whoever has a completion of this timeline find `queue`, to submit behind that work.
    pub(crate) fn set_queue(&self, queue: Weak<impl Any + Send + Sync>) {
        self.queue.get_or_init(|| queue);
    }

    pub(super) fn queue(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.queue.get()?.upgrade()
    }

    fn producer(&self) -> Option<Arc<SpinLock<ProducerWith<dyn Send>>>> {
        self.producer.get()?.upgrade()
    }
}

format_as!(Display for Timeline, |timeline| "{}", timeline.failure);
format_as!(Debug for Timeline, |timeline| "Timeline({timeline})");
