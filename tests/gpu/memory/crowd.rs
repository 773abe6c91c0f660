//! Threads allocate, launch and drop at random on a GPU that has room only for their live buffers.
//!
//! So no allocation may be refused. `HSA_TEST_SEEDS=100..200` runs more seeds.

use std::thread;

use hsa::{Buffer, Result};

use super::MIB;
use super::shortage::leave_only;
use crate::child::Child;
use crate::harness::machine;
use crate::rig::{LONG, Rig, eventually, gpu, noise, one, runtime, seeds};

tests! {
    nothing_is_refused_and_all_memory_returns,
}

const THREADS: usize = 6;
const STEPS: usize = 100;
/// Each thread has one live buffer, of at most this size.
const LARGEST: usize = 48 * MIB;

fn allocate(rig: &Rig, draw: &mut impl FnMut(usize) -> usize) -> Result<Buffer<u32>> {
    let memory = rig.gpu.allocator();
    let large = LARGEST - draw(12) * 2 * MIB;
    let bytes = [large, large, large, 4 + draw(LARGEST - 4), 4 + draw(MIB)][draw(5)];
    // SAFETY: only the first element is read, after a kernel has written it.
    unsafe {
        Ok(match draw(8) {
            0 if runtime().supports_vmm().is_ok_and(|has_vmm| has_vmm) => {
                memory.reserve(large)?.map(0, memory.physical_uninit(large)?)?
            }
            1..3 => memory.uninit_on(&rig.queue, bytes / 4)?.assume_init(),
            _ => memory.uninit(bytes / 4)?.assume_init(),
        })
    }
}

/// Returns the errors of the allocations that were refused.
fn act(rig: &mut Rig, mut draws: usize) -> Vec<hsa::Error> {
    let mut draw = |limit: usize| {
        draws += 1;
        noise(draws) as usize % limit
    };
    let mut step = |value: u32| {
        let mut buffer = allocate(rig, &mut draw)?;
        rig.launch("store", one(), (&mut buffer, 0u32, value));
        match draw(12) {
            0 => assert_eq!(buffer.slice(..1).unwrap().to_vec().unwrap(), [value]),
            1 => rig.queue.wait(LONG).unwrap(),
            2 => rig.gpu.memory_cache().trim(),
            _ => {}
        }
        Ok(())
    };
    (0..STEPS as u32).filter_map(|value| step(value).err()).collect()
}

fn nothing_is_refused_and_all_memory_returns() {
    machine();
    Child::new().run(|| {
        let handles = [gpu(), gpu(), gpu()];
        let mut rigs = Vec::from_iter((0..THREADS).map(|n| Rig::on(handles[n % 3].clone(), LONG)));
        // ROCr makes its queues for copies at their first use, and keeps their memory.
        handles[0].zeros::<u32>(1).unwrap().to_vec().unwrap();
        // So does the library, for its kernels that copy and fill.
        handles[0].zeros::<u8>(MIB).unwrap();
        leave_only(&handles[0], THREADS * LARGEST + 8 * MIB);
        let free = handles[0].free_memory().ok();

        for seed in seeds(0..1) {
            let refusals = thread::scope(|scope| {
                let threads = Vec::from_iter(rigs.iter_mut().enumerate().map(|(thread, rig)| {
                    scope.spawn(move || act(rig, (seed * THREADS + thread) << 32))
                }));
                Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()))
            });
            assert!(refusals.is_empty(), "seed {seed}: {}, as {}", refusals.len(), refusals[0]);
        }

        for cache in handles.iter().map(|handle| handle.memory_cache()) {
            eventually(|| {
                cache.trim();
                let left = cache.statistics();
                if left.reserved + left.staging == 0 { Ok(()) } else { Err(left) }
            });
        }
        handles[0].wait(LONG).unwrap();
        assert!(handles[0].free_memory().ok() >= free);
    });
}
