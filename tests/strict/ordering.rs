//! The read index does not mean completion, and only the barrier bit orders packets.

use std::time::Duration;
use std::{ptr, thread};

use hsa::aql::{KernelDispatch, Packet};

use crate::bench::{Bench, assert_pending, barrier, poll, publish, signal, submit, wait};
use crate::child::Child;
use crate::client::{Conduct, PATIENCE, TRIALS, alone, assert_caught, assert_forgiven, succeeded};
use crate::memory::{Address, allocate, device_pool};
use crate::rig::gpu;

tests! {
    kernargs_are_read_after_the_read_index_passes,
    results_are_written_after_the_read_index_passes,
    a_kernel_that_reads_its_packet_keeps_its_slot,
    packets_without_the_barrier_bit_finish_out_of_order,
    a_barrier_packet_without_the_bit_covers_nothing,
    only_packets_without_the_bit_overlap,
    a_header_must_be_written_last,
    a_full_ring_runs_each_packet_once,
    the_first_packets_overtake_under_every_seed,
    the_seed_decides_the_order,
    a_kind_machine_forgives_each_client,
}

fn kernargs_are_read_after_the_read_index_passes() {
    assert_caught(reuse_kernargs, PATIENCE);
}

fn results_are_written_after_the_read_index_passes() {
    assert_caught(read_the_result, PATIENCE);
}

fn packets_without_the_barrier_bit_finish_out_of_order() {
    assert_caught(chain_kernels, PATIENCE);
}

fn a_barrier_packet_without_the_bit_covers_nothing() {
    assert_caught(separate_kernels, PATIENCE);
}

fn a_kind_machine_forgives_each_client() {
    assert_forgiven(&[
        reuse_kernargs,
        read_the_result,
        chain_kernels,
        separate_kernels,
        write_a_packet,
    ]);
}

/// Returns as soon as the read index has passed every packet.
fn await_read_index(bench: &Bench) {
    // SAFETY: the queue is live.
    let index =
        || unsafe { bench.gpu.api().hsa_queue_load_read_index_scacquire(bench.queue.raw()) };
    poll(|| (index() == bench.queue.next_id()).then_some(()));
}

/// Runs the dispatch, and does `next` when the client takes it for finished.
fn once_finished<T>(
    bench: &mut Bench,
    conduct: Conduct,
    dispatch: KernelDispatch,
    next: impl FnOnce() -> T,
) -> T {
    let done = submit(&mut bench.queue, &[dispatch.into()]);
    match conduct {
        Conduct::Wrong => await_read_index(bench),
        Conduct::Corrected => wait(&done),
    }
    let outcome = next();
    wait(&done);
    outcome
}

fn reuse_kernargs(bench: &mut Bench, conduct: Conduct) -> bool {
    let out = bench.fine();
    let store = bench.dispatch("store", &[out], &[0, 1]);
    let value = Address(store.kernarg_address).plus(12);
    once_finished(bench, conduct, store, || value.write(2));
    out.read() == 1
}

fn read_the_result(bench: &mut Bench, conduct: Conduct) -> bool {
    let out = bench.fine();
    let store = bench.dispatch("store", &[out], &[0, 1]);
    once_finished(bench, conduct, store, || out.read()) == 1
}

/// A producer may write to a slot once the read index has passed it.
fn a_kernel_that_reads_its_packet_keeps_its_slot() {
    const GRID_WIDTH_OFFSET: usize = 12;
    alone(|| {
        let mut bench = Bench::new();
        for _ in 0..TRIALS {
            let out = bench.fine();
            let slot = next_slot(&bench);
            let one = bench.dispatch("coordinates", &[out], &[1, 2, 1]);
            let column =
                KernelDispatch { dimensions: 2, workgroup: [1, 2, 1], grid: [1, 2, 1], ..one };
            let done = submit(&mut bench.queue, &[column.into()]);
            await_read_index(&bench);
            slot.plus(GRID_WIDTH_OFFSET).write(2);
            wait(&done);
            assert_eq!(out.plus(4).read(), 1 << 24 | 1 << 8, "the second row has moved");
        }
    });
}

const STEPS: u32 = 12;

/// Runs kernels that do not commute. The result shows their order.
fn mix(bench: &mut Bench, in_order: bool) -> u32 {
    let state = bench.fine();
    let step = |value| Packet::from(bench.dispatch("mix", &[state], &[value])).barrier(in_order);
    let packets: Vec<_> = (1..=STEPS).map(step).chain([barrier()]).collect();
    bench.run(&packets);
    state.read()
}

fn chain_kernels(bench: &mut Bench, conduct: Conduct) -> bool {
    let expected =
        (1..=STEPS).fold(0u32, |state, value| state.wrapping_mul(31).wrapping_add(value));
    mix(bench, conduct.pick(false, true)) == expected
}

