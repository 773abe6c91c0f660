//! A PM4 dispatch starts its waves from the registers alone.

use std::mem;

use hsa::Status;

use super::stream::{COUNTS_THREADS, ENABLE, PARTIAL_GROUPS, START_AT_0, halves};
use super::{Rig, assert_refused, words};
use crate::bench::{assert_pending, poll, submit};
use crate::child::Child;
use crate::client::alone;
use crate::events::{Event, event_after};
use crate::harness::skip;
use crate::memory::{Address, device_page};
use crate::queue_errors::assert_stops_queue;
use crate::rig::gpus;

tests! {
    the_initiator_shapes_the_grid,
    group_memory_comes_in_granules,
    scratch_memory_comes_from_its_registers,
    preloaded_arguments_come_from_user_data,
    a_register_of_an_earlier_buffer_is_refused,
    a_register_of_the_driver_is_refused,
    a_trap_stops_the_queue,
    a_trap_needs_its_handler,
    a_fault_stops_the_gpu,
    an_injection_knows_the_kernel,
}

fn the_initiator_shapes_the_grid() {
    alone(|| {
        let mut rig = Rig::new();
        // The work-items of the first three workgroups of two rows.
        let mut counts = |bits: u32, dimensions: [u32; 3]| {
            let out = rig.bench.fine();
            let mut launch = rig.launch("count", &[out], &[]);
            launch.initiator = launch.initiator & !(ENABLE | START_AT_0) | bits;
            (launch.threads, launch.dimensions) =
                ([3 << 16 | 40, 1 << 16 | 2, 1 << 16 | 1], dimensions);
            let start = if bits & COUNTS_THREADS == 0 { 1 } else { 0 };
            rig.run(rig.stream().set(0x204, &[start, 0, 0]).launch(&launch).drain());
            [words(out, 3), words(out.plus(32), 3)].concat()
        };
        assert_eq!(counts(ENABLE | START_AT_0, [2, 2, 1]), [80, 80, 0, 80, 80, 0]);
        assert_eq!(counts(ENABLE, [3, 1, 1]), [0, 80, 80, 0, 0, 0]);
        assert_eq!(counts(ENABLE | START_AT_0 | PARTIAL_GROUPS, [2, 2, 1]), [80, 6, 0, 40, 3, 0]);
        assert_eq!(counts(ENABLE | COUNTS_THREADS, [85, 3, 1]), [80, 80, 10, 40, 40, 5]);
        assert_eq!(counts(ENABLE | START_AT_0, [2, 0, 1]), [0; 6]);
        assert_eq!(counts(START_AT_0, [2, 2, 1]), [0; 6]);
    });
}

fn group_memory_comes_in_granules() {
    alone(|| {
        let mut rig = Rig::new();
        let granule = if rig.chip.version == 90500 { 1280 } else { 512 };
        let found = [4 * granule - 4, 4 * granule].map(|address| {
            let out = rig.bench.fine();
            let mut launch = rig.launch("through_group", &[out], &[address]);
            launch.resources[1] |= 4 << 15;
            rig.run(rig.stream().launch(&launch).drain());
            out.read()
        });
        assert_eq!(found, [7, 0]);
    });
}

fn scratch_memory_comes_from_its_registers() {
    alone(|| {
        let mut rig = Rig::new();
        if !rig.chip.is_mi300_or_later() && rig.chip.generation() < 11 {
            skip("no register says where this GPU's scratch memory is");
        }
        let (out, base) = (rig.bench.fine(), Address(device_page(&rig.bench.gpu).0 >> 8));
        let launch = rig.launch("through_scratch", &[out], &[31]);
        // A unit gives each lane 16 bytes on gfx9, and 8 in a wave of 32.
        let [enough, too_little] = [20, 1].map(|units: u32| {
            let mut stream = rig.stream();
            stream.set(0x210, &halves(base)).set(0x218, &[units << 12 | 1]);
            rig.packet(stream.launch(&launch).drain())
        });
        assert_stops_queue(&mut rig.bench, enough, too_little, Status::MEMORY_APERTURE_VIOLATION);
        assert_eq!(out.read(), 7);
    });
}

