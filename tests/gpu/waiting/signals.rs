//! Waits for any or all of many signals.

use std::thread;
use std::time::{Duration, Instant};

use hsa::Condition::{AtLeast, Equal, Less, NotEqual};
use hsa::{Condition, Error, Order, Signal, Wait};

use super::{BRIEF, has_thread};
use crate::child::Child;
use crate::rig::{LONG, eventually, runtime};

tests! {
    the_index_counts_absent_entries,
    an_empty_list_does_not_hang,
    any_wakes_for_each_kind_of_signal,
    all_need_not_be_met_at_once,
    a_change_wakes_a_sleeper_before_its_slice_ends,
    a_signal_that_was_waited_for_leaves_nothing_behind,
    a_wait_without_an_interrupt_spins_before_it_sleeps,
}

fn signal(value: i64) -> Signal {
    Signal::new(&runtime(), value).unwrap()
}

fn every_way() -> [Wait; 3] {
    [Wait::sleeping(), Wait::spinning(), Wait::spinning_for(BRIEF / 3)]
}

fn the_index_counts_absent_entries() {
    let (one, five) = (signal(1), signal(5));
    let list = [
        (None, Equal(1)),
        (Some(&one), Less(1)),
        (None, Equal(5)),
        (Some(&five), AtLeast(4)),
        (Some(&one), NotEqual(0)),
    ];
    for wait in every_way() {
        assert_eq!(Signal::wait_any(list, wait.timeout(Duration::ZERO)).unwrap(), (3, 5));
        let values = Signal::wait_all(list[2..].iter().copied(), wait.timeout(LONG));
        assert_eq!(values.unwrap(), [None, Some(5), Some(1)]);

        let deadline = Instant::now() + BRIEF;
        let any = Signal::wait_any(list[..3].iter().copied(), wait.until(deadline));
        assert_error!(any, Error::Timeout { .. }, "any of 1 signals");
        assert!(Instant::now() >= deadline);
        assert_error!(
            Signal::wait_all(list, wait.timeout(BRIEF)),
            Error::Timeout { .. },
            "all of 3"
        );
    }
}

fn an_empty_list_does_not_hang() {
    let absent: [(Option<&Signal>, Condition); 2] = [(None, Less(1)); 2];
    for length in [0, 2] {
        let list = || absent[..length].iter().copied();
        assert_error!(Signal::wait_any(list(), Wait::sleeping()), Error::NothingToWaitFor, "empty");
        assert_eq!(Signal::wait_all(list(), Wait::sleeping()).unwrap(), vec![None; length]);
    }
}

fn any_wakes_for_each_kind_of_signal() {
    let lender = signal(1);
    let mut signals: Vec<_> = (0..20).map(|_| signal(1)).collect();
    signals.push(Signal::gpu_only(&runtime(), 1).unwrap());
    // SAFETY: the lender outlives the list.
    signals.push(unsafe { Signal::borrow_raw(lender.instance(), lender.raw()) });
    for (index, wait) in [19, 20, 21].into_iter().flat_map(|at| every_way().map(|it| (at, it))) {
        thread::scope(|scope| {
            let list = signals[..=index].iter().map(|signal| (signal, Less(1)));
            let waiter = scope.spawn(move || Signal::wait_any(list, wait.timeout(LONG)));
            for (at, value) in [(0, 2), (index, -3)] {
                thread::sleep(BRIEF / 3);
                signals[at].store(value, Order::Release);
            }
            assert_eq!(waiter.join().unwrap().unwrap(), (index, -3));
        });
        signals[index].store(1, Order::Relaxed);
    }
}

fn all_need_not_be_met_at_once() {
    let rising = signal(0);
    thread::scope(|scope| {
        let list = [(&rising, Less(0)), (&rising, AtLeast(1))];
        let waiter = scope.spawn(move || Signal::wait_all(list, LONG));
        for value in [-4, 7].into_iter().cycle().take_while(|_| !waiter.is_finished()) {
            rising.store(value, Order::Release);
            thread::sleep(BRIEF);
        }
        assert_eq!(waiter.join().unwrap().unwrap(), [Some(-4), Some(7)]);
    });
}

/// A waiter that is not woken looks after 50 ms, so it could never play a rally in less.
fn a_change_wakes_a_sleeper_before_its_slice_ends() {
    let (ball, idle) = (signal(0), signal(0));
    let play = |side: i64, first: i64| {
        for turn in (first + side..first + 6).step_by(2) {
            Signal::wait_any([(&idle, Less(0)), (&ball, Equal(turn))], LONG).unwrap();
            thread::sleep(BRIEF / 3);
            ball.add(1, Order::Release);
        }
    };
    eventually(|| {
        let (start, first) = (Instant::now(), ball.load(Order::Relaxed));
        thread::scope(|scope| drop([1, 0].map(|side| scope.spawn(move || play(side, first)))));
        (start.elapsed() < Duration::from_millis(50)).then_some(()).ok_or(start.elapsed())
    });
}

fn a_signal_that_was_waited_for_leaves_nothing_behind() {
    Child::new().run(|| {
        let signals: Vec<_> = (0..40).map(|_| signal(1)).collect();
        let list = || signals.iter().map(|signal| (signal, Less(1)));
        eventually(|| {
            assert_error!(Signal::wait_any(list(), BRIEF), Error::Timeout { .. });
            has_thread("hsa-waiter").then_some(()).ok_or("no waiter thread")
        });
        // The last ones have no waiter thread, and are polled.
        thread::scope(|scope| {
            let waiter = scope.spawn(|| Signal::wait_any(list(), LONG));
            thread::sleep(BRIEF);
            signals[39].store(0, Order::Release);
            assert_eq!(waiter.join().unwrap().unwrap(), (39, 0));
        });
        drop(signals);
        // SAFETY: the test keeps no raw handle.
        assert!(unsafe { runtime().close() }.unwrap());
        eventually(|| (!has_thread("hsa-waiter")).then_some(()).ok_or("a waiter thread is left"));
    });
}

/// How often this thread has given up its core.
fn sleeps_so_far() -> u64 {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

fn a_wait_without_an_interrupt_spins_before_it_sleeps() {
    const WAITS: u64 = 40;
    let polled = Signal::gpu_only(&runtime(), 1).unwrap();
    let waits: [&dyn Fn(Duration) -> bool; 2] =
        [&|time| polled.wait(Less(1), time).is_ok(), &|time| {
            Signal::wait_any([(&polled, Less(1))], time).is_ok()
        }];
    for wait in waits {
        let before = sleeps_so_far();
        assert!(!(0..WAITS).any(|_| wait(Duration::from_micros(150))));
        // A lock of the allocator's or a page fault can put the thread to sleep too.
        assert!(sleeps_so_far() - before < WAITS / 2);
    }
}
