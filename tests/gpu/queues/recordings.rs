//! Recording once, and replaying many times.

use std::cell::Cell;

use hsa::error::{BufferError, LaunchError};
use hsa::{
    Address, Arguments, Buffer, Error, Grid, GroupMemory, Queue, Recording, ReplayForm, Submit,
};

use super::{mixed, run, value};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, gpu, is_allocated, one, two_gpus};

tests! {
    the_same_calls_run_and_record,
    changes_leave_earlier_replays_alone,
    a_recording_can_be_longer_than_the_ring,
    a_recording_owns_its_buffers_and_its_module,
    replays_are_tracked_on_every_queue,
    many_reads_stay_tracked_over_many_replays,
    hidden_and_aligned_arguments_are_replayed,
    bad_steps_and_changes_are_refused_and_change_nothing,
    a_recorded_buffer_stays_where_it_is,
    a_recording_belongs_to_one_gpu,
    the_same_holds_as_pm4,
}

#[track_caller]
pub fn replay(queue: &mut Queue, recording: &mut Recording) {
    // SAFETY: the launches suit their buffers, which no test borrows across this call.
    unsafe { queue.replay(recording) }.unwrap();
}

thread_local!(static FORM: Cell<ReplayForm> = const { Cell::new(ReplayForm::Aql) });

fn recording(rig: &Rig) -> Recording {
    let mut recording = rig.gpu.recording().unwrap();
    recording.set_form(FORM.get());
    recording
}

fn the_same_holds_as_pm4() {
    super::pm4::skip_without_pm4();
    FORM.set(ReplayForm::Pm4);
    the_same_calls_run_and_record();
    changes_leave_earlier_replays_alone();
    a_recording_can_be_longer_than_the_ring();
    replays_are_tracked_on_every_queue();
    many_reads_stay_tracked_over_many_replays();
    hidden_and_aligned_arguments_are_replayed();
    bad_steps_and_changes_are_refused_and_change_nothing();
    FORM.set(ReplayForm::Aql);
}

fn routine(rig: &Rig, target: &mut impl Submit, [state, log]: &mut [Buffer<u32>; 2]) {
    let (mix, mut spare) = (rig.kernel("mix"), rig.zeros::<u32>(1));
    target.fill(&mut spare, 9).unwrap();
    run(target, &mix, (&mut spare, 1u32));
    target.copy(&mut log.slice_mut(..1).unwrap(), &spare).unwrap();
    target.copy(&mut log.slice_mut(1..2).unwrap(), &[77]).unwrap();
    run(target, &mix, (&mut *state, 2u32));
    target.copy(&mut log.slice_mut(2..).unwrap(), &*state).unwrap();
}

fn the_same_calls_run_and_record() {
    let rig = Rig::new();
    let (mut queue, mut recording) = (rig.gpu.queue().unwrap(), recording(&rig));
    replay(&mut queue, &mut recording);
    let [mut live, mut recorded] = [(); 2].map(|()| [rig.zeros(1), rig.zeros(3)]);
    routine(&rig, &mut recording, &mut recorded);
    assert_eq!((recording.len(), recorded[1].to_vec().unwrap()), (6, vec![0; 3]));
    for _ in 0..3 {
        routine(&rig, &mut queue, &mut live);
        replay(&mut queue, &mut recording);
    }
    for [_, log] in [live, recorded] {
        assert_eq!(log.to_vec().unwrap(), [mixed(9, [1]), 77, mixed(0, [2; 3])]);
    }
}

fn changes_leave_earlier_replays_alone() {
    let mut rig = Rig::new();
    let [mut first, mut second, mut third] = [(); 3].map(|()| rig.zeros::<u32>(2));
    let mut recording = recording(&rig);
    run(&mut recording, &rig.kernel("mix"), (&mut first, 0u32));
    let gate = rig.hold();
    for next in 1..=20u32 {
        recording.set_argument(0, 1, next).unwrap();
        if next == 11 {
            recording.set_argument(0, 0, &mut second).unwrap();
        }
        replay(&mut rig.queue, &mut recording);
    }
    let arguments = (&mut third, &second);
    // SAFETY: it copies two elements.
    unsafe { recording.replace(0).unwrap().launch(&rig.kernel("copy"), Grid::items(2), arguments) }
        .unwrap();
    replay(&mut rig.queue, &mut recording);
    drop(recording);
    assert_error!(second.wait(SHORT), Error::Timeout { .. });
    gate.open();
    let later = mixed(0, 11..=20);
    assert_eq!([&first, &second, &third].map(value), [mixed(0, 1..=10), later, later]);
}