/// Puts a barrier packet between a producer and its consumer.
fn separate_kernels(bench: &mut Bench, conduct: Conduct) -> bool {
    let (middle, out) = (bench.fine(), bench.fine());
    bench.run(&[
        bench.store_packet(middle, 1).barrier(false),
        barrier().barrier(conduct.pick(false, true)),
        bench.copy_packet(out, middle).barrier(false),
        barrier(),
    ]);
    out.read() == 1
}

/// The first kernel runs until its gate opens, and the second would open it.
fn only_packets_without_the_bit_overlap() {
    alone(|| {
        let mut bench = Bench::new();
        for has_bit in [false, true] {
            let (gate, out) = (bench.fine(), bench.fine());
            let held = bench.dispatch("gated_store", &[out, gate], &[1]);
            let opener = bench.store_packet(gate, 1).barrier(has_bit);
            publish(&mut bench.queue, &[Packet::from(held).barrier(false), opener]);
            let done = submit(&mut bench.queue, &[barrier()]);
            if has_bit {
                assert_pending(&done);
                gate.write(1);
            }
            wait(&done);
            assert_eq!(out.read(), 1);
        }
    });
}

fn a_header_must_be_written_last() {
    assert_caught(write_a_packet, PATIENCE);
}

/// The wrong client has a valid header over another packet's body for a while, before its doorbell.
fn write_a_packet(bench: &mut Bench, conduct: Conduct) -> bool {
    const KERNARG_OFFSET: usize = 40;
    let (out, done) = (bench.fine(), signal());
    let [stale, wanted] = [1, 2].map(|value| bench.dispatch("store", &[out], &[0, value]));
    let slot = next_slot(bench);
    let packet = Packet::from(conduct.pick(stale, wanted)).completion(done.raw().handle);
    // SAFETY: the kernel writes only `out`.
    unsafe { bench.queue.push(packet) }.unwrap();
    if conduct == Conduct::Wrong {
        thread::sleep(Duration::from_millis(1));
        slot.plus(KERNARG_OFFSET).write(wanted.kernarg_address as u32);
        slot.plus(KERNARG_OFFSET + 4).write((wanted.kernarg_address >> 32) as u32);
    }
    bench.queue.ring_doorbell();
    wait(&done);
    out.read() == 2
}

fn next_slot(bench: &Bench) -> Address {
    // SAFETY: the queue is live.
    let ring = Address::of(unsafe { (*bench.queue.raw()).base_address });
    ring.plus(64 * (bench.queue.next_id() % 64) as usize)
}

/// ROCr's copy kernels keep their slots and overlap, and it reserves a slot before it is free.
fn a_full_ring_runs_each_packet_once() {
    const LONG_COPY: usize = 32 << 20;
    Child::simulated(&[]).env("HSA_ENABLE_SDMA", "0").run(|| {
        let gpu = gpu();
        let (api, agent) = (gpu.api(), gpu.raw());
        let [to, from] = [(); 2].map(|()| allocate(&device_pool(&gpu), LONG_COPY).pointer());
        let signals: Vec<_> = (0..200).map(|_| signal()).collect();
        for (index, done) in signals.iter().enumerate() {
            let (size, none) = (if index == 0 { LONG_COPY } else { 4 }, ptr::null());
            // SAFETY: both buffers are that long and are leaked, and the signal outlives the copy.
            must!(unsafe {
                api.hsa_amd_memory_async_copy(to, agent, from, agent, size, 0, none, done.raw())
            });
        }
        // Each must end at exactly 0.
        signals.iter().rev().for_each(wait);
    });
}

fn the_first_packets_overtake_under_every_seed() {
    for seed in ["0", "1", "2", "3"] {
        Child::simulated(&["--seed", seed]).run(|| {
            let mut bench = Bench::new();
            let (middle, out) = (bench.fine(), bench.fine());
            let pair = [bench.store_packet(middle, 1), bench.copy_packet(out, middle)];
            bench.run(&[pair[0], pair[1].barrier(false), barrier()]);
            assert_eq!(out.read(), 0);
        });
    }
}

fn the_seed_decides_the_order() {
    let orders = |options| {
        let output = Child::simulated(options).output(|| {
            let mut bench = Bench::new();
            println!("{:?}", [(); 8].map(|()| mix(&mut bench, false)));
        });
        succeeded(output).0
    };
    assert_eq!(orders(&[]), orders(&[]), "the default seed is not fixed");
    let seeded = orders(&["--seed", "1001"]);
    assert_eq!(seeded, orders(&["--seed", "1001"]));
    assert_ne!(seeded, orders(&["--seed", "1002"]));
}
