//! Choosing memory by intent, and the host's views of it.

use std::sync::atomic::Ordering;

use hsa::error::BufferError;
use hsa::{Allocator, Error, Grain, Grid, Placement, Pool, PoolAccess};

use super::{MIB, host};
use crate::harness::{built_in_machine, skip};
use crate::rig::{LONG, Rig, gpu, gpus, noise_words, one, runtime};

tests! {
    every_gpu_uses_every_pool_that_it_reaches,
    each_machine_gets_the_pools_that_suit_it,
    one_program_runs_in_every_placement,
    views_are_the_memory_itself_or_are_refused,
    a_running_kernel_sees_coherent_atomics,
    a_running_kernel_sees_extended_fine_atomics,
    a_missing_grain_is_an_error_until_a_fallback_is_chosen,
    any_power_of_two_aligns,
}

const GRAINS: [Grain; 3] = [Grain::Coarse, Grain::Fine, Grain::ExtendedFine];

fn every_gpu_uses_every_pool_that_it_reaches() {
    let pools: Vec<_> =
        runtime().agents().unwrap().iter().flat_map(|agent| Pool::all(agent).unwrap()).collect();
    let data = noise_words(300);
    for gpu in gpus() {
        let mut rig = Rig::on(gpu, LONG);
        for pool in pools.iter().filter(|pool| pool.size().unwrap() > 0) {
            let (memory, names) = (rig.gpu.memory(pool), [pool.to_string(), rig.gpu.to_string()]);
            if !pool.is_allocatable().unwrap() {
                assert_error!(memory, Error::Unsupported { .. }, names[0]);
            } else if pool.access(&rig.gpu).unwrap() == PoolAccess::NEVER {
                assert_error!(memory, Error::Unreachable { .. }, names[0], names[1]);
            } else {
                let memory = memory.unwrap();
                let (from, mut to) = (memory.upload(&data).unwrap(), memory.zeros(300).unwrap());
                assert_eq!((to.pool(), to.to_vec().unwrap()), (Some(pool), vec![0; 300]));
                rig.launch("copy", Grid::items(300), (&mut to, &from));
                assert_eq!(to.to_vec().unwrap(), data, "{names:?}");
            }
        }
    }
}

fn each_machine_gets_the_pools_that_suit_it() {
    let machine = built_in_machine();
    for gpu in gpus() {
        let describe = |placement| {
            let buffer = gpu.memory(placement).unwrap().zeros::<u8>(1).unwrap();
            match (buffer.pool().unwrap().is_on_host(), buffer.is_host_visible()) {
                (true, true) => "host",
                (false, true) => "own, in place",
                (false, false) => "own, staged",
                (true, false) => unreachable!(),
            }
        };
        let expected = match (&*machine, gpu.is_integrated()) {
            ("mi300a", _) => ["own, in place", "own, in place", "own, in place", "host"],
            ("mi250x", _) => ["own, in place", "own, in place", "host", "host"],
            ("strix-halo", _) | (_, false) => ["own, staged", "own, staged", "host", "host"],
            (_, true) => ["own, staged", "host", "host", "host"],
        };
        assert_eq!(intents().map(describe), expected, "{gpu}");
    }
}

fn intents() -> [Placement; 4] {
    [Placement::device(), Placement::shared(), Placement::coherent(), Placement::host()]
}

/// The host and a kernel take turns, so a fence or a copy that is left out loses a turn.
fn one_program_runs_in_every_placement() {
    for gpu in gpus().into_iter().take(2) {
        let mut rig = Rig::on(gpu, LONG);
        for (placement, grain) in intents().iter().flat_map(|it| GRAINS.map(|grain| (it, grain))) {
            let memory = match rig.gpu.memory(placement.clone().grain(grain)) {
                Err(Error::NoPool { .. }) if grain != Grain::Coarse => continue,
                memory => memory.unwrap(),
            };
            let (mut state, mut expected) = (memory.zeros::<u32>(1).unwrap(), 0);
            assert_eq!(state.grain(), grain);
            for turn in 1..4u32 {
                state.modify(|state| state[0] += turn).unwrap();
                rig.launch("mix", one(), (&mut state, 5u32));
                expected = (expected + turn) * 31 + 5;
            }
            assert_eq!(state.inspect(|state| state[0]).unwrap(), expected, "{memory:?}");
        }
    }
}

