//! Running out of memory. Tests that take all of a GPU's are kept off hardware.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, thread};

use hsa::{Error, Gpu, Result, Status};

use super::bounds::open_when_the_host_waits;
use super::{MIB, host};
use crate::child::Child;
use crate::harness::machine;
use crate::rig::{Gate, LONG, Rig, SHORT, gpu, one};

tests! {
    impossible_sizes_are_errors,
    every_cache_is_given_back_before_a_failure,
    the_first_large_copy_gets_the_cache_for_its_queue,
    an_allocation_waits_only_for_work_that_would_make_room,
    threads_that_are_short_together_all_get_room,
    a_queue_that_is_about_to_fail_makes_room,
    work_that_is_held_up_hides_no_other_that_makes_room,
    a_large_allocation_is_not_starved_by_small_ones,
    a_waiting_allocation_lets_others_pass,
    small_dropped_buffers_do_not_delay_a_refusal,
    a_callback_does_not_wait_for_the_work_behind_it,
    a_new_queue_waits_for_the_memory_of_dropped_buffers,
    reused_blocks_waste_little_memory,
}

/// Takes the GPU's free memory for good, behind the library's back.
pub fn exhaust(gpu: &Gpu) {
    let (pool, mut ballast) = (gpu.allocator().pool().raw(), ptr::null_mut());
    for size in (21..38).rev().map(|bits| 1 << bits) {
        // SAFETY: the pool is valid. The memory is never touched or freed.
        let mut take =
            || unsafe { gpu.api().hsa_amd_memory_pool_allocate(pool, size, 0, &mut ballast) };
        while Status::check(take()).is_ok() {}
    }
}

/// Like [`exhaust`], but `bytes` stay free.
pub fn leave_only(gpu: &Gpu, bytes: usize) {
    let room = gpu.uninit::<u8>(bytes).unwrap();
    gpu.memory_cache().trim();
    exhaust(gpu);
    drop(room);
    gpu.memory_cache().trim();
}

/// Before ROCm 5.3 nothing shows that a GPU's memory has run out.
#[track_caller]
pub fn assert_ran_out<T: std::fmt::Debug>(gpu: &Gpu, outcome: Result<T>, bytes: usize) {
    let request = format!("cannot allocate {bytes} bytes from the coarse-grained pool of {gpu}");
    match gpu.free_memory() {
        Ok(_) => assert_error!(outcome, Error::OutOfMemory { .. }, request, " bytes free"),
        Err(_) => assert_error!(outcome, Error::Allocation { free: None, .. }, request),
    }
}

fn impossible_sizes_are_errors() {
    let gpu = gpu();
    drop(gpu.zeros::<u8>(1).unwrap());
    assert_error!(gpu.zeros::<u64>(usize::MAX / 4), Error::SizeOverflow { element_size: 8, .. });
    assert_error!(gpu.zeros::<u8>(usize::MAX), Error::SizeOverflow { .. });
    for bytes in [1 << 50, isize::MAX as usize] {
        assert_ran_out(&gpu, gpu.zeros::<u8>(bytes), bytes);
        assert_error!(host(&gpu).zeros::<u8>(bytes), Error::OutOfMemory { free: 1.., .. });
    }
    // They were refused at once, with no harm to the cache.
    assert_eq!(gpu.zeros::<u8>(10).unwrap().to_vec().unwrap(), [0; 10]);
    assert_eq!(gpu.memory_cache().statistics().hits, 1);
}

fn every_cache_is_given_back_before_a_failure() {
    machine();
    Child::new().run(|| {
        let (gpu, other_handle) = (gpu(), gpu());
        drop((gpu.uninit::<u8>(8 * MIB).unwrap(), other_handle.uninit::<u8>(8 * MIB).unwrap()));
        exhaust(&gpu);
        let all = gpu.uninit::<u8>(16 * MIB).unwrap();
        // Less than a chunk is left, in which a first slab might fit.
        assert_ran_out(&gpu, gpu.zeros::<u8>(MIB), MIB);
        drop(all);
        // ROCr's own allocations get the cache too.
        let mut rig = Rig::on(other_handle, LONG);
        let mut out = rig.zeros::<u32>(1);
        rig.launch("store", one(), (&mut out, 0u32, 3u32));
        assert_eq!(out.to_vec().unwrap(), [3]);
    });
}

