//! How to wait, and for how long.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::{Error, Result};

/// Nothing wakes a waiter when its queue fails, so no single sleep is longer than this.
const SLICE: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_micros(200);

/// How to wait: sleeping or spinning, with or without a deadline.
///
/// A `Duration` or an `Instant` converts to a sleeping wait with that deadline.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct Wait {
    spin: bool,
    deadline: Option<Instant>,
}

impl Wait {
    /// Sleeps until an interrupt, after ROCr's own short spin. This is the default.
    pub const fn sleeping() -> Self {
        Self { spin: false, deadline: None }
    }

    /// Keeps a core busy, for the least latency.
    pub const fn spinning() -> Self {
        Self { spin: true, deadline: None }
    }

    /// Gives up at `deadline`, with [`Error::Timeout`].
    pub const fn until(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Gives up when `timeout` has passed from now, with [`Error::Timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        // A deadline beyond the clock's range never comes.
        Self { deadline: Instant::now().checked_add(timeout), ..self }
    }

    pub(crate) fn spins(self) -> bool {
        self.spin
    }

    /// Passes a little time, at most `slice`, between two looks at something that sends no
    /// interrupt.
    #[doc(hidden)]
    pub fn pause(self, slice: Duration) {
        if self.spin { hint::spin_loop() } else { thread::sleep(slice.min(POLL)) }
    }

    /// Calls `attempt`, with the time that it may block, until it gives a value or time runs out.
    #[doc(hidden)]
    pub fn run<T>(
        self,
        subject: &dyn std::fmt::Display,
        mut attempt: impl FnMut(Duration) -> Result<Option<T>>,
    ) -> Result<T> {
        let start = Instant::now();
        let mut now = start;
        loop {
            let left = self.deadline.map_or(SLICE, |end| end.saturating_duration_since(now));
            if let Some(value) = attempt(left.min(SLICE))? {
                return Ok(value);
            }
            if left.is_zero() {
                return Err(Error::Timeout { subject: subject.to_string(), waited: now - start });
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
