//! How to wait, and for how long.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::hsa::{deadline, interruption, process};
use crate::{Error, Result};

/// Nothing wakes a waiter when its queue fails, so no single sleep is longer than this.
pub(crate) const SLICE: Duration = Duration::from_millis(50);
/// As long as ROCr spins before it sleeps on an interrupt.
const LEAST_SPIN: Duration = Duration::from_micros(200);
const FASTEST_POLL: Duration = Duration::from_micros(200);
pub(crate) const SLOWEST_POLL: Duration = Duration::from_millis(10);
/// Reading the clock takes longer than reading a signal, so a spin reads the clock only this often.
const POLLS_PER_CLOCK: u32 = 32;

/// How to wait: sleeping, spinning or both, with or without a deadline.
///
/// A call with a `wait` argument also takes a `Duration`, an `Instant` or an `Option<Duration>`.
/// Each means a [sleeping](Self::sleeping) wait, and `None` means no deadline. A wait without a
/// deadline can still [time out](crate::Instance::set_timeout_after_fault) once a GPU is lost.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct Wait {
    spin: Duration,
    deadline: Deadline,
}

#[derive(Debug, Clone, Copy, Default)]
enum Deadline {
    #[default]
    OnlyAfterFault,
    /// Unlike `OnlyAfterFault`, it applies even if every fault is reported.
    AfterAnyLoss,
    At(Instant),
    Never,
}

/// One step of a wait. Between steps the waiter checks its deadline, and whether the work failed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slice {
    /// How long this step may block.
    pub(crate) left: Duration,
    /// How long the earlier steps took.
    waited: Duration,
}

impl Wait {
    /// Spins for 200 µs, as ROCr's own wait does, and then sleeps. This is the default.
    pub const fn sleeping() -> Self {
        Self::spinning_for(Duration::ZERO)
    }

    /// Keeps a core busy, for the least latency.
    pub const fn spinning() -> Self {
        Self::spinning_for(Duration::MAX)
    }

    /// Keeps a core busy for `spin`, and then sleeps.
    pub const fn spinning_for(spin: Duration) -> Self {
        Self { spin, deadline: Deadline::OnlyAfterFault }
    }

    /// Gives up at `deadline`, with [`Error::Timeout`].
    pub const fn until(self, deadline: Instant) -> Self {
        Self { deadline: Deadline::At(deadline), ..self }
    }

    /// Gives up when `timeout` has passed from now, with [`Error::Timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        // A deadline beyond the clock's range never comes.
        Instant::now().checked_add(timeout).map_or(self.forever(), |deadline| self.until(deadline))
    }

    /// Never gives up, even after a GPU is lost. A failure of the awaited work still ends it.
    pub const fn forever(self) -> Self {
        Self { deadline: Deadline::Never, ..self }
    }

    /// For a signal that any GPU's work may be meant to change, so that no fault can end the wait.
    pub(super) fn for_plain_signal(self) -> Self {
        match self.deadline {
            Deadline::OnlyAfterFault => Self { deadline: Deadline::AfterAnyLoss, ..self },
            _ => self,
        }
    }

    /// Whether it can give up while a GPU that has had no fault still works.
    pub(crate) fn has_deadline(self) -> bool {
        matches!(self.deadline, Deadline::At(_)) || deadline::is_in_force()
    }

    /// For a wait that does not sleep in ROCr, and so lacks ROCr's spin. Short work would otherwise
    /// be seen only after a sleep of the thread.
    pub(crate) fn outside_rocr(self) -> Self {
        Self { spin: self.spin.max(LEAST_SPIN), ..self }
    }

    pub(crate) fn is_spinning(self, slice: Slice) -> bool {
        slice.waited < self.spin
    }

    /// How long the wait has gone on since it stopped spinning.
    pub(crate) fn slept(self, slice: Slice) -> Duration {
        slice.waited.saturating_sub(self.spin)
    }

    /// Calls `poll` until it gives a value, or the slice or the time to spin is over.
    pub(crate) fn spin<T>(self, slice: Slice, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        let end = Instant::now() + slice.left.min(self.spin.saturating_sub(slice.waited));
        let mut polls = 0u32;
        loop {
            polls = polls.wrapping_add(1);
            match poll() {
                None if polls % POLLS_PER_CLOCK != 1 || Instant::now() < end => hint::spin_loop(),
                outcome => return outcome,
            }
        }
    }

    /// The sleep between two polls of something that sends no interrupt. It grows with the wait,
    /// so that a long wait is cheap and a short wait ends promptly.
    pub(crate) fn poll_interval(self, slice: Slice) -> Duration {
        (self.slept(slice) / 8).clamp(FASTEST_POLL, SLOWEST_POLL).min(slice.left)
    }

    /// Polls `is_done`, with pauses, until it holds or time runs out.
    pub(crate) fn poll_until(
        self,
        subject: &dyn std::fmt::Display,
        mut is_done: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        self.run(subject, |slice| {
            let is_done = is_done()?;
            if !is_done {
                self.pause(slice);
            }
            Ok(is_done.then_some(()))
        })
    }

    /// Spins or sleeps between two polls.
    pub(crate) fn pause(self, slice: Slice) {
        match self.is_spinning(slice) {
            true => hint::spin_loop(),
            false => thread::sleep(self.poll_interval(slice)),
        }
    }

    /// Calls `attempt`, with the time that it may block, until it gives a value or time runs out.
    pub(crate) fn run<T>(
        self,
        subject: &dyn std::fmt::Display,
        mut attempt: impl FnMut(Slice) -> Result<Option<T>>,
    ) -> Result<T> {
        process::check()?;
        let start = Instant::now();
        let (mut now, mut asked) = (start, start);
        loop {
            let end = match self.deadline {
                Deadline::OnlyAfterFault => deadline::of_wait_from(start),
                Deadline::AfterAnyLoss => deadline::of_signal_wait_from(start),
                Deadline::At(end) => Some(end),
                Deadline::Never => None,
            };
            let left = end.map_or(SLICE, |end| end.saturating_duration_since(now));
            if let Some(value) = attempt(Slice { left: left.min(SLICE), waited: now - start })? {
                return Ok(value);
            }
            let is_interrupted = now - asked >= SLICE && {
                asked = now;
                interruption::is_requested()
            };
            if left.is_zero() || is_interrupted {
                return Err(Error::Timeout {
                    subject: subject.to_string(),
                    waited: now - start,
                    in_flight: Vec::new(),
                    after_fault: !is_interrupted && !matches!(self.deadline, Deadline::At(_)),
                });
            }
            now = Instant::now();
        }
    }
}

impl From<Duration> for Wait {
    fn from(timeout: Duration) -> Self {
        Self::sleeping().timeout(timeout)
    }
}

impl From<Option<Duration>> for Wait {
    fn from(timeout: Option<Duration>) -> Self {
        timeout.map_or(Self::sleeping(), Self::from)
    }
}

impl From<Instant> for Wait {
    fn from(deadline: Instant) -> Self {
        Self::sleeping().until(deadline)
    }
}