fn the_first_large_copy_gets_the_cache_for_its_queue() {
    machine();
    Child::new().run(|| {
        let gpu = gpu();
        let [first, second, spare] = [2, 2, 16].map(|size| gpu.uninit::<u8>(size * MIB).unwrap());
        drop(spare);
        exhaust(&gpu);
        let copy = second.init_from(&first.init_filled(9).unwrap()).unwrap();
        assert_eq!(copy.slice(2 * MIB - 1..).unwrap().to_vec().unwrap(), [9]);
    });
}

fn an_allocation_waits_only_for_work_that_would_make_room() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let mut first = rig.zeros::<u32>(2 * MIB);
        exhaust(&rig.gpu);
        assert_ran_out(&rig.gpu, rig.gpu.zeros::<u8>(8 * MIB), 8 * MIB);

        let gate = rig.gated_store(&mut first, 1);
        drop(first);
        let impatient = rig.gpu.clone().with_timeout(SHORT);
        assert_error!(impatient.zeros::<u8>(8 * MIB), Error::Timeout { .. });
        if rig.gpu.free_memory().is_ok() {
            assert_ran_out(&rig.gpu, impatient.zeros::<u8>(16 * MIB), 16 * MIB);
        }
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(SHORT);
                gate.open();
            });
            assert!(rig.zeros::<u8>(8 * MIB).to_vec().unwrap() == vec![0; 8 * MIB]);
        });
    });
}

/// They wake together, and only one of them is the one that frees the memory.
fn threads_that_are_short_together_all_get_room() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let blocks = |gpu: &Gpu| [(); 8].map(|()| gpu.uninit::<u32>(MIB).unwrap());
        drop(blocks(&rig.gpu));
        exhaust(&rig.gpu);
        for _ in 0..10 {
            let gate = rig.hold();
            for mut block in blocks(&rig.gpu) {
                rig.launch("store", one(), (&mut block, 0u32, 1u32));
            }
            let allocate = || rig.gpu.uninit::<u8>(8 * MIB).unwrap();
            thread::scope(|scope| {
                let threads = [(); 4].map(|()| scope.spawn(allocate));
                thread::sleep(SHORT / 10);
                gate.open();
                let buffers = threads.map(|thread| thread.join().unwrap());
                assert!(buffers.iter().all(|buffer| buffer.len() == 8 * MIB));
            });
        }
    });
}

fn a_queue_that_is_about_to_fail_makes_room() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let mut lost = rig.gpu.uninit::<u32>(2 * MIB).unwrap();
        exhaust(&rig.gpu);
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        rig.launch("store", one(), (&mut lost, 0u32, 1u32));
        drop((lost, gate));
        rig.gpu.uninit::<u8>(8 * MIB).unwrap();
    });
}

/// Drops a buffer that the queue uses until the gate opens.
fn drop_behind_gate(rig: &mut Rig, bytes: usize) -> Gate {
    let mut buffer = rig.gpu.uninit::<u32>(bytes / 4).unwrap();
    let gate = rig.hold();
    rig.launch("store", one(), (&mut buffer, 0u32, 1u32));
    gate
}

fn open_soon(gate: Gate) {
    thread::spawn(|| {
        thread::sleep(SHORT);
        gate.open();
    });
}

fn work_that_is_held_up_hides_no_other_that_makes_room() {
    machine();
    Child::new().run(|| {
        let (mut held, mut other) = (Rig::new(), Rig::new());
        let _gate = drop_behind_gate(&mut held, 8 * MIB);
        held.gpu.memory_cache().trim();
        let gate = drop_behind_gate(&mut other, 8 * MIB);
        exhaust(&held.gpu);
        open_soon(gate);
        other.gpu.uninit::<u8>(8 * MIB).unwrap();
    });
}

