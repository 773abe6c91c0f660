//! Allocating, zeroing, uploading and downloading.

use std::thread;

use hsa::error::BufferError;
use hsa::{Error, Grain, Grid, Pool, PoolAccess, Status};

use crate::child::Child;
use crate::harness::machine;
use crate::rig::{LONG, Rig, SHORT, cpu, gpu, gpus, noise, noise_words, peers, runtime};

tests! {
    every_gpu_uses_every_pool_that_it_reaches,
    awkward_lengths_come_back_whole,
    zeros_are_zero_in_used_memory,
    empty_buffers_and_empty_elements_work,
    threads_copy_at_once,
    impossible_sizes_are_errors,
    an_allocation_waits_for_memory_that_is_only_in_flight,
    peer_buffers_share_their_staging,
    a_copy_needs_equal_lengths,
    atomics_need_fine_host_memory,
}

fn every_gpu_uses_every_pool_that_it_reaches() {
    let pools: Vec<_> =
        runtime().agents().unwrap().iter().flat_map(|agent| Pool::all(agent).unwrap()).collect();
    let data = noise_words(300);
    for gpu in gpus() {
        let mut rig = Rig::on(gpu, LONG);
        for pool in
            pools.iter().filter(|pool| pool.is_allocatable().unwrap() && pool.size().unwrap() > 0)
        {
            let from = rig.gpu.memory(pool).and_then(|memory| memory.upload(&data));
            if pool.access(&rig.gpu).unwrap() == PoolAccess::NEVER {
                assert_error!(
                    from,
                    Error::Unreachable { .. },
                    pool.to_string(),
                    rig.gpu.to_string()
                );
                continue;
            }
            let mut to = rig.gpu.memory(pool).unwrap().zeros::<u32>(data.len()).unwrap();
            assert_eq!((to.pool().unwrap(), to.to_vec().unwrap()), (pool, vec![0; data.len()]));
            rig.launch("copy", Grid::items(data.len()), (&mut to, &from.unwrap()));
            assert_eq!(to.to_vec().unwrap(), data, "{} with the {pool}", rig.gpu);
        }
    }
}

/// Around a page, and around the 2 MiB in which copies are staged.
const LENGTHS: [usize; 8] =
    [1, 3, 4095, 4097, (2 << 20) - 1, 2 << 20, (2 << 20) + 1, (9 << 20) + 5];

fn awkward_lengths_come_back_whole() {
    let gpu = gpu();
    let bytes: Vec<u8> = (0..=LENGTHS[7] / 8).flat_map(|n| noise(n).to_le_bytes()).collect();
    for len in LENGTHS {
        let mut buffer = gpu.upload(&bytes[..len]).unwrap();
        assert!(buffer.len() == len && buffer.to_vec().unwrap() == bytes[..len], "{len} bytes");
        buffer.copy_from(&bytes[1..=len]).unwrap();
        assert!(buffer.to_vec().unwrap() == bytes[1..=len], "{len} bytes, the second time");
    }
}

fn zeros_are_zero_in_used_memory() {
    let gpu = gpu();
    for len in LENGTHS {
        // ROCr hands small freed blocks out again as they are, and the staging chunk is reused.
        drop(gpu.upload(&vec![0xffu8; len]).unwrap());
        assert!(gpu.zeros::<u8>(len).unwrap().to_vec().unwrap() == vec![0; len], "{len} bytes");
    }
}

fn empty_buffers_and_empty_elements_work() {
    let mut rig = Rig::new();
    let (x, mut y) = (rig.gpu.upload::<f32>(&[]).unwrap(), rig.zeros::<f32>(0));
    rig.launch("saxpy", Grid::items(64), (&mut y, &x, 1.0f32, 0u32));
    assert!(y.is_empty() && y.to_vec().unwrap().is_empty());
    assert!(rig.host_zeros(0).atomics().unwrap().is_empty());
    assert_eq!(rig.gpu.upload(&[(); 3]).unwrap().to_vec().unwrap().len(), 3);
}

