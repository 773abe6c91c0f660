//! Waits for one signal.
//!
//! A thread that waits alone sleeps in ROCr, which has the least latency. Further threads sleep on
//! the signal's [`Alarm`]. So does a long wait, to save ROCr's spin at each slice.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use hsa_sys::HSA_WAIT_STATE_BLOCKED;

use super::{Alarm, Condition, Need, Order, Signal, Wakes};
use crate::Result;
use crate::hsa::Wait;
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
        self.wait_unless(condition, wait.into(), || Ok(()))
    }

    /// The same, unless `check` fails while the condition does not hold.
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
        let look = || self.value_if(condition);
        if wait.is_spinning(slice) {
            return wait.spin(slice, look);
        }
        if let Some(value) = look() {
            return Some(value);
        }
        let whole = Duration::from_millis(slice.left.saturating_sub(PAST_SPIN).as_millis() as u64);
        let in_rocr = || self.sleep_in_rocr(condition, (whole + PAST_SPIN).min(slice.left));
        match &self.wakes {
            _ if slice.left.is_zero() => return None,
            Wakes::Nobody => wait.pause(slice),
            // ROCr would spin for all of it.
            Wakes::Rocr | Wakes::Interrupt(_)
                if whole.is_zero() && !wait.slept(slice).is_zero() =>
            {
                wait.pause(slice)
            }
            Wakes::Rocr => return in_rocr(),
            Wakes::Interrupt(alarm) => {
                if wait.slept(slice) < LONG_WAIT
                    && let Some(outcome) = alarm.sleep_alone(in_rocr)
                {
                    return outcome;
                }
                return self.sleep_on(alarm, condition, wait, slice);
            }
            Wakes::Host(alarm) => return self.sleep_on(alarm, condition, wait, slice),
        }
        look()
    }

    /// Has `waker` woken at the next change, in place of any other with this `key`. The caller
    /// looks at the value afterwards. If this returns `false`, it must poll.
    pub(crate) fn listen(&self, key: usize, waker: &Waker, need: Need) -> bool {
        self.alarm().is_some_and(|alarm| {
            alarm.listen(key, waker);
            self.arm(self.load(Order::Relaxed), need)
        })
    }

    /// Sets the value of a signal made by [`for_host`](Self::for_host), and wakes its waiters.
    pub(crate) fn announce(&self, value: i64) {
        self.store(value, Order::Release);
        self.wake();
    }

    /// Has its waiters on the host look again.
    pub(crate) fn wake(&self) {
        self.alarm().inspect(|alarm| alarm.ring());
    }

    pub(super) fn value_if(&self, condition: Condition) -> Option<i64> {
        Some(self.load(Order::Acquire)).filter(|&value| condition.holds(value))
    }

    pub(super) fn alarm(&self) -> Option<&Arc<Alarm>> {
        match &self.wakes {
            Wakes::Interrupt(alarm) | Wakes::Host(alarm) => Some(alarm),
            Wakes::Nobody | Wakes::Rocr => None,
        }
    }

    fn arm(&self, seen: i64, need: Need) -> bool {
        match &self.wakes {
            Wakes::Interrupt(alarm) => alarm.arm(self, seen, need),
            wakes => matches!(wakes, Wakes::Host(_)),
        }
    }

    fn sleep_on(&self, alarm: &Alarm, until: Condition, wait: Wait, slice: Slice) -> Option<i64> {
        let rings = alarm.rings();
        let seen = self.load(Order::Acquire);
        if until.holds(seen) {
            return Some(seen);
        }
        let will_ring = self.arm(seen, Need::Certain);
        alarm.sleep(rings, if will_ring { slice.left } else { wait.poll_interval(slice) });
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
