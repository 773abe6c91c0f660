use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

/// Not atomic, and slow enough that two at once lose a count.
fn count(lock: &BiasedMutex<u64>) {
    let mut total = lock.lock();
    let before = black_box(*total);
    (0..20).for_each(|step| _ = black_box(step));
    *total = before + 1;
}

/// `None` where nothing is ever biased.
fn biased() -> Option<BiasedMutex<u64>> {
    let lock = BiasedMutex::new(0);
    (0..STREAK_FOR_BIAS).for_each(|_| count(&lock));
    if !lock.can_bias {
        eprintln!("SKIPPED: this system has no membarrier");
    }
    lock.can_bias.then_some(lock)
}

#[test]
fn threads_that_take_the_bias_from_each_other_lose_no_count() {
    let (mut lock, runs_are_done) = (BiasedMutex::new(0), AtomicBool::new(false));
    let visitor = || {
        let mut visits = 0;
        while !runs_are_done.load(Ordering::Relaxed) {
            // Every other burst is long enough to earn the bias.
            let burst = if visits % 2 == 0 { 1 } else { STREAK_FOR_BIAS + 51 };
            (0..burst).for_each(|_| count(&lock));
            visits += u64::from(burst);
            thread::sleep(Duration::from_micros(200));
        }
        visits
    };
    let run = || (0..250_000).for_each(|_| count(&lock));
    let visits: u64 = thread::scope(|scope| {
        let visitors = [scope.spawn(visitor), scope.spawn(visitor)];
        (0..4).for_each(|_| scope.spawn(run).join().unwrap());
        runs_are_done.store(true, Ordering::Relaxed);
        visitors.map(|visitor| visitor.join().unwrap()).iter().sum()
    });
    assert_eq!(*lock.get_mut(), 1_000_000 + visits);
}

#[test]
fn the_bias_takes_a_whole_streak_and_ends_at_a_visit() {
    let Some(lock) = biased() else { return };
    assert!(lock.if_biased(|_| ()).is_some());
    thread::scope(|scope| _ = scope.spawn(|| count(&lock)));
    (1..STREAK_FOR_BIAS).for_each(|_| count(&lock));
    assert!(lock.if_biased(|_| ()).is_none());
    count(&lock);
    assert!(lock.if_biased(|_| ()).is_some());
}

#[test]
fn a_visitor_waits_for_the_outer_of_two_locks() {
    let (Some(outer), Some(inner)) = (biased(), biased()) else { return };
    let mut held = outer.lock();
    assert!(matches!(held.way_in, WayIn::Bias { .. }));
    count(&inner);
    thread::scope(|scope| {
        let visitor = scope.spawn(|| *outer.lock());
        thread::sleep(Duration::from_millis(50));
        *held = 7;
        drop(held);
        assert_eq!(visitor.join().unwrap(), 7);
    });
    assert!(inner.if_biased(|_| ()).is_some());
}

#[test]
fn a_second_guard_on_one_thread_is_refused_each_time() {
    let Some(lock) = biased() else { return };
    let _held = lock.lock();
    assert!(lock.if_biased(|_| ()).is_none());
    (0..2).for_each(|_| assert!(catch_unwind(AssertUnwindSafe(|| count(&lock))).is_err()));
}

#[test]
fn threads_that_come_and_go_do_not_use_up_the_seats() {
    let earns_a_bias = || biased().is_none_or(|lock| lock.if_biased(|_| ()).is_some());
    assert!((0..600).all(|_| thread::spawn(earns_a_bias).join().unwrap()));
}
