//! Copies and fills among a queue's launches: their packets, and what they wait for.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;

use hsa::{Error, Placement, QueueOptions, Rect, SpanKind, Streams, Submit};

use super::{assert_trapped, await_fault, doom, mixed, packets_of, packets_so_far, run, value};
use crate::child::Child;
use crate::kernels;
use crate::rig::{FOR_AN_ENGINE, LONG, Rig, SHORT, assert_packets, eventually, noise_words, one};

tests! {
    each_small_operation_is_one_packet,
    a_copy_for_the_host_ends_its_epoch,
    a_read_back_goes_behind_its_launch,
    a_copy_of_a_mebibyte_stays_in_the_queue_only_behind_a_launch,
    a_recordings_copies_are_encoded_and_traced_as_copies,
    a_waiting_copy_holds_up_no_unrelated_work,
    atomics_wait_for_a_fill_and_not_for_the_kernel_after_it,
    a_streams_fill_and_a_replays_make_good_a_failed_write,
    a_copy_behind_its_producer_still_follows_an_earlier_fill,
    a_queue_and_a_replay_make_a_buffer_good_a_slice_at_a_time,
    an_idle_stream_makes_good_what_its_old_hardware_queue_lost,
    a_blocking_copy_that_fails_leaves_its_destination_alone,
}

fn each_small_operation_is_one_packet() {
    let mut rig = Rig::new();
    let [mut to, from] = [(); 2].map(|()| rig.zeros::<u32>(4096));
    let packets = packets_of(&mut rig, |Rig { queue, .. }| {
        queue.copy(&mut to, &from).unwrap();
        queue.fill(&mut to, 1).unwrap();
        queue.copy(&mut to.slice_mut(..252).unwrap(), &[2; 252]).unwrap();
        queue.copy_rect(&mut to, &from, Rect::new([3, 5]).destination([1, 1], [9, 9])).unwrap();
    });
    assert_packets(&packets, &[&["launch system agent"][..], &["launch agent agent"; 3]].concat());
}

fn a_copy_for_the_host_ends_its_epoch() {
    let mut rig = Rig::new();
    let (mut to, from) = (rig.host_zeros(4), rig.zeros::<u32>(4));
    let packets = packets_of(&mut rig, |rig| {
        rig.queue.copy(&mut to, &from).unwrap();
        rig.queue.completion();
    });
    assert_eq!(packets, ["launch system system signal"]);
}

fn a_read_back_goes_behind_its_launch() {
    let mut rig = Rig::new();
    let (mut state, mut seen) = (rig.zeros::<u32>(1), rig.host_zeros(1));
    let packets = packets_of(&mut rig, |rig| {
        rig.launch("mix", one(), (&mut state, 3u32));
        seen.copy_from_async(&state).unwrap();
    });
    assert_eq!(packets, ["launch system agent", "launch system system signal"]);
    assert_eq!(value(&seen), 3);
}

fn a_copy_of_a_mebibyte_stays_in_the_queue_only_behind_a_launch() {
    let (mut rig, data) = (Rig::new(), noise_words(1 << 18));
    let (mut state, mut seen) = (rig.gpu.upload(&data).unwrap(), rig.host_zeros(data.len()));
    let before = packets_so_far(&rig.queue);
    rig.queue.copy(&mut seen, &state).unwrap();
    assert_eq!(packets_so_far(&rig.queue), before);
    rig.queue.wait(LONG).unwrap();
    let behind = packets_of(&mut rig, |rig| {
        rig.launch("mix", one(), (&mut state, 3u32));
        rig.queue.copy(&mut seen, &state).unwrap();
    });
    assert_packets(&behind, &["launch system agent", "launch system system signal"]);
    let seen = seen.to_vec().unwrap();
    assert!(seen[0] == mixed(data[0], [3]) && seen[1..] == data[1..]);
}

