//! Waits for one signal.
//!
//! A thread that waits alone sleeps in ROCr, which has the least latency. Further threads sleep on
//! the signal's [`Notifier`]. So does a long wait, to save ROCr's spin at each slice.

use std::sync::{Arc, atomic};
use std::task::Waker;
use std::time::Duration;

use hsa_sys::HSA_WAIT_STATE_BLOCKED;

use super::{Condition, Need, Notifier, Order, Signal, Wakes};
use crate::Result;
use crate::hsa::Wait;
use crate::hsa::kfd::Kfd;
use crate::hsa::wait::Slice;

/// ROCr spins for 200 µs, sleeps for the whole milliseconds that are left, and spins for the rest.
/// A timeout this far past a whole millisecond leaves no rest.
const PAST_SPIN: Duration = Duration::from_micros(250);
const LONG_WAIT: Duration = Duration::from_secs(2);

impl Signal {
    /// Waits until `condition` holds, with acquire ordering, and returns the value that met it.
    ///
    /// Unlike ROCr's wait it never returns early: the only other outcome is a timeout.
    #[doc(alias = "hsa_signal_wait_scacquire")]
    pub fn wait(&self, condition: Condition, wait: impl Into<Wait>) -> Result<i64> {
        self.wait_unless(condition, wait.into().for_plain_signal(), || Ok(()))
    }

    /// Like [`wait`](Self::wait), but gives up if `check` fails while the condition does not hold.
    pub(crate) fn wait_unless(
        &self,
        condition: Condition,
        wait: Wait,
        check: impl Fn() -> Result<()>,
    ) -> Result<i64> {
        let subject = format_args!("signal {:#x} to be {condition:?}", self.raw.handle);
        wait.run(&subject, |slice| match check() {
            Ok(()) => Ok(self.wait_once(condition, wait, slice)),
            Err(error) => self.value_if(condition).map(Some).ok_or(error),
        })
    }

    /// One part of a wait, which may end before `slice` has passed.
    pub(crate) fn wait_once(&self, condition: Condition, wait: Wait, slice: Slice) -> Option<i64> {
        let has_event = matches!(self.wakes, Wakes::Rocr | Wakes::Interrupt(_));
        let wait = if has_event { wait } else { wait.outside_rocr() };
        let poll = || self.value_if(condition);
        if wait.is_spinning(slice) {
            return wait.spin(slice, poll);
        }
        if let Some(value) = poll() {
            return Some(value);
        }
        let whole = Duration::from_millis(slice.left.saturating_sub(PAST_SPIN).as_millis() as u64);
        let in_rocr = || self.sleep_in_rocr(condition, (whole + PAST_SPIN).min(slice.left));
        match &self.wakes {
            _ if slice.left.is_zero() => return None,
            Wakes::Nobody => wait.pause(slice),
            // ROCr would spin for the whole of a slice this short.
            Wakes::Rocr | Wakes::Interrupt(_)
                if whole.is_zero() && !wait.slept(slice).is_zero() =>
            {
                wait.pause(slice)
            }
            Wakes::Rocr => return in_rocr(),
            Wakes::Interrupt(notifier) => {
                if wait.slept(slice) < LONG_WAIT
                    && let Some(outcome) = notifier.sleep_alone(in_rocr)
                {
                    return outcome;
                }
                return self.sleep_on(notifier, condition, wait, slice);
            }
            Wakes::Host(notifier) => return self.sleep_on(notifier, condition, wait, slice),
        }
        poll()
    }

    /// Waits up to `most` for a GPU to make `condition` hold, and says whether it does. The caller is
    /// the signal's only waiter.
    ///
    /// It sleeps in the `driver` at once. ROCr's wait would first spin for 200 µs, and take a core.
    pub(crate) fn sleep_until(
        &self,
        condition: Condition,
        driver: Option<&Kfd>,
        most: Duration,
    ) -> bool {
        // An interrupt that comes before the sleep leaves the event set.
        let sleep = || driver?.wait([self.event_id()?], most).ok();
        self.value_if(condition).is_some()
            || match sleep() {
                Some(_) => self.value_if(condition).is_some(),
                None => self.wait(condition, most).is_ok(),
            }
    }

    /// Wakes `waker` at the next change, unless the signal already meets the condition `until`. It
    /// replaces any waker with this `key`. The caller must read the value afterwards, and must poll
    /// if this returns `false`.
    pub(crate) fn listen(
        &self,
        key: usize,
        waker: &Waker,
        until: Option<Condition>,
        need: Need,
    ) -> bool {
        self.notifier().is_some_and(|notifier| {
            notifier.listen(key, waker);
            let seen = self.load(Order::Relaxed);
            until.is_some_and(|until| until.holds(seen)) || self.arm(seen, need)
        })
    }

    /// Whether no other holder and no waiter thread could miss the signal's fall if it were raised
    /// again.
    pub(crate) fn is_reusable(self: &Arc<Self>) -> bool {
        let is_held = Arc::strong_count(self) > 1;
        // The other holders' last uses come before the caller's next one.
        atomic::fence(atomic::Ordering::Acquire);
        !is_held && !self.notifier().is_some_and(|notifier| notifier.has_waiter())
    }

    /// Sets the value of a signal made by [`for_host`](Self::for_host), and wakes its waiters.
    pub(crate) fn announce(&self, value: i64) {
        self.store(value, Order::Release);
        self.wake();
    }

    /// Makes the signal's waiters on the host read its value again.
    pub(crate) fn wake(&self) {
        self.notifier().inspect(|notifier| notifier.notify());
    }

    pub(super) fn value_if(&self, condition: Condition) -> Option<i64> {
        Some(self.load(Order::Acquire)).filter(|&value| condition.holds(value))
    }

    pub(super) fn notifier(&self) -> Option<&Arc<Notifier>> {
        match &self.wakes {
            Wakes::Interrupt(notifier) | Wakes::Host(notifier) => Some(notifier),
            Wakes::Nobody | Wakes::Rocr => None,
        }
    }

    fn arm(&self, seen: i64, need: Need) -> bool {
        match &self.wakes {
            Wakes::Interrupt(notifier) => notifier.arm(self, seen, need),
            wakes => matches!(wakes, Wakes::Host(_)),
        }
    }

    fn sleep_on(
        &self,
        notifier: &Notifier,
        until: Condition,
        wait: Wait,
        slice: Slice,
    ) -> Option<i64> {
        let generation = notifier.generation();
        let seen = self.load(Order::Acquire);
        if until.holds(seen) {
            return Some(seen);
        }
        let will_notify = self.arm(seen, Need::Certain);
        notifier
            .sleep(generation, if will_notify { slice.left } else { wait.poll_interval(slice) });
        self.value_if(until)
    }

    fn sleep_in_rocr(&self, condition: Condition, timeout: Duration) -> Option<i64> {
        let ((test, other), state) = (condition.raw(), HSA_WAIT_STATE_BLOCKED);
        let (api, ticks) = (self.instance.api(), self.instance.ticks(timeout));
        // SAFETY: the signal lives as long as `self`.
        let value = unsafe { api.hsa_signal_wait_scacquire(self.raw, test, other, ticks, state) };
        condition.holds(value).then_some(value)
    }
}