/// The small buffers fill whatever memory comes back, since their GPU is always behind.
fn a_large_allocation_is_not_starved_by_small_ones() {
    machine();
    Child::new().run(|| {
        let (mut rig, other, is_done) = (Rig::new(), gpu(), AtomicBool::new(false));
        leave_only(&other, 64 * MIB);
        let (sender, _pacer) = open_when_the_host_waits();
        thread::scope(|scope| {
            let rig = &mut rig;
            let mut step = move || sender.send(drop_behind_gate(rig, 8 * MIB)).unwrap();
            (0..8).for_each(|_| step());
            let is_done = &is_done;
            let small = scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    step();
                }
            });
            let outcome = other.uninit::<u8>(48 * MIB);
            is_done.store(true, Ordering::Relaxed);
            outcome.unwrap();
            small.join().unwrap();
        });
    });
}

/// The thread that will open the gate first needs memory too.
fn a_waiting_allocation_lets_others_pass() {
    machine();
    Child::new().run(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        leave_only(&rig.gpu, 48 * MIB);
        let gate = drop_behind_gate(&mut rig, 32 * MIB);
        thread::scope(|scope| {
            let large = scope.spawn(|| rig.gpu.uninit::<u8>(32 * MIB));
            thread::sleep(SHORT);
            (0..100).for_each(|_| drop_behind_gate(&mut other, 8 * MIB).open());
            gate.open();
            large.join().unwrap().unwrap();
        });
    });
}

/// Their slab has a live buffer too, so their work can free nothing.
fn small_dropped_buffers_do_not_delay_a_refusal() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (_live, _gate) = (rig.gpu.uninit::<u8>(1).unwrap(), rig.hold());
        for mut small in [(); 8].map(|()| rig.gpu.uninit::<u32>(1).unwrap()) {
            rig.launch("store", one(), (&mut small, 0u32, 1u32));
        }
        exhaust(&rig.gpu);
        assert_ran_out(&rig.gpu, rig.gpu.uninit::<u8>(8 * MIB), 8 * MIB);
    });
}

fn a_callback_does_not_wait_for_the_work_behind_it() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let mut buffer = rig.gpu.uninit::<u32>(2 * MIB).unwrap();
        let (gpu, gate) = (rig.gpu.clone(), rig.hold());
        let allocate = move |_| assert_ran_out(&gpu, gpu.uninit::<u8>(8 * MIB), 8 * MIB);
        let callback = rig.queue.call(allocate).unwrap();
        rig.launch("store", one(), (&mut buffer, 0u32, 1u32));
        exhaust(&rig.gpu);
        drop((buffer, gate));
        callback.wait(LONG).unwrap();
    });
}

fn a_new_queue_waits_for_the_memory_of_dropped_buffers() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let gate = drop_behind_gate(&mut rig, 32 * MIB);
        exhaust(&rig.gpu);
        open_soon(gate);
        let _queue = rig.gpu.queue().unwrap();
    });
}

/// A block serves any smaller buffer of its size class, and the rest of it serves nothing.
fn reused_blocks_waste_little_memory() {
    machine();
    Child::new().run(|| {
        let gpu = gpu();
        let all = gpu.allocator().pool().size().unwrap();
        let least = (all / 16).next_power_of_two() + 2 * MIB;
        gpu.memory_cache().set_limit(all);
        drop(gpu.uninit::<u8>(least + least / 5).unwrap());
        let _live = gpu.uninit::<u8>(least).unwrap();
        assert!(gpu.memory_cache().statistics().in_use - least <= all / 256);
        // A little waste is better than a new block.
        drop(gpu.uninit::<u8>(40 * MIB).unwrap());
        let _live = gpu.uninit::<u8>(34 * MIB).unwrap();
        assert_eq!(gpu.memory_cache().statistics().hits, 1);
    });
}
