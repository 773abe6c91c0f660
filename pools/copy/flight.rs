//! How many copies may be in flight on one GPU.
//!
//! ROCr spins with no deadline when one of its rings is full, and does not report how full they
//! are. So this keeps an estimate that errs on the safe side. The figures are from ROCr's source.

use std::collections::VecDeque;
use std::env;
use std::ops::{Add, Sub};
use std::sync::Arc;

use super::Plan;
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Instance, Order, Signal};
use crate::sync::{Job, Prerequisites};

/// How much of each limited resource some copies take.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Load {
    /// Each copy takes one of the process's 4,096 interrupt events.
    copies: usize,
    /// Packets in the queue of ROCr's copy kernels, which has 64 slots and other uses.
    packets: usize,
    /// Bytes in a copy engine's ring of 1 MiB. A command that does not fit skips the ring's end.
    commands: usize,
}

const MOST: Load = Load { copies: 512, packets: 56, commands: 512 << 10 };
/// ROCm 7 keeps a copy's signals in an array of five on its stack, and does not check their count.
/// They also fit one barrier packet.
pub(super) const MOST_PREREQUISITES: usize = 5;
/// A longer copy is cut up, since its commands alone could fill a ring.
pub(super) const MOST_BYTES: usize = 16 << 30;

/// How many signals a GPU keeps for later copies. Each has one of the process's interrupt events.
const MOST_KEPT_SIGNALS: usize = 64;

impl Load {
    pub(super) fn of(plan: Plan, by_kernel: bool, prerequisites: usize) -> Self {
        if by_kernel {
            let packets = 1 + usize::from(prerequisites > 0);
            return Self { copies: 1, packets, commands: 0 };
        }
        let moves = if plan.is_linear() {
            28 * plan.width.div_ceil((4 << 20) - 32)
        } else {
            let tiles = plan.rows.div_ceil(2048) * plan.planes.div_ceil(2048);
            52 * (plan.width.div_ceil(16 << 10) + 1) * tiles
        };
        // The constant covers the fences, flushes, timestamps and padding around any copy.
        Self { copies: 1, packets: 0, commands: 300 + moves + 48 * prerequisites }
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            copies: self.copies + other.copies,
            packets: self.packets + other.packets,
            commands: self.commands + other.commands,
        }
    }
}

impl Sub for Load {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            copies: self.copies - other.copies,
            packets: self.packets - other.packets,
            commands: self.commands - other.commands,
        }
    }
}

/// When ROCr copies by a kernel in place of an engine.
#[derive(Debug, Clone, Copy)]
pub(super) struct KernelRule {
    pub(super) always: bool,
    pub(super) between_gpus: bool,
    /// A copy within one GPU runs as a kernel from this size on.
    pub(super) local_bytes: usize,
}

impl KernelRule {
    pub(super) fn of(gpu: &Agent) -> Self {
        let setting = |name| env::var(name).ok().and_then(|value| value.parse::<usize>().ok());
        Self {
            always: setting("HSA_ENABLE_SDMA") == Some(0)
                || gpu.sdma_engines().is_ok_and(|n| n == 0),
            between_gpus: setting("HSA_ENABLE_PEER_SDMA") == Some(0),
            local_bytes: setting("HSA_FORCE_SDMA_SIZE").unwrap_or(1 << 20),
        }
    }
}

/// The copies that have not been seen to end, oldest first.
#[derive(Default)]
pub(super) struct InFlight {
    /// Each with the signals that it waits for, unless its job keeps those.
    copies: VecDeque<(Arc<Job>, Load, Prerequisites)>,
    total: Load,
    /// The signals of the latest copies, oldest first.
    signals: VecDeque<Arc<Signal>>,
}

impl InFlight {
    /// A signal at 1 for the next copy. Making one is an eighth of a copy's cost, so an earlier
    /// copy's is used again once nothing else has it.
    pub(super) fn next_signal(&mut self, instance: &Instance) -> Result<Arc<Signal>> {
        let signal = match self.signals.pop_front_if(|signal| signal.is_reusable()) {
            Some(signal) => {
                signal.store_silently(1, Order::Relaxed);
                signal
            }
            None => Signal::new(instance, 1)?.into(),
        };
        if self.signals.len() == MOST_KEPT_SIGNALS {
            self.signals.pop_front();
        }
        self.signals.push_back(signal.clone());
        Ok(signal)
    }

    pub(super) fn push(&mut self, job: Arc<Job>, load: Load, after: Prerequisites) {
        self.total = self.total + load;
        self.copies.push_back((job, load, after));
    }

    /// A copy that must end before there is room for `load`.
    pub(super) fn obstacle(&mut self, load: Load) -> Option<Arc<Job>> {
        while let Some((_, ended, _)) = self.copies.pop_front_if(|(job, ..)| job.has_ended()) {
            self.total = self.total - ended;
        }
        self.oldest_in_the_way(load)?;
        // Other engines may have overtaken the oldest.
        self.copies.retain(|(job, ..)| !job.has_ended());
        self.total = self.copies.iter().fold(Load::default(), |total, (_, load, _)| total + *load);
        self.oldest_in_the_way(load).cloned()
    }

    fn oldest_in_the_way(&self, load: Load) -> Option<&Arc<Job>> {
        let shares: [fn(Load) -> usize; 3] = [|it| it.copies, |it| it.packets, |it| it.commands];
        let lacks =
            |share: &fn(Load) -> usize| share(load) > 0 && share(self.total + load) > share(MOST);
        let share = shares.into_iter().find(lacks)?;
        self.copies.iter().find(|(_, load, _)| share(*load) > 0).map(|(job, ..)| job)
    }

    pub(super) fn into_jobs(self) -> impl Iterator<Item = (Arc<Job>, Prerequisites)> {
        self.copies.into_iter().map(|(job, _, after)| (job, after))
    }
}
