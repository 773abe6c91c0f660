//! Recordings that replay as PM4, and what makes them fall back to AQL.

use hsa::{AqlReason, Buffer, Error, Gpu, Grid, Recording, ReplayForm, Submit};

use super::recordings::replay;
use super::{assert_trapped, forms, mixed, packets_of, run, value};
use crate::child::Child;
use crate::harness::skip;
use crate::hostcall::Console;
use crate::kernels;
use crate::rig::{LONG, Rig, gpu, one};

tests! {
    a_long_replay_is_one_packet,
    changes_patch_the_buffer_also_while_a_replay_runs,
    partial_workgroups_and_the_queues_address_reach_the_kernel,
    what_pm4_cannot_do_runs_as_aql_in_the_same_replay,
    a_trace_and_debug_mode_see_each_launch,
    a_trap_is_named_and_the_recording_runs_again,
    the_environment_chooses_the_form,
    a_wrong_form_in_the_environment_is_named,
    a_profiler_keeps_replays_in_aql,
    a_gpu_that_fails_the_check_gets_aql,
    a_gpu_without_commands_gets_aql,
}

pub fn has_pm4(gpu: &Gpu) -> bool {
    let name = gpu.name().unwrap();
    ["gfx942", "gfx950", "gfx11", "gfx120"].iter().any(|family| name.starts_with(family))
}

pub fn skip_without_pm4() {
    if !has_pm4(&gpu()) {
        skip("the library has no PM4 commands for this GPU");
    }
}

/// A recording that mixes `0..count` into its buffer.
fn mixing(rig: &Rig, count: u32) -> (Recording, Buffer<u32>) {
    let (mut recording, mut state, mix) =
        (rig.gpu.recording().unwrap(), rig.zeros(1), rig.kernel("mix"));
    (0..count).for_each(|next| run(&mut recording, &mix, (&mut state, next)));
    (recording, state)
}

fn mixing_as_pm4(count: u32) -> (Rig, Recording, Buffer<u32>) {
    skip_without_pm4();
    let rig = Rig::new();
    let (mut recording, state) = mixing(&rig, count);
    recording.set_form(ReplayForm::Pm4);
    (rig, recording, state)
}

fn a_long_replay_is_one_packet() {
    let (mut rig, mut recording, state) = mixing_as_pm4(320);
    assert_eq!(recording.why_aql(319).unwrap(), None);
    assert_error!(recording.why_aql(320), Error::NoStep { .. });
    replay(&mut rig.queue, &mut recording);
    let packets = packets_of(&mut rig, |rig| replay(&mut rig.queue, &mut recording));
    assert_eq!(packets, ["0x100 system agent"]);
    assert_eq!(value(&state), mixed(0, (0..320).chain(0..320)));
}

fn changes_patch_the_buffer_also_while_a_replay_runs() {
    let (mut rig, mut recording, mut state) = mixing_as_pm4(3);
    let (copy, ones, mut out) =
        (rig.kernel("copy"), rig.gpu.filled(24, 1u32).unwrap(), rig.zeros(24));
    run(&mut recording, &copy, (&mut out, &ones));
    let mut expected = 0;
    for is_held in [false, true, false] {
        state.copy_from(&[expected]).unwrap();
        out.fill(0).unwrap();
        let gate = is_held.then(|| rig.hold());
        for next in 1..=8u32 {
            recording.set_argument(next as usize % 2, 1, next).unwrap();
            recording.set_argument(1 - next as usize % 2, 1, 7u32).unwrap();
            let grid = Grid::groups(next as usize, 3);
            // SAFETY: the grid has at most 24 work-items.
            unsafe { recording.replace(3).unwrap().launch(&copy, grid, (&mut out, &ones)) }
                .unwrap();
            replay(&mut rig.queue, &mut recording);
            expected = mixed(expected, if next % 2 == 0 { [next, 7, 2] } else { [7, next, 2] });
            if !is_held {
                assert_eq!(out.to_vec().unwrap().iter().sum::<u32>(), 3 * next);
            }
        }
        drop(gate);
        assert_eq!(value(&state), expected);
    }
}

fn partial_workgroups_and_the_queues_address_reach_the_kernel() {
    let (mut rig, mut recording, _) = mixing_as_pm4(0);
    let (mut cells, mut address) = (rig.zeros::<u32>(5 * 3 * 2), rig.zeros::<u64>(1));
    let grid = Grid::items([5, 3, 2]).workgroup([2, 2, 1]);
    // SAFETY: the buffer has a cell for each work-item.
    unsafe { recording.launch(&rig.kernel("coordinates"), grid, (&mut cells, 2u32, 2u32, 1u32)) }
        .unwrap();
    let see_queue = forms::RECIPES[0].load(&rig.gpu).kernel("see_queue").unwrap();
    run(&mut recording, &see_queue, (&mut address,));
    assert_eq!([0, 1].map(|step| recording.why_aql(step).unwrap()), [None, None]);
    let mut other = rig.gpu.queue().unwrap();
    for queue in [&mut other, &mut rig.queue] {
        replay(queue, &mut recording);
        assert_eq!(address.to_vec().unwrap(), [queue.raw() as u64]);
    }
    let cell = |n: u32| 2 * ((n % 5) | (n / 5 % 3) << 8 | (n / 15) << 16 | 1 << 24);
    assert_eq!(cells.to_vec().unwrap(), Vec::from_iter((0..30).map(cell)));
}

