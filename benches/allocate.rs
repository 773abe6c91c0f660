//! Times a cached allocation and its drop beside ROCr's own pair. Run it with `cargo xtask bench`.

mod summary;

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Instant;

use hsa::{Buffer, Gpu, Result, Runtime, Status};

use crate::summary::summary;

const BYTES: usize = 4096;
const PAIRS: u32 = 20_000;
const ROUNDS: usize = 41;
/// Each number of live buffers has a cache to itself, so that their rounds can take turns.
const LIVE: [usize; 2] = [10_000, 100_000];

fn nanoseconds_per_pair(mut pair: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..PAIRS).try_for_each(|_| pair())?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(PAIRS))
}

fn ours(gpu: &Gpu) -> Result<f64> {
    nanoseconds_per_pair(|| {
        black_box(gpu.uninit::<u8>(black_box(BYTES))?);
        Ok(())
    })
}

/// ROCr has no other small allocation, which is its best case.
fn rocrs(gpu: &Gpu) -> Result<f64> {
    let (api, pool, mut address) = (gpu.api(), gpu.allocator().pool().raw(), ptr::null_mut());
    nanoseconds_per_pair(|| {
        // SAFETY: the pool is valid, and what is freed has just been allocated.
        unsafe {
            Status::check(api.hsa_amd_memory_pool_allocate(pool, BYTES, 0, &mut address))
                .and_then(|()| Status::check(api.hsa_amd_memory_pool_free(address)))
        }
        .map_err(|status| status.in_call("hsa_amd_memory_pool_allocate", gpu))
    })
}

fn with_live_buffers(count: usize) -> Result<(Gpu, Vec<Buffer<MaybeUninit<u8>>>)> {
    let gpu = Runtime::open()?.best_gpu()?;
    let live = (0..count).map(|_| gpu.uninit(BYTES)).collect::<Result<_>>()?;
    Ok((gpu, live))
}

fn main() -> Result<()> {
    let ((few, _few), (many, _many)) = (with_live_buffers(LIVE[0])?, with_live_buffers(LIVE[1])?);
    let round = |_| Ok([ours(&few)?, ours(&many)?, rocrs(&few)?]);
    let rounds = (0..=ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    // The first round warms all three up.
    let column = |value: fn(&[f64; 3]) -> f64| rounds[1..].iter().map(value).collect();
    println!("{ROUNDS} interleaved rounds of {PAIRS} allocations and frees of {BYTES} bytes");
    println!("{:6} live, ns     {}", LIVE[0], summary(column(|round| round[0]), 1));
    println!("{:6} live, ns     {}", LIVE[1], summary(column(|round| round[1]), 1));
    println!("ROCr's own, ns      {}", summary(column(|round| round[2]), 1));
    println!("alloc_vs_hsa        {}", summary(column(|round| round[0] / round[2]), 3));
    println!("many_vs_few         {}", summary(column(|round| round[1] / round[0]), 2));
    Ok(())
}
