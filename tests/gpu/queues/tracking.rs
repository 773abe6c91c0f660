//! What a launch leaves in usage records, when queues are many, come and go, or refuse it.

use hsa::error::LaunchError;
use hsa::{ArgumentForm, ArgumentWriter, Arguments, Buffer, Error, LaunchOptions, Submit};

use super::{mixed, packet, packets_of, packets_so_far, value};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, assert_packets, one};

tests! {
    more_queues_than_slots_keep_their_order,
    a_new_queue_inherits_nothing_from_a_dropped_one,
    a_failed_queues_write_stays_on_record_when_its_slot_is_taken,
    weights_that_many_queues_read_take_no_further_fences,
    a_refused_launch_records_nothing,
    a_launch_that_needs_failed_work_records_nothing,
    a_raised_timeline_finishes_nothing_and_takes_nothing_back,
    a_full_queue_refuses_a_bad_launch_at_once,
    a_runtimes_own_arguments_are_checked_and_tracked,
}

/// A usage record has eight slots.
const MANY: usize = 11;

fn more_queues_than_slots_keep_their_order() {
    let mut rigs = [(); MANY].map(|()| Rig::new());
    let mut state = rigs[0].zeros::<u32>(1);
    let mut copies = [(); MANY].map(|()| rigs[0].zeros::<u32>(1));
    for round in 0..MANY {
        // Each queue in its turn is the slow reader that the writer must not overtake.
        let gate = rigs[round].hold();
        for (rig, copy) in rigs.iter_mut().zip(&mut copies) {
            rig.launch("copy", one(), (copy, &state));
        }
        let writer = &mut rigs[(round + 3) % MANY];
        writer.launch("mix", one(), (&mut state, round as u32));
        assert_error!(writer.queue.wait(SHORT / 10), Error::Timeout { .. });
        gate.open();
        assert_eq!(copies.each_ref().map(value), [mixed(0, 0..round as u32); MANY]);
    }
}

/// In a process of its own, the new queue gets the id and the slot of the dropped one.
fn a_new_queue_inherits_nothing_from_a_dropped_one() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let [mut written, mut other] = [(); 2].map(|()| rig.zeros::<u32>(1));
        for round in 0..3 {
            rig.launch("mix", one(), (&mut written, round));
            rig.queue.wait(LONG).unwrap();
            drop(rig);
            rig = Rig::new();
            let gate = rig.gated_store(&mut other, round);
            written.wait_idle(SHORT).unwrap();
            assert_error!(other.wait(SHORT), Error::Timeout { .. });
            gate.open();
            assert_eq!(value(&other), round);
        }
        assert_eq!(value(&written), mixed(0, 0..3));
    });
}

fn a_failed_queues_write_stays_on_record_when_its_slot_is_taken() {
    Child::faulting().run(|| {
        let mut doomed = Rig::new();
        let (read, mut out) = (doomed.gpu.upload(&[5u32]).unwrap(), doomed.zeros::<u32>(1));
        let gate = doomed.hold();
        doomed.launch("trap", one(), ());
        doomed.launch("copy", one(), (&mut out, &read));
        gate.open();
        assert_error!(doomed.queue.wait(LONG), Error::Failed { .. });
        drop(doomed);

        let mut rig = Rig::new();
        let mut copy = rig.zeros::<u32>(1);
        rig.launch("copy", one(), (&mut copy, &read));
        assert_eq!(value(&copy), 5);
        read.wait_idle(LONG).unwrap();
        assert_error!(out.wait(LONG), Error::Failed { .. });
    });
}

fn weights_that_many_queues_read_take_no_further_fences() {
    let (mut rig, mut other) = (Rig::new(), Rig::new());
    let weights = [(); 3].map(|()| rig.zeros::<u32>(1));
    let [mut out, mut others_out] = [(); 2].map(|()| rig.zeros::<u32>(1));
    let step = |rig: &mut Rig, out: &mut Buffer<u32>| {
        weights.iter().for_each(|weight| rig.launch("copy", one(), (&mut *out, weight)));
    };
    step(&mut rig, &mut out);
    step(&mut other, &mut others_out);
    let packets = packets_of(&mut rig, |rig| step(rig, &mut out));
    assert_packets(&packets, &["launch system agent", "launch agent agent", "launch agent agent"]);
}

