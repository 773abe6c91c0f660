//! Parts of one buffer, which are tracked apart.

use std::mem;
use std::ops::Range;

use hsa::error::BufferError;
use hsa::{Buffer, Error, Grid, Placement, Submit};

use super::host;
use crate::child::Child;
use crate::queues::{mixed, packets_of};
use crate::rig::{LONG, Rig, SHORT, assert_packets, gpu, noise, noise_words, one, peers, seeds};

tests! {
    queues_on_different_parts_do_not_wait_for_each_other,
    two_parts_are_arguments_of_one_launch,
    a_copy_between_parts_takes_no_memory_and_can_be_recorded,
    borrowed_parts_come_between_the_buffers_earlier_and_later_work,
    the_memory_outlives_the_last_parts_work,
    splitting_at_each_launch_gives_the_gpu_no_more_work,
    the_host_uses_one_part_while_a_kernel_has_another,
    bad_ranges_are_refused_and_lose_nothing,
    a_part_has_the_grants_of_the_whole_and_takes_no_others,
    a_launch_in_debug_mode_checks_the_canaries_of_the_whole,
    random_work_on_overlapping_parts_keeps_its_order,
}

fn queues_on_different_parts_do_not_wait_for_each_other() {
    let (mut slow, mut fast) = (Rig::new(), Rig::new());
    let (mut front, mut back) = slow.zeros::<u32>(2).split_at(1).unwrap();
    let gate = slow.gated_store(&mut front, 7);
    fast.launch("store", one(), (&mut back, 0u32, 8u32));
    back.wait_idle(LONG).unwrap();
    assert_error!(front.wait(SHORT), Error::Timeout { .. });
    gate.open();
    assert_eq!([front, back].map(|part| part.to_vec().unwrap()), [[7], [8]]);
}

fn two_parts_are_arguments_of_one_launch() {
    let mut rig = Rig::new();
    let mut arena = rig.gpu.upload(&[1u32, 2, 3, 4, 5]).unwrap();
    let [mut to, from] = <[_; 2]>::try_from(arena.parts_mut([3..5, 0..2]).unwrap()).unwrap();
    rig.launch("copy", Grid::items(2), (&mut to, &from));
    assert_eq!(arena.to_vec().unwrap(), [1, 2, 3, 1, 2]);
}

fn a_copy_between_parts_takes_no_memory_and_can_be_recorded() {
    let mut rig = Rig::new();
    let mut arena = rig.gpu.upload(&noise_words(200)).unwrap();
    let (mut recording, peak) = (rig.gpu.recording().unwrap(), rig.gpu.memory_cache().statistics());
    let (front, mut back) = arena.split_at_mut(100).unwrap();
    rig.queue.copy(&mut back, &front).unwrap();
    recording.copy(&mut back, &front).unwrap();
    drop((front, back));
    assert_eq!(arena.to_vec().unwrap(), noise_words(100).repeat(2));
    assert_eq!(rig.gpu.memory_cache().statistics().peak_in_use, peak.peak_in_use);

    // The recording's parts are still ordered with the buffer.
    rig.launch("store", one(), (&mut arena, 0u32, 5u32));
    // SAFETY: nothing borrows the arena.
    unsafe { Rig::new().queue.replay(&mut recording) }.unwrap();
    assert_eq!(arena.to_vec().unwrap()[100], 5);
}

/// Also if they are forgotten.
fn borrowed_parts_come_between_the_buffers_earlier_and_later_work() {
    let [mut first, mut second, mut third] = [(); 3].map(|()| Rig::new());
    let mut buffer = first.zeros::<u32>(2);
    let gate = first.gated_store(&mut buffer, 1);
    let (mut front, back) = buffer.split_at_mut(1).unwrap();
    let later_gate = second.hold();
    second.launch("mix", one(), (&mut front, 2u32));
    mem::forget((front, back));
    third.launch("mix", one(), (&mut buffer, 3u32));
    gate.open();
    assert_error!(third.queue.wait(SHORT), Error::Timeout { .. });
    later_gate.open();
    assert_eq!(buffer.to_vec().unwrap(), [mixed(1, [2, 3]), 0]);
}

fn the_memory_outlives_the_last_parts_work() {
    // Another test's failed allocation would trim the cache.
    Child::new().run(|| {
        let mut rig = Rig::new();
        let arena = rig.zeros::<u32>(1000);
        let address = arena.as_ptr();
        let mut parts = arena.into_parts([0..10, 500..510]).unwrap();
        let gate = rig.gated_store(&mut parts[1], 1);
        drop(parts);
        let other = rig.gpu.uninit::<u32>(1000).unwrap();
        assert_ne!(other.as_ptr().cast(), address);
        gate.open();
        rig.queue.wait(LONG).unwrap();
        assert_eq!(rig.gpu.uninit::<u32>(1000).unwrap().as_ptr().cast(), address);
    });
}

fn splitting_at_each_launch_gives_the_gpu_no_more_work() {
    let mut rig = Rig::new();
    let mut arena = rig.zeros::<u32>(2);
    let packets = packets_of(&mut rig, |rig| {
        for _ in 0..4 {
            let (mut front, back) = arena.split_at_mut(1).unwrap();
            rig.launch("copy", one(), (&mut front, &back));
        }
    });
    let later = "launch agent agent";
    assert_packets(&packets, &["launch system agent", later, later, later]);
}