fn a_recording_can_be_longer_than_the_ring() {
    let mut rig = Rig::new();
    let (mut state, mut recording, mix) = (rig.zeros::<u32>(1), recording(&rig), rig.kernel("mix"));
    (0..300u32).for_each(|next| run(&mut recording, &mix, (&mut state, next)));
    replay(&mut rig.queue, &mut recording);
    rig.launch("mix", one(), (&mut state, 5u32));
    recording.set_argument(299, 1, 0u32).unwrap();
    replay(&mut rig.queue, &mut recording);
    assert_eq!(value(&state), mixed(0, (0..300).chain([5]).chain(0..299).chain([0])));
}

/// In its own process, where no other test can be given the addresses.
fn a_recording_owns_its_buffers_and_its_module() {
    Child::new().run(|| {
        let (mut rig, loader) = (Rig::new(), Rig::new());
        rig.gpu.memory_cache().set_enabled(false);
        let (mut out, mut recording) = (rig.zeros::<u32>(1), recording(&rig));
        let [read, declared, replaced] =
            [3u32, 4, 5].map(|value| rig.gpu.upload(&[value]).unwrap());
        let addresses = [&read, &declared, &replaced].map(|buffer| buffer.as_ptr());
        run(&mut recording, &loader.kernel("copy"), (&mut out, &replaced).using(&declared));
        recording.set_argument(0, 1, &read).unwrap();
        drop((read, declared, replaced, loader));
        assert_eq!(addresses.map(is_allocated), [true, true, false]);

        let gate = rig.hold();
        replay(&mut rig.queue, &mut recording);
        drop(recording);
        // The recording's arguments may now lie where the replaced buffer was.
        assert_eq!(addresses.map(is_allocated)[..2], [true, true]);
        gate.open();
        rig.queue.wait(LONG).unwrap();
        assert_eq!((addresses.map(is_allocated), value(&out)), ([false; 3], 3));
    });
}

fn replays_are_tracked_on_every_queue() {
    let (mut first, mut second) = (Rig::new(), Rig::new());
    let (mut state, mut recording) = (first.zeros::<u32>(1), recording(&first));
    run(&mut recording, &first.kernel("nothing"), ().using(&state));
    run(&mut recording, &first.kernel("mix"), (&mut state, 1u32));
    let gate = first.hold();
    for turn in 0..6 {
        replay(if turn % 2 == 0 { &mut first.queue } else { &mut second.queue }, &mut recording);
    }
    assert_error!(state.wait(SHORT), Error::Timeout { .. });
    gate.open();
    assert_eq!(value(&state), mixed(0, [1; 6]));
    state.copy_from(&[2]).unwrap();
    replay(&mut second.queue, &mut recording);
    assert_eq!(value(&state), mixed(2, [1]));
}

/// From its third replay on a queue, a recording records all its reads with one store.
fn many_reads_stay_tracked_over_many_replays() {
    let (mut rig, mut other) = (Rig::new(), Rig::new());
    let (mut out, mut recording) = (rig.zeros::<u32>(12), recording(&rig));
    let mut weights = Vec::from_iter((0..12).map(|_| rig.zeros::<u32>(1)));
    for (index, weight) in weights.iter().enumerate() {
        run(&mut recording, &rig.kernel("copy"), (out.slice_mut(index..=index).unwrap(), weight));
    }
    let mut expected = [0; 12];
    for (index, weight) in weights.iter_mut().enumerate() {
        if index % 4 == 3 {
            std::mem::swap(&mut rig, &mut other);
        }
        (0..3).for_each(|_| replay(&mut rig.queue, &mut recording));
        rig.queue.wait(LONG).unwrap();
        let gate = rig.hold();
        replay(&mut rig.queue, &mut recording);
        // A write waits for the replay that reads, and the next replay waits for the write.
        let writing = other.gated_store(weight, 7);
        let written = other.queue.mark();
        if index % 2 == 0 {
            writing.open();
            assert_error!(written.wait(SHORT), Error::Timeout { .. });
            gate.open();
            assert_eq!(out.to_vec().unwrap(), expected);
            replay(&mut rig.queue, &mut recording);
        } else {
            gate.open();
            replay(&mut rig.queue, &mut recording);
            assert_error!(out.wait(SHORT), Error::Timeout { .. });
            writing.open();
        }
        expected[index] = 7;
        assert_eq!(out.to_vec().unwrap(), expected);
    }
    (0..3).for_each(|_| replay(&mut rig.queue, &mut recording));
    rig.queue.wait(LONG).unwrap();
    let _gate = rig.hold();
    replay(&mut rig.queue, &mut recording);
    drop(recording);
    assert_error!(weights[0].wait_idle(SHORT), Error::Timeout { .. });
}

