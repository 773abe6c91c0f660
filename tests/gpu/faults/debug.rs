//! Launches in debug mode. `guards` has its buffers.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;

use hsa::{Address, Error, FaultKind, QueueOptions, Submit};

use super::{NOWHERE, names};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, one};

tests! {
    the_variable_makes_a_launch_return_its_own_fault,
    a_replay_stops_at_the_launch_that_fails,
    an_overrun_by_one_element_is_blamed_on_its_launch,
    launches_take_turns_on_a_gpu,
}

fn debugging() -> Rig {
    let rig = Rig::new();
    let options = QueueOptions::new().debug_mode().timeout(LONG);
    Rig { queue: rig.gpu.queue_with(&options).unwrap(), ..rig }
}

fn the_variable_makes_a_launch_return_its_own_fault() {
    Child::faulting().env("HSA_DRIVER_DEBUG", "1").run(|| {
        let rig = Rig::new();
        let (mut stream, store) = (gpu().stream().unwrap(), rig.kernel("store"));
        let mut out = rig.zeros::<u32>(1);
        let mut batch = stream.batch();
        // SAFETY: the last store faults, which is what this process is for.
        let (outcome, line) = unsafe {
            (0..3).for_each(|_| batch.launch(&store, one(), (&mut out, 0u32, 1u32)).unwrap());
            (batch.launch(&store, one(), (Address(NOWHERE), 0u32, 1u32)), line!())
        };
        assert_error!(
            outcome,
            Error::Failed { fault, .. } if names(fault.in_flight()) == ["store"],
            format!("the launch of \"store\" at {}:{line}:", file!())
        );
    });
}

fn a_replay_stops_at_the_launch_that_fails() {
    Child::faulting().run(|| {
        let mut rig = debugging();
        let (mut out, mut recording) = (rig.host_zeros(1), rig.gpu.recording().unwrap());
        // SAFETY: `mix` keeps to its one word, which nothing else borrows.
        let outcome = unsafe {
            recording.launch(&rig.kernel("mix"), one(), (&mut out, 1u32)).unwrap();
            recording.launch(&rig.kernel("trap"), one(), ()).unwrap();
            recording.launch(&rig.kernel("mix"), one(), (&mut out, 2u32)).unwrap();
            rig.queue.replay(&mut recording)
        };
        assert_error!(
            outcome,
            Error::Failed { fault, .. }
                if fault.kind() == FaultKind::Trap && names(fault.in_flight()) == ["trap"],
            format!("the launch of \"trap\" at {}", file!())
        );
    });
}

/// Three words end short of any guard page, so canaries catch this on every machine.
fn an_overrun_by_one_element_is_blamed_on_its_launch() {
    Child::new().run(|| {
        let mut rig = Rig::on(gpu().with_debug_mode().unwrap(), LONG);
        let (mut out, store) = (rig.zeros::<u32>(3).labelled("out"), rig.kernel("store"));
        let mut recording = rig.gpu.recording().unwrap();
        let queues = [rig.gpu.stream().unwrap(), rig.gpu.shared_queue().unwrap().stream()];
        // SAFETY: debug mode keeps the word after the buffer free, and nothing else borrows that.
        unsafe {
            for mut queue in queues {
                let outcome = queue.launch(&store, one(), (&mut out, 3u32, 1u32));
                assert_error!(outcome, Error::Overrun { .. }, "\"store\" at", "`out`, 12 bytes");
                queue.launch(&store, one(), (&mut out, 2u32, 1u32)).unwrap();
            }
            recording.launch(&store, one(), (&mut out, 3u32, 1u32)).unwrap();
            assert_error!(rig.queue.replay(&mut recording), Error::Overrun { .. }, "canary");
        }
        assert_eq!(out.to_vec().unwrap(), [0, 0, 1]);
    });
}

fn launches_take_turns_on_a_gpu() {
    Child::new().run(|| {
        let (mut first, mut second) = (debugging(), debugging());
        let (mut gate, mut out) = (first.gate(), first.host_zeros(1));
        let (address, (sender, returned)) =
            (Address(gate.buffer().as_ptr() as u64), mpsc::channel());
        second.queue.set_timeout(Some(SHORT));
        thread::scope(|scope| {
            scope.spawn(|| {
                first.launch("gated_store", one(), (&mut out, address, 7u32));
                sender.send(()).unwrap();
            });
            eventually(|| match second.try_launch("nothing", one(), ()) {
                Err(error) if error.to_string().contains("another launch in debug mode") => Ok(()),
                other => Err(other),
            });
            assert!(returned.try_recv().is_err(), "the launch returned before its end");
            // The kernel has only its address, so it must outlive the scope.
            gate.buffer().atomics().unwrap()[0].store(1, Ordering::Release);
        });
        second.queue.set_timeout(Some(LONG));
        second.launch("nothing", one(), ());
        assert_eq!(out.to_vec().unwrap(), [7]);
    });
}
