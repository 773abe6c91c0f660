//! Turns ROCr's timestamps into `Instant`s.

use std::time::{Duration, Instant};

use crate::Result;
use crate::hsa::Instance;

/// Readings to choose from, since the thread may be preempted during one.
const READINGS: usize = 5;

/// One moment on both clocks. ROCr uses `CLOCK_BOOTTIME`, which keeps step with `Instant`'s clock
/// while the machine is awake.
#[derive(Debug, Clone, Copy)]
pub(in crate::sync) struct Clock {
    pub(super) origin: Instant,
    ticks: u64,
    ticks_per_second: u64,
}

impl Clock {
    pub(in crate::sync) fn read(instance: &Instance) -> Result<Self> {
        let ticks_per_second = instance.timestamp_frequency()?.max(1);
        let read = || -> Result<_> {
            let (before, ticks, after) = (Instant::now(), instance.timestamp()?, Instant::now());
            let doubt = (after - before) / 2;
            Ok((doubt, Self { origin: before + doubt, ticks, ticks_per_second }))
        };
        let mut best = read()?;
        for _ in 1..READINGS {
            best = std::cmp::min_by_key(best, read()?, |(doubt, _)| *doubt);
        }
        Ok(best.1)
    }

    pub(in crate::sync) fn instant(&self, ticks: u64) -> Option<Instant> {
        let nanos = u128::from(ticks.abs_diff(self.ticks)) * 1_000_000_000;
        let distance =
            Duration::from_nanos((nanos / u128::from(self.ticks_per_second)).try_into().ok()?);
        match ticks >= self.ticks {
            true => self.origin.checked_add(distance),
            false => self.origin.checked_sub(distance),
        }
    }
}
