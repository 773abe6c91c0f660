//! Telling a lack of memory from other refusals, and making room.
//!
//! ROCr says `OUT_OF_RESOURCES` for nearly every failure, so only the count of free bytes can show
//! that memory has run out.

mod precedence;
mod room;

use std::fs;

use self::precedence::Ticket;
pub(crate) use self::room::set_last_resort;
use self::room::{Lack, PATIENCE, make_room};
use crate::agents::Agent;
use crate::hsa::{Status, Wait, log, process, require_address_space};
use crate::pools::{MemoryCache, Pool};
use crate::sync::Store;
use crate::{Error, Result, sync};

/// Well over what ROCr takes of a GPU's memory for a queue.
const ROOM_FOR_QUEUES: u64 = 64 << 20;

impl Pool {
    /// The bytes that can still be allocated, not counting what this library has cached.
    ///
    /// For a GPU's pool this needs ROCm 5.3, and is never above the pool's size. For a host pool it
    /// is the figure of the whole machine.
    pub fn free_memory(&self) -> Option<u64> {
        if self.is_on_host() {
            return free_on_host();
        }
        // On an APU the driver may count more of the host's memory than the pool has.
        Some(self.owner().free_memory().ok()?.min(self.size().ok()? as u64))
    }

    /// Whether a refusal can mean a lack of memory although the driver counts plenty as free. It
    /// does not count what other programs take of the host's memory that it serves a Ryzen from.
    fn may_overstate_free_memory(&self) -> bool {
        let gpu = self.owner();
        !self.is_on_host()
            && gpu.shares_host_memory()
            && !gpu.coherent_host_access().unwrap_or(false)
    }

    /// The physical memory that the pool draws on.
    pub(crate) fn store(&self) -> &'static Store {
        store(self.owner(), self.is_nodes_memory())
    }

    /// Whether the pool draws on the host's RAM.
    pub(crate) fn is_nodes_memory(&self) -> bool {
        self.is_on_host() || self.owner().shares_host_memory()
    }
}

fn free_on_host() -> Option<u64> {
    let report = fs::read_to_string("/proc/meminfo").ok()?;
    let figure = report.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    figure.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

fn store(owner: &Agent, is_nodes_memory: bool) -> &'static Store {
    Store::with_id(if is_nodes_memory { u64::MAX } else { owner.raw().handle })
}

/// Whether the calling thread is sure not to be running code that a GPU or another call waits for.
pub(super) fn may_wait_for_work() -> bool {
    !sync::is_in_callback() && !sync::is_sweeping()
}

/// The error for `pool` having refused `needed` bytes, of which a caller asked for `bytes`.
pub(crate) fn explain(pool: &Pool, bytes: usize, needed: usize, status: Status) -> Error {
    let free = match pool.free_memory() {
        // The host may have run out before the GPU's share of it did.
        Some(free) if needed as u64 <= free && pool.may_overstate_free_memory() => {
            Some(free.min(free_on_host().unwrap_or(free)))
        }
        free => free,
    };
    match (free, pool.to_string()) {
        (Some(free), pool) if needed as u64 > free => {
            Error::OutOfMemory { pool, bytes, needed, free }
        }
        (free, pool) => {
            require_address_space(needed as u64, format_args!("{bytes} bytes of the {pool}"))
                .err()
                .unwrap_or(Error::Allocation { pool, bytes, free, status })
        }
    }
}

/// Calls `attempt`, and if memory is short, [makes room](make_room) and calls it again.
pub(crate) fn retry<T>(
    pool: &Pool,
    wait: Option<Wait>,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    process::check()?;
    sync::release_finished();
    let (store, gpu) = (pool.store(), (!pool.is_on_host()).then(|| pool.owner().activity()));
    let mut attempt = || {
        // When a GPU's memory runs out, ROCr 7 can wait for its kernels with no deadline.
        gpu.iter().try_for_each(|gpu| gpu.check())?;
        attempt().inspect(|_| store.count_allocation())
    };
    let lack = |error: &Error| match *error {
        Error::OutOfMemory { bytes, needed, free, .. } => {
            let can_ever_fit = pool.max_allocation().is_ok_and(|most| needed <= most);
            can_ever_fit.then(|| Lack::Bytes { missing: needed as u64 - free, block: Some(bytes) })
        }
        Error::Allocation { bytes, free, status: Status::OUT_OF_RESOURCES, .. } => {
            Some(Lack::guess(free.filter(|_| !pool.may_overstate_free_memory()), Some(bytes)))
        }
        Error::Call { status: Status::OUT_OF_RESOURCES, .. } => Some(Lack::Doubtful),
        _ => None,
    };

    let ticket = Ticket::new(store);
    if may_wait_for_work() && ticket.must_yield() {
        // At its deadline an allocation goes first.
        let turn = wait.unwrap_or_else(|| PATIENCE.into());
        let _ = turn.poll_until(&"earlier allocations", || Ok(!ticket.must_yield()));
    }
    match attempt() {
        Err(error) if lack(&error).is_some() => {
            log!(WARN, "the {pool} is short of memory, so the caches give theirs back");
            make_room(store, ticket, wait, attempt, lack)
        }
        outcome => outcome,
    }
}

/// Calls `attempt`, in which ROCr may make a queue or take memory for itself. If it is refused,
/// this [makes room](make_room) and calls it again.
pub(crate) fn retry_without_caches<T>(
    gpu: &Agent,
    wait: Wait,
    attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    process::check()?;
    // A ROCr built with assertions aborts when it gets no queue, and gives no second try.
    if gpu.free_memory().is_ok_and(|free| free < ROOM_FOR_QUEUES) {
        MemoryCache::trim_all();
    }
    retry_if_refused(gpu, wait, attempt)
}

/// Like [`retry_without_caches`], without the system call that first reads the free memory.
pub(crate) fn retry_if_refused<T>(
    gpu: &Agent,
    wait: Wait,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let lack = |error: &Error| match error {
        Error::Call { status: Status::OUT_OF_RESOURCES, .. } | Error::CopyQueue { .. } => {
            Some(Lack::guess(gpu.free_memory().ok(), None))
        }
        Error::OutOfMemory { needed, free, .. } => {
            Some(Lack::Bytes { missing: (*needed as u64).saturating_sub(*free), block: None })
        }
        _ => None,
    };
    match attempt() {
        Err(error) if lack(&error).is_some() => {
            let store = store(gpu, gpu.shares_host_memory());
            make_room(store, Ticket::new(store), Some(wait), attempt, lack)
        }
        outcome => outcome,
    }
}
