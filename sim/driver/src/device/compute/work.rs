//! A packet in flight, from its launch to its completion signal.

use std::time::Instant;

use hsa_sim_isa::{Fault, Progress, Run, Scope, Stop};

use super::error::{Problem, QueueError, not_modelled};
use super::packet::Wait;
use super::ring::{PROFILING, Ring};
use super::unit::Unit;
use super::{diagnosis, signal};
use crate::device::bus::Bus;
use crate::device::queue::Turn;
use crate::gpu_clock;

pub const INSTRUCTIONS_PER_TURN: u32 = 4096;

pub struct InFlight {
    pub id: u64,
    pub work: Work,
    /// Whether the read index stays behind it until it completes.
    pub holds_slot: bool,
    pub not_before: Option<Instant>,
    pub started: u64,
    pub release: Scope,
    pub completion: u64,
}

pub enum Work {
    Done,
    /// The buffer that the queue's PM4 engine has begun.
    Commands,
    Kernel {
        run: Box<Run>,
        cache: Option<usize>,
        /// The address of its descriptor.
        object: u64,
    },
    /// A barrier packet's acquire fence follows its wait.
    Wait {
        wait: Wait,
        acquire: Scope,
    },
}

impl InFlight {
    pub fn is_due(&mut self) -> bool {
        self.not_before.take_if(|time| *time <= Instant::now());
        self.not_before.is_none()
    }

    pub fn advance(&mut self, turn: &mut Turn<'_>) -> Result<Progress, Problem> {
        match &mut self.work {
            Work::Done => Ok(Progress::Finished),
            Work::Commands => unreachable!("the PM4 engine runs those"),
            Work::Kernel { run, cache, object } => {
                let had_overrun = run.group_memory_overrun().is_some();
                let outcome = run.resume(&mut Unit { turn, cache: *cache }, INSTRUCTIONS_PER_TURN);
                // Its sleeps are far shorter than the device thread's would be.
                Ok(match judge(&mut turn.bus, run, *object, had_overrun, outcome)? {
                    Progress::Sleeping => Progress::Preempted,
                    other => other,
                })
            }
            Work::Wait { wait, acquire } => {
                if !is_over(&mut turn.bus, wait)? {
                    return Ok(Progress::Sleeping);
                }
                turn.caches.acquire(*acquire);
                Ok(Progress::Finished)
            }
        }
    }

    pub fn complete(self, turn: &mut Turn<'_>, ring: &Ring) -> Result<(), Fault> {
        turn.caches.release(self.release);
        if self.completion == 0 {
            return Ok(());
        }
        if ring.has_property(&mut turn.bus, PROFILING)? {
            signal::stamp(&mut turn.bus, self.completion, [self.started, gpu_clock()])?;
        }
        signal::update(&mut turn.bus, turn.events, self.completion, &|value| value.wrapping_sub(1))
            .map(drop)
    }
}

/// What a turn of the kernel at `object` means for its queue. Warns of a new overrun.
pub fn judge(
    bus: &mut Bus<'_>,
    run: &Run,
    object: u64,
    had_overrun: bool,
    outcome: Result<Progress, Stop>,
) -> Result<Progress, Problem> {
    if !had_overrun && let Some((address, size)) = run.group_memory_overrun() {
        diagnosis::warn_of_group_memory(bus, object, address, size);
    }
    outcome.map_err(|stop| match stop {
        Stop::Fault(fault) => fault.into(),
        Stop::Trap { .. } => QueueError::TRAP.into(),
        Stop::Illegal { .. } => QueueError::ILLEGAL_INSTRUCTION.into(),
        Stop::ApertureViolation { .. } => QueueError::APERTURE.into(),
        Stop::Unknown { address, encoding } => {
            not_modelled(diagnosis::unknown(bus, object, run, address, encoding))
        }
    })
}

/// A signal that has been seen at 0 is struck off, and may change again.
fn is_over(bus: &mut Bus<'_>, wait: &mut Wait) -> Result<bool, Fault> {
    let mut strike_off = |signals: &mut [u64; 5]| {
        let mut struck = false;
        for handle in signals.iter_mut().filter(|handle| **handle != 0) {
            if signal::value(bus, *handle)? == 0 {
                (*handle, struck) = (0, true);
            }
        }
        Ok(struck)
    };
    match wait {
        Wait::All(signals) => strike_off(signals).map(|_| *signals == [0; 5]),
        Wait::Any(signals) => strike_off(signals),
        Wait::Value { signal: 0, .. } => Ok(true),
        Wait::Value { signal, mask, comparison, value } => {
            Ok((comparison.holds)(&(signal::value(bus, *signal)? & *mask), value))
        }
    }
}
