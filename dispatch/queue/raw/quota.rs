//! Counts our queues, to stop short of the driver's limits.
//!
//! ROCr makes its own queues at their first use, so a process at the limit could no longer copy or
//! load code. And a ROCr built with assertions aborts when the driver refuses it a queue.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::agents::Agent;
use crate::hsa::{Status, lock, process};
use crate::pools::{Grain, Pool};
use crate::{Error, Result};

/// The most queues that Linux gives a process on all its GPUs together.
const PROCESS_LIMIT: usize = 1024;
/// The step in which the driver reports free memory. A queue takes less.
const QUEUE_MEMORY: usize = 2 << 20;

/// The count of queues on each GPU that has any of ours, by the GPU's handle.
static COUNTS: Mutex<BTreeMap<u64, Count>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
struct Count {
    ours: usize,
    kept_for_rocr: usize,
}

/// The right to one queue, which dropping gives back.
pub(super) struct Permit {
    gpu: u64,
}

impl Permit {
    pub(super) fn take(gpu: &Agent) -> Result<Self> {
        let (key, limit, kept_for_rocr) = (gpu.raw().handle, gpu_limit(gpu)?, kept_for_rocr(gpu));
        let mut counts = lock(&COUNTS);
        let ours = counts.get(&key).map_or(0, |count| count.ours);
        let others = counts.iter().filter(|&(&other, _)| other != key);
        let elsewhere: usize = others.map(|(_, count)| count.ours + count.kept_for_rocr).sum();
        if ours + kept_for_rocr >= limit.min(PROCESS_LIMIT.saturating_sub(elsewhere)) {
            return Err(Error::OutOfQueues { agent: gpu.to_string(), held: ours });
        }
        counts.insert(key, Count { ours: ours + 1, kept_for_rocr });
        Ok(Self { gpu: key })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        lock(&COUNTS).retain(|&gpu, count| {
            count.ours -= usize::from(gpu == self.gpu);
            count.ours > 0
        });
    }
}

/// Calls `attempt`, which makes a queue for which the caller holds `permits`. ROCr has one status
/// for a lack of queues and a lack of memory, so the free memory tells them apart.
pub(super) fn create(
    gpu: &Agent,
    permits: usize,
    mut attempt: impl FnMut() -> Result<()>,
) -> Result<()> {
    let outcome = crate::pools::retry_without_caches(gpu, || {
        require_memory(gpu)?;
        attempt()
    });
    let Err(Error::Call { status: Status::OUT_OF_RESOURCES, .. }) = outcome else { return outcome };
    require_memory(gpu)?;
    let held = lock(&COUNTS).get(&gpu.raw().handle).map_or(0, |count| count.ours - permits);
    Err(Error::OutOfQueues { agent: gpu.to_string(), held })
}

/// The most queues that Linux gives a process on one GPU, those of the copy engines included.
fn gpu_limit(gpu: &Agent) -> Result<usize> {
    let name = gpu.name()?;
    Ok(if name.starts_with("gfx94") || name.starts_with("gfx95") { 255 } else { 127 })
}

/// The queues left for ROCr: two for its own kernels, one for sampling, the cooperative queue, one
/// for each direction of the host link, and one for each XGMI engine. No GPU that ROCm 5.5 knows
/// has over 6 XGMI engines.
fn kept_for_rocr(gpu: &Agent) -> usize {
    6 + gpu.xgmi_sdma_engines().unwrap_or(6) as usize
}

fn require_memory(gpu: &Agent) -> Result<()> {
    match gpu.free_memory() {
        Ok(free) if free < QUEUE_MEMORY as u64 => {
            let pool = Pool::with_grain(gpu, Grain::Coarse)?.to_string();
            Err(Error::OutOfMemory { pool, bytes: QUEUE_MEMORY, needed: QUEUE_MEMORY, free })
        }
        _ => Ok(()),
    }
}
