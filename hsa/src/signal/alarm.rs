//! Wakes any number of threads when a signal changes.
//!
//! ROCr's own waits cannot. `hsa_amd_signal_wait_any` of ROCm 7 crashes when it times out, and
//! before ROCm 5.7 or Linux 6.5 a signal's second waiter spins. So we give its handler thread one
//! handler for a signal, however many listen.
//!
//! A handler cannot be withdrawn. It runs once, at the next change, and a signal that is dropped
//! before then is changed for it.

use std::ffi::c_void;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;
use std::{mem, ptr};

use hsa_sys::*;

use super::{Order, Signal};
use crate::{Status, lock, pin_own_module};

#[derive(Default)]
pub(super) struct Alarm {
    state: Mutex<State>,
    rung: Condvar,
}

#[derive(Default)]
struct State {
    rings: u64,
    wakers: Vec<(usize, Waker)>,
    /// The value that the newest handler waits to see change.
    armed_at: Option<i64>,
    handlers: usize,
    has_direct_sleeper: bool,
    /// A dropped signal, which its last handler destroys.
    orphan: Option<(&'static Api, hsa_signal_t)>,
}

impl Alarm {
    /// Has the alarm rung when `signal` no longer has the value `seen`, and says whether it will.
    pub(super) fn arm(self: &Arc<Self>, signal: &Signal, seen: i64) -> bool {
        let mut state = lock(&self.state);
        if state.armed_at == Some(seen) {
            return true;
        }
        pin_own_module();
        let (api, changed) = (signal.instance.api(), HSA_SIGNAL_CONDITION_NE);
        let alarm = Arc::into_raw(self.clone());
        // SAFETY: the signal lives, and `on_change` takes over the count. ROCr holds no lock while
        // it runs a handler, and runs none on this thread.
        let status = unsafe {
            let data = alarm.cast_mut().cast();
            api.hsa_amd_signal_async_handler(signal.raw, changed, seen, Some(on_change), data)
        };
        if Status::check(status).is_err() {
            // SAFETY: no handler has the count.
            drop(unsafe { Arc::from_raw(alarm) });
            return false;
        }
        state.armed_at = Some(seen);
        state.handlers += 1;
        true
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

    /// Runs `sleep`, a wait of ROCr's, unless the signal already has a waiter there.
    pub(super) fn sleep_alone<T>(&self, api: &Api, sleep: impl FnOnce() -> T) -> Option<T> {
        let mut state = lock(&self.state);
        if state.handlers > 0 || mem::replace(&mut state.has_direct_sleeper, true) {
            return None;
        }
        drop(state);
        let outcome = sleep();
        let mut state = lock(&self.state);
        state.has_direct_sleeper = false;
        if state.handlers > 0 {
            // The handler thread came second, so it may be spinning until it has something to do.
            // SAFETY: the runtime is open, and `arm` has pinned the function's code.
            unsafe { api.hsa_amd_async_function(Some(do_nothing), ptr::null_mut()) };
        }
        Some(outcome)
    }

    /// Leaves it to the handlers to destroy `signal`, and says whether there were any. ROCm 7 would
    /// keep a destroyed signal's handlers, and its interrupt event, for ever.
    pub(super) fn adopt(&self, signal: &Signal) -> bool {
        let mut state = lock(&self.state);
        if state.handlers > 0 {
            let seen = state.armed_at.unwrap_or_else(|| signal.load(Order::Relaxed));
            signal.store(seen ^ i64::MIN, Order::Relaxed);
            state.orphan = Some((signal.instance.api(), signal.raw));
        }
        state.handlers > 0
    }
}

/// Runs on ROCr's handler thread, which it must not block.
unsafe extern "C" fn on_change(_: hsa_signal_value_t, alarm: *mut c_void) -> bool {
    // SAFETY: `arm` gave this handler a count, and it runs once.
    let alarm = unsafe { Arc::from_raw(alarm.cast_const().cast::<Alarm>()) };
    let mut state = lock(&alarm.state);
    state.armed_at = None;
    state.handlers -= 1;
    if let (0, Some((api, signal))) = (state.handlers, state.orphan) {
        // SAFETY: its owner is gone, and ROCr holds it until this handler has returned.
        unsafe { api.hsa_signal_destroy(signal) };
    }
    alarm.ring_with(state);
    false
}

extern "C" fn do_nothing(_: *mut c_void) {}