fn hidden_and_aligned_arguments_are_replayed() {
    fn calls(rig: &Rig, target: &mut impl Submit) -> [Buffer<u32>; 3] {
        let (mut hidden, mut offsets) = (rig.zeros::<u32>(17), rig.zeros::<u32>(2));
        let mut values = rig.gpu.upload(&[1u32, 2, 3, 4]).unwrap();
        let grid = Grid::items([5, 3]).workgroup([2, 2]);
        // SAFETY: the buffers suit the kernels, and every work-item of `hidden` stores the same.
        unsafe {
            target.launch(&rig.kernel("hidden"), grid, (&mut hidden,)).unwrap();
            let arguments = (&mut values, GroupMemory(16));
            target.launch(&rig.kernel("reverse"), Grid::items(4), arguments).unwrap();
        }
        for index in 0..2u32 {
            run(target, &rig.kernel("misalignment"), (&mut offsets, index, 255u32, [7u32; 64]));
        }
        [hidden, values, offsets]
    }
    let rig = Rig::new();
    let (mut queue, mut recording) = (rig.gpu.queue().unwrap(), recording(&rig));
    let (live, recorded) = (calls(&rig, &mut queue), calls(&rig, &mut recording));
    replay(&mut queue, &mut recording);
    let [live, recorded] = [live, recorded].map(|all| all.map(|buffer| buffer.to_vec().unwrap()));
    assert_eq!((&recorded[0][..6], &recorded[0][10..16]), (&live[0][..6], &live[0][10..16]));
    assert_eq!(recorded[1..], [vec![4, 3, 2, 1], vec![7, 7]]);
}

fn bad_steps_and_changes_are_refused_and_change_nothing() {
    let mut rig = Rig::new();
    let (mut state, mut recording, mix) = (rig.zeros::<u32>(1), recording(&rig), rig.kernel("mix"));
    recording.fill(&mut state, 1).unwrap();
    run(&mut recording, &mix, (&mut state, 2u32));

    // SAFETY: these are refused.
    unsafe {
        assert_error!(recording.launch(&mix, one(), (&mut state,)), Error::Launch { .. }, "mix");
        let mut place = recording.replace(1).unwrap();
        assert_error!(place.launch(&mix, Grid::items(0), (&mut state, 1u32)), Error::Launch { .. });
    }
    assert_error!(recording.copy(&mut state, &[1, 2]), Error::Buffer(_), "2 elements to 1");
    assert_error!(recording.set_argument(0, 0, 1u32), Error::NoStep { .. }, "not a launch");
    assert_error!(recording.set_argument(2, 0, 1u32), Error::NoStep { .. }, "has 2 steps");
    assert_error!(recording.replace(2).map(drop), Error::NoStep { step: 2, .. });
    assert_error!(recording.set_argument(1, 1, 1u64), Error::Launch { .. }, "argument 1");
    assert_error!(recording.set_argument(1, 1, Address::NULL), Error::Launch { .. });
    assert_error!(recording.set_argument(1, 2, 1u32), Error::Launch { .. });
    replay(&mut rig.queue, &mut recording);
    assert_eq!((recording.len(), value(&state)), (2, mixed(1, [2])));
}

fn a_recorded_buffer_stays_where_it_is() {
    let gpu = gpu();
    let (mut pinned, mut recording) =
        (gpu.allocator().pin(vec![0u32]).unwrap(), gpu.recording().unwrap());
    recording.fill(&mut pinned, 4).unwrap();
    let refused = pinned.unpin::<Vec<u32>>().unwrap_err();
    assert!(matches!(refused.error(), Error::Buffer(BufferError::Recorded)));
    replay(&mut gpu.queue().unwrap(), &mut recording);
    drop(recording);
    assert_eq!(refused.into_value().unpin::<Vec<u32>>().unwrap(), [4]);
}

fn a_recording_belongs_to_one_gpu() {
    let [near, mut far] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
    let (mut own, mut foreign) = (near.zeros::<u32>(1), far.zeros::<u32>(1));
    let mut recording = recording(&near);
    run(&mut recording, &near.kernel("mix"), (&mut own, 1u32));
    assert_error!(own.grant(&far.gpu), Error::Buffer(BufferError::Recorded));
    assert_error!(
        recording.set_argument(0, 0, &mut foreign),
        Error::Launch { problem, .. } if matches!(**problem, LaunchError::ForeignBuffer { .. })
    );
    // SAFETY: it is refused.
    let replayed = unsafe { far.queue.replay(&mut recording) };
    assert_error!(replayed, Error::ForeignRecording { .. }, near.gpu.to_string());
}
