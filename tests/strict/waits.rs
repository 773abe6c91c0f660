//! The driver's wait may return when nothing has happened.
//!
//! ROCr looks at the signal and its own clock after each wake, and goes back to sleep. So only a
//! client that sleeps on the driver's event itself can see this, and the cure is ROCr's wait.

use std::thread;
use std::time::Duration;

use hsa::aql::{BarrierAnd, Packet};
use hsa::sys::*;
use hsa::{Order, Signal};

use crate::bench::{Bench, barrier, publish, signal, wait};
use crate::client::{Conduct, PATIENCE, TRIALS, alone, assert_caught, assert_forgiven};
use crate::driver::wait_for_event;
use crate::memory::Address;
use crate::rig::LONG;

tests! {
    a_wake_does_not_mean_completion,
    rocrs_wait_for_any_sleeps_through_them,
    a_kind_machine_forgives_the_client,
}

fn a_wake_does_not_mean_completion() {
    assert_caught(wait_once, PATIENCE);
}

fn a_kind_machine_forgives_the_client() {
    assert_forgiven(&[wait_once]);
}

fn wait_once(bench: &mut Bench, conduct: Conduct) -> bool {
    let api = bench.gpu.api();
    let (_, has_completed) = wait_for_slow_packet(bench, |done| match conduct {
        Conduct::Wrong => wait_in_driver(done, LONG),
        Conduct::Corrected => {
            let (less, blocked) = (HSA_SIGNAL_CONDITION_LT, HSA_WAIT_STATE_BLOCKED);
            // SAFETY: the signal is live.
            unsafe { api.hsa_signal_wait_scacquire(done.raw(), less, 1, u64::MAX, blocked) };
        }
    });
    has_completed
}

fn rocrs_wait_for_any_sleeps_through_them() {
    alone(|| {
        let (mut bench, idle) = (Bench::new(), signal());
        let api = bench.gpu.api();
        let wait_for_any = |done: &Signal| {
            let mut signals = [idle.raw(), done.raw()];
            let (mut conditions, mut values) = ([HSA_SIGNAL_CONDITION_LT; 2], [1; 2]);
            // SAFETY: each list has two entries, and the signals are live.
            unsafe {
                api.hsa_amd_signal_wait_any(
                    2,
                    signals.as_mut_ptr(),
                    conditions.as_mut_ptr(),
                    values.as_mut_ptr(),
                    u64::MAX,
                    HSA_WAIT_STATE_BLOCKED,
                    &mut 0,
                )
            }
        };
        for _ in 0..TRIALS {
            assert_eq!(wait_for_slow_packet(&mut bench, wait_for_any), (1, true));
        }
    });
}

/// Calls `sleep` on the signal of a packet that is held back for a moment. Returns its result, and
/// whether the packet had completed by then.
fn wait_for_slow_packet<T>(bench: &mut Bench, sleep: impl FnOnce(&Signal) -> T) -> (T, bool) {
    let (gate, done) = (signal(), signal());
    // ROCr recycles events. Let the last owner's interrupt arrive, and take it.
    bench.run(&[barrier()]);
    wait_in_driver(&done, Duration::ZERO);

    let held = Packet::from(BarrierAnd::new([gate.raw().handle]));
    publish(&mut bench.queue, &[held.completion(done.raw().handle)]);
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(2));
            gate.store(0, Order::Release);
        });
        (sleep(&done), done.load(Order::Acquire) == 0)
    });
    wait(&done);
    outcome
}

/// Sleeps once on the signal's event.
fn wait_in_driver(signal: &Signal, timeout: Duration) {
    const EVENT_ID_OFFSET: usize = 24;
    wait_for_event(Address(signal.raw().handle).plus(EVENT_ID_OFFSET).read(), timeout);
}
