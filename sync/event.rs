//! Events: completions that know when their work ended.

use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::trace::Clock;
use super::{Completion, Join};
use crate::hsa::{Instance, Signal, call};
use crate::{Error, Result};

/// When the work of an event ended. It is set by whoever first sees that end.
#[derive(Debug, Default)]
pub(super) struct EventTime {
    /// On the clock of the GPU that ran the event's epoch. It is set before the epoch counts as
    /// finished, to 0 if the GPU wrote no time.
    tick: AtomicU64,
    /// For an event that no packet stamps.
    on_host: OnceLock<Instant>,
}

impl EventTime {
    /// `signal` has just been lowered by the packet that closed the event's epoch.
    pub(super) fn set_by_device(&self, signal: &Signal) {
        self.tick.store(signal.end_tick(), Ordering::Relaxed);
    }

    fn set_to_now(&self) -> Instant {
        *self.on_host.get_or_init(Instant::now)
    }
}

/// A moment on the clock that ROCr keeps for the whole system, or on the host's.
enum Reading<'a> {
    System(&'a Instance, u64),
    Host(Instant),
}

impl Completion {
    /// Makes an event of the work's end. If the work has finished, the event's time is now. The
    /// work's epoch is closed.
    pub(crate) fn into_event(self) -> Self {
        if let Some(time) = self.epoch().and_then(|(timeline, epoch)| timeline.time(epoch)) {
            return Self(self.0, Some(time));
        }
        let time = Arc::<EventTime>::default();
        match self.epoch() {
            None if !self.is_finished() => {
                let time = time.clone();
                // If the reactor cannot start, the first call of `time_since` sets the time.
                let join = Join::of(slice::from_ref(&self));
                let _ = join.map(|join| join.then(move |_| _ = time.set_to_now()));
            }
            _ => _ = time.set_to_now(),
        }
        Self(self.0, Some(time))
    }

    /// The device time from `earlier` to this event, or zero if this event came first.
    ///
    /// Both must come from [`Queue::mark`](crate::Queue::mark), on any queues and GPUs, and must
    /// have finished: this does not wait. Otherwise the error is [`NotTimed`](Error::NotTimed), or
    /// the failure of their work.
    #[doc(alias = "hipEventElapsedTime")]
    pub fn time_since(&self, earlier: &Self) -> Result<Duration> {
        // The later first: ROCr matches the clocks anew for a tick that is beyond its last match.
        let (end, start) = (self.reading()?, earlier.reading()?);
        let clock = match (&end, &start) {
            (Reading::System(instance, _), _) | (_, Reading::System(instance, _)) => {
                Some(Clock::read(instance)?)
            }
            _ => None,
        };
        let instant = |reading| match reading {
            Reading::System(_, ticks) => clock.and_then(|clock| clock.instant(ticks)),
            Reading::Host(instant) => Some(instant),
        };
        let (end, start) = instant(end).zip(instant(start)).ok_or(not_timed(NO_TIME))?;
        Ok(end.saturating_duration_since(start))
    }

    fn reading(&self) -> Result<Reading<'_>> {
        let time = self.1.as_ref().ok_or(not_timed("a completion is not from a mark"))?;
        if !self.poll()? {
            return Err(not_timed("the work of an event has not finished"));
        }
        let Some((timeline, _)) = self.epoch().filter(|_| time.on_host.get().is_none()) else {
            return Ok(Reading::Host(time.set_to_now()));
        };
        let tick @ 1.. = time.tick.load(Ordering::Relaxed) else { return Err(not_timed(NO_TIME)) };
        let (instance, gpu, mut ticks) = (timeline.instance(), timeline.gpu, 0);
        // SAFETY: the agent lives while the runtime is open, and only `ticks` is written.
        unsafe {
            call!(
                instance,
                hsa_amd_profiling_convert_tick_to_system_domain(gpu, tick, &mut ticks)
            )?;
        }
        Ok(Reading::System(instance, ticks))
    }
}

const NO_TIME: &str = "the GPU wrote no time for an event";

fn not_timed(reason: &'static str) -> Error {
    Error::NotTimed { reason }
}
