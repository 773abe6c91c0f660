//! Wakes any number of threads when a signal changes.
//!
//! ROCr has no sound way to sleep on many signals. In ROCm 7, `hsa_amd_signal_wait_any` crashes
//! when it times out, and a pending `hsa_amd_signal_async_handler` keeps a core busy. Before ROCm
//! 5.7 or Linux 6.5, even a signal's second waiter spins. What works everywhere is one waiter for
//! one signal. So a thread, the *sentry*, is that waiter, and rings the alarm for all who listen.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use hsa_sys::*;

use super::{Order, Signal};
use crate::hsa::{lock, pin_own_module};

/// ROCr's wait cannot be cancelled, so a sentry that nobody needs any more leaves after this.
const SHIFT: Duration = Duration::from_micros(5_000_250);
/// A sentry that came second may be spinning, so it soon looks whether the other has left.
const SHIFT_AS_SECOND: Duration = Duration::from_micros(10_250);
/// The most sentries that [`Need::Optional`] can bring the process to.
const MOST_SENTRIES: usize = 32;

static SENTRIES: AtomicUsize = AtomicUsize::new(0);

/// Whether a signal gets a sentry when there are many already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// There are only as many of its kind as there are queues or waiting threads.
    Certain,
    /// It is one of a list, or of the copies in flight.
    Optional,
}

#[derive(Default)]
pub(super) struct Alarm {
    state: Mutex<State>,
    rung: Condvar,
}

#[derive(Default)]
struct State {
    rings: u64,
    wakers: Vec<(usize, Waker)>,
    /// The value that the sentry waits to see change, if there is a sentry.
    guarded: Option<i64>,
    has_direct_sleeper: bool,
}

impl Alarm {
    /// Has the alarm rung when `signal` no longer has the value `seen`, and says whether it will.
    /// It may ring sooner.
    pub(super) fn arm(self: &Arc<Self>, signal: &Signal, seen: i64, need: Need) -> bool {
        let mut state = lock(&self.state);
        let is_crowded = SENTRIES.load(Ordering::Relaxed) >= MOST_SENTRIES;
        if state.guarded.is_none() && !(is_crowded && need == Need::Optional) {
            pin_own_module();
            let (alarm, api, raw) = (self.clone(), signal.instance.api(), signal.raw);
            let shifts = [SHIFT, SHIFT_AS_SECOND].map(|shift| signal.instance.ticks(shift));
            let sentry = move || alarm.stand_guard(api, raw, seen, shifts);
            if thread::Builder::new().name("hsa-sentry".into()).spawn(sentry).is_ok() {
                SENTRIES.fetch_add(1, Ordering::Relaxed);
                state.guarded = Some(seen);
            }
        }
        state.guarded.is_some()
    }

    fn stand_guard(&self, api: &Api, signal: hsa_signal_t, seen: i64, shifts: [u64; 2]) {
        loop {
            let is_second = lock(&self.state).has_direct_sleeper;
            let (changed, shift) = (HSA_SIGNAL_CONDITION_NE, shifts[usize::from(is_second)]);
            // SAFETY: the signal's drop waits until `guarded` is cleared.
            let value = unsafe {
                api.hsa_signal_wait_relaxed(signal, changed, seen, shift, HSA_WAIT_STATE_BLOCKED)
            };
            if value != seen || !is_second {
                break;
            }
        }
        let mut state = lock(&self.state);
        state.guarded = None;
        SENTRIES.fetch_sub(1, Ordering::Relaxed);
        self.ring_with(state);
    }

    /// Sends the sentry away from `signal`, which is about to be destroyed.
    pub(super) fn dismiss(&self, signal: &Signal) {
        let state = lock(&self.state);
        if let Some(seen) = state.guarded {
            signal.store(!seen, Order::Relaxed);
            drop(self.rung.wait_while(state, |state| state.guarded.is_some()));
        }
    }

    /// Runs `sleep`, a wait of ROCr's, unless the signal already has a waiter there.
    pub(super) fn sleep_alone<T>(&self, sleep: impl FnOnce() -> T) -> Option<T> {
        let mut state = lock(&self.state);
        if state.guarded.is_some() || mem::replace(&mut state.has_direct_sleeper, true) {
            return None;
        }
        drop(state);
        let outcome = sleep();
        lock(&self.state).has_direct_sleeper = false;
        Some(outcome)
    }

    /// How often it has rung. Read it before the signal.
    pub(super) fn rings(&self) -> u64 {
        lock(&self.state).rings
    }

    /// Sleeps until it has rung more often than `rings`.
    pub(super) fn sleep(&self, rings: u64, most: Duration) {
        drop(self.rung.wait_timeout_while(lock(&self.state), most, |state| state.rings == rings));
    }

    /// Wakes `waker` at the next ring, in place of any other with this `key`.
    pub(super) fn listen(&self, key: usize, waker: &Waker) {
        let wakers = &mut lock(&self.state).wakers;
        wakers.retain(|(known, _)| *known != key);
        wakers.push((key, waker.clone()));
    }

    pub(super) fn forget(&self, key: usize) {
        lock(&self.state).wakers.retain(|(known, _)| *known != key);
    }

    pub(super) fn ring(&self) {
        self.ring_with(lock(&self.state));
    }

    fn ring_with(&self, mut state: MutexGuard<'_, State>) {
        state.rings += 1;
        let wakers = mem::take(&mut state.wakers);
        drop(state);
        self.rung.notify_all();
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}