fn preloaded_arguments_come_from_user_data() {
    alone(|| {
        let mut rig = Rig::compiled_with(&["-mllvm", "-amdgpu-kernarg-preload-count=1"]);
        if !rig.chip.is_mi300_or_later() {
            skip("only MI300 and its successors preload arguments");
        }
        let [in_memory, in_registers] = [(); 2].map(|()| rig.bench.fine());
        let mut launch = rig.launch("count", &[in_memory], &[]);
        let at = launch.user_data.windows(2).position(|pair| pair == halves(in_memory)).unwrap();
        launch.user_data[at..][..2].copy_from_slice(&halves(in_registers));
        rig.run(rig.stream().launch(&launch).drain());
        assert_eq!([in_memory.read(), in_registers.read()], [0, 1]);
    });
}

fn a_register_of_an_earlier_buffer_is_refused() {
    let output = Child::new().output(|| {
        let mut rig = Rig::new();
        let launch = rig.launch("count", &[rig.bench.fine()], &[]);
        rig.run(rig.stream().launch(&launch).drain());
        rig.run(rig.stream().bind(&launch).set(0x207, &[1]).dispatch(&launch).drain());
    });
    assert_refused(&output, "COMPUTE_NUM_THREAD_Y, which this buffer has not set");
}

fn a_register_of_the_driver_is_refused() {
    let output = Child::new().output(|| {
        let mut rig = Rig::new();
        rig.run(rig.stream().set(0x213, &[0, 0]));
    });
    assert_refused(&output, "register 0x214 is not one that a dispatch sets");
}

fn a_trap_stops_the_queue() {
    alone(|| {
        let mut rig = Rig::new();
        let launches =
            [rig.launch("count", &[rig.bench.fine()], &[]), rig.launch("trap", &[], &[])];
        let [good, trap] = launches.map(|launch| rig.packet(rig.stream().launch(&launch).drain()));
        assert_stops_queue(&mut rig.bench, good, trap, Status::EXCEPTION);
    });
}

fn a_trap_needs_its_handler() {
    let output = Child::new().output(|| {
        let mut rig = Rig::new();
        if rig.chip.generation() >= 12 {
            skip("gfx12 has no bit for it");
        }
        let mut launch = rig.launch("trap", &[], &[]);
        launch.resources[1] &= !(1 << 6);
        rig.run(rig.stream().launch(&launch).drain());
    });
    assert_refused(
        &output,
        "kernel trap has trapped, but its PM4 dispatch left TRAP_PRESENT clear",
    );
}

fn a_fault_stops_the_gpu() {
    alone(|| {
        let mut rig = Rig::new();
        let launch = rig.launch("count", &[Address(0x5000)], &[]);
        let packet = rig.packet(rig.stream().launch(&launch).drain());
        let (event, done) = event_after(|| submit(&mut rig.bench.queue, &[packet]));
        assert!(matches!(event, Event::Fault { address: Address(0x5000), .. }), "{event:?}");
        assert_pending(&done);
        // Cleaning up may need the GPU, which has stopped.
        mem::forget(rig);
    });
}

fn an_injection_knows_the_kernel() {
    let injections = (0..gpus().len()).map(|gpu| format!("--inject={gpu}=trap@count"));
    let injections: Vec<_> = injections.collect();
    Child::simulated(&Vec::from_iter(injections.iter().map(String::as_str))).run(|| {
        let mut rig = Rig::new();
        let launch = rig.launch("count", &[rig.bench.fine()], &[]);
        let packet = rig.packet(rig.stream().launch(&launch).drain());
        let never = submit(&mut rig.bench.queue, &[packet]);
        assert_eq!(poll(|| rig.bench.queue.fault()?.status()), Status::EXCEPTION);
        assert_pending(&never);
        drop(rig);
    });
}
