//! Telling a lack of memory from other refusals, and making room.
//!
//! ROCr says `OUT_OF_RESOURCES` for nearly every failure, so only the count of free bytes can show
//! that memory has run out.

use std::fs;

use crate::agents::Agent;
use crate::hsa::{Status, Wait, log, process};
use crate::pools::{MemoryCache, Pool};
use crate::{Error, Result, sync};

/// How often an allocation is retried although enough memory seems free. Another thread may have
/// freed that memory just after the refusal.
const RETRIES: usize = 8;
/// Well over what ROCr takes of a GPU's memory for a queue.
const ROOM_FOR_QUEUES: u64 = 64 << 20;

impl Pool {
    /// The bytes that can still be allocated, not counting what this library has cached.
    ///
    /// For a GPU's pool this needs ROCm 5.3. For a host pool it is the figure of the whole machine.
    pub fn free_memory(&self) -> Option<u64> {
        if !self.is_on_host() {
            return self.owner().free_memory().ok();
        }
        let report = fs::read_to_string("/proc/meminfo").ok()?;
        let figure = report.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
        figure.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
    }

    /// An id of the physical memory, shared by all pools that draw on it.
    pub(crate) fn store(&self) -> u64 {
        if self.is_nodes_memory() { u64::MAX } else { self.owner().raw().handle }
    }

    /// Whether the pool draws on the host's RAM.
    pub(crate) fn is_nodes_memory(&self) -> bool {
        self.is_on_host() || self.owner().is_integrated()
    }
}

/// The error for `pool` having refused `needed` bytes, of which a caller asked for `bytes`.
pub(crate) fn explain(pool: &Pool, bytes: usize, needed: usize, status: Status) -> Error {
    match (pool.free_memory(), pool.to_string()) {
        (Some(free), pool) if needed as u64 > free => {
            Error::OutOfMemory { pool, bytes, needed, free }
        }
        (free, pool) => Error::Allocation { pool, bytes, free, status },
    }
}

/// Calls `attempt`, and if memory is short, empties every cache of the process and calls it again.
/// With a `wait` it also waits for the work on dropped buffers, if they could make enough room.
pub(crate) fn retry<T>(
    pool: &Pool,
    wait: Option<Wait>,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    process::check()?;
    sync::release_finished();
    // When a GPU's memory runs out, ROCr 7 can wait for its kernels with no deadline.
    let gpu = (!pool.is_on_host()).then(|| pool.owner().activity());
    let mut attempt = || gpu.iter().try_for_each(|gpu| gpu.check()).and_then(|()| attempt());
    let outcome = attempt();
    let can_ever_fit = |needed: usize| pool.max_allocation().is_ok_and(|most| needed <= most);
    match outcome {
        Err(Error::OutOfMemory { needed, .. }) if can_ever_fit(needed) => {}
        Err(Error::Allocation { status, .. } | Error::Call { status, .. })
            if status == Status::OUT_OF_RESOURCES => {}
        _ => return outcome,
    }

    log!(WARN, "the {pool} is short of memory, so the caches give theirs back");
    let (mut failed, mut retries) = (0, 0..RETRIES);
    loop {
        MemoryCache::trim_all();
        let held = sync::work_holding_memory(pool.store());
        // Release after making the list, so that memory which is not on the list has been freed.
        sync::release_finished();
        sync::wait_for_releases();
        let outcome = attempt();
        let is_unexplained = matches!(outcome, Err(Error::Allocation { free: Some(_), .. }));
        if is_unexplained && retries.next().is_some() {
            continue;
        }
        // Work that has failed stays at the head of the list for good.
        let held = held.get(failed..).unwrap_or_default();
        let to_come = held.iter().map(|&(_, bytes)| bytes as u64).sum();
        let (Some(wait), Some((oldest, _))) = (wait, held.first()) else { return outcome };
        if !could_succeed_with(&outcome, to_come) {
            return outcome;
        }
        match oldest.wait(wait) {
            Ok(()) => {}
            Err(Error::Failed { .. }) => failed += 1,
            Err(error) => return Err(error),
        }
    }
}

fn could_succeed_with<T>(outcome: &Result<T>, to_come: u64) -> bool {
    match *outcome {
        Err(Error::OutOfMemory { needed, free, .. }) => needed as u64 <= free + to_come,
        Err(Error::Allocation { free: None, status: Status::OUT_OF_RESOURCES, .. }) => true,
        _ => false,
    }
}

/// Calls `attempt`, in which ROCr may make a queue or take memory for itself. If it is refused,
/// this gives back every cache of the process and calls it again.
pub(crate) fn retry_without_caches<T>(
    gpu: &Agent,
    attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    process::check()?;
    // A ROCr built with assertions aborts when it gets no queue, and gives no second try.
    if gpu.free_memory().is_ok_and(|free| free < ROOM_FOR_QUEUES) {
        MemoryCache::trim_all();
    }
    retry_if_refused(attempt)
}

/// Like [`retry_without_caches`], without the system call that first reads the free memory.
pub(crate) fn retry_if_refused<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    match attempt() {
        Err(Error::Call { status: Status::OUT_OF_RESOURCES, .. } | Error::CopyQueue { .. }) => {
            MemoryCache::trim_all();
            attempt()
        }
        outcome => outcome,
    }
}