/// Its first argument is good, and would otherwise be spoiled by what the queue has before it.
fn a_refused_launch_records_nothing() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(1);
    rig.launch("store", one(), (&mut out, 0u32, 1u32));
    rig.queue.wait(LONG).unwrap();
    let packets = packets_of(&mut rig, |rig| {
        assert_error!(rig.try_launch("store", one(), (&mut out, 0u32, 2u64)), Error::Launch { .. });
        out.wait_idle(SHORT).unwrap();
        rig.queue.completion();
    });
    assert!(packets.is_empty(), "{packets:?}");
}

fn a_launch_that_needs_failed_work_records_nothing() {
    Child::faulting().run(|| {
        let (mut doomed, mut rig) = (Rig::new(), Rig::new());
        let [mut lost, mut used, mut fresh] = [(); 3].map(|()| rig.zeros::<u32>(1));
        let gate = doomed.hold();
        doomed.launch("trap", one(), ());
        doomed.launch("store", one(), (&mut lost, 0u32, 1u32));
        gate.open();
        assert_error!(doomed.queue.wait(LONG), Error::Failed { .. });

        rig.launch("store", one(), (&mut used, 0u32, 1u32));
        rig.queue.wait(LONG).unwrap();
        let _gate = rig.hold();
        for good in [&mut used, &mut fresh] {
            assert_error!(rig.try_launch("copy", one(), (&mut *good, &lost)), Error::Failed { .. });
            assert_error!(rig.try_launch("copy", one(), (&mut lost, &*good)), Error::Failed { .. });
            good.wait_idle(SHORT).unwrap();
        }
    });
}

/// A profiler adds to the completion signal of each launch that it traces, and later subtracts.
fn a_raised_timeline_finishes_nothing_and_takes_nothing_back() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        rig.launch("nothing", one(), ());
        let done = rig.queue.completion();
        done.wait(LONG).unwrap();
        let gate = rig.hold();
        let held = rig.queue.completion();
        let timeline = packet(&rig.queue, packets_so_far(&rig.queue) - 1).completion_signal;
        // SAFETY: the queue keeps its timeline's signal.
        let add = |n| unsafe { rig.gpu.instance().api().hsa_signal_add_screlease(timeline, n) };
        add(1000);
        assert!(done.poll().unwrap() && !held.poll().unwrap());
        add(-1000);
        gate.open();
        held.wait(LONG).unwrap();
    });
}

fn a_full_queue_refuses_a_bad_launch_at_once() {
    let mut rig = Rig::new();
    let (kernel, _gate) = (rig.kernel("nothing"), rig.hold());
    let options = LaunchOptions::new().non_blocking();
    // SAFETY: the kernel does nothing.
    while unsafe { rig.queue.launch_with(&kernel, one(), (), options) }.is_ok() {}
    assert_error!(rig.try_launch("nothing", one(), (1u32,)), Error::Launch { .. });
}

/// The arguments of `store`. It says that it has three, and stops after `puts`.
struct Store<'a> {
    out: &'a mut Buffer<u32>,
    puts: usize,
    withdraws: bool,
}

// SAFETY: it borrows the buffer, and only writes arguments.
unsafe impl Arguments for Store<'_> {
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Separate(3)
    }

    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        writer.put(&self.out)?;
        [0u32, 6, 7][..self.puts - 1].iter().try_for_each(|word| writer.put(word))?;
        if self.withdraws { Err(LaunchError::Withdrawn.into()) } else { Ok(()) }
    }
}

fn a_runtimes_own_arguments_are_checked_and_tracked() {
    let mut rig = Rig::new();
    let (mut out, gate) = (rig.zeros::<u32>(1), rig.hold());
    let mut launch =
        |puts, withdraws| rig.try_launch("store", one(), Store { out: &mut out, puts, withdraws });
    assert_error!(launch(2, false), Error::Launch { .. }, "3 arguments, not 2");
    assert_error!(launch(4, false), Error::Launch { .. }, "argument 3");
    assert_error!(launch(3, true), Error::Launch { .. }, "withdrawn");
    launch(3, false).unwrap();
    assert_error!(out.wait(SHORT), Error::Timeout { .. });
    gate.open();
    assert_eq!(value(&out), 6);
}
