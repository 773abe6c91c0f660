//! Wakes any number of threads when a signal changes.
//!
//! ROCr has no sound way to sleep on many signals. In ROCm 7, `hsa_amd_signal_wait_any` crashes
//! when it times out, and a pending `hsa_amd_signal_async_handler` keeps a core busy. Before ROCm
//! 5.7 or Linux 6.5, even a signal's second waiter spins. What works everywhere is one waiter for
//! one signal. So a *waiter thread* sleeps in ROCr, and notifies every listener when it wakes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use hsa_sys::*;

use super::{Order, Signal};
use crate::hsa::{lock, pin_own_module};

/// ROCr's wait cannot be cancelled, so a waiter thread that is no longer needed ends after this.
const TIMEOUT: Duration = Duration::from_micros(5_000_250);
/// A signal's second waiter may spin in ROCr, so it checks this often whether the first has left.
const TIMEOUT_AS_SECOND: Duration = Duration::from_micros(10_250);
/// With this many waiter threads in the process, a signal with [`Need::Optional`] is polled.
const MOST_WAITERS: usize = 32;

static WAITERS: AtomicUsize = AtomicUsize::new(0);

/// Whether a signal gets a waiter thread when the process already has `MOST_WAITERS`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// It does. There are only as many such signals as there are queues or waiting threads.
    Certain,
    /// It does not. The signal is in a list or belongs to a copy, so there can be thousands.
    Optional,
}

#[derive(Default)]
pub(super) struct Notifier {
    state: Mutex<State>,
    condvar: Condvar,
    /// Whether the state has a `waiter_sees`, for those who take no lock.
    has_waiter: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Counts the notifications.
    generation: u64,
    wakers: Vec<(usize, Waker)>,
    /// The value that the waiter thread waits to see change, if that thread is running.
    waiter_sees: Option<i64>,
    /// Whether a caller's own thread is asleep in ROCr on the signal.
    has_direct_sleeper: bool,
    /// Whether a thread has slept on the condition variable since the last notification. Notifying
    /// is a system call even if none has.
    has_sleepers: bool,
}

impl State {
    fn sleeps_if(&mut self, must_wait: bool) -> bool {
        self.has_sleepers |= must_wait;
        must_wait
    }
}

impl Notifier {
    /// Arranges a notification for when `signal` no longer has the value `seen`, or sooner. Returns
    /// `false` if there is no waiter thread for that, so that the caller must poll.
    pub(super) fn arm(self: &Arc<Self>, signal: &Signal, seen: i64, need: Need) -> bool {
        let mut state = lock(&self.state);
        let is_crowded = WAITERS.load(Ordering::Relaxed) >= MOST_WAITERS;
        if state.waiter_sees.is_none() && !(is_crowded && need == Need::Optional) {
            pin_own_module();
            let (notifier, api, raw) = (self.clone(), signal.instance.api(), signal.raw);
            let timeouts =
                [TIMEOUT, TIMEOUT_AS_SECOND].map(|timeout| signal.instance.ticks(timeout));
            let waiter = move || notifier.run_waiter(api, raw, seen, timeouts);
            if thread::Builder::new().name("hsa-waiter".into()).spawn(waiter).is_ok() {
                WAITERS.fetch_add(1, Ordering::Relaxed);
                state.waiter_sees = Some(seen);
                self.has_waiter.store(true, Ordering::Relaxed);
            }
        }
        state.waiter_sees.is_some()
    }

    fn run_waiter(&self, api: &Api, signal: hsa_signal_t, seen: i64, timeouts: [u64; 2]) {
        loop {
            let is_second = lock(&self.state).has_direct_sleeper;
            let (changed, timeout) = (HSA_SIGNAL_CONDITION_NE, timeouts[usize::from(is_second)]);
            // SAFETY: the signal's drop waits until `waiter_sees` is cleared.
            let value = unsafe {
                api.hsa_signal_wait_relaxed(signal, changed, seen, timeout, HSA_WAIT_STATE_BLOCKED)
            };
            if value != seen || !is_second {
                break;
            }
        }
        let mut state = lock(&self.state);
        state.waiter_sees = None;
        self.has_waiter.store(false, Ordering::Release);
        WAITERS.fetch_sub(1, Ordering::Relaxed);
        self.notify_with(state);
    }

    pub(super) fn has_waiter(&self) -> bool {
        self.has_waiter.load(Ordering::Acquire)
    }

    /// Ends the waiter thread of `signal`, which is about to be destroyed.
    pub(super) fn stop_waiter(&self, signal: &Signal) {
        let state = lock(&self.state);
        if let Some(seen) = state.waiter_sees {
            signal.store(!seen, Order::Relaxed);
            drop(
                self.condvar
                    .wait_while(state, |state| state.sleeps_if(state.waiter_sees.is_some())),
            );
        }
    }

    /// Runs `sleep`, a wait of ROCr's, unless the signal already has a waiter there.
    pub(super) fn sleep_alone<T>(&self, sleep: impl FnOnce() -> T) -> Option<T> {
        let mut state = lock(&self.state);
        if state.waiter_sees.is_some() || mem::replace(&mut state.has_direct_sleeper, true) {
            return None;
        }
        drop(state);
        let outcome = sleep();
        lock(&self.state).has_direct_sleeper = false;
        Some(outcome)
    }

    /// The count of notifications. Read it before the signal's value, so that none is missed.
    pub(super) fn generation(&self) -> u64 {
        lock(&self.state).generation
    }

    /// Sleeps until a notification after `generation`, or for `most`.
    pub(super) fn sleep(&self, generation: u64, most: Duration) {
        drop(self.condvar.wait_timeout_while(lock(&self.state), most, |state| {
            state.sleeps_if(state.generation == generation)
        }));
    }

    /// Wakes `waker` at the next notification. It replaces any waker with this `key`.
    pub(super) fn listen(&self, key: usize, waker: &Waker) {
        let wakers = &mut lock(&self.state).wakers;
        wakers.retain(|(known, _)| *known != key);
        wakers.push((key, waker.clone()));
    }

    pub(super) fn forget(&self, key: usize) {
        lock(&self.state).wakers.retain(|(known, _)| *known != key);
    }

    pub(super) fn notify(&self) {
        self.notify_with(lock(&self.state));
    }

    fn notify_with(&self, mut state: MutexGuard<'_, State>) {
        state.generation += 1;
        let (wakers, has_sleepers) =
            (mem::take(&mut state.wakers), mem::take(&mut state.has_sleepers));
        drop(state);
        if has_sleepers {
            self.condvar.notify_all();
        }
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}
