//! One signal that counts a queue's finished epochs.
//!
//! Work joins the *open* epoch for free. The epoch is *closed* by a packet that has the barrier bit,
//! a system-scope release, and the timeline's signal as its completion signal. So when the signal
//! has fallen `n` times, epochs `1..=n` have finished and their writes are visible to every agent.
//!
//! Only the host can wait for a count. For a device, the queue lowers a *event* from 1 to 0.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::{hsa_agent_t, hsa_signal_t};

use super::completion::Work;
use super::journal::Journal;
use super::lane::Lane;
use super::{Completion, Failure, Stamp};
use crate::Result;
use crate::hsa::biased::BiasedMutex;
use crate::hsa::{Condition, Instance, Order, Signal, Wait};
use crate::sync::{Fault, InFlight};

/// Far enough from zero never to get there.
const START: i64 = 1 << 62;

/// The producer of a timeline's work, as other threads see it.
pub trait CloseEpoch: Send {
    /// Closes `epoch` if it is still open, without waiting for the device.
    fn close_epoch(&mut self, epoch: u64);

    /// A signal that falls from 1 to 0 after `epoch` has finished. This does not wait either.
    fn event(&mut self, epoch: u64) -> Result<Arc<Signal>>;
}

/// The progress of one queue.
pub struct Timeline {
    signal: Signal,
    /// The last epoch that was closed.
    closed: AtomicU64,
    last_awaited: AtomicU64,
    failure: Arc<Failure>,
    producer: OnceLock<Weak<BiasedMutex<dyn CloseEpoch>>>,
    lane: OnceLock<Lane>,
    journal: Journal,
}

impl Timeline {
    /// A timeline whose open epoch is 1. Its queue has so many `slots`, a power of two.
    pub fn new(instance: &Instance, slots: u32, failure: Arc<Failure>) -> Result<Arc<Self>> {
        failure.set_raw(false);
        Ok(Arc::new(Self {
            signal: Signal::new(instance, START)?,
            closed: AtomicU64::new(0),
            last_awaited: AtomicU64::new(0),
            failure,
            producer: OnceLock::new(),
            lane: OnceLock::new(),
            journal: Journal::new(slots),
        }))
    }

    /// Lets waiters close epochs through `producer`.
    pub fn attach(&self, producer: Weak<BiasedMutex<dyn CloseEpoch>>) {
        let _ = self.producer.set(producer);
    }

    /// A mark for the open epoch of this queue on `agent`. Take one for each epoch.
    pub fn stamp(&self, agent: hsa_agent_t) -> Stamp {
        Stamp::new(self.lane.get_or_init(|| Lane::claim(agent.handle)).index)
    }

    /// The completion signal for a packet that closes an epoch.
    #[inline]
    pub fn signal(&self) -> hsa_signal_t {
        self.signal.raw()
    }

    /// The epoch that new work joins. Only the producer can rely on the answer.
    #[inline]
    pub fn open_epoch(&self) -> u64 {
        self.closed.load(Ordering::Relaxed) + 1
    }

    /// Notes that the producer is about to launch the kernel that has this descriptor. Once in a
    /// epoch is enough.
    #[inline(always)]
    pub fn add_kernel(&self, descriptor: u64) {
        self.journal.add_kernel(descriptor);
    }

    /// The kernels after the last epoch that has finished, in the order of their first launches.
    pub(super) fn in_flight(&self) -> Vec<InFlight> {
        let mut seen = BTreeSet::new();
        let distinct = self.journal.after(self.finished()).filter(|&it| seen.insert(it));
        // A kernel with no name has finished just now, and its module is gone.
        let describe = |descriptor| {
            let kernel = self.failure.activity()?.kernels.name_of(descriptor)?;
            Some(InFlight { kernel, queue: self.failure.name() })
        };
        distinct.filter_map(describe).collect()
    }

    /// Notes that the producer is about to submit what closes the open epoch.
    #[inline]
    pub fn end_launches(&self) {
        self.journal.end_epoch(self.open_epoch());
    }

    /// Notes that the producer has submitted what closes the open epoch.
    #[inline]
    pub fn advance(&self) {
        self.closed.store(self.open_epoch(), Ordering::Relaxed);
    }

    /// The last epoch that has finished.
    #[inline]
    pub fn finished(&self) -> u64 {
        (START - self.signal.load(Order::Acquire)) as u64
    }

    /// The epoch that a thread last began to wait for. It is only a hint.
    #[inline]
    pub fn last_awaited(&self) -> u64 {
        self.last_awaited.load(Ordering::Relaxed)
    }

    /// The end of `epoch`.
    pub fn completion(self: &Arc<Self>, epoch: u64) -> Completion {
        Completion(Work::Epoch(self.clone(), epoch))
    }

    /// Closes the open epoch if it is in use, and returns the end of all work so far.
    pub fn end_of_work(self: &Arc<Self>) -> Completion {
        self.close(self.open_epoch());
        self.completion(self.open_epoch() - 1)
    }

    /// Whether `work` is an epoch of this timeline.
    pub fn has(&self, work: &Completion) -> bool {
        work.is_on(self)
    }

    /// Fails if the work has stopped for good.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.check()
    }

    /// Fails if `epoch` will never finish. A queue can finish it and fail just after.
    pub(super) fn check_epoch(&self, epoch: u64) -> Result<()> {
        self.check().or_else(|error| if self.finished() >= epoch { Ok(()) } else { Err(error) })
    }

    pub(super) fn failure_state(&self) -> &Failure {
        &self.failure
    }

    /// The error that stopped the work for good.
    pub fn failure(&self) -> Option<&Fault> {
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
            Ok(signal.wait_once(reached, wait, slice).map(drop))
        })
    }

    /// What holds of the signal once `epoch` has finished.
    pub(super) fn goal(&self, epoch: u64) -> (&Signal, Condition) {
        (&self.signal, Condition::Less(START - epoch as i64 + 1))
    }

    /// Makes sure that the device will report `epoch`. A dropped queue has closed its last.
    pub(super) fn close(&self, epoch: u64) {
        if epoch >= self.open_epoch()
            && let Some(producer) = self.producer()
        {
            producer.lock().close_epoch(epoch);
        }
    }

    /// An event behind `epoch`, or `None` if the queue is gone: it has finished, or failed.
    pub(super) fn event(&self, epoch: u64) -> Result<Option<Arc<Signal>>> {
        self.producer().map(|producer| producer.lock().event(epoch)).transpose()
    }

    fn producer(&self) -> Option<Arc<BiasedMutex<dyn CloseEpoch>>> {
        self.producer.get()?.upgrade()
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.fmt(f)
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").field("name", &self.to_string()).finish_non_exhaustive()
    }
}
