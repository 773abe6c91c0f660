//! Each GPU's hardware queues, which are leased and reused, and counted against the driver's limits.
//!
//! The count stops short of those limits. ROCr makes its own queues at their first use, so a process
//! at the limit could no longer copy or load code. And a ROCr built with assertions aborts when the
//! driver refuses it a queue.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use hsa_sys::{HSA_QUEUE_TYPE_COOPERATIVE, HSA_QUEUE_TYPE_MULTI, hsa_queue_type_t};

use super::rocr_queue::RocrQueue;
use crate::agents::Agent;
use crate::hsa::{Status, Wait, call, lock, process, require_address_space};
use crate::pools::{Grain, Pool, retry_without_caches, set_last_resort};
use crate::{Error, Result, sync};

/// The most queues that Linux gives a process on all its GPUs together.
const PROCESS_LIMIT: usize = 1024;
/// The step in which the driver reports free memory. A queue takes less.
const QUEUE_MEMORY: usize = 2 << 20;
/// More than a queue maps on any GPU, mostly for the state of preempted wavefronts.
const QUEUE_ADDRESSES: u64 = 1 << 30;

/// How long a caller with no timeout waits for a dropped queue, whose work may be waiting for it.
const USUAL_PATIENCE: Duration = Duration::from_secs(10);

/// By the GPU's handle. They hold nothing that keeps the runtime open.
static POOLS: Mutex<BTreeMap<u64, QueuePool>> = Mutex::new(BTreeMap::new());
static ENDED_LEASES: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct QueuePool {
    /// The most recently used comes last.
    idle: Vec<RocrQueue>,
    leased: usize,
    /// The leased queues that will come back when their work has ended.
    draining: usize,
    kept_for_rocr: usize,
    /// Our one reference to it, since giving back the last would destroy the queue.
    cooperative: Option<RocrQueue>,
}

/// The use of one queue. A drop puts the queue back in its pool, so it must be idle or retired.
pub(super) struct Lease {
    pub(super) queue: RocrQueue,
    gpu: u64,
    is_draining: bool,
    is_retired: AtomicBool,
}

impl Lease {
    /// An idle or a new queue. This waits up to `patience` for a draining one, or for memory.
    pub(super) fn take(gpu: &Agent, slots: u32, patience: Option<Duration>) -> Result<Self> {
        set_last_resort(retire_idle_with_scratch);
        let wait = Wait::from(patience.unwrap_or(USUAL_PATIENCE));
        loop {
            sync::release_finished();
            let ended = ended_leases();
            let refusal = match Self::try_take(gpu, slots, wait) {
                Err(refusal @ Error::OutOfQueues { .. }) => refusal,
                outcome => return outcome,
            };
            let is_draining = || with_pool(gpu, |pool| pool.draining > 0);
            let has_news = || {
                gpu.activity().check()?;
                sync::release_finished();
                Ok(!is_draining() || ended_leases() != ended)
            };
            if ended_leases() == ended && !retire_one_idle(gpu) {
                let _ = wait.poll_until(gpu, has_news);
                if ended_leases() == ended {
                    return Err(refusal);
                }
            }
        }
    }

    fn try_take(gpu: &Agent, slots: u32, wait: Wait) -> Result<Self> {
        if let Some(idle) = Self::of_idle(gpu, |queue| queue.slots() == slots) {
            return Ok(idle);
        }
        reserve(gpu)?;
        let made = create(gpu, slots, HSA_QUEUE_TYPE_MULTI, wait);
        made.inspect_err(|_| with_pool(gpu, |pool| pool.leased -= 1)).map(|it| Self::of(gpu, it))
    }

    /// Any queue, in the place of one that has just been retired. This takes no part in a
    /// shortage of memory, since an allocation may be waiting for the caller.
    pub(super) fn take_replacement(gpu: &Agent, slots: u32) -> Result<Self> {
        if let Some(idle) = Self::of_idle(gpu, |_| true) {
            return Ok(idle);
        }
        require_ring_memory(gpu, slots)?;
        let queue = RocrQueue::create(gpu, slots, HSA_QUEUE_TYPE_MULTI)?;
        with_pool(gpu, |pool| pool.leased += 1);
        Ok(Self::of(gpu, queue))
    }

    fn of_idle(gpu: &Agent, suits: impl Fn(&RocrQueue) -> bool) -> Option<Self> {
        with_pool(gpu, |pool| {
            let queue = pool.idle.remove(pool.idle.iter().rposition(suits)?);
            pool.leased += 1;
            Some(Self::of(gpu, queue))
        })
    }

    fn of(gpu: &Agent, queue: RocrQueue) -> Self {
        Self { queue, gpu: gpu.raw().handle, is_draining: false, is_retired: false.into() }
    }

    /// Says that the lease will end with the queue's present work.
    pub(super) fn set_draining(&mut self) {
        self.is_draining = true;
        lock(&POOLS).entry(self.gpu).or_default().draining += 1;
    }

