//! Launches wait on the device for other queues, for copies and for callbacks.

use std::sync::mpsc;
use std::{panic, thread};

use hsa::{Address, Arguments, Error, Placement, QueueOptions, Submit};

use super::{mixed, packets_of, run, value};
use crate::child::Child;
use crate::rig::{FOR_AN_ENGINE, LONG, Rig, SHORT, assert_packets, gpu, one, two_gpus};

tests! {
    one_wait_serves_every_launch_that_needs_it,
    untracked_work_is_ordered_by_wait_for,
    gpus_wait_for_each_other_without_a_shared_buffer,
    any_number_of_things_can_be_waited_for,
    a_mark_keeps_later_launches_out_of_a_wait,
    earlier_launches_finish_while_a_queue_waits,
    copies_and_fills_keep_their_place_in_a_queue,
    atomics_wait_for_a_copy_that_a_launch_follows,
    callbacks_keep_their_place_in_a_queue,
    a_copy_can_wait_for_any_number_of_things,
    a_callback_can_copy_although_later_copies_wait_for_it,
    work_goes_on_after_a_callback_that_panics,
    a_launch_acquires_after_work_that_had_already_finished,
}

fn one_wait_serves_every_launch_that_needs_it() {
    let (mut first, mut second) = (Rig::new(), Rig::new());
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| first.zeros::<u32>(1));
    let gate = first.gated_store(&mut a, 5);
    first.launch("copy", one(), (&mut b, &a));
    let packets = packets_of(&mut second, |second| {
        second.launch("copy", one(), (&mut c, &a));
        second.launch("copy", one(), (&mut d, &b));
        second.launch("mix", one(), (&mut a, 1u32));
    });
    // The second barrier tests the poison signal.
    let (wait, launch) = ("barrier(1) none none", "launch system agent");
    assert_packets(&packets, &[wait, wait, launch, launch, "launch agent agent"]);
    assert_error!(second.queue.wait(SHORT), Error::Timeout { .. });
    gate.open();
    assert_eq!([&a, &b, &c, &d].map(value), [mixed(5, [1]), 5, 5, 5]);
}

/// The second rig copies what the first has stored, by an address that is not tracked.
fn hand_over(mut first: Rig, mut second: Rig) {
    let both = first.gpu.memory(Placement::host().granted_to(&second.gpu)).unwrap();
    let (mut hidden, mut seen) = (both.zeros::<u32>(1).unwrap(), second.zeros::<u32>(1));
    let gate = first.gated_store(&mut hidden, 9);
    second.queue.wait_for(&[first.queue.completion()]).unwrap();
    second.launch("copy", one(), (&mut seen, Address::from(hidden.as_ptr())));
    assert_error!(seen.wait(SHORT), Error::Timeout { .. });
    gate.open();
    assert_eq!(value(&seen), 9);
}

fn untracked_work_is_ordered_by_wait_for() {
    hand_over(Rig::new(), Rig::new());
}

fn gpus_wait_for_each_other_without_a_shared_buffer() {
    let [first, second] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
    hand_over(first, second);
}

/// More than one epoch of a small queue can wait for. Each copy has a signal of its own.
fn any_number_of_things_can_be_waited_for() {
    Child::new().run(|| {
        let (mut first, mut second) = (Rig::new(), Rig::on(gpu(), SHORT));
        let (mut from, mut total) = (first.zeros::<u32>(1), second.zeros::<u32>(1));
        let mut copies = Vec::from_iter((0..203).map(|_| first.host_zeros(1)));
        let gate = first.gated_store(&mut from, 3);
        let work = Vec::from_iter(copies.iter_mut().map(|to| to.copy_from_async(&from).unwrap()));
        second.queue.wait_for(&work).unwrap();
        let last = Address::from(copies[202].as_ptr());
        second.launch("copy", one(), (&mut total, last));
        assert_error!(total.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!(value(&total), 3);
        assert!(work.iter().all(|copy| copy.is_finished()));
    });
}

fn a_mark_keeps_later_launches_out_of_a_wait() {
    let (mut first, mut second) = (Rig::new(), Rig::new());
    let [mut from, mut to] = [(); 2].map(|()| first.zeros::<u32>(1));
    let early = first.gated_store(&mut from, 4);
    first.queue.mark();
    let late = first.hold();
    second.launch("copy", one(), (&mut to, &from));
    early.open();
    assert_eq!(value(&to), 4);
    late.open();
}

fn earlier_launches_finish_while_a_queue_waits() {
    let (mut first, mut second) = (Rig::new(), Rig::new());
    let [mut from, mut to, mut early] = [(); 3].map(|()| first.host_zeros(1));
    let gate = first.gated_store(&mut from, 4);
    second.launch("store", one(), (&mut early, 0u32, 2u32));
    second.launch("copy", one(), (&mut to, &from));
    assert_eq!(value(&early), 2);
    gate.open();
}

/// No buffer links the steps, since the launches use plain addresses.
fn copies_and_fills_keep_their_place_in_a_queue() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (copy, mix) = (rig.kernel("copy"), rig.kernel("mix"));
        for mut state in [rig.zeros::<u32>(1), rig.host_zeros(1)] {
            let address = Address::from(state.as_ptr());
            let mut seen = [(); 4].map(|()| rig.host_zeros(1));
            let gate = rig.hold();
            let queue = &mut rig.queue;
            run(queue, &mix, (address, 7u32));
            queue.copy(&mut seen[0], &state).unwrap();
            run(queue, &copy, (&mut seen[1], address));
            queue.fill(&mut state, 2).unwrap();
            run(queue, &mix, (address, 1u32));
            run(queue, &copy, (&mut seen[2], address));
            queue.copy(&mut state, &[40]).unwrap();
            queue.copy(&mut state.slice_mut(..0).unwrap(), &[]).unwrap();
            queue.copy(&mut seen[3], &state).unwrap();
            let end = queue.completion();
            assert_error!(end.wait(SHORT), Error::Timeout { .. });
            gate.open();
            end.wait(LONG).unwrap();
            assert!(seen.iter().all(|seen| seen.wait(std::time::Duration::ZERO).is_ok()));
            assert_eq!(seen.each_ref().map(value), [7, 7, mixed(2, [1]), 40]);
        }
    });
}

