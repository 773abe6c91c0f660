//! What rocprofiler-sdk does to completion signals while it traces kernels.
//!
//! At a doorbell it adds 1 to the signal of each new dispatch. A thread of its own waits until the
//! signal is lower than that left it, reads the times, and subtracts 1.

use std::time::Instant;

use hsa_sim_isa::Fault;

use super::signal;
use crate::chance::Chance;
use crate::device::bus::Bus;
use crate::kfd::Events;

/// It belongs to the process, so it outlasts a queue that is destroyed and a GPU that stops.
pub struct Profiler {
    raised: Vec<Raised>,
    chance: Chance,
}

struct Raised {
    signal: u64,
    /// The value that the profiler left.
    value: i64,
    /// When the times will have been read, once the signal has been seen to fall.
    read_by: Option<Instant>,
}

impl Profiler {
    pub fn new(chance: Chance) -> Self {
        Self { raised: Vec::new(), chance }
    }

    pub fn raise(&mut self, bus: &mut Bus<'_>, events: &Events, signal: u64) -> Result<(), Fault> {
        let value = signal::update(bus, events, signal, &|value| value.wrapping_add(1))? as i64;
        self.raised.push(Raised { signal, value: value.wrapping_add(1), read_by: None });
        Ok(())
    }

    /// Lowers the signals whose times it has read. Returns whether it is still reading any.
    pub fn work(&mut self, bus: &mut Bus<'_>, events: &Events) -> bool {
        let now = Instant::now();
        self.raised.retain_mut(|raised| {
            // The memory of a destroyed signal may be gone.
            let Ok(value) = signal::value(bus, raised.signal) else { return false };
            if raised.read_by.is_none() && value < raised.value {
                // It is as quick as can be where a zero would otherwise last long enough to be seen.
                raised.read_by = Some(if value == 0 { now } else { now + self.chance.delay() });
            }
            let is_read = raised.read_by.is_some_and(|time| time <= now);
            if is_read {
                _ = signal::update(bus, events, raised.signal, &|value| value.wrapping_sub(1));
            }
            !is_read
        });
        self.raised.iter().any(|raised| raised.read_by.is_some())
    }
}
