//! One signal that counts a queue's finished ticks.
//!
//! Work joins the *open* tick for free. The tick is *closed* by a packet that has the barrier bit,
//! a system-scope release, and the timeline's signal as its completion signal. So when the signal
//! has fallen `n` times, ticks `1..=n` have finished and their writes are visible to every agent.

use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::{hsa_agent_t, hsa_signal_t};

use super::Stamp;
use super::lane::Lane;
use crate::{Condition, Error, Instance, Order, Result, Signal, Status, Wait};

/// Far from zero, with a full low half: a copy engine without PCIe atomics stores the halves apart.
const START: i64 = (1 << 62) | 0xffff_ffff;

/// The first error that stopped a queue. ROCr's thread sets it and waiters poll it.
#[derive(Debug, Default)]
pub struct Failure(AtomicU32);

impl Failure {
    /// Records `status`, unless an earlier one stands.
    pub fn set(&self, status: Status) {
        let _ = self.0.compare_exchange(0, status.0, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// The error, if there was one.
    #[inline]
    pub fn get(&self) -> Option<Status> {
        Some(Status(self.0.load(Ordering::Relaxed))).filter(|&status| status != Status::SUCCESS)
    }
}

/// The producer of a timeline's work, as other threads see it.
pub trait CloseTick: Send + Sync {
    /// Closes `tick` if it is still open, without waiting for the device.
    fn close(&self, tick: u64);
}

/// The progress of one queue, or of a series of copies that run one at a time.
pub struct Timeline {
    signal: Signal,
    /// The last tick that was closed.
    closed: AtomicU64,
    failure: Arc<Failure>,
    producer: OnceLock<Weak<dyn CloseTick>>,
    lane: OnceLock<Lane>,
    name: String,
}

impl Timeline {
    /// A timeline whose open tick is 1. Errors call its work `name`.
    pub fn new(instance: &Instance, name: String, failure: Arc<Failure>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            signal: Signal::new(instance, START)?,
            closed: AtomicU64::new(0),
            failure,
            producer: OnceLock::new(),
            lane: OnceLock::new(),
            name,
        }))
    }

    /// Lets waiters close ticks through `producer`.
    pub fn attach(&self, producer: Weak<dyn CloseTick>) {
        let _ = self.producer.set(producer);
    }

    /// A mark for the open tick of this queue on `agent`. Take one for each tick.
    pub fn stamp(&self, agent: hsa_agent_t) -> Stamp {
        Stamp::new(self.lane.get_or_init(|| Lane::claim(agent.handle)).index)
    }

    /// The completion signal for a packet or a copy that closes a tick.
    #[inline]
    pub fn signal(&self) -> hsa_signal_t {
        self.signal.raw()
    }

    /// The tick that new work joins. Only the producer can rely on the answer.
    #[inline]
    pub fn open_tick(&self) -> u64 {
        self.closed.load(Ordering::Relaxed) + 1
    }

    /// Notes that the producer has submitted what closes the open tick.
    pub fn advance(&self) {
        self.closed.store(self.open_tick(), Ordering::Relaxed);
    }

    /// The last tick that has finished.
    pub fn finished(&self) -> u64 {
        // A negative value is a copy engine's report of failure, which proves nothing finished.
        let value = self.signal.load(Order::Acquire);
        if value < 0 { 0 } else { (START - value) as u64 }
    }

    /// The end of `tick`.
    pub fn completion(self: &Arc<Self>, tick: u64) -> Completion {
        Completion { timeline: self.clone(), tick }
    }

    /// Fails if the work has stopped for good.
    pub fn check(&self) -> Result<()> {
        let failed = |status| Err(Error::Failed { subject: self.name.clone(), status });
        self.failure.get().map_or(Ok(()), failed)
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The end of some submitted work. Any thread can wait for it, also after its queue is dropped.
#[derive(Debug, Clone)]
pub struct Completion {
    pub(super) timeline: Arc<Timeline>,
    pub(super) tick: u64,
}

impl Completion {
    /// Whether the work has finished. Work on a failed queue never does.
    pub fn is_finished(&self) -> bool {
        self.timeline.finished() >= self.tick
    }

    /// Waits until the work has finished and its writes are visible to every agent.
    ///
    /// Fails with [`Error::Timeout`], or with [`Error::Failed`] if its queue stops first.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        if self.is_finished() {
            return Ok(());
        }
        self.close();
        let (timeline, wait) = (&*self.timeline, wait.into());
        let reached = Condition::Less(START - self.tick as i64 + 1);
        wait.run(timeline, |slice| {
            timeline.check()?;
            let value = timeline.signal.wait_once(reached, wait, slice);
            if value.is_some_and(|value| value < 0) {
                timeline.failure.set(Status::ERROR);
                timeline.check()?;
            }
            Ok(value.map(drop))
        })
    }

    /// Makes sure that the device will report this tick. A dropped queue has closed its last.
    pub(super) fn close(&self) {
        if self.tick >= self.timeline.open_tick()
            && let Some(producer) = self.timeline.producer.get().and_then(Weak::upgrade)
        {
            producer.close(self.tick);
        }
    }
}