/// The parts share a cache line, which the kernel has read.
fn the_host_uses_one_part_while_a_kernel_has_another() {
    let mut rig = Rig::new();
    let memory = rig.gpu.memory(Placement::host().grain(hsa::Grain::Coarse)).unwrap();
    let (mut front, mut back) = memory.zeros::<u32>(2).unwrap().split_at(1).unwrap();
    rig.launch("mix", one(), (&mut back, 1u32));
    rig.queue.wait(LONG).unwrap();
    rig.launch("mix", one(), (&mut front, 2u32));
    let gate = rig.hold();
    back.host_slice_mut().unwrap()[0] += 4;
    rig.launch("mix", one(), (&mut back, 3u32));
    gate.open();
    assert_eq!([front, back].map(|part| part.to_vec().unwrap()[0]), [2, mixed(5, [3])]);
}

fn bad_ranges_are_refused_and_lose_nothing() {
    let mut buffer = host(&gpu()).upload(&[1u32, 2, 3]).unwrap();
    assert_error!(buffer.split_at_mut(4), Error::Buffer(BufferError::OutOfRange { .. }));
    assert_error!(
        buffer.parts_mut([2..3, 0..1, 1..3]),
        Error::Buffer(BufferError::Overlap { .. }),
        "the parts 1..3 and 2..3 overlap"
    );
    let refused = buffer.into_parts([0..1, 2..4]).unwrap_err();
    assert!(matches!(refused.error(), Error::Buffer(BufferError::OutOfRange { end: 4, .. })));
    let parts = refused.into_value().into_parts([1..1, 0..3, 3..3]).unwrap();
    assert_eq!(Vec::from_iter(parts.iter().map(|it| it.len())), [0, 3, 0]);
    let (_, last) = parts.into_iter().nth(1).unwrap().split_at(2).unwrap();
    assert_eq!(last.host_slice().unwrap(), [3]);
    let (nothing, _) = gpu().zeros::<u32>(0).unwrap().split_at(0).unwrap();
    assert!(nothing.to_vec().unwrap().is_empty());
}

fn a_part_has_the_grants_of_the_whole_and_takes_no_others() {
    let [peer, owner] = peers();
    let (mut private, _) = owner.zeros::<u32>(2).unwrap().split_at(1).unwrap();
    assert_error!(private.grant(&peer), Error::Buffer(BufferError::Part), "before it is split");
    let mut whole = owner.zeros::<u32>(2).unwrap();
    whole.grant(&peer).unwrap();
    let (_, mut back) = whole.split_at(1).unwrap();
    Rig::on(peer, LONG).launch("store", one(), (&mut back, 0u32, 9u32));
    assert_eq!(back.to_vec().unwrap(), [9]);
}

fn a_launch_in_debug_mode_checks_the_canaries_of_the_whole() {
    let mut rig = Rig::on(gpu().with_debug_mode().unwrap(), LONG);
    let (_, mut back) = rig.zeros::<u32>(5).labelled("arena").split_at(3).unwrap();
    let overrun = rig.try_launch("store", one(), (&mut back, 2u32, 1u32));
    assert_error!(overrun, Error::Overrun { .. }, "`arena`");
}

/// As a runtime that carves each tensor out of one allocation, and drops it with its work pending.
fn random_work_on_overlapping_parts_keeps_its_order() {
    const WORDS: usize = 12;
    const STEPS: usize = 200;
    let mut rigs = [(); 3].map(|()| Rig::new());
    for seed in seeds(0..2) {
        let (mut arena, mut model) = (rigs[0].zeros::<u32>(WORDS), [0; WORDS]);
        for step in 0..STEPS {
            let mut bits = noise(seed * STEPS + step);
            let mut pick = |count: usize| (bits % count as u64, bits /= count as u64).0 as usize;
            let (len, rig, number) = (1 + pick(4), &mut rigs[pick(3)], step as u32);
            let [to, from] = [(); 2].map(|()| pick(WORDS - len + 1)).map(|at| at..at + len);
            let carve = |range: &Range<usize>| -> Buffer<u32> {
                // SAFETY: each part lives for one step, and one that is written overlaps no other.
                unsafe { arena.part_unchecked(range.clone()) }.unwrap()
            };
            let (mut target, source) = (carve(&to), carve(&from));
            let is_disjoint = to.end <= from.start || from.end <= to.start;
            match pick(8) {
                0 => assert_eq!(source.to_vec().unwrap(), model[from], "seed {seed}, step {step}"),
                1 => {
                    rig.queue.fill(&mut target, number).unwrap();
                    model[to].fill(number);
                }
                2 if is_disjoint => {
                    rig.queue.copy(&mut target, &source).unwrap();
                    model.copy_within(from, to.start);
                }
                3 | 4 if is_disjoint => {
                    rig.launch("copy", Grid::items(len), (&mut target, &source));
                    model.copy_within(from, to.start);
                }
                5 => {
                    rig.launch("store", one(), (&mut arena, to.start as u32, number));
                    model[to.start] = number;
                }
                _ => {
                    rig.launch("mix", one(), (&mut target, number));
                    model[to.start] = mixed(model[to.start], [number]);
                }
            }
        }
        assert_eq!(arena.to_vec().unwrap(), model, "seed {seed}");
    }
}
