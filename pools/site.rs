//! Where memory is, and who may use it.

use std::fmt;

use crate::agents::{Agent, LinkKind};
use crate::pools::{Grain, Pool, PoolAccess};
use crate::sync::fault_events;
use crate::{Error, Result};

/// What all blocks of a heap have in common. Memory from elsewhere has a site of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Site {
    /// `None` for memory that this process did not take from a pool.
    pub(crate) pool: Option<Pool>,
    /// The CPU node or the GPU that has the memory.
    pub(crate) owner: Agent,
    pub(crate) is_on_host: bool,
    pub(crate) grain: Grain,
    /// The CPU, if it can use the memory in place.
    pub(crate) cpu: Option<Agent>,
    /// The GPUs whose kernels may use it, in the order of their handles.
    pub(crate) gpus: Vec<Agent>,
    /// Whether those GPUs can fetch commands from it.
    pub(crate) is_executable: bool,
}

impl Site {
    /// Memory of `pool` for `gpu`.
    pub(crate) fn new(pool: &Pool, gpu: &Agent) -> Result<Self> {
        let (owner, is_on_host) = (pool.owner().clone(), pool.is_on_host());
        let Some(grain) = pool.grain().filter(|_| pool.is_allocatable().unwrap_or(false)) else {
            let reason = format!("the runtime gives no memory from the {pool}");
            return Err(Error::Unsupported { feature: "allocation", reason });
        };
        let gpus = if is_on_host { Vec::new() } else { vec![owner.clone()] };
        Self {
            pool: Some(pool.clone()),
            owner,
            is_on_host,
            grain,
            cpu: coherent_cpu(pool)?,
            gpus,
            is_executable: false,
        }
        .with_gpu(gpu)
    }

    /// Memory of `owner` that `gpus` have been given by other means. The CPU uses it in place only
    /// if it is the host's.
    pub(crate) fn foreign(owner: Agent, grain: Grain, mut gpus: Vec<Agent>) -> Self {
        gpus.sort_by_key(|gpu| gpu.raw().handle);
        gpus.dedup();
        let is_on_host = owner.is_cpu();
        let cpu = is_on_host.then(|| owner.clone());
        Self { pool: None, cpu, owner, is_on_host, grain, gpus, is_executable: false }
    }

    /// This site with `gpu` added. Fails if `gpu` cannot reach the memory.
    pub(crate) fn with_gpu(mut self, gpu: &Agent) -> Result<Self> {
        gpu.require_gpu()?;
        self.pool.iter().try_for_each(|pool| pool.require_access(gpu))?;
        if let Err(at) = self.gpus.binary_search_by_key(&gpu.raw().handle, |gpu| gpu.raw().handle) {
            self.gpus.insert(at, gpu.clone());
        }
        Ok(self)
    }

    /// Everyone that the memory must be mapped for.
    pub(crate) fn agents(&self) -> Vec<Agent> {
        self.gpus.iter().chain(&self.cpu).cloned().collect()
    }

    /// Whether the host and a running kernel see each other's atomics.
    #[inline]
    pub(crate) fn is_coherent(&self) -> bool {
        self.cpu.is_some() && self.grain != Grain::Coarse
    }
}

/// A CPU that can use `pool`'s memory like host memory: cached and coherent.
///
/// A large BAR is not enough. Reads through it are uncached, and writes can trail a doorbell.
pub(crate) fn coherent_cpu(pool: &Pool) -> Result<Option<Agent>> {
    let owner = pool.owner();
    if pool.is_on_host() {
        return Ok(Some(owner.clone()));
    }
    // A reset stops the copy engines before it wipes memory, but nothing stops the CPU.
    if !owner.coherent_host_access().unwrap_or(false) || fault_events::could_be_wiped_unseen(owner)
    {
        return Ok(None);
    }
    let is_coherent = |cpu: &Agent| {
        pool.access(cpu).is_ok_and(|access| access != PoolAccess::NEVER)
            && pool.links(cpu).is_ok_and(|hops| hops.iter().all(|hop| hop.kind != LinkKind::PCIE))
    };
    Ok(Agent::all(owner.instance())?.into_iter().filter(Agent::is_cpu).find(is_coherent))
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pool {
            Some(pool) => pool.fmt(f),
            None => write!(f, "{} memory of {}", self.grain.adjective(), self.owner),
        }
    }
}
