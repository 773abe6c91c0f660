//! What errors say of the work that was in flight.

use hsa::{Error, FaultKind, Grid, Placement, RawQueue, Status, Submit};

use super::{NOWHERE, launch_a_wild_store, lose_gpu, names};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, gpus, one, peers, two_gpus};

tests! {
    a_memory_fault_names_the_gpu_the_page_and_the_unfinished_kernels,
    a_trap_names_only_its_own_queues_kernels,
    a_kernel_is_named_once_from_any_unfinished_epoch,
    a_timeout_names_the_awaited_queues_kernels_first,
    a_gpu_goes_on_past_finished_work_of_one_that_is_lost,
    the_loss_of_a_copy_lets_nothing_overtake_the_work_before_it,
    a_reset_loses_every_gpu_and_its_memory,
}

fn a_memory_fault_names_the_gpu_the_page_and_the_unfinished_kernels() {
    Child::faulting().run(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        rig.queue.set_label("decode\u{1b}[2J");
        let (mut state, mut copied) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
        // Several laps of the ring, none of which is to be named.
        (0..200).for_each(|_| rig.launch("nothing", one(), ()));
        rig.queue.wait(LONG).unwrap();

        let mut recording = rig.gpu.recording().unwrap();
        // SAFETY: each keeps to the one word of its buffers, which nothing else borrows.
        unsafe {
            // The last few fall in the next epoch, which is the one that does not finish.
            for _ in 0..20 {
                recording.launch(&rig.kernel("mix"), one(), (&mut state, 1u32)).unwrap();
            }
            recording.launch(&rig.kernel("copy"), one(), (&mut copied, &state)).unwrap();
            rig.queue.replay(&mut recording).unwrap();
        }
        let (_never, gate) = (other.hold(), rig.hold());
        launch_a_wild_store(&mut rig);
        (0..2).for_each(|_| rig.launch("mix", one(), (&mut state, 1u32)));
        let end = rig.queue.completion();
        gate.open();

        let error = end.wait(LONG).unwrap_err();
        let (fault, gpu) = (error.fault().unwrap(), rig.gpu.to_string());
        assert_eq!((fault.kind(), fault.address()), (FaultKind::Memory, Some(NOWHERE)));
        assert_eq!((fault.gpu(), fault.status()), (gpu.as_str(), None));
        let expected = ["mix", "copy", "gated_store", "store", "gated_store"];
        assert_eq!(names(fault.in_flight()), expected);
        let text = error.to_string();
        for piece in [
            &format!(r"`decode\u{{1b}}[2J` on {gpu} failed: memory fault on {gpu} at 0x2000"),
            "the page is not mapped",
            "kernel \"mix\" on queue",
        ] {
            assert!(text.contains(piece), "{piece:?} is not in: {text}");
        }

        assert_eq!(rig.gpu.fault().unwrap().to_string(), fault.to_string());
        assert_error!(rig.gpu.queue(), Error::Failed { .. }, "memory fault");
        assert_error!(RawQueue::new(&rig.gpu, 64), Error::Failed { .. });
        (0..2).for_each(|_| assert_error!(rig.gpu.wait(LONG), Error::Failed { .. }));
    });
}

fn a_trap_names_only_its_own_queues_kernels() {
    Child::faulting().run(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        let gate = other.hold();
        rig.launch("trap", one(), ());
        assert_error!(rig.queue.wait(LONG), Error::Failed { .. }, "trap on", "aborted");
        let fault = rig.queue.fault().unwrap();
        assert_eq!((fault.status(), fault.address()), (Some(Status::EXCEPTION), None));
        assert_eq!(names(fault.in_flight()), ["trap"]);
        assert!(rig.gpu.fault().is_none() && other.queue.fault().is_none());
        gate.open();
        other.queue.wait(LONG).unwrap();
    });
}

fn a_kernel_is_named_once_from_any_unfinished_epoch() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let mut state = rig.zeros::<u32>(1);
        // A finished epoch has had the same kernels.
        rig.launch("mix", one(), (&mut state, 1u32));
        rig.launch("nothing", one(), ());
        rig.queue.wait(LONG).unwrap();

        let gate = rig.hold();
        for _ in 0..2 {
            (0..3).for_each(|_| rig.launch("nothing", one(), ()));
            rig.queue.mark();
        }
        rig.launch("mix", one(), (&mut state, 1u32));
        assert_error!(
            rig.queue.wait(SHORT),
            Error::Timeout { in_flight, .. }
                if names(in_flight) == ["gated_store", "nothing", "mix"]
        );
        gate.open();
        rig.queue.wait(LONG).unwrap();
    });
}

