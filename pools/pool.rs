//! A kind of memory that an agent owns.

use std::ffi::c_void;
use std::fmt;

use hsa_sys::*;

use crate::agents::Agent;
use crate::hsa::attribute::{Subject, collect};
use crate::hsa::{attributes, format_as, open_enum};
use crate::{Error, Result};

/// When writes to memory become visible to other agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grain {
    /// Between launches only. This is the fastest memory for a GPU.
    Coarse,
    /// Also while kernels run, through system-scope atomics.
    Fine,
    /// Like fine, and a kernel's device-scope atomics act at system scope too.
    ExtendedFine,
}

open_enum! {
    /// An address space.
    Segment {
        /// Memory that kernels and the host address by pointer.
        GLOBAL = HSA_AMD_SEGMENT_GLOBAL,
        /// Constants.
        READ_ONLY = HSA_AMD_SEGMENT_READONLY,
        /// A work-item's own memory.
        PRIVATE = HSA_AMD_SEGMENT_PRIVATE,
        /// A workgroup's own memory, the LDS. It cannot be allocated.
        GROUP = HSA_AMD_SEGMENT_GROUP,
    }
}

open_enum! {
    /// Where a pool's memory is.
    Location {
        /// With a CPU node.
        CPU = HSA_AMD_MEMORY_POOL_LOCATION_CPU,
        /// With a GPU.
        GPU = HSA_AMD_MEMORY_POOL_LOCATION_GPU,
    }
}

/// An HSA memory pool: one kind of memory that an agent owns, such as a GPU's fine-grained memory.
///
/// An agent's global pools are views of the same physical memory, so do not add up their sizes.
#[doc(alias = "hsa_amd_memory_pool_t")]
#[derive(Clone)]
pub struct Pool {
    owner: Agent,
    raw: hsa_amd_memory_pool_t,
    segment: Segment,
    flags: u32,
    on_host: bool,
}

impl Pool {
    /// The pools of `owner`. Their order means nothing.
    pub fn all(owner: &Agent) -> Result<Vec<Self>> {
        let api = owner.api();
        // SAFETY: the agent is valid, and the runtime visits its pools before it returns.
        let handles = unsafe {
            collect(|visit, data| api.hsa_amd_agent_iterate_memory_pools(owner.raw(), visit, data))
        }
        .map_err(|status| status.in_call("hsa_amd_agent_iterate_memory_pools", owner))?;
        // SAFETY: the runtime has just listed them for this agent.
        handles.into_iter().map(|raw| unsafe { Self::borrow_raw(owner, raw) }).collect()
    }

    /// Wraps a raw handle. Pools last as long as the runtime.
    ///
    /// # Safety
    ///
    /// `raw` is one of `owner`'s pools.
    pub unsafe fn borrow_raw(owner: &Agent, raw: hsa_amd_memory_pool_t) -> Result<Self> {
        let on_host = owner.is_cpu();
        let mut pool =
            Self { owner: owner.clone(), raw, segment: Segment::GLOBAL, flags: 0, on_host };
        pool.segment = pool.reported_segment()?;
        if pool.segment == Segment::GLOBAL {
            pool.flags = pool.reported_flags()?;
        }
        Ok(pool)
    }

    /// The pool of `owner` that has this grain and is not set aside for kernel arguments.
    pub fn with_grain(owner: &Agent, grain: Grain) -> Result<Self> {
        Self::find(owner, |pool| pool.grain() == Some(grain) && !pool.is_kernarg())?
            .ok_or_else(|| no_pool(owner.to_string(), grain.adjective(), [owner]))
    }

    /// Host memory of this grain that `gpu` can reach, from its nearest CPU node if possible.
    pub fn on_host(gpu: &Agent, grain: Grain) -> Result<Self> {
        Self::near(gpu, grain.adjective(), |pool| pool.grain() == Some(grain) && !pool.is_kernarg())
    }

    /// Host memory for the arguments of `gpu`'s kernels. A GPU never lists such a pool itself.
    pub fn for_kernargs(gpu: &Agent) -> Result<Self> {
        Self::near(gpu, "kernarg", Self::is_kernarg)
    }

    fn near(gpu: &Agent, wanted: &'static str, suits: impl Fn(&Self) -> bool) -> Result<Self> {
        let find =
            |cpu: &Agent| Self::find(cpu, |pool| suits(pool) && pool.require_access(gpu).is_ok());
        if let Ok(Some(cpu)) = gpu.nearest_cpu()
            && let Some(pool) = find(&cpu)?
        {
            return Ok(pool);
        }
        // The nearest node has no memory, or ROCr is older than 6.0 and does not say which it is.
        let cpus = Vec::from_iter(Agent::all(gpu.instance())?.into_iter().filter(Agent::is_cpu));
        let pools = cpus.iter().map(find).collect::<Result<Vec<_>>>()?;
        let distance = |pool: &Self| {
            pool.links(gpu).map_or(u32::MAX, |hops| hops.iter().map(|hop| hop.distance).sum())
        };
        (pools.into_iter().flatten().min_by_key(distance))
            .ok_or_else(|| no_pool(format!("the host of {gpu}"), wanted, &cpus))
    }

