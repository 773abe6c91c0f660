//! Events: completions that know when their work ended.

use std::slice;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::trace::Clock;
use super::{Completion, Join};
use crate::hsa::{Instance, Signal, call};
use crate::{Error, Result};

/// When the work of an event ended. It is set by whoever first sees that end.
#[derive(Debug, Default)]
pub(super) struct EventTime(OnceLock<Moment>);

#[derive(Debug, Clone, Copy)]
enum Moment {
    /// On the clock of the GPU that ran the event's epoch.
    Device(u64),
    Host(Instant),
}

impl EventTime {
    /// `signal` has just been lowered by the packet that closed the event's epoch.
    pub(super) fn set_by_device(&self, signal: &Signal) {
        self.0.get_or_init(|| Moment::Device(signal.end_tick()));
    }

    fn set_to_now(&self) -> Moment {
        *self.0.get_or_init(|| Moment::Host(Instant::now()))
    }
}

/// A moment on the clock that ROCr keeps for the whole system, or on the host's.
enum Reading<'a> {
    System(&'a Instance, u64),
    Host(Instant),
}

impl Completion {
    /// Closes the work's epoch, and makes an event of its end. If the work has finished, the event's
    /// time is now.
    pub(crate) fn into_event(self) -> Self {
        let time = Arc::<EventTime>::default();
        match self.epoch() {
            Some((timeline, epoch)) if timeline.close_and_time(epoch, &time) => {}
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
    /// Both come from [`Queue::mark`](crate::Queue::mark), on any queues and GPUs, and must have
    /// finished. Otherwise the error is [`NotTimed`](Error::NotTimed), or the failure of their work.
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
        match (time.set_to_now(), self.epoch()) {
            (Moment::Host(instant), _) => Ok(Reading::Host(instant)),
            (Moment::Device(tick @ 1..), Some((timeline, _))) => {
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
            (Moment::Device(_), _) => Err(not_timed(NO_TIME)),
        }
    }
}

const NO_TIME: &str = "the GPU wrote no time for an event";

fn not_timed(reason: &'static str) -> Error {
    Error::NotTimed { reason }
}
