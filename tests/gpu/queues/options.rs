//! Independent launches, chosen fences, launches that do not block, and a queue's own options.

use hsa::aql::Scope;
use hsa::{Arguments, Error, Kernel, LaunchOptions, Priority, QueueOptions, Submit};

use super::{mixed, packets_of, run, value};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, assert_packets, gpu, one};

tests! {
    independent_launches_overlap_unless_their_ranges_conflict,
    independent_launches_give_the_results_of_ordered_ones,
    an_independent_launch_passes_one_that_waits,
    independent_launches_do_not_overlap_across_a_completion,
    fences_can_be_chosen_and_are_widened_where_needed,
    a_launch_that_must_not_block_says_what_to_wait_for,
    a_queue_has_its_own_timeout_or_else_its_gpus,
    priority_and_compute_units_are_set_at_creation,
}

const INDEPENDENT: LaunchOptions = LaunchOptions::new().independent();

pub fn run_with(
    target: &mut impl Submit,
    kernel: &Kernel,
    arguments: impl Arguments,
    options: LaunchOptions,
) {
    // SAFETY: each test sizes its buffers for one work-item, and uses no other memory.
    unsafe { target.launch_with(kernel, one(), arguments, options) }.unwrap();
}

/// The same calls on a queue and in a recording must give the same packets.
fn overlapping(rig: &Rig, target: &mut impl Submit, buffers: &mut [hsa::Buffer<u32>; 2]) {
    let ([wide, input], copy) = (buffers, rig.kernel("copy"));
    let mut to_cell = |target: &mut _, cell: usize, options| {
        run_with(target, &copy, (wide.slice_mut(cell..=cell).unwrap(), &*input), options)
    };
    to_cell(target, 0, LaunchOptions::new());
    [1, 2, 0, 2, 3].into_iter().for_each(|cell| to_cell(target, cell, INDEPENDENT));
    to_cell(target, 4, LaunchOptions::new());
    to_cell(target, 5, INDEPENDENT);
    run_with(target, &rig.kernel("mix"), (input, 1u32), INDEPENDENT);
}

fn independent_launches_overlap_unless_their_ranges_conflict() {
    let (mut rig, kernels) = (Rig::new(), Rig::new());
    let mut buffers = [rig.zeros::<u32>(6), rig.zeros(1)];
    let mut recording = rig.gpu.recording().unwrap();
    overlapping(&kernels, &mut recording, &mut buffers);
    let live = packets_of(&mut rig, |rig| overlapping(&kernels, &mut rig.queue, &mut buffers));
    // SAFETY: nothing borrows the buffers.
    let replayed = packets_of(&mut rig, |rig| unsafe { rig.queue.replay(&mut recording) }.unwrap());

    let kinds = Vec::from_iter(live.iter().map(|packet| packet.split_once(' ').unwrap().0));
    assert_eq!(
        kinds.join(" "),
        "launch launch overlap overlap launch overlap launch launch launch"
    );
    assert_eq!(replayed, live);
}

fn independent_launches_give_the_results_of_ordered_ones() {
    let mut rig = Rig::new();
    let (mut cells, mut expected, mix) = (rig.zeros::<u32>(8), [0; 8], rig.kernel("mix"));
    for value in crate::rig::noise_words(400) {
        let cell = value as usize % 8;
        run_with(&mut rig.queue, &mix, (cells.slice_mut(cell..=cell).unwrap(), value), INDEPENDENT);
        expected[cell] = mixed(expected[cell], [value]);
    }
    assert_eq!(cells.to_vec().unwrap(), expected);
}

/// Hardware need not overlap them, and the simulator does.
fn an_independent_launch_passes_one_that_waits() {
    crate::harness::machine();
    let mut rig = Rig::new();
    let (mut out, gate) = (rig.zeros::<u32>(1), rig.host_zeros(1));
    let (gated, store) = (rig.kernel("gated_store"), rig.kernel("store"));
    let address = hsa::Address::from(gate.as_ptr());
    run_with(&mut rig.queue, &gated, (&mut out, address, 4u32), INDEPENDENT);
    run_with(&mut rig.queue, &store, (address, 0u32, 1u32), INDEPENDENT);
    assert_eq!(value(&out), 4);
}