    /// A CPU node without memory still lists pools, so empty ones are passed over.
    fn find(owner: &Agent, suits: impl Fn(&Self) -> bool) -> Result<Option<Self>> {
        let has_memory = |pool: &Self| pool.size().is_ok_and(|size| size > 0);
        Ok(Self::all(owner)?.into_iter().find(|pool| suits(pool) && has_memory(pool)))
    }

    /// The raw handle.
    pub fn raw(&self) -> hsa_amd_memory_pool_t {
        self.raw
    }

    /// The agent that owns the memory.
    pub fn owner(&self) -> &Agent {
        &self.owner
    }

    /// The address space.
    pub fn segment(&self) -> Segment {
        self.segment
    }

    /// The grain, which only global pools have.
    pub fn grain(&self) -> Option<Grain> {
        [
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED, Grain::ExtendedFine),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, Grain::Fine),
            (HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, Grain::Coarse),
        ]
        .into_iter()
        .find_map(|(flag, grain)| (self.flags & flag.0 != 0).then_some(grain))
    }

    /// Whether the pool is meant for kernel arguments.
    pub fn is_kernarg(&self) -> bool {
        self.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT.0 != 0
    }

    /// Whether this is a workgroup's memory, the LDS.
    pub fn is_group(&self) -> bool {
        self.segment == Segment::GROUP
    }

    /// Whether a CPU node owns the memory.
    pub fn is_on_host(&self) -> bool {
        self.on_host
    }
}

fn no_pool<'a>(
    agent: String,
    wanted: &'static str,
    owners: impl IntoIterator<Item = &'a Agent> + Clone,
) -> Error {
    let has = |grain: &Grain| {
        let find = |owner| Pool::find(owner, |pool| pool.grain() == Some(*grain));
        owners.clone().into_iter().any(|owner| matches!(find(owner), Ok(Some(_))))
    };
    let grains = [Grain::Coarse, Grain::Fine, Grain::ExtendedFine].into_iter().filter(has);
    Error::NoPool { agent, wanted, available: grains.map(Grain::adjective).collect() }
}

attributes! {
    Pool;
    /// The size in bytes.
    pub size: usize = HSA_AMD_MEMORY_POOL_INFO_SIZE;
    /// Whether memory can be allocated from it.
    pub is_allocatable: bool = HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED;
    /// The most bytes in one allocation.
    pub max_allocation: usize = HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE;
    /// The bytes that an allocation's size is rounded up to a multiple of.
    pub granule: usize = HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE;
    /// The granule that wastes the least memory, in bytes. Needs ROCm 6.0.
    pub recommended_granule: usize = HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE;
    /// The alignment of an allocation, in bytes.
    pub alignment: usize = HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT;
    /// Whether every agent can be granted access. A GPU still needs the grant.
    pub is_accessible_by_all: bool = HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL;
    /// Where the memory is. Needs ROCm 5.5.
    pub location: Location = HSA_AMD_MEMORY_POOL_INFO_LOCATION;

    reported_segment: Segment = HSA_AMD_MEMORY_POOL_INFO_SEGMENT;
    reported_flags: u32 = HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS;
}

impl Subject for Pool {
    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t {
        let attribute = hsa_amd_memory_pool_info_t(id);
        // SAFETY: a pool lasts as long as the runtime, and the caller gives room for the answer.
        unsafe { self.owner.api().hsa_amd_memory_pool_get_info(self.raw, attribute, answer) }
    }
}

impl Grain {
    pub(crate) fn adjective(self) -> &'static str {
        match self {
            Self::Coarse => "coarse-grained",
            Self::Fine => "fine-grained",
            Self::ExtendedFine => "extended fine-grained",
        }
    }
}

impl PartialEq for Pool {
    fn eq(&self, other: &Self) -> bool {
        self.raw.handle == other.raw.handle
    }
}

impl Eq for Pool {}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.grain() {
            _ if self.is_kernarg() => "kernarg",
            _ if self.is_group() => "group",
            Some(grain) => grain.adjective(),
            None => "memory",
        };
        write!(f, "{kind} pool of {}", self.owner)
    }
}

format_as!(Debug for Pool, |pool| "Pool({pool})");