fn views_are_the_memory_itself_or_are_refused() {
    for gpu in gpus() {
        for placement in intents() {
            let mut buffer = gpu.memory(placement).unwrap().upload(&[1u16, 2, 3]).unwrap();
            let (address, pool) = (buffer.as_ptr(), buffer.pool().unwrap().to_string());
            let is_in_place = buffer.inspect(|seen| seen.as_ptr() == address).unwrap();
            assert_eq!(is_in_place, buffer.is_host_visible());
            if is_in_place {
                buffer.slice_mut(1..).unwrap().host_slice_mut().unwrap()[0] = 9;
                assert_eq!(buffer.host_slice().unwrap(), [1, 9, 3]);
            } else {
                for view in [buffer.host_slice().map(drop), buffer.host_slice_mut().map(drop)] {
                    assert_error!(view, Error::Buffer(BufferError::NotHostVisible { .. }), pool);
                }
            }
        }
    }
}

fn open_a_gate_in(rig: &mut Rig, memory: &Allocator) {
    let (mut gate, mut out) = (memory.zeros::<u32>(2).unwrap(), rig.zeros::<u32>(1));
    rig.launch("gated_store", one(), (&mut out, gate.slice_mut(1..).unwrap(), 4u32));
    gate.atomics().unwrap()[1].store(1, Ordering::Release);
    assert_eq!(out.to_vec().unwrap(), [4]);
}

fn a_running_kernel_sees_extended_fine_atomics() {
    let mut rig = Rig::new();
    match rig.gpu.memory(Placement::coherent().grain(Grain::ExtendedFine)) {
        Err(error @ Error::NoPool { .. }) => skip(error),
        memory => open_a_gate_in(&mut rig, &memory.unwrap()),
    }
}

fn a_running_kernel_sees_coherent_atomics() {
    let mut rig = Rig::new();
    let memory = rig.gpu.memory(Placement::coherent()).unwrap();
    open_a_gate_in(&mut rig, &memory);
    for mut coarse in [rig.zeros::<u32>(1), host(&rig.gpu).zeros(1).unwrap()] {
        let atomics = coarse.atomics().map(drop);
        assert_error!(atomics, Error::Buffer(BufferError::NotCoherent { .. }), "coarse-grained");
    }
}

fn a_missing_grain_is_an_error_until_a_fallback_is_chosen() {
    let gpu = gpu();
    let Some(grain) = GRAINS.into_iter().find(|&grain| Pool::with_grain(&gpu, grain).is_err())
    else {
        skip("this GPU has every grain")
    };
    let missing = Placement::device().grain(grain);
    let has = "pool; it has coarse-grained";
    assert_error!(gpu.memory(missing.clone()), Error::NoPool { .. }, gpu.to_string(), has);
    let chain = missing.clone().or(missing).or(Placement::coherent()).or(Placement::device());
    assert_eq!(gpu.memory(chain).unwrap().pool().grain(), Some(Grain::Fine));
}

fn any_power_of_two_aligns() {
    let gpu = gpu();
    for base in [Placement::device(), Placement::host()] {
        // Cached blocks of the same sizes, at other addresses, must be passed over.
        let plain = gpu.memory(base.clone()).unwrap();
        drop([0, 1, 1, 1, 3 * MIB].map(|len| plain.uninit::<u8>(len).unwrap()));
        for alignment in [1, 512, 8192, 2 * MIB, 16 * MIB] {
            let memory = gpu.memory(base.clone().aligned(alignment)).unwrap();
            for mut buffer in [0, 1, 1, 3 * MIB].map(|len| {
                // SAFETY: only the last byte is read, after it is written.
                unsafe { memory.uninit::<u8>(len).unwrap().assume_init() }
            }) {
                assert_eq!(buffer.as_ptr().addr() % alignment.max(Placement::MIN_ALIGNMENT), 0);
                let start = buffer.len().saturating_sub(1);
                let mut last = buffer.slice_mut(start..).unwrap();
                last.fill(3).unwrap();
                assert!(last.to_vec().unwrap().iter().all(|&byte| byte == 3));
            }
        }
    }
    for alignment in [0, 48] {
        let memory = gpu.memory(Placement::device().aligned(alignment));
        assert_error!(memory, Error::Buffer(BufferError::Alignment { .. }), "power of two");
    }
    let vast = gpu.memory(Placement::device().aligned(1 << 63)).unwrap();
    assert_error!(vast.zeros::<u8>(1), Error::OutOfMemory { .. } | Error::Allocation { .. });
}
