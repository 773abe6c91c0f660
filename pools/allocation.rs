//! One allocation of ROCr's, and the agents that it is mapped for.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use hsa_sys::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG;

use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Status, call, lock, log, process};
use crate::pools::sharing::LivenessToken;
use crate::pools::{Pool, shortage};

/// Uninitialised, page-aligned memory.
///
/// It is freed on drop, so its owner must hold it until the device has finished with it.
#[derive(Debug)]
pub(crate) struct Allocation {
    pool: Pool,
    address: NonNull<u8>,
    size: usize,
    /// The agents that the memory is mapped for. Each grant replaces ROCr's set, so it must name
    /// them all.
    agents: Mutex<Vec<Agent>>,
    is_widened: AtomicBool,
    /// Shows other processes that the allocation is still alive, once it has been exported.
    pub(crate) liveness: OnceLock<LivenessToken>,
}

// SAFETY: it only owns the memory, and ROCr frees from any thread.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference gives out nothing but a raw pointer.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// The alignment that every pool promises.
    pub(crate) const ALIGNMENT: usize = 4096;

    /// Allocates `size` bytes, which must not be 0, that `gpu` can reach. If memory is short, this
    /// waits a second at most.
    pub(crate) fn for_gpu(pool: &Pool, size: usize, gpu: &Agent) -> Result<Self> {
        pool.require_access(gpu)?;
        shortage::retry(pool, None, || Self::new(pool, size, size, vec![gpu.clone()], false))
            .inspect(|new| log_allocation(pool, new.as_ptr(), size))
    }

    /// One attempt to allocate `size` bytes for `agents`. Errors say that `asked` were wanted.
    pub(crate) fn new(
        pool: &Pool,
        size: usize,
        asked: usize,
        agents: Vec<Agent>,
        is_executable: bool,
    ) -> Result<Self> {
        let _call = process::Call::begin()?;
        let (api, mut address) = (pool.owner().api(), ptr::null_mut());
        let mut allocate = |flags| {
            // SAFETY: the pool is valid, and ROCr refuses or ignores a flag that it does not know.
            Status::check(unsafe {
                api.hsa_amd_memory_pool_allocate(pool.raw(), size, flags, &mut address)
            })
        };
        let outcome = match is_executable.then(|| allocate(HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG.0)) {
            // A ROCr that is older than the flag makes all memory executable.
            None | Some(Err(Status::INVALID_ARGUMENT)) => allocate(0),
            Some(outcome) => outcome,
        };
        let address = outcome
            .and_then(|()| NonNull::new(address.cast()).ok_or(Status::INVALID_ALLOCATION))
            .map_err(|status| shortage::explain(pool, asked, size, status))?;
        let (agents, is_widened) = (Mutex::new(agents), AtomicBool::new(false));
        let allocation = Self {
            pool: pool.clone(),
            address,
            size,
            agents,
            is_widened,
            liveness: OnceLock::new(),
        };
        allocation.map_for(&lock(&allocation.agents))?;
        Ok(allocation)
    }

    /// Maps the memory for `agent` as well, which can reach its pool.
    pub(crate) fn widen(&self, agent: &Agent) -> Result<()> {
        let mut agents = lock(&self.agents);
        if !agents.contains(agent) {
            self.is_widened.store(true, Ordering::Relaxed);
            let wider = [&agents[..], std::slice::from_ref(agent)].concat();
            self.map_for(&wider)?;
            *agents = wider;
        }
        Ok(())
    }

    /// Unmaps the memory for `peer`, which neither owns it nor has work on it.
    pub(crate) fn narrow(&self, peer: &Agent) -> Result<()> {
        let mut agents = lock(&self.agents);
        let narrower = Vec::from_iter(agents.iter().filter(|agent| *agent != peer).cloned());
        self.allow_only(&narrower)?;
        *agents = narrower;
        Ok(())
    }

    /// Whether it may be mapped for more agents than it was made for.
    #[inline]
    pub(crate) fn is_widened(&self) -> bool {
        self.is_widened.load(Ordering::Relaxed)
    }

    pub(crate) fn is_mapped_for(&self, gpu: &Agent) -> bool {
        lock(&self.agents).contains(gpu)
    }

    /// No GPU maps host memory or a peer's until told to, whatever `ACCESSIBLE_BY_ALL` suggests.
    fn map_for(&self, agents: &[Agent]) -> Result<()> {
        if agents.iter().all(|agent| agent == self.pool.owner()) {
            return Ok(());
        }
        self.allow_only(agents)
    }

    fn allow_only(&self, agents: &[Agent]) -> Result<()> {
        let handles: Vec<_> = agents.iter().map(Agent::raw).collect();
        let (count, list, base) = (handles.len() as u32, handles.as_ptr(), self.as_ptr().cast());
        // SAFETY: `base` starts an allocation, and the list has `count` agents.
        unsafe {
            call!(self.pool.owner(), hsa_amd_agents_allow_access(count, list, ptr::null(), base))
        }
    }

    /// The address, which is the same for every agent that reaches the memory.
    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.address.as_ptr()
    }

    /// The size in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }
}

/// The caller holds no lock, since a subscriber is the user's code.
pub(super) fn log_allocation(pool: &Pool, address: *mut u8, size: usize) {
    log!(DEBUG, "allocated {size} bytes at {address:p} in the {pool}");
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        // SAFETY: we allocated it, and its owner has seen the device finish with it.
        unsafe { self.pool.owner().api().hsa_amd_memory_pool_free(self.as_ptr().cast()) };
    }
}
