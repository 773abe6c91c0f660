//! The completion signals of a queue's closed epochs.
//!
//! Each epoch has a signal of its own, which falls from 1 to 0. So a barrier packet can wait for any
//! closed epoch, and a profiler that raises a signal for a while only delays that epoch.
//!
//! **Threads.** The timeline keeps this under a lock. Signals are made and dropped outside it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::event::EventTime;
use crate::Result;
use crate::hsa::{Condition, Instance, Order, Signal, Wait};

/// The epochs' share of the process's 4,096 interrupt events. Waits on further signals poll.
const MOST_INTERRUPTS: usize = 1024;
/// A queue starts with enough signals for a ring of full epochs, whatever other queues have taken.
const FIRST_SIGNALS: usize = 6;
/// How many spare signals a search looks at, since other queues' packets may still name many.
const SEARCH_LENGTH: usize = 4;
/// A profiler whose threads all wait for lost kernels never lowers another signal.
pub(super) const PROFILER_TIMEOUT: Duration = Duration::from_millis(500);

static INTERRUPTS: AtomicUsize = AtomicUsize::new(0);

pub(super) struct EpochSignal {
    pub(super) signal: Arc<Signal>,
    has_interrupt: bool,
    /// The time of its epoch's events. It serves later epochs too, unless an event still has it.
    time: Option<Arc<EventTime>>,
}

impl EpochSignal {
    pub(super) fn new(instance: &Instance) -> Result<Self> {
        Self::make(instance, INTERRUPTS.load(Ordering::Relaxed) < MOST_INTERRUPTS)
    }

    fn make(instance: &Instance, has_interrupt: bool) -> Result<Self> {
        let make = if has_interrupt { Signal::new } else { Signal::gpu_only };
        let signal = Arc::new(make(instance, 1)?);
        INTERRUPTS.fetch_add(has_interrupt.into(), Ordering::Relaxed);
        Ok(Self { signal, has_interrupt, time: None })
    }

    /// What gets the time at which the signal falls.
    pub(super) fn time(&mut self) -> Arc<EventTime> {
        self.time.get_or_insert_default().clone()
    }

    fn has_fallen(&self) -> bool {
        self.signal.load(Order::Acquire) <= 0
    }

    /// Whether no packet and no waiter could miss the signal's fall if it were raised again.
    fn is_free(&mut self) -> bool {
        self.time.take_if(|time| Arc::strong_count(time) > 1);
        // Only a holder of the signal, or of the timeline's lock, can clone it.
        self.signal.is_reusable()
    }
}

impl Drop for EpochSignal {
    fn drop(&mut self) {
        INTERRUPTS.fetch_sub(self.has_interrupt.into(), Ordering::Relaxed);
    }
}

/// A profiler subtracts 1 from a signal that it has `raised` as soon as the host has lowered it.
/// Barrier packets and copy engines wait for exactly 0, so the signal must be zeroed once more.
pub(super) fn zero_after_profiler(raised: &[Arc<Signal>]) {
    let wait = Wait::from(PROFILER_TIMEOUT);
    for signal in raised {
        let _ = signal.wait(Condition::Less(0), wait);
        signal.store(0, Order::Release);
    }
}

#[derive(Default)]
pub(super) struct EpochSignals {
    /// The last epoch that has been seen to finish.
    finished: u64,
    /// The signals of the closed epochs after `finished`, in order.
    pending: VecDeque<EpochSignal>,
    /// The signals of finished epochs: those with an interrupt, and those without.
    spare: [VecDeque<EpochSignal>; 2],
    /// Whether the host has lowered the pending signals, which then prove nothing.
    is_abandoned: bool,
}

impl EpochSignals {
    pub(super) fn new(instance: &Instance) -> Result<Self> {
        let first = (0..FIRST_SIGNALS).map(|_| EpochSignal::make(instance, true));
        let spare = [first.collect::<Result<_>>()?, VecDeque::new()];
        Ok(Self { spare, pending: VecDeque::with_capacity(FIRST_SIGNALS), ..Self::default() })
    }

    /// Has the first epoch be the one after `origin`.
    pub(super) fn starting_after(self, origin: u64) -> Self {
        Self { finished: origin, ..self }
    }

    /// A signal at 1 for a later epoch, if one is free.
    pub(super) fn take_spare(&mut self) -> Option<EpochSignal> {
        for spare in &mut self.spare {
            for _ in 0..spare.len().min(SEARCH_LENGTH) {
                if let Some(free) = spare.pop_front_if(EpochSignal::is_free) {
                    free.signal.store_silently(1, Order::Relaxed);
                    return Some(free);
                }
                spare.rotate_left(1);
            }
        }
        None
    }

    /// Adds the signal of the epoch that is being closed.
    pub(super) fn push(&mut self, next: EpochSignal) {
        if self.is_abandoned {
            next.signal.store(0, Order::Release);
        }
        self.pending.push_back(next);
    }

    /// Reads the signals, oldest first, and returns the last epoch that has finished.
    pub(super) fn poll(&mut self) -> u64 {
        while !self.is_abandoned
            && let Some(fallen) = self.pending.pop_front_if(|oldest| oldest.has_fallen())
        {
            self.finished += 1;
            if let Some(time) = &fallen.time {
                time.set_by_device(&fallen.signal);
            }
            self.spare[usize::from(!fallen.has_interrupt)].push_back(fallen);
        }
        self.finished
    }

    /// The signal that must fall next for `epoch` to finish. `None` unless that epoch is pending.
    pub(super) fn awaited_for(&self, epoch: u64) -> Option<Arc<Signal>> {
        let own = self.pending.get(epoch.checked_sub(self.finished + 1)? as usize)?;
        // A profiler can hold up the signal of an earlier epoch.
        Some(if own.has_fallen() { &self.pending[0] } else { own }.signal.clone())
    }

    /// What gets the time at which `epoch` finishes. `None` unless that epoch is pending.
    pub(super) fn time(&mut self, epoch: u64) -> Option<Arc<EventTime>> {
        Some(self.pending.get_mut(epoch.checked_sub(self.finished + 1)? as usize)?.time())
    }

    /// Lowers the signals of a queue that runs no more packets, to free whatever waits for them.
    /// Returns those that a profiler had raised.
    pub(super) fn abandon(&mut self) -> Vec<Arc<Signal>> {
        self.poll();
        self.is_abandoned = true;
        let lost = self.pending.iter().map(|lost| &lost.signal);
        lost.filter(|signal| signal.swap(0, Order::Release) > 1).cloned().collect()
    }

    /// Takes out the signals of a queue that is gone, if its packets can no longer change them.
    pub(super) fn clear(&mut self) -> impl Sized + use<> {
        let lost = self.is_abandoned.then(|| mem::take(&mut self.pending));
        (lost, mem::take(&mut self.spare))
    }
}
