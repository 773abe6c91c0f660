//! Under a profiler that raises the completion signal of each dispatch for a while.

use std::time::Duration;

use hsa::Completion;

use super::{assert_trapped, mixed, run, value};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, SHORT, one};

tests! {
    no_wait_returns_before_its_work_has_run,
    queues_and_copies_wait_for_each_other,
    a_trace_of_ours_misses_no_dispatch,
    a_trap_frees_whatever_waits_behind_it,
    a_cooperative_trap_frees_the_cooperative_queue,
}

fn profiled(body: impl FnOnce()) {
    Child::simulated(&["--profiler"]).run(body);
}

/// After these, a launch is expected to be waited for, and takes its epoch's signal.
fn make_round_trips(rig: &mut Rig) {
    for _ in 0..8 {
        rig.launch("nothing", one(), ());
        rig.queue.wait(LONG).unwrap();
    }
}

fn no_wait_returns_before_its_work_has_run() {
    profiled(|| {
        let mut rig = Rig::new();
        let mut state = rig.host_zeros(1);
        // Enough launches to fill two epochs, whose last launches have their signals.
        let gate = rig.hold();
        (0..40u32).for_each(|n| rig.launch("mix", one(), (&mut state, n)));
        let end = rig.queue.completion();
        assert!(rig.queue.wait(SHORT).is_err() && !end.is_finished());
        assert!(Completion::wait_any([&end], Duration::ZERO).is_err());
        gate.open();
        (40..300u32).for_each(|n| rig.launch("mix", one(), (&mut state, n)));
        assert_eq!(value(&state), mixed(0, 0..300));

        make_round_trips(&mut rig);
        let gate = rig.gated_store(&mut state, 7);
        assert!(rig.queue.wait(SHORT).is_err());
        gate.open();
        for n in 0..50u32 {
            assert_eq!(value(&state), mixed(7, 0..n));
            rig.launch("mix", one(), (&mut state, n));
        }
    });
}

fn queues_and_copies_wait_for_each_other() {
    profiled(|| {
        let mut rigs = [Rig::new(), Rig::new()];
        let [mut state, mut relay] = [(); 2].map(|()| rigs[0].zeros::<u32>(1));
        for turn in 0..12 {
            let rig = &mut rigs[turn as usize % 2];
            (16 * turn..16 * turn + 16u32).for_each(|n| rig.launch("mix", one(), (&mut state, n)));
            if turn % 3 == 0 {
                relay.copy_from_async(&state).unwrap();
                state.copy_from_async(&relay).unwrap();
            }
        }
        assert_eq!(value(&state), mixed(0, 0..192));
    });
}

/// A trace gives each dispatch a signal, which the profiler may still hold when the epoch ends.
fn a_trace_of_ours_misses_no_dispatch() {
    profiled(|| {
        let mut rig = Rig::new();
        let (nothing, mut trace) = (rig.kernel("nothing"), rig.gpu.start_trace().unwrap());
        for _ in 0..50 {
            (0..3).for_each(|_| run(&mut rig.queue, &nothing, ()));
            rig.queue.wait(LONG).unwrap();
        }
        let timings = trace.finish(LONG).unwrap();
        assert_eq!((timings.spans().len(), timings.missed()), (150, 0));
    });
}

/// The host zeroes a lost epoch's signal, which a profiler would then lower to -1.
fn a_trap_frees_whatever_waits_behind_it() {
    profiled(|| {
        let (mut origin, mut waiter) = (Rig::new(), Rig::new());
        let [mut lost, mut copied] = [(); 2].map(|()| origin.zeros::<u32>(1));
        let (healthy, mut back) = (origin.gpu.upload(&[5u32]).unwrap(), origin.host_zeros(1));
        make_round_trips(&mut origin);
        let gate = origin.hold();
        origin.launch("trap", one(), ());
        origin.launch("store", one(), (&mut lost, 0u32, 1u32));
        // The last of these fills the epoch that holds the store.
        (0..20).for_each(|_| origin.launch("nothing", one(), ()));
        waiter.launch("copy", one(), (&mut copied, &lost));
        back.copy_from_async(&lost).unwrap();
        gate.open();
        assert_trapped(waiter.queue.wait(LONG));
        back.copy_from(&healthy).unwrap();
        assert_eq!(value(&back), 5);
    });
}

fn a_cooperative_trap_frees_the_cooperative_queue() {
    profiled(|| {
        let (mut doomed, mut healthy) = (Rig::new(), Rig::new());
        let name = doomed.gpu.name().unwrap();
        if name.starts_with("gfx90") || name.starts_with("gfx10") {
            skip("only ROCr's queue has this GPU's barrier, and ROCr aborts at its errors");
        }
        let (trap, store) = (doomed.kernel("trap"), healthy.kernel("store"));
        let mut out = healthy.host_zeros(1);
        // SAFETY: one kernel touches no memory, and the other writes the one element.
        unsafe {
            doomed.queue.launch_cooperative(&trap, one(), ()).unwrap();
            assert_trapped(doomed.queue.wait(LONG));
            healthy.queue.launch_cooperative(&store, one(), (&mut out, 0u32, 3u32)).unwrap();
        }
        assert_eq!(value(&out), 3);
    });
}
