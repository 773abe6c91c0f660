//! Copies that wait for other work.

use std::mem;
use std::time::Duration;

use hsa::{Completion, Error, FaultKind, Grid, Placement, Submit};

use super::{HeldEngine, MIB, host, noise_bytes};
use crate::child::Child;
use crate::harness::{machine, only_on};
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, is_allocated, noise_words, one, two_gpus};

tests! {
    copies_wait_for_launches_and_launches_for_copies,
    writes_wait_for_launches_that_read,
    an_upload_has_read_its_slice_when_it_returns,
    a_large_upload_returns_though_earlier_work_waits_for_its_caller,
    forgetting_and_dropping_free_nothing_early,
    a_copy_can_wait_for_a_full_queue,
    a_mark_lets_a_copy_pass_a_later_launch,
    too_many_copies_time_out_and_lose_nothing,
    long_copies_time_out_before_they_fill_a_ring,
    a_failed_queue_fails_its_copies_and_no_others,
    finished_copies_hold_no_interrupt_events,
    a_long_pipeline_keeps_its_order,
}

#[track_caller]
fn assert_waiting(work: &Completion) {
    assert_error!(work.wait(SHORT), Error::Timeout { .. }, "gated_store");
    assert!(!work.is_finished() && !work.poll().unwrap());
}

fn copies_wait_for_launches_and_launches_for_copies() {
    Child::new().run(|| {
        let mut rig = Rig::on(gpu(), SHORT);
        let [mut first, mut second] = [(); 2].map(|()| rig.zeros::<u32>(1));
        let mut seen = host(&rig.gpu).zeros::<u32>(1).unwrap();
        // The kernels' caches get to know the old value.
        rig.launch("mix", one(), (&mut second, 1u32));
        let gate = rig.gated_store(&mut first, 5);
        second.copy_from_async(&first).unwrap();
        assert_waiting(&seen.copy_from_async(&second).unwrap());
        rig.launch("mix", one(), (&mut second, 1u32));
        assert_error!(second.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!((seen.host_slice().unwrap(), second.to_vec().unwrap()), (&[5][..], vec![156]));
    });
}

fn writes_wait_for_launches_that_read() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let coherent = rig.gpu.memory(Placement::coherent()).unwrap().with_timeout(SHORT);
        let (mut own, mut visible) =
            (rig.gpu.upload(&[1u32]).unwrap(), coherent.upload(&[2u32]).unwrap());
        let mut seen = rig.zeros::<u32>(2);
        let gate = rig.hold();
        rig.launch("copy", one(), (&mut seen, &own));
        rig.launch("copy", one(), (seen.slice_mut(1..).unwrap(), &visible));
        assert_waiting(&own.fill_async(3).unwrap());
        assert_waiting(&visible.copy_from_async(&[4]).unwrap());
        assert_error!(visible.atomics().map(drop), Error::Timeout { .. });
        assert_error!(visible.host_slice(), Error::Timeout { .. });
        gate.open();
        assert_eq!((seen.to_vec().unwrap(), own.to_vec().unwrap()), (vec![1, 2], vec![3]));
        assert_eq!(eventually(|| visible.to_vec()), [4]);
    });
}

fn an_upload_has_read_its_slice_when_it_returns() {
    Child::new().run(|| {
        let (mut rig, mut data) = (Rig::new(), noise_bytes(7 * MIB));
        let mut buffer = rig.gpu.upload(&data).unwrap().into_cast::<u32>().unwrap();
        let gate = rig.gated_store(&mut buffer, 0);
        data.reverse();
        let (expected, upload) = (data.clone(), buffer.bytes_mut().copy_from_async(&data).unwrap());
        data.fill(0);
        assert_waiting(&upload);
        gate.open();
        assert!(buffer.bytes().to_vec().unwrap() == expected);
    });
}

fn a_large_upload_returns_though_earlier_work_waits_for_its_caller() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        // More than a thread stages before it first waits.
        let data = noise_words(1 << 20).repeat(34);
        let mut buffer = rig.gpu.zeros::<u32>(data.len()).unwrap();
        let gate = rig.gated_store(&mut buffer, 5);
        rig.queue.copy(&mut buffer, &data[..]).unwrap();
        gate.open();
        assert!(buffer.to_vec().unwrap() == data);
    });
}

fn forgetting_and_dropping_free_nothing_early() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        rig.gpu.memory_cache().set_enabled(false);
        let [mut first, mut second, mut third] = [(); 3].map(|()| rig.zeros::<u32>(1));
        let addresses = [first.as_ptr(), second.as_ptr()];
        let gate = rig.gated_store(&mut first, 5);
        mem::forget(second.copy_from_async(&first).unwrap());
        let mut range = third.slice_mut(..).unwrap();
        let last = range.copy_from_async(&second).unwrap();
        let _ = mem::ManuallyDrop::new(range);
        drop((first, second, rig));
        assert_waiting(&last);
        assert_eq!(addresses.map(is_allocated), [true; 2]);
        gate.open();
        assert_eq!(third.to_vec().unwrap(), [5]);
        assert_eq!(addresses.map(is_allocated), [false; 2]);
    });
}