    /// Stops the queue, and gives its place to a new one.
    ///
    /// # Safety
    ///
    /// Nobody rings the queue's doorbell again.
    pub(super) unsafe fn retire(&self) {
        if !self.is_retired.swap(true, Ordering::Relaxed) {
            self.queue.await_handler();
            // SAFETY: the caller's promise, and no leased queue is cooperative.
            unsafe { self.queue.retire() };
            lock(&POOLS).entry(self.gpu).or_default().leased -= 1;
            ENDED_LEASES.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        self.queue.send_errors_to(None);
        let mut pools = lock(&POOLS);
        let pool = pools.entry(self.gpu).or_default();
        pool.draining -= usize::from(self.is_draining);
        if !*self.is_retired.get_mut() {
            pool.leased -= 1;
            pool.idle.push(self.queue);
            ENDED_LEASES.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// A count that rises whenever a queue that was refused might be had.
pub(in crate::dispatch::queue) fn ended_leases() -> u64 {
    ENDED_LEASES.load(Ordering::Relaxed)
}

/// The queue that ROCr keeps for the cooperative launches of the whole process.
pub(super) fn cooperative(gpu: &Agent) -> Result<RocrQueue> {
    if let Some(known) = with_pool(gpu, |pool| pool.cooperative) {
        return Ok(known);
    }
    let queue =
        create(gpu, gpu.queue_min_size()?, HSA_QUEUE_TYPE_COOPERATIVE, USUAL_PATIENCE.into())?;
    Ok(with_pool(gpu, |pool| *pool.cooperative.insert(queue)))
}

/// Retires every idle queue, since the runtime is about to close. No queue is leased.
pub(crate) fn empty_queue_pools() {
    let pools = std::mem::take(&mut *lock(&POOLS));
    for pool in pools.into_values() {
        // SAFETY: an idle queue has no producer.
        pool.idle.into_iter().for_each(|queue| unsafe { queue.retire() });
        // SAFETY: nothing of ours is left to use it.
        pool.cooperative.into_iter().for_each(|queue| unsafe { queue.release_cooperative() });
    }
}

fn with_pool<T>(gpu: &Agent, visit: impl FnOnce(&mut QueuePool) -> T) -> T {
    visit(lock(&POOLS).entry(gpu.raw().handle).or_default())
}

/// Counts one more leased queue, unless that would pass a limit.
fn reserve(gpu: &Agent) -> Result<()> {
    let (limit, kept_for_rocr, mut pools) = (gpu_limit(gpu)?, kept_for_rocr(gpu), lock(&POOLS));
    pools.entry(gpu.raw().handle).or_default().kept_for_rocr = kept_for_rocr;
    let is_process_full = pools.values().map(QueuePool::count).sum::<usize>() >= PROCESS_LIMIT;
    let pool = pools.entry(gpu.raw().handle).or_default();
    if is_process_full || pool.count() >= limit {
        return Err(Error::OutOfQueues { agent: gpu.to_string(), held: pool.leased });
    }
    pool.leased += 1;
    Ok(())
}

/// Makes room for a queue on `gpu` at the cost of an idle one, which has another size or is
/// another GPU's. Returns whether there was one.
fn retire_one_idle(gpu: &Agent) -> bool {
    let mut pools = lock(&POOLS);
    let is_process_full = pools.values().map(QueuePool::count).sum::<usize>() >= PROCESS_LIMIT;
    let mut helpful =
        pools.iter_mut().filter(|(it, _)| is_process_full || **it == gpu.raw().handle);
    let idle = helpful.find_map(|(_, pool)| pool.idle.pop());
    drop(pools);
    // SAFETY: an idle queue has no producer.
    idle.inspect(|queue| unsafe { queue.retire() }).is_some()
}

/// Gives back the scratch of idle queues, which ROCr keeps for them on most GPUs. Returns whether
/// there was any.
fn retire_idle_with_scratch() -> bool {
    let mut holders = Vec::new();
    for pool in lock(&POOLS).values_mut() {
        holders.extend(pool.idle.extract_if(.., |queue| queue.has_scratch()));
    }
    // SAFETY: an idle queue has no producer.
    holders.iter().for_each(|queue| unsafe { queue.retire() });
    !holders.is_empty()
}

impl QueuePool {
    fn count(&self) -> usize {
        self.leased + self.idle.len() + self.kept_for_rocr
    }
}

/// Makes a queue, which the pool already counts unless it is cooperative. ROCr has one status for
/// every lack, so the free memory and address space tell them apart.
fn create(gpu: &Agent, slots: u32, kind: hsa_queue_type_t, wait: Wait) -> Result<RocrQueue> {
    let attempt = || require_memory(gpu).and_then(|()| RocrQueue::create(gpu, slots, kind));
    let outcome = retry_without_caches(gpu, wait, attempt);
    let Err(Error::Call { status: Status::OUT_OF_RESOURCES, .. }) = outcome else { return outcome };
    require_memory(gpu)?;
    require_address_space(QUEUE_ADDRESSES, format_args!("a queue on {gpu}"))?;
    let held = with_pool(gpu, |pool| pool.leased - usize::from(kind != HSA_QUEUE_TYPE_COOPERATIVE));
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

/// ROCm 7 crashes if it gets no host memory for a ring, and an APU's buffers can take all of that.
fn require_ring_memory(gpu: &Agent, slots: u32) -> Result<()> {
    /// More than ROCr's records of a queue take.
    const RECORDS: usize = 64 << 10;
    let (pool, mut probe) = (Pool::on_host(gpu, Grain::Fine)?.raw(), std::ptr::null_mut());
    let bytes = 64 * slots as usize + RECORDS;
    // SAFETY: the pool is valid, and the memory is freed unused.
    unsafe {
        call!(gpu, hsa_amd_memory_pool_allocate(pool, bytes, 0, &mut probe))?;
        call!(gpu, hsa_amd_memory_pool_free(probe))
    }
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