fn atomics_wait_for_a_copy_that_a_launch_follows() {
    Child::new().run(|| {
        let (mut first, mut second) = (Rig::new(), Rig::new());
        let coherent = gpu().with_timeout(SHORT).memory(Placement::coherent()).unwrap();
        let (mut from, mut to) = (first.zeros::<u32>(1), coherent.zeros::<u32>(1).unwrap());
        let gate = first.gated_store(&mut from, 1);
        to.copy_from_async(&from).unwrap();
        second.launch("nothing", one(), ().using(&mut to));
        assert_error!(to.atomics().map(drop), Error::Timeout { .. });
        gate.open();
    });
}

/// It holds the process's callback thread.
fn callbacks_keep_their_place_in_a_queue() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (mut before, mut after) = (rig.host_zeros(1), rig.host_zeros(1));
        let ((report, reports), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let gate = rig.gated_store(&mut before, 6);
        let callback = move |outcome: hsa::Result<()>| {
            report.send((outcome.is_ok(), value(&before), thread::current().id())).unwrap();
            released.recv().unwrap();
        };
        let call = rig.queue.call(callback).unwrap();
        rig.launch("store", one(), (&mut after, 0u32, 8u32));
        assert!(reports.recv_timeout(SHORT).is_err());
        gate.open();

        let (is_ok, seen, thread) = reports.recv_timeout(LONG).unwrap();
        assert!(is_ok && seen == 6 && thread != thread::current().id());
        assert_error!(after.wait(SHORT), Error::Timeout { .. });
        release.send(()).unwrap();
        assert_eq!(value(&after), 8);
        assert!(call.is_finished());
    });
}

fn work_goes_on_after_a_callback_that_panics() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(1);
    let call = rig.queue.call(|_| panic::resume_unwind(Box::new("on purpose"))).unwrap();
    assert_error!(call.wait(LONG), Error::CallbackPanicked { .. }, "on purpose");
    rig.queue.wait_for(&[call]).unwrap();
    rig.launch("store", one(), (&mut out, 0u32, 1u32));
    assert_eq!(value(&out), 1);
}

/// That work may have written untracked memory. On streams, another one opens the epoch.
fn a_launch_acquires_after_work_that_had_already_finished() {
    let mut rig = Rig::new();
    let shared = rig.gpu.shared_queue_with(&QueueOptions::new().slots(64)).unwrap();
    let ([mut called, mut waited], nothing) =
        ([(); 2].map(|()| shared.stream()), rig.kernel("nothing"));
    let done = called.call(Result::unwrap).unwrap();
    done.wait(LONG).unwrap();
    run(&mut waited, &nothing, ());
    waited.wait(LONG).unwrap();
    rig.queue = shared.stream();
    let packets = packets_of(&mut rig, |Rig { queue, .. }| {
        (0..2).for_each(|_| run(queue, &nothing, ()));
        queue.wait_for(&[done]).unwrap();
        for stream in [queue, &mut called, &mut waited] {
            (0..2).for_each(|_| run(stream, &nothing, ()));
        }
    });
    // The barrier comes when the hardware queue begins to be shared.
    let two_pairs = ["launch system agent", "launch agent agent"].repeat(2);
    let mut expected = [&two_pairs[..], &["barrier(0) none system signal"], &two_pairs].concat();
    expected[7] = "overlap system agent";
    assert_packets(&packets, &expected);
}

/// Each reader is on a queue of its own, and they finish one by one.
fn a_copy_can_wait_for_any_number_of_things() {
    Child::new().run(|| {
        let mut rigs = [(); 8].map(|()| Rig::new());
        let [mut shared, new] = [5u32, 6].map(|value| rigs[0].gpu.upload(&[value]).unwrap());
        let readers = rigs.each_mut().map(|rig| {
            let (mut seen, gate) = (rig.host_zeros(1), rig.hold());
            rig.launch("copy", one(), (&mut seen, &shared));
            (seen, gate)
        });
        let copy = shared.copy_from_async(&new).unwrap();
        for (seen, gate) in readers {
            assert!(!copy.poll().unwrap());
            gate.open();
            assert_eq!(value(&seen), 5);
        }
        assert_eq!(value(&shared), 6);
    });
}

fn a_callback_can_copy_although_later_copies_wait_for_it() {
    const LEN: usize = FOR_AN_ENGINE;
    let mut rig = Rig::new();
    let (device, later) = (rig.gpu.upload(&[3u32; LEN]).unwrap(), rig.zeros::<u32>(LEN));
    let ((report, reports), gate) = (mpsc::channel(), rig.hold());
    let [mut own, mut host] = [(); 2].map(|()| rig.host_zeros(LEN));
    let copy = move |_| report.send(own.copy_from(&device).map(|()| value(&own))).unwrap();
    rig.queue.call(copy).unwrap();
    rig.queue.copy(&mut host, &later).unwrap();
    gate.open();
    assert_eq!(reports.recv_timeout(LONG).unwrap().unwrap(), 3);
    rig.queue.wait(LONG).unwrap();
}