fn a_timeout_names_the_awaited_queues_kernels_first() {
    Child::new().run(|| {
        let (mut first, mut second) = (Rig::new(), Rig::new());
        second.queue.set_label("reader");
        let (mut written, mut read) = (first.zeros::<u32>(1), first.zeros::<u32>(1));
        let gate = first.gated_store(&mut written, 7);
        second.launch("copy", Grid::items(1), (&mut read, &written));
        assert_error!(
            second.queue.wait(SHORT),
            Error::Timeout { in_flight, after_fault: false, .. }
                if names(in_flight) == ["copy", "gated_store"],
            "`reader` on gfx",
            "`reader`, kernel \"gated_store\" on queue"
        );
        assert_error!(first.gpu.wait(SHORT), Error::Timeout { .. }, "all work on", "gated_store");
        gate.open();
        assert_eq!(read.to_vec().unwrap(), [7]);
    });
}

fn a_gpu_goes_on_past_finished_work_of_one_that_is_lost() {
    Child::faulting().run(|| {
        let [mut doomed, mut healthy] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
        let (mut from, mut to) = (doomed.zeros::<u32>(1), doomed.zeros::<u32>(1));
        let first = doomed.gated_store(&mut from, 1);
        let copy = to.copy_from_async(&from).unwrap();
        // The wait is still ahead of the queue when the copy has finished, and the GPU is lost.
        let second = healthy.hold();
        healthy.queue.wait_for(std::slice::from_ref(&copy)).unwrap();
        let mut out = healthy.host_zeros(1);
        healthy.launch("store", one(), (&mut out, 0u32, 9u32));
        first.open();
        copy.wait(LONG).unwrap();
        lose_gpu(&mut doomed);
        second.open();
        assert_eq!(out.to_vec().unwrap(), [9]);
        assert!(healthy.gpu.fault().is_none());
    });
}

fn the_loss_of_a_copy_lets_nothing_overtake_the_work_before_it() {
    Child::faulting().run(|| {
        let [mut doomed, mut healthy] = peers().map(|gpu| Rig::on(gpu, LONG));
        let both = Placement::device().granted_to(&doomed.gpu);
        let mut shared = healthy.gpu.memory(both).unwrap().filled(1, 1u32).unwrap();
        let (theirs, ours) = (doomed.gpu.filled(1, 2u32).unwrap(), healthy.gpu.filled(1, 3u32));
        let (mut out, gate) = (healthy.host_zeros(1), healthy.hold());
        healthy.launch("copy", one(), (&mut out, &shared));
        let lost = shared.copy_from_async(&theirs).unwrap();
        let later = shared.copy_from_async(&ours.unwrap()).unwrap();
        lose_gpu(&mut doomed);
        assert_error!(lost.wait(LONG), Error::Failed { .. });
        assert_error!(later.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!([out, shared].map(|it| it.to_vec().unwrap()[0]), [1, 3]);
    });
}

/// The driver may have reset one queue alone, so nothing is let go that could run into the rest.
fn a_reset_loses_every_gpu_and_its_memory() {
    Child::simulated(&["--inject", "0=queue-reset@nothing"]).run(|| {
        let gpus = gpus();
        let (mut rig, mut running) =
            (Rig::on(gpus[0].clone(), LONG), Rig::on(gpus[0].clone(), LONG));
        let own = rig.gpu.memory(Placement::device()).unwrap().filled(4, 1u32).unwrap();
        let (mut written, mut copied) = (rig.host_zeros(1), rig.host_zeros(1));
        let (kept, seen) = (rig.host_zeros(1), copied.as_ptr());
        let gate = running.gated_store(&mut written, 7);
        copied.host_slice_mut().unwrap()[0] = 1;
        let copy = copied.copy_from_async(&written).unwrap();

        let (called, mut after) = (running.queue.call(drop).unwrap(), rig.host_zeros(1));
        running.launch("store", one(), (&mut after, 0u32, 1u32));
        let behind_the_call = running.queue.completion();

        rig.launch("nothing", one(), ());
        for outcome in
            [rig.queue.wait(LONG), copy.wait(LONG), called.wait(LONG), own.to_vec().map(drop)]
        {
            assert_error!(outcome, Error::Failed { fault, .. } if fault.kind() == FaultKind::Reset);
        }
        assert!(gpus.iter().all(|gpu| gpu.fault().is_some()));
        assert_eq!(kept.to_vec().unwrap(), [0]);
        std::thread::sleep(SHORT);
        // SAFETY: the buffer is host memory, and the copy still waits for the gate.
        assert_eq!(unsafe { seen.read_volatile() }, 1);
        gate.open();
        std::thread::sleep(SHORT);
        assert_error!(behind_the_call.wait(LONG), Error::Failed { .. });
    });
}
