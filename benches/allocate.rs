//! Times a cached allocation and its drop beside ROCr's own pair. Run it with `cargo xtask bench`.

mod summary;

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Instant;

use hsa::{Buffer, Gpu, Result, Runtime, Status};

use crate::summary::{size, summary};

const BYTES: usize = 4096;

fn pairs() -> u32 {
    size(20_000, 100)
}

fn nanoseconds_per_pair(mut pair: impl FnMut() -> Result<()>) -> Result<f64> {
    let (pairs, start) = (pairs(), Instant::now());
    (0..pairs).try_for_each(|_| pair())?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(pairs))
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
    // Each number of live buffers has a cache to itself, so that their rounds can take turns.
    let (count, live) = size((41, [10_000, 100_000]), (1, [10, 100]));
    let ((few, _few), (many, _many)) = (with_live_buffers(live[0])?, with_live_buffers(live[1])?);
    let round = |_| Ok([ours(&few)?, ours(&many)?, rocrs(&few)?]);
    let rounds = (0..=count).map(round).collect::<Result<Vec<_>>>()?;
    // The first round warms all three up.
    let column = |value: fn(&[f64; 3]) -> f64| rounds[1..].iter().map(value).collect();
    println!("{count} interleaved rounds of {} allocations and frees of {BYTES} bytes", pairs());
    println!("{:6} live, ns     {}", live[0], summary(column(|round| round[0]), 1));
    println!("{:6} live, ns     {}", live[1], summary(column(|round| round[1]), 1));
    println!("ROCr's own, ns      {}", summary(column(|round| round[2]), 1));
    println!("alloc_vs_hsa        {}", summary(column(|round| round[0] / round[2]), 3));
    println!("many_vs_few         {}", summary(column(|round| round[1] / round[0]), 2));
    Ok(())
}