fn threads_copy_at_once() {
    let gpu = gpu();
    let shared = gpu.upload(&noise_words(1000)).unwrap();
    thread::scope(|scope| {
        for thread in 0..4u32 {
            let (gpu, shared) = (&gpu, &shared);
            scope.spawn(move || {
                for round in 0..50 {
                    assert_eq!(
                        gpu.upload(&[thread, round]).unwrap().to_vec().unwrap(),
                        [thread, round]
                    );
                    assert_eq!(shared.to_vec().unwrap(), noise_words(1000));
                }
            });
        }
    });
}

fn impossible_sizes_are_errors() {
    let gpu = gpu();
    assert_error!(gpu.zeros::<u64>(usize::MAX / 4), Error::SizeOverflow { element_size: 8, .. });
    assert_error!(gpu.zeros::<u8>(usize::MAX), Error::SizeOverflow { .. });
    let request = format!("{} bytes from the coarse-grained pool of {gpu}", 1u64 << 50);
    assert_error!(gpu.zeros::<u8>(1 << 50), Error::Allocation { .. }, request);
    let group = gpu.pools().unwrap().into_iter().find(Pool::is_group).unwrap();
    assert_error!(
        gpu.memory(&group).unwrap().zeros::<u8>(1),
        Error::Allocation { .. },
        "group pool"
    );
    assert_error!(
        gpu.memory(&Pool::all(&cpu()).unwrap()[0]).unwrap().zeros::<u8>(1 << 50),
        Error::Allocation { free: None, .. }
    );
    assert_eq!(gpu.zeros::<u8>(10).unwrap().to_vec().unwrap(), [0; 10]);
}

/// It takes all of a GPU's memory, so it is kept off hardware.
fn an_allocation_waits_for_memory_that_is_only_in_flight() {
    const LEN: usize = 2 << 20;
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let mut first = rig.zeros::<u32>(LEN);
        let (pool, mut ballast) = (first.pool().unwrap().raw(), std::ptr::null_mut());
        for size in (21..36).rev().map(|bits| 1 << bits) {
            // SAFETY: the pool is valid. The memory is never touched or freed.
            while Status::check(unsafe {
                rig.gpu.api().hsa_amd_memory_pool_allocate(pool, size, 0, &mut ballast)
            })
            .is_ok()
            {}
        }
        assert_error!(
            rig.gpu.zeros::<u32>(LEN),
            Error::Allocation { status: Status::OUT_OF_RESOURCES, .. }
        );

        let gate = rig.gated_store(&mut first, 1);
        drop(first);
        assert_error!(rig.gpu.clone().with_timeout(SHORT).zeros::<u32>(LEN), Error::Timeout { .. });
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(SHORT);
                gate.open();
            });
            assert!(rig.zeros::<u32>(LEN).to_vec().unwrap() == vec![0; LEN]);
        });
    });
}

/// Each staging takes an interrupt event, and events are numbered in order.
fn peer_buffers_share_their_staging() {
    machine();
    Child::new().run(|| {
        let [gpu, peer] = peers();
        let pool = Pool::with_grain(&peer, Grain::Coarse).unwrap();
        let _buffers: Vec<_> =
            (0..200).map(|_| gpu.memory(&pool).unwrap().zeros::<u8>(1).unwrap()).collect();
        let signal = hsa::Signal::new(&runtime(), 0).unwrap();
        // SAFETY: a handle is the address of an `amd_signal_t`, which has its event's id at byte
        // 24.
        let event = unsafe { *((signal.raw().handle + 24) as *const u32) };
        assert!((1..100).contains(&event), "event {event}");
    });
}

fn a_copy_needs_equal_lengths() {
    let mut buffer = gpu().upload(&[1u16, 2, 3]).unwrap();
    assert_error!(
        buffer.copy_from(&[9; 4]),
        Error::Buffer(BufferError::LengthMismatch { to: 3, from: 4 })
    );
    assert_error!(
        buffer.copy_to(&mut [0; 2]),
        Error::Buffer(BufferError::LengthMismatch { from: 3, to: 2 })
    );
    assert_eq!(buffer.to_vec().unwrap(), [1, 2, 3]);
}

fn atomics_need_fine_host_memory() {
    assert_error!(
        gpu().zeros::<u32>(1).unwrap().atomics().map(drop),
        Error::Buffer(BufferError::NotCoherent { .. }),
        "coarse-grained pool"
    );
}
