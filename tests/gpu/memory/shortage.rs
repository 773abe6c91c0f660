//! Running out of memory. Tests that take all of a GPU's are kept off hardware.

use std::{ptr, thread};

use hsa::{Error, Gpu, Result, Status};

use super::{MIB, host};
use crate::child::Child;
use crate::harness::machine;
use crate::rig::{LONG, Rig, SHORT, gpu, one};

tests! {
    impossible_sizes_are_errors,
    every_cache_is_given_back_before_a_failure,
    the_first_large_copy_gets_the_cache_for_its_queue,
    an_allocation_waits_only_for_work_that_would_make_room,
    threads_that_are_short_together_all_get_room,
    a_failed_queue_is_not_waited_for,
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
        assert_ran_out(&gpu, gpu.zeros::<f32>(10), 40);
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

fn a_failed_queue_is_not_waited_for() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let mut lost = rig.gpu.uninit::<u32>(2 * MIB).unwrap();
        exhaust(&rig.gpu);
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        rig.launch("store", one(), (&mut lost, 0u32, 1u32));
        drop((lost, gate));
        assert_ran_out(&rig.gpu, rig.gpu.zeros::<u8>(8 * MIB), 8 * MIB);
    });
}
