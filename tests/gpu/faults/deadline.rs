//! The deadline of the waits that a fault may have stranded unseen, and of no others.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use hsa::{Completion, Condition, Error, FaultKind, Order, Placement, Runtime, Signal, Wait};

use super::stall::Stall;
use super::{launch_a_wild_store, lose_gpu, names, without_interrupts};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, eventually, one, runtime, skip_with_one_gpu, two_gpus};

tests! {
    a_healthy_gpu_gets_no_deadline,
    a_neighbours_fault_harms_nothing_and_is_forgotten,
    a_fault_that_another_hides_ends_in_a_timeout,
    without_the_drivers_events_a_second_fault_ends_in_a_timeout,
    another_runtimes_work_gets_the_deadline,
    waits_have_no_deadline_before_a_fault_or_if_they_refuse_it,
}

/// Longer than the two seconds in which the library matches faults with the driver's records.
const UNTIL_SETTLED: Duration = Duration::from_millis(2500);

fn two_rigs() -> [Rig; 2] {
    assert_eq!(runtime().timeout_after_fault(), Some(hsa::Instance::TIMEOUT_AFTER_FAULT));
    runtime().set_timeout_after_fault(Some(SHORT));
    two_gpus().map(|gpu| Rig::on(gpu, LONG))
}

/// Waits for the rig's queue in a thread and in a future, with no deadline of their own.
fn wait_both_ways(rig: &mut Rig) -> [hsa::Result<()>; 2] {
    let work = rig.queue.completion();
    let executor = tokio::runtime::Builder::new_current_thread().build().unwrap();
    thread::scope(|scope| {
        let blocked = scope.spawn(|| work.wait(None));
        [executor.block_on((&work).into_future()), blocked.join().unwrap()]
    })
}

fn assert_outlasts_the_deadline(rig: &mut Rig) {
    rig.queue.call(|_| thread::sleep(UNTIL_SETTLED)).unwrap();
    rig.launch("nothing", one(), ());
    wait_both_ways(rig).into_iter().for_each(Result::unwrap);
}

fn assert_the_store_times_out(rig: &mut Rig) {
    for outcome in wait_both_ways(rig) {
        assert_error!(
            outcome,
            Error::Timeout { in_flight, after_fault: true, .. } if names(in_flight) == ["store"],
            "since a GPU was lost"
        );
    }
    assert!(rig.gpu.fault().is_none());
}

fn a_healthy_gpu_gets_no_deadline() {
    Child::faulting().run(|| {
        let [mut lost, mut healthy] = two_rigs();
        lose_gpu(&mut lost);
        assert_outlasts_the_deadline(&mut healthy);
    });
}

fn a_neighbours_fault_harms_nothing_and_is_forgotten() {
    skip_with_one_gpu();
    Child::simulated(&["--inject", "1=neighbour-fault@nothing"]).run(|| {
        let [mut lost, mut shared] = two_rigs();
        shared.launch("nothing", one(), ());
        shared.queue.wait(LONG).unwrap();
        thread::sleep(2 * UNTIL_SETTLED);
        lose_gpu(&mut lost);
        assert_outlasts_the_deadline(&mut shared);
    });
}

/// The driver keeps only the latest fault for a thread that is slow to look.
fn a_fault_that_another_hides_ends_in_a_timeout() {
    without_interrupts(Child::simulated(&[])).run(|| {
        let mut rigs = two_rigs();
        let stall = Stall::new();
        for rig in &mut rigs {
            launch_a_wild_store(rig);
            assert_error!(rig.queue.wait(10 * SHORT), Error::Timeout { after_fault: false, .. });
        }
        drop(stall);
        let seen = eventually(|| rigs.iter().position(|it| it.gpu.fault().is_some()).ok_or(()));
        assert_the_store_times_out(&mut rigs[1 - seen]);
    });
}

/// Opens the runtime while the process may open no file.
fn open_without_descriptors() -> Runtime {
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `hsa_init` has no conditions, no raw handle is kept, and the limits are live values.
    unsafe {
        let first = runtime();
        first.api().hsa_init();
        assert!(first.close().unwrap());
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut usual);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 0, ..usual });
        let second = Runtime::open();
        libc::setrlimit(libc::RLIMIT_NOFILE, &usual);
        second.unwrap()
    }
}

fn without_the_drivers_events_a_second_fault_ends_in_a_timeout() {
    Child::faulting().run(|| {
        open_without_descriptors();
        let [mut first, mut second] = two_rigs();
        let word = first.gpu.memory(Placement::device()).unwrap().zeros::<u32>(1).unwrap();
        assert!(!word.is_host_visible() || first.gpu.is_integrated(), "a wipe could go unseen");
        assert_eq!(lose_gpu(&mut first).kind(), FaultKind::Memory);
        launch_a_wild_store(&mut second);
        assert_the_store_times_out(&mut second);
    });
}

/// Nothing says which GPU was to lower the signal.
fn another_runtimes_work_gets_the_deadline() {
    Child::faulting().run(|| {
        let (mut rig, signal) = (Rig::new(), Arc::new(Signal::new(&runtime(), 1).unwrap()));
        runtime().set_timeout_after_fault(Some(SHORT));
        lose_gpu(&mut rig);
        let listed = Signal::wait_any([(&*signal, Condition::Less(1))], None).map(drop);
        for outcome in [listed, Completion::of_signal(signal).wait(None)] {
            assert_error!(outcome, Error::Timeout { after_fault: true, .. });
        }
    });
}

fn waits_have_no_deadline_before_a_fault_or_if_they_refuse_it() {
    Child::faulting().run(|| {
        let (mut rig, signal) = (Rig::new(), Signal::new(&runtime(), 1).unwrap());
        runtime().set_timeout_after_fault(Some(SHORT / 30));
        thread::scope(|scope| {
            let usual = scope.spawn(|| signal.wait(Condition::Less(1), None));
            let exempt =
                scope.spawn(|| signal.wait(Condition::Less(1), Wait::sleeping().forever()));
            thread::sleep(3 * SHORT);
            assert!(!usual.is_finished());
            lose_gpu(&mut rig);
            assert_error!(usual.join().unwrap(), Error::Timeout { after_fault: true, .. });
            thread::sleep(2 * SHORT);
            signal.store(0, Order::Release);
            assert_eq!(exempt.join().unwrap().unwrap(), 0);
        });
    });
}
