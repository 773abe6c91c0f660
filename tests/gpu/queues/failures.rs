//! No kernel runs on the results of work that failed.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;

use hsa::{Address, Arguments, Condition, Error, FaultKind, QueueOptions, Signal, Streams, Submit};

use super::{doom, packet, packets_so_far, run, value};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, one};

tests! {
    a_failure_passes_to_the_queues_that_wait_and_no_further,
    work_that_is_known_to_have_failed_is_refused_and_harms_nothing,
    a_failed_writer_lets_no_copy_overtake_a_healthy_reader,
    a_queue_that_stops_at_a_poison_signal_lowers_each_event_once,

    a_panic_hides_no_failure_from_a_wait_for_the_gpu,
}

fn a_failure_passes_to_the_queues_that_wait_and_no_further() {
    Child::faulting().run(|| {
        let [mut origin, mut direct, mut by_copy, mut by_call, mut third] =
            [(); 5].map(|()| Rig::new());
        let [mut lost, mut copied, mut relayed, mut early] =
            [(); 4].map(|()| origin.zeros::<u32>(1));
        let mut ran = origin.host_zeros(1);
        let flag = Address::from(ran.as_ptr());
        let (report, reports) = mpsc::channel();
        let gate = doom(&mut origin, &mut lost);

        let slow = direct.gated_store(&mut early, 7);
        direct.launch("copy", one(), (&mut relayed, &lost));
        third.queue.wait_for(&[direct.queue.completion()]).unwrap();
        by_copy.queue.copy(&mut copied, &lost).unwrap();
        let call = origin.queue.call(move |outcome| report.send(outcome).unwrap()).unwrap();
        by_call.queue.wait_for(&[call]).unwrap();
        for rig in [&mut direct, &mut by_copy, &mut by_call, &mut third] {
            rig.launch("store", one(), (flag, 0u32, 1u32));
        }
        gate.open();

        assert_error!(reports.recv_timeout(LONG).unwrap(), Error::Failed { .. });
        for rig in [&by_copy, &by_call] {
            assert_error!(rig.queue.wait(LONG), Error::Failed { .. }, "which waited for queue");
        }
        // What a queue had before it waited still runs, and succeeds.
        assert_error!(direct.queue.wait(SHORT), Error::Timeout { .. });
        slow.open();
        for rig in [&direct, &third] {
            assert_error!(rig.queue.wait(LONG), Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap);
        }
        assert_eq!(value(&early), 7);
        assert_error!(relayed.to_vec(), Error::Failed { .. });
        thread::sleep(SHORT);
        assert_eq!(ran.atomics().unwrap()[0].load(Ordering::Acquire), 0);
    });
}

fn work_that_is_known_to_have_failed_is_refused_and_harms_nothing() {
    Child::faulting().run(|| {
        let (mut origin, mut other) = (Rig::new(), Rig::new());
        let streams = Streams::new(&origin.gpu, 1.try_into().unwrap(), &QueueOptions::new());
        origin.queue = streams.stream().unwrap();
        let [mut lost, mut out] = [(); 2].map(|()| origin.zeros::<u32>(1));
        doom(&mut origin, &mut lost).open();
        assert_error!(origin.queue.wait(LONG), Error::Failed { .. });

        assert_error!(other.try_launch("copy", one(), (&mut out, &lost)), Error::Failed { .. });
        assert_error!(other.queue.wait_for(&[origin.queue.completion()]), Error::Failed { .. });
        assert_error!(other.queue.copy(&mut out, &lost), Error::Failed { .. });
        // Also among much other work.
        let mut readers = [(); 7].map(|()| Rig::new());
        let gates = readers.each_mut().map(|reader| {
            let gate = reader.hold();
            reader.launch("nothing", one(), ().using(&out));
            gate
        });
        assert_error!(out.copy_from_async(&lost), Error::Failed { .. });
        drop(gates);
        other.launch("store", one(), (&mut out, 0u32, 3u32));
        // A new stream gets a new hardware queue.
        run(&mut streams.stream().unwrap(), &other.kernel("mix"), (&mut out, 1u32));
        assert_eq!(value(&out), 94);
    });
}

fn a_failed_writer_lets_no_copy_overtake_a_healthy_reader() {
    Child::faulting().run(|| {
        let (mut healthy, mut doomed) = (Rig::new(), Rig::new());
        let [mut shared, mut seen, new] = [5u32, 0, 99].map(|n| healthy.gpu.upload(&[n]).unwrap());
        let slow = healthy.hold();
        healthy.launch("copy", one(), (&mut seen, &shared));
        let gate = doom(&mut doomed, &mut shared);
        let copy = shared.copy_from_async(&new).unwrap();
        gate.open();
        assert_error!(doomed.queue.wait(LONG), Error::Failed { .. });
        assert_error!(copy.wait(SHORT), Error::Timeout { .. });
        slow.open();
        assert_eq!([&seen, &shared].map(value), [5, 99]);
    });
}

/// A device waits for exactly 0. The event races with the host, so this tries several times.
fn a_queue_that_stops_at_a_poison_signal_lowers_each_event_once() {
    Child::faulting().run(|| {
        let (mut origin, mut waiters) = (Rig::new(), [(); 4].map(|()| Rig::new()));
        let mut lost = origin.host_zeros(1);
        let gate = doom(&mut origin, &mut lost);
        let held = waiters.each_mut().map(|waiter| {
            let slow = waiter.hold();
            waiter.queue.mark();
            let event = packet(&waiter.queue, packets_so_far(&waiter.queue) - 1).completion_signal;
            waiter.queue.wait_for(&[origin.queue.completion()]).unwrap();
            (slow, event)
        });
        gate.open();
        assert_error!(origin.queue.wait(LONG), Error::Failed { .. });
        for ((slow, event), waiter) in held.into_iter().zip(&waiters) {
            slow.open();
            assert_error!(waiter.queue.wait(LONG), Error::Failed { .. });
            thread::sleep(SHORT);
            // SAFETY: a queue keeps its last event.
            let event = unsafe { Signal::borrow_raw(origin.gpu.instance(), event) };
            assert_eq!(event.wait(Condition::Less(1), LONG).unwrap(), 0);
        }
    });
}

fn a_panic_hides_no_failure_from_a_wait_for_the_gpu() {
    Child::faulting().run(|| {
        let (mut doomed, mut other) = (Rig::new(), Rig::new());
        let mut lost = doomed.host_zeros(1);
        assert!(other.queue.call(|_| panic!("on purpose")).unwrap().wait(LONG).is_err());
        doom(&mut doomed, &mut lost).open();
        assert_error!(doomed.queue.wait(LONG), Error::Failed { .. });
        assert_error!(other.gpu.wait(LONG), Error::CallbackPanicked { .. });
        assert_error!(other.gpu.wait(LONG), Error::Failed { .. });
        other.gpu.wait(LONG).unwrap();
    });
}