fn what_pm4_cannot_do_runs_as_aql_in_the_same_replay() {
    let (mut rig, mut recording, mut state) = mixing_as_pm4(2);
    let spill = forms::RECIPES[0].load(&rig.gpu).kernel("spill").unwrap();
    let print = kernels::load_printf(&rig.gpu).unwrap().kernel("print_four_letters").unwrap();
    run(&mut recording, &spill, (&mut state, 3u32));
    run(&mut recording, &print, ());
    recording.call(Result::unwrap);
    run(&mut recording, &rig.kernel("mix"), (&mut state, 5u32));
    use AqlReason::*;
    let reasons = [1, 2, 3, 4, 5].map(|step| recording.why_aql(step).unwrap());
    assert_eq!(reasons, [None, Some(Scratch), Some(HostService), Some(NotALaunch), None]);
    let console = Console::new();
    replay(&mut rig.queue, &mut recording);
    rig.queue.wait(LONG).unwrap();
    assert_eq!(
        (value(&state), console.lines()),
        (mixed(mixed(0, 0..2) + 1, [5]), vec!["four".into()])
    );
}

fn a_trace_and_debug_mode_see_each_launch() {
    Child::new().run(|| {
        let (mut rig, mut recording, state) = mixing_as_pm4(3);
        replay(&mut rig.queue, &mut recording);
        rig.queue.wait(LONG).unwrap();
        let mut trace = rig.gpu.start_trace().unwrap();
        assert_eq!(recording.why_aql(0).unwrap(), Some(AqlReason::Trace));
        replay(&mut rig.queue, &mut recording);
        assert_eq!(trace.finish(LONG).unwrap().spans().len(), 3);
        drop(trace);
        assert_eq!(recording.why_aql(0).unwrap(), None);
        let mut debugging = rig.gpu.queue_with(&hsa::QueueOptions::new().debug_mode()).unwrap();
        replay(&mut debugging, &mut recording);
        assert!(super::packets_so_far(&debugging) >= 3);
        replay(&mut rig.queue, &mut recording);
        assert_eq!(value(&state), mixed(0, [0, 1, 2].repeat(4)));
    });
}

fn a_trap_is_named_and_the_recording_runs_again() {
    Child::faulting().run(|| {
        let (mut rig, mut recording, mut state) = mixing_as_pm4(4);
        run(&mut recording.replace(2).unwrap(), &rig.kernel("trap"), ());
        replay(&mut rig.queue, &mut recording);
        let outcome = rig.queue.wait(LONG);
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains("\"trap\"")));
        assert_trapped(outcome);

        state.fill(1).unwrap();
        run(&mut recording.replace(2).unwrap(), &rig.kernel("nothing"), ());
        replay(&mut rig.gpu.queue().unwrap(), &mut recording);
        assert_eq!((value(&state), recording.why_aql(0).unwrap()), (mixed(1, [0, 1, 3]), None));
    });
}

/// The reason for which a replay, which gives the right result, has run as AQL.
fn reason_of_a_replay() -> Option<AqlReason> {
    let mut rig = Rig::new();
    let (mut recording, state) = mixing(&rig, 5);
    replay(&mut rig.queue, &mut recording);
    assert_eq!(value(&state), mixed(0, 0..5));
    recording.why_aql(0).unwrap()
}

fn asking_for_pm4(child: Child) -> Child {
    skip_without_pm4();
    child.env("HSA_DRIVER_REPLAY", "pm4")
}

fn the_environment_chooses_the_form() {
    asking_for_pm4(Child::new()).run(|| {
        assert_eq!(reason_of_a_replay(), None);
        let (mut recording, _) = mixing(&Rig::new(), 1);
        recording.set_form(ReplayForm::Aql);
        assert_eq!(recording.why_aql(0).unwrap(), Some(AqlReason::NotAsked));
    });
}

fn a_wrong_form_in_the_environment_is_named() {
    Child::new().env("HSA_DRIVER_REPLAY", "pm5").run(|| {
        assert_error!(gpu().recording(), Error::Unsupported { .. }, "HSA_DRIVER_REPLAY", "\"pm5\"");
    });
}

fn a_profiler_keeps_replays_in_aql() {
    let child = asking_for_pm4(Child::new()).env("HSA_TOOLS_LIB", "libc.so.6");
    child.run(|| assert_eq!(reason_of_a_replay(), Some(AqlReason::Profiler)));
}

fn a_gpu_that_fails_the_check_gets_aql() {
    let child = Child::simulated(&["--inject", "0=ignored-pm4"]).env("ROCR_VISIBLE_DEVICES", "0");
    asking_for_pm4(child).run(|| {
        let reason = reason_of_a_replay().unwrap().to_string();
        assert!(reason.contains("differ from AQL"), "{reason}");
    });
}

fn a_gpu_without_commands_gets_aql() {
    let mut rig = Rig::new();
    if has_pm4(&rig.gpu) {
        skip("it needs a GPU for which the library has no PM4 commands");
    }
    let (mut recording, mut state) = mixing(&rig, 2);
    recording.set_form(ReplayForm::Pm4);
    replay(&mut rig.queue, &mut recording);
    rig.launch("mix", one(), (&mut state, 2u32));
    assert_eq!(
        (value(&state), recording.why_aql(0).unwrap()),
        (mixed(0, 0..3), Some(AqlReason::Processor))
    );
}
