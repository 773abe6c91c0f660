//! No kernel runs on the results of work that failed. These stop queues, so they are kept off
//! hardware.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;

use hsa::{Address, Buffer, Error, QueueOptions, Status, Streams, Submit};

use super::{run, value};
use crate::child::Child;
use crate::harness::machine;
use crate::rig::{Gate, LONG, Rig, SHORT, one};

tests! {
    a_failure_passes_to_the_queues_that_wait_and_no_further,
    work_that_is_known_to_have_failed_is_refused_and_harms_nothing,
}

/// Has `rig` trap once the gate opens, before it writes `out`.
fn doom(rig: &mut Rig, out: &mut Buffer<u32>) -> Gate {
    let gate = rig.hold();
    rig.launch("trap", one(), ());
    rig.launch("store", one(), (out, 0u32, 1u32));
    gate
}

fn a_failure_passes_to_the_queues_that_wait_and_no_further() {
    machine();
    Child::new().run(|| {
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
            assert_error!(rig.queue.wait(LONG), Error::Failed { status: Status::EXCEPTION, .. });
        }
        assert_eq!(value(&early), 7);
        assert_error!(relayed.to_vec(), Error::Failed { .. });
        thread::sleep(SHORT);
        assert_eq!(ran.atomics().unwrap()[0].load(Ordering::Acquire), 0);
    });
}

fn work_that_is_known_to_have_failed_is_refused_and_harms_nothing() {
    machine();
    Child::new().run(|| {
        let (mut origin, mut other) = (Rig::new(), Rig::new());
        let streams = Streams::new(&origin.gpu, 1.try_into().unwrap(), &QueueOptions::new());
        origin.queue = streams.stream().unwrap();
        let [mut lost, mut out] = [(); 2].map(|()| origin.zeros::<u32>(1));
        doom(&mut origin, &mut lost).open();
        assert_error!(origin.queue.wait(LONG), Error::Failed { .. });

        assert_error!(other.try_launch("copy", one(), (&mut out, &lost)), Error::Failed { .. });
        assert_error!(other.queue.wait_for(&[origin.queue.completion()]), Error::Failed { .. });
        assert_error!(other.queue.copy(&mut out, &lost), Error::Failed { .. });
        other.launch("store", one(), (&mut out, 0u32, 3u32));
        // A new stream gets a new hardware queue.
        run(&mut streams.stream().unwrap(), &other.kernel("mix"), (&mut out, 1u32));
        assert_eq!(value(&out), 94);
    });
}