/// In its own process, since a trace has all work of a GPU.
fn a_recordings_copies_are_encoded_and_traced_as_copies() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let ([mut first, mut second], mix) =
            ([(); 2].map(|()| rig.zeros::<u32>(2)), rig.kernel("mix"));
        let mut recording = rig.gpu.recording().unwrap();
        recording.fill(&mut first, 1).unwrap();
        run(&mut recording, &mix, (&mut first, 2u32));
        recording.copy(&mut second, &first).unwrap();
        recording.copy(&mut second.slice_mut(1..).unwrap(), &[9]).unwrap();
        assert_error!(recording.set_argument(0, 0, 0u32), Error::NoStep { .. });
        // SAFETY: `mix` writes one element, and nothing borrows the buffers.
        let mut replay = |rig: &mut Rig| unsafe { rig.queue.replay(&mut recording) }.unwrap();
        let packets = packets_of(&mut rig, &mut replay);
        assert_packets(
            &packets,
            &[&["launch system agent"][..], &["launch agent agent"; 3]].concat(),
        );
        assert_eq!(second.to_vec().unwrap(), [mixed(1, [2]), 9]);

        let mut trace = rig.gpu.start_trace().unwrap();
        replay(&mut rig);
        let timings = trace.finish(LONG).unwrap();
        let spans = Vec::from_iter(timings.spans().iter().map(|it| (it.kind(), it.bytes())));
        let copy = |bytes| (SpanKind::Copy, Some(bytes));
        assert_eq!(spans, [copy(8), (SpanKind::Dispatch, None), copy(8), copy(4)]);
    });
}

/// In its own process, where no other test holds the engines.
fn a_waiting_copy_holds_up_no_unrelated_work() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let [mut made, mut near] = [(); 2].map(|()| rig.zeros::<u32>(FOR_AN_ENGINE));
        let (mut far, other) = (rig.host_zeros(FOR_AN_ENGINE), rig.gpu.clone());
        let gate = rig.gated_store(&mut made, 5);
        rig.queue.copy(&mut far, &made).unwrap();
        rig.queue.copy(&mut near, &made).unwrap();
        rig.queue.copy(&mut made, &vec![6; FOR_AN_ENGINE]).unwrap();
        made.slice_mut(1..2).unwrap().fill_async(7).unwrap();

        let (mut stream, mut seen) = (other.stream().unwrap(), rig.host_zeros(FOR_AN_ENGINE));
        for len in [1, FOR_AN_ENGINE] {
            assert_eq!(other.zeros::<u32>(len).unwrap().to_vec().unwrap(), vec![0; len]);
            let uploaded = other.upload(&vec![3u32; len]).unwrap();
            stream
                .copy(&mut seen.slice_mut(..len).unwrap(), &uploaded.try_clone().unwrap())
                .unwrap();
            assert_eq!(seen.host_slice().unwrap()[..len], vec![3; len]);
        }
        kernels::load(&other).unwrap();
        assert_error!(rig.queue.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!([&far, &near].map(value), [5, 5]);
        assert_eq!(made.to_vec().unwrap()[..3], [6, 7, 6]);
    });
}

fn atomics_wait_for_a_fill_and_not_for_the_kernel_after_it() {
    let mut rig = Rig::new();
    let coherent = rig.gpu.memory(Placement::coherent()).unwrap();
    let (mut flag, mut out) = (coherent.upload(&[9u32]).unwrap(), rig.zeros::<u32>(1));
    rig.queue.fill(&mut flag, 0).unwrap();
    rig.launch("gated_store", one(), (&mut out, &mut flag, 4u32));
    assert_eq!(flag.atomics().unwrap()[0].swap(1, Ordering::Release), 0);
    assert_eq!(value(&out), 4);
}

fn a_streams_fill_and_a_replays_make_good_a_failed_write() {
    Child::faulting().run(|| {
        let (mut rig, mut doomed) = (Rig::new(), Rig::new());
        let [mut filled, mut replayed, mut read] = [(); 3].map(|()| rig.zeros::<u32>(1));
        let gate = doom(&mut doomed, &mut filled);
        doomed.launch("mix", one(), (&mut replayed, 1u32));
        doomed.launch("mix", one(), (&mut read, 1u32));
        gate.open();
        await_fault(&doomed.queue);
        // A copy that is refused replaces nothing.
        assert_trapped(rig.queue.copy(&mut filled, &read));
        assert_trapped(filled.copy_from(&read));
        assert_trapped(filled.to_vec());
        rig.queue.fill(&mut filled, 2).unwrap();

        let (mix, [mut late, mut first]) =
            (rig.kernel("mix"), [(); 2].map(|()| rig.gpu.recording().unwrap()));
        run(&mut late, &mix, (&mut read, 1u32));
        late.fill(&mut read, 3).unwrap();
        first.fill(&mut replayed, 3).unwrap();
        run(&mut first, &mix, (&mut replayed, 1u32));
        // SAFETY: `mix` writes one element, and nothing borrows the buffers.
        unsafe {
            assert_trapped(rig.queue.replay(&mut late));
            rig.queue.replay(&mut first).unwrap();
        }
        assert_eq!([&filled, &replayed].map(value), [2, mixed(3, [1])]);
    });
}

