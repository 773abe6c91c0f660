//! Hardware queues that threads and streams share.

use std::collections::HashSet;
use std::sync::Barrier;
use std::thread;

use hsa::{Address, Error, QueueOptions, SharedQueue, Streams, Submit};

use super::{mixed, run, value};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, one};

tests! {
    threads_share_a_queue,
    streams_are_spread_over_a_few_queues,
    a_stream_waits_only_for_its_own_work,
    a_streams_large_copy_holds_up_no_other_stream,
    a_streams_work_ends_in_an_epoch_that_another_began,
    ten_thousand_streams_wait_for_each_other,
    streams_make_do_with_the_queues_that_there_are,
    threads_that_ask_for_streams_at_once_make_no_queue_in_vain,

}

fn shared(rig: &Rig) -> SharedQueue {
    rig.gpu.shared_queue_with(&QueueOptions::new().slots(64).timeout(LONG)).unwrap()
}

fn threads_share_a_queue() {
    let rig = Rig::new();
    let (queue, mix) = (shared(&rig), rig.kernel("mix"));
    let mut states = [(); 4].map(|()| rig.host_zeros(1));
    thread::scope(|scope| {
        for state in &mut states {
            scope.spawn(|| {
                for next in 0..300u32 {
                    // SAFETY: it writes one element.
                    unsafe { queue.launch(&mix, one(), (&mut *state, next)) }.unwrap();
                    if next % 97 == 0 {
                        assert_eq!(value(state), mixed(0, 0..=next));
                    }
                }
            });
        }
    });
    queue.wait(LONG).unwrap();
    assert!(states.iter().all(|state| state.wait(std::time::Duration::ZERO).is_ok()));
    assert_eq!(states.each_ref().map(value), [mixed(0, 0..300); 4]);
}

fn streams_are_spread_over_a_few_queues() {
    let pool = Streams::new(&crate::rig::gpu(), Streams::USUAL_QUEUES, &QueueOptions::new());
    let first = pool.stream().unwrap().raw();
    assert_eq!(pool.stream().unwrap().raw(), first, "an unused queue comes first");
    let streams = Vec::from_iter((0..12).map(|_| pool.stream().unwrap()));
    for stream in &streams {
        assert_eq!(streams.iter().filter(|other| other.raw() == stream.raw()).count(), 3);
    }
}

fn a_stream_waits_only_for_its_own_work() {
    let mut rig = Rig::new();
    let (queue, mut out) = (shared(&rig), rig.host_zeros(1));
    let (mut busy, idle) = (queue.stream(), queue.stream());
    run(&mut busy, &rig.kernel("store"), (&mut out, 0u32, 1u32));
    busy.completion();
    rig.queue = queue.stream();
    let gate = rig.hold();
    busy.wait(LONG).unwrap();
    assert!(idle.completion().is_finished());
    assert_error!(rig.queue.wait(SHORT), Error::Timeout { .. });
    assert_error!(queue.wait(SHORT), Error::Timeout { .. });
    gate.open();
}

fn a_streams_large_copy_holds_up_no_other_stream() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let queue = shared(&rig);
        let (mut copier, mut other) = (queue.stream(), queue.stream());
        let [mut from, mut to, mut out] = [(); 3].map(|()| rig.host_zeros(1 << 16));
        let gate = rig.gated_store(&mut from, 2);
        copier.copy(&mut to, &from).unwrap();
        run(&mut other, &rig.kernel("store"), (&mut out, 0u32, 1u32));
        other.wait(LONG).unwrap();
        assert_error!(copier.wait(SHORT), Error::Timeout { .. });
        gate.open();
        copier.wait(LONG).unwrap();
        assert_eq!([&to, &out].map(value), [2, 1]);
    });
}

fn a_streams_work_ends_in_an_epoch_that_another_began() {
    let rig = Rig::new();
    let (queue, mix, nothing) = (shared(&rig), rig.kernel("mix"), rig.kernel("nothing"));
    let (mut first, mut second) = (queue.stream(), queue.stream());
    let mut state = rig.host_zeros(1);
    // More than one epoch.
    for next in 0..300u32 {
        run(&mut first, &nothing, ());
        first.wait(LONG).unwrap();
        (0..2).for_each(|_| run(&mut second, &mix, (&mut state, next)));
        // The epoch already has all that it uses, and yet its work must now end in this epoch.
        run(&mut first, &mix, (&mut state, next));
        first.wait(LONG).unwrap();
        state.wait(std::time::Duration::ZERO).unwrap();
    }
    assert_eq!(value(&state), mixed(0, (0..300).flat_map(|next| [next; 3])));
}

/// Each waits for the one before, and nothing else orders them. The chain starts anew every so
/// often, on another hardware queue and against the order in which the streams were made.
fn ten_thousand_streams_wait_for_each_other() {
    let rig = Rig::new();
    let pool = Streams::new(&rig.gpu, Streams::USUAL_QUEUES, &QueueOptions::new().timeout(LONG));
    let mut streams = Vec::from_iter((0..10_000).map(|_| pool.stream().unwrap()));
    assert_eq!(HashSet::<_>::from_iter(streams.iter().map(|stream| stream.raw())).len(), 4);
    let (state, mix) = (rig.host_zeros(1), rig.kernel("mix"));
    let order =
        (0..100).rev().flat_map(|block| (0..100).map(move |n| block * 100 + n * 4 % 100 + n / 25));
    let mut last = hsa::Completion::finished();
    for (next, index) in (0u32..).zip(order) {
        let stream = &mut streams[index];
        stream.wait_for(&[last]).unwrap();
        run(stream, &mix, (Address::from(state.as_ptr()), next));
        last = stream.completion();
    }
    streams.iter().for_each(|stream| stream.wait(LONG).unwrap());
    assert_eq!(value(&state), mixed(0, 0..10_000));
}

fn streams_make_do_with_the_queues_that_there_are() {
    Child::simulated(&["--inject", "0=no-queue:2"]).run_short_of_queues(|| {
        let gpu = crate::rig::gpus().remove(0);
        let streams = Vec::from_iter((0..8).map(|_| gpu.stream().unwrap()));
        assert!(HashSet::<_>::from_iter(streams.iter().map(|stream| stream.raw())).len() <= 2);
    });
}

/// ROCr numbers the queues of a process in the order in which they are made.
fn threads_that_ask_for_streams_at_once_make_no_queue_in_vain() {
    Child::new().run(|| {
        let rig = Rig::new();
        let mut kept = Vec::new();
        let mut next_id = || {
            // A queue that was dropped would be reused.
            kept.push(rig.gpu.queue_with(&QueueOptions::new().slots(64)).unwrap());
            // SAFETY: the queue lives, and its id never changes.
            unsafe { (*kept[kept.len() - 1].raw()).id }
        };
        let mut pools = Vec::new();
        for _ in 0..10 {
            let streams = Streams::new(&rig.gpu, 1.try_into().unwrap(), &QueueOptions::new());
            let (before, start) = (next_id(), Barrier::new(8));
            let ask = || (start.wait(), streams.stream().unwrap()).1;
            thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(ask)));
            assert_eq!(next_id() - before, 2);
            pools.push(streams);
        }
    });
}