fn a_copy_can_wait_for_a_full_queue() {
    Child::new().run(|| {
        let mut rig = Rig::on(gpu(), SHORT);
        let (mut state, mut expected) = (rig.zeros::<u32>(1), 0u32);
        let mut seen = [(); 3].map(|()| rig.zeros::<u32>(1));
        let gate = rig.hold();
        while rig.try_launch("mix", one(), (&mut state, 1u32)).is_ok() {
            expected = expected.wrapping_mul(31).wrapping_add(1);
        }
        seen.iter_mut().for_each(|seen| drop(seen.copy_from_async(&state).unwrap()));
        gate.open();
        assert_eq!(seen.map(|seen| seen.to_vec().unwrap()[0]), [expected; 3]);
    });
}

fn a_mark_lets_a_copy_pass_a_later_launch() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let [mut from, mut to] = [(); 2].map(|()| rig.zeros::<u32>(1));
        let first = rig.gated_store(&mut from, 5);
        rig.queue.mark();
        let second = rig.hold();
        to.copy_from_async(&from).unwrap();
        first.open();
        assert_eq!(to.to_vec().unwrap(), [5]);
        second.open();
    });
}

/// The engine stays held, so nothing is copied. The first copy is one that must be cut up.
fn long_copies_time_out_before_they_fill_a_ring() {
    only_on("mi300x");
    Child::new().run(|| {
        let [near, far] = two_gpus().map(|gpu| gpu.with_timeout(SHORT));
        let [from, mut to] = [&near, &far].map(|gpu| {
            // SAFETY: the host does not read them.
            unsafe { gpu.uninit::<u32>(5 << 30).unwrap().assume_init() }
        });
        to.grant(&near).unwrap();
        mem::forget(HeldEngine::between(&to, &from));
        let started = (0..20).take_while(|_| to.copy_from_async(&from).is_ok()).count();
        assert_eq!(started, 3);
    });
}

fn too_many_copies_time_out_and_lose_nothing() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let memory = rig.gpu.allocator().clone().with_timeout(SHORT);
        let from = eventually(|| memory.filled(5000, 5u32));
        // A copy within the GPU is for a kernel, and one to the host for an engine.
        for place in [memory.clone(), memory.placed(Placement::host()).unwrap()] {
            let mut to = eventually(|| place.zeros::<u32>(5000));
            let gate = rig.gated_store(&mut to, 1);
            let started = (0..1000).take_while(|_| to.copy_from_async(&from).is_ok()).count();
            assert_eq!(started, 512);
            assert_error!(to.copy_from_async(&from), Error::Timeout { .. }, "a copy on");
            assert_eq!(rig.gpu.upload(&[4u32; 5000]).unwrap().to_vec().unwrap(), [4; 5000]);
            gate.open();
            assert_eq!(eventually(|| to.slice(..1)?.to_vec()), [5]);
        }
    });
}

fn a_failed_queue_fails_its_copies_and_no_others() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let [mut early, mut late, mut sound, mut second, mut third, mut innocent] =
            [(); 6].map(|()| rig.zeros::<u32>(1));
        let gate = rig.gated_store(&mut early, 5);
        assert_error!(early.wait(Duration::ZERO), Error::Timeout { .. });
        rig.launch("trap", one(), ());
        rig.launch("store", one(), (&mut late, 0u32, 6u32));
        // The launch that it needs is before the trap.
        sound.copy_from_async(&early).unwrap();
        second.copy_from_async(&late).unwrap();
        late.copy_from_async(&innocent).unwrap();
        let last = third.copy_from_async(&second).unwrap();
        gate.open();
        assert_error!(last.wait(LONG), Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap, "queue ");
        assert_eq!(sound.to_vec().unwrap(), [5]);
        assert_eq!(sound.try_clone().unwrap().to_vec().unwrap(), [5]);
        innocent.fill(1).unwrap();
        assert!(!last.is_finished() && last.poll().is_err());
        assert_error!(third.to_vec(), Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap);
        assert_error!(sound.copy_from_async(&third), Error::Failed { .. });
    });
}

/// Events are numbered in order.
fn finished_copies_hold_no_interrupt_events() {
    machine();
    Child::new().run(|| {
        let gpu = gpu();
        let first = gpu.zeros::<u8>(1).unwrap();
        let _copies: Vec<_> = (0..200).map(|_| first.try_clone().unwrap()).collect();
        let signal = hsa::Signal::new(gpu.instance(), 0).unwrap();
        // SAFETY: a handle is the address of an `amd_signal_t`, which has its event's id at byte
        // 24.
        let event = unsafe { *((signal.raw().handle + 24) as *const u32) };
        assert!((1..100).contains(&event), "event {event}");
    });
}

fn a_long_pipeline_keeps_its_order() {
    let (mut rig, data) = (Rig::new(), noise_words(6400));
    let [mut input, mut output] = [(); 2].map(|()| rig.zeros::<u32>(64));
    let mut results = host(&rig.gpu).zeros::<u32>(data.len()).unwrap();
    for start in (0..data.len()).step_by(64) {
        input.copy_from_async(&data[start..start + 64]).unwrap();
        rig.launch("copy", Grid::items(64), (&mut output, &input));
        results.slice_mut(start..start + 64).unwrap().copy_from_async(&output).unwrap();
    }
    assert_eq!(results.host_slice().unwrap(), data);
}