fn a_copy_behind_its_producer_still_follows_an_earlier_fill() {
    let mut rig = Rig::new();
    let [mut to, mut from] = [(); 2].map(|()| rig.zeros::<u32>(FOR_AN_ENGINE));
    for round in 1..=10 {
        to.fill_async(u32::MAX).unwrap();
        rig.launch("store", one(), (&mut from, FOR_AN_ENGINE as u32 - 1, round));
        to.slice_mut(FOR_AN_ENGINE - 1..)
            .unwrap()
            .copy_from_async(&from.slice(FOR_AN_ENGINE - 1..).unwrap())
            .unwrap();
        assert_eq!(to.slice(FOR_AN_ENGINE - 2..).unwrap().to_vec().unwrap(), [u32::MAX, round]);
    }
}

fn a_queue_and_a_replay_make_a_buffer_good_a_slice_at_a_time() {
    Child::faulting().run(|| {
        let (mut rig, mut doomed) = (Rig::new(), Rig::new());
        let [mut spoiled, mut seen] = [(); 2].map(|()| rig.zeros::<u32>(3));
        doom(&mut doomed, &mut spoiled).open();
        await_fault(&doomed.queue);
        rig.queue.fill(&mut spoiled.slice_mut(..1).unwrap(), 1).unwrap();
        let mut recording = rig.gpu.recording().unwrap();
        recording.fill(&mut spoiled.slice_mut(1..2).unwrap(), 2).unwrap();
        // SAFETY: it has no launch, and nothing borrows the buffer.
        unsafe { rig.queue.replay(&mut recording) }.unwrap();
        rig.queue.copy(&mut seen.slice_mut(..2).unwrap(), &spoiled.slice(..2).unwrap()).unwrap();
        assert_eq!(seen.to_vec().unwrap(), [1, 2, 0]);

        // Refused copies leave the record as it was, however many there are.
        let mut other = rig.zeros::<u32>(3);
        assert_trapped(rig.queue.copy(&mut other, &spoiled));
        let mut again = Rig::new();
        doom(&mut again, &mut other).open();
        await_fault(&again.queue);
        (0..100).for_each(|_| assert_trapped(spoiled.copy_from_async(&other)));
        assert_eq!(spoiled.slice(..2).unwrap().to_vec().unwrap(), [1, 2]);
        assert_trapped(spoiled.slice(2..).unwrap().to_vec());
    });
}

fn an_idle_stream_makes_good_what_its_old_hardware_queue_lost() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let pool = Streams::new(&rig.gpu, NonZeroUsize::MIN, &QueueOptions::new());
        let (mut idle, mut out) = (pool.stream().unwrap(), rig.zeros::<u32>(1));
        rig.queue = pool.stream().unwrap();
        doom(&mut rig, &mut out).open();
        await_fault(&rig.queue);
        idle.fill(&mut out, 3).unwrap();
        assert_eq!(value(&out), 3);
    });
}

fn a_blocking_copy_that_fails_leaves_its_destination_alone() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let impatient = rig.gpu.allocator().clone().with_timeout(SHORT);
        let (mut from, mut to) = (rig.zeros::<u32>(1), eventually(|| impatient.upload(&[7u32])));
        let gate = doom(&mut rig, &mut from);
        assert_error!(to.copy_from(&from), Error::Timeout { .. });
        gate.open();
        await_fault(&rig.queue);
        assert_eq!(eventually(|| to.to_vec()), [7]);
    });
}
