//! Signals' operations and waits.

use std::thread;
use std::time::{Duration, Instant};

use hsa::{Condition, Error, Order, Signal, Wait};

use crate::rig::{LONG, SHORT, runtime};

tests! {
    every_operation_works_in_every_order,
    additions_from_many_threads_all_count,
    each_condition_is_met_or_times_out,
    a_wait_does_not_end_before_its_deadline,
    every_waiter_wakes_for_the_right_value,
    a_borrowed_signal_is_not_destroyed,
}

fn both_kinds(value: i64) -> [Signal; 2] {
    [Signal::new, Signal::gpu_only].map(|new| new(&runtime(), value).unwrap())
}

fn every_operation_works_in_every_order() {
    type Operation = fn(&Signal, i64, Order);
    for signal in both_kinds(0) {
        for order in [Order::Relaxed, Order::Acquire, Order::Release, Order::AcqRel] {
            let steps: [(Operation, i64, i64); 7] = [
                (Signal::store, i64::MIN, i64::MIN),
                (Signal::store_silently, 5, 5),
                (Signal::add, 10, 15),
                (Signal::subtract, 3, 0b1100),
                (Signal::and, 0b0110, 0b0100),
                (Signal::or, 0b0101, 0b0101),
                (Signal::xor, 0b0011, 0b0110),
            ];
            for (operation, operand, result) in steps {
                operation(&signal, operand, order);
                assert_eq!(signal.load(order), result);
            }
            assert_eq!((signal.swap(20, order), signal.load(order)), (6, 20));
            assert_eq!((signal.compare_and_swap(19, 1, order), signal.load(order)), (20, 20));
            assert_eq!((signal.compare_and_swap(20, 1, order), signal.load(order)), (20, 1));
        }
    }
}

fn additions_from_many_threads_all_count() {
    let signal = Signal::new(&runtime(), 0).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10_000).for_each(|_| signal.add(1, Order::Relaxed)));
        }
    });
    assert_eq!(signal.load(Order::Acquire), 40_000);
}

fn each_condition_is_met_or_times_out() {
    use Condition::{AtLeast, Equal, Less, NotEqual};
    let signal = Signal::new(&runtime(), -4).unwrap();
    for (met, unmet) in [
        (Equal(-4), Equal(4)),
        (NotEqual(0), NotEqual(-4)),
        (Less(-3), Less(-4)),
        (AtLeast(-4), AtLeast(-3)),
    ] {
        assert_eq!(signal.wait(met, Duration::ZERO).unwrap(), -4);
        assert_eq!(signal.wait(met, Duration::MAX).unwrap(), -4);
        assert_error!(
            signal.wait(unmet, Duration::ZERO),
            Error::Timeout { .. },
            format!("{unmet:?}")
        );
    }
}

fn a_wait_does_not_end_before_its_deadline() {
    for signal in both_kinds(1) {
        for wait in [Wait::sleeping(), Wait::spinning()] {
            // Longer than one of the slices in which waits sleep.
            let deadline = Instant::now() + 3 * SHORT;
            assert_error!(
                signal.wait(Condition::Less(1), wait.until(deadline)),
                Error::Timeout { .. }
            );
            assert!(Instant::now() >= deadline);
        }
    }
}

fn every_waiter_wakes_for_the_right_value() {
    for signal in both_kinds(3) {
        thread::scope(|scope| {
            let signal = &signal;
            let waiters = [Wait::sleeping(), Wait::sleeping(), Wait::spinning()].map(|wait| {
                scope.spawn(move || signal.wait(Condition::Less(1), wait.timeout(LONG)).unwrap())
            });
            for value in [2, 1, -7] {
                thread::sleep(Duration::from_millis(5));
                signal.store(value, Order::Release);
            }
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [-7; 3]);
        });
    }
}

fn a_borrowed_signal_is_not_destroyed() {
    let owner = Signal::new(&runtime(), 1).unwrap();
    // SAFETY: the owner outlives the borrow.
    unsafe { Signal::borrow_raw(owner.instance(), owner.raw()) }.add(1, Order::Relaxed);
    // A destroyed signal's slot would go to this one.
    let _next = Signal::new(&runtime(), 99).unwrap();
    assert_eq!(owner.load(Order::Relaxed), 2);
}