/// The sixteenth launch closes its epoch by itself, so a completion there adds no packet.
fn independent_launches_do_not_overlap_across_a_completion() {
    let mut rig = Rig::new();
    let nothing = rig.kernel("nothing");
    let packets = packets_of(&mut rig, |Rig { queue, .. }| {
        (0..17).for_each(|_| run_with(queue, &nothing, (), INDEPENDENT));
    });
    let around = ["overlap agent agent", "launch agent system signal", "launch system agent"];
    assert_packets(&packets[14..], &around);
}

fn fences_can_be_chosen_and_are_widened_where_needed() {
    let mut rig = Rig::new();
    let ([mut first, mut second], mix) = ([(); 2].map(|()| rig.zeros::<u32>(1)), rig.kernel("mix"));
    let nothing = rig.kernel("nothing");
    let with = |acquire, release| LaunchOptions::new().acquire(acquire).release(release);
    let packets = packets_of(&mut rig, |Rig { queue, .. }| {
        run(queue, &mix, (&mut first, 1u32));
        run_with(queue, &mix, (&mut first, 2u32), with(Scope::System, Scope::System));
        run_with(queue, &nothing, (), with(Scope::None, Scope::None));
        run_with(queue, &mix, (&mut second, 3u32), with(Scope::None, Scope::None));
        run(queue, &mix, (&mut first, 4u32));
    });
    let fences = ["system agent", "system system", "none none", "system none", "agent agent"];
    assert_packets(&packets, &fences.map(|fences| format!("launch {fences}")));
    assert_eq!([&first, &second].map(value), [mixed(0, [1, 2, 4]), 3]);
}

fn a_launch_that_must_not_block_says_what_to_wait_for() {
    let mut rig = Rig::new();
    let (mut state, mix) = (rig.zeros::<u32>(1), rig.kernel("mix"));
    let (mut gate, mut refusals) = (Some(rig.hold()), 0);
    for next in 0..300u32 {
        let at_once = LaunchOptions::new().non_blocking();
        while let Err(error) =
            // SAFETY: it writes one element.
            unsafe { rig.queue.launch_with(&mix, one(), (&mut state, next), at_once) }
        {
            assert!(error.to_string().ends_with(&format!("on {} is full", rig.gpu)));
            let Error::QueueFull { until, .. } = error else { panic!("{error}") };
            if let Some(gate) = gate.take() {
                assert!(next == 61 && !until.is_finished());
                gate.open();
            }
            until.wait(LONG).unwrap();
            refusals += 1;
        }
    }
    assert!(refusals > 0);
    assert_eq!(value(&state), mixed(0, 0..300));
}

fn a_queue_has_its_own_timeout_or_else_its_gpus() {
    let (mut rig, small) = (Rig::new(), QueueOptions::new().slots(64));
    for (gpu, options) in
        [(gpu().with_timeout(SHORT), small.clone()), (gpu(), small.timeout(SHORT))]
    {
        rig.queue = gpu.queue_with(&options).unwrap();
        let _gate = rig.hold();
        let error = (0..64).find_map(|_| rig.try_launch("nothing", one(), ()).err());
        assert!(
            matches!(error, Some(Error::Timeout { waited, .. }) if waited < LONG / 2),
            "{error:?}"
        );
    }
}

fn priority_and_compute_units_are_set_at_creation() {
    let output = Child::simulated(&["--trace"]).output(|| {
        let mut rig = Rig::new();
        let options = QueueOptions::new().priority(Priority::High).compute_unit_mask(&[0xffff]);
        rig.queue = rig.gpu.queue_with(&options).unwrap();
        let mut out = rig.zeros::<u32>(1);
        rig.launch("store", one(), (&mut out, 0u32, 2u32));
        assert_eq!(value(&out), 2);
        assert!(gpu().queue_with(&QueueOptions::new().compute_unit_mask(&[0])).is_err());
    });
    let trace = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{trace}");
    assert!(trace.contains("priority=1") && trace.contains("mask=[0xffff"), "{trace}");
}
