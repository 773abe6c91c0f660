//! Whether and how an agent reaches a pool.

use std::ffi::c_void;

use hsa_sys::*;

use crate::agents::{Agent, LinkKind};
use crate::hsa::attribute::{Subject, get};
use crate::hsa::{Status, format_as, open_enum, process};
use crate::pools::Pool;
use crate::{Error, Result};

open_enum! {
    /// Whether an agent can use a pool's memory.
    PoolAccess {
        /// The agent never can: there is no link, or a small BAR hides the memory from the CPU.
        NEVER = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED,
        /// The agent always can.
        BY_DEFAULT = HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT,
        /// The agent can use the allocations that it is granted.
        WHEN_GRANTED = HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT,
    }
}

/// One hop from an agent to a pool. A figure that the driver does not know is 0.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The interconnect.
    pub kind: LinkKind,
    /// The least and the most latency, in nanoseconds.
    pub latency_ns: [u32; 2],
    /// The least and the most bandwidth, in MB/s.
    pub bandwidth_mb_per_s: [u32; 2],
    /// Whether it carries 32-bit atomics.
    pub atomics_32: bool,
    /// Whether it carries 64-bit atomics.
    pub atomics_64: bool,
    /// Whether it keeps caches coherent.
    pub coherent: bool,
    /// The NUMA distance.
    pub distance: u32,
}

/// An agent's route to a pool, which has attributes of its own.
struct Route<'a>(&'a Agent, &'a Pool);

impl Subject for Route<'_> {
    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t {
        let (Self(agent, pool), attribute) = (self, hsa_amd_agent_memory_pool_info_t(id));
        // SAFETY: both last as long as the runtime, and the caller gives room for the answer.
        unsafe {
            agent.api().hsa_amd_agent_memory_pool_get_info(
                agent.raw(),
                pool.raw(),
                attribute,
                answer,
            )
        }
    }
}

format_as!(Display for Route<'_>, |route| "the route from {} to the {}", route.0, route.1);

impl Pool {
    /// Whether `agent` can use this pool's memory.
    #[doc(alias = "HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS")]
    pub fn access(&self, agent: &Agent) -> Result<PoolAccess> {
        // SAFETY: the attribute is one enum.
        unsafe { get(&Route(agent, self), "its access", HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS.0) }
    }

    /// The hops from `agent` to this pool. The list is empty if `agent` owns the pool or cannot
    /// reach it.
    #[doc(alias = "HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO")]
    pub fn links(&self, agent: &Agent) -> Result<Vec<Link>> {
        let route = Route(agent, self);
        // SAFETY: the attribute is one `u32`.
        let hops: u32 =
            unsafe { get(&route, "its hops", HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS.0)? };
        let mut records = vec![hsa_amd_memory_pool_link_info_t::default(); hops as usize];
        if hops > 0 {
            let id = HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO.0;
            let _call = process::Call::begin()?;
            // SAFETY: there is a record for each hop, which is what this attribute fills.
            Status::check(unsafe { route.get_info(id, records.as_mut_ptr().cast()) })
                .map_err(|status| status.in_call("hsa_amd_agent_memory_pool_get_info", &route))?;
        }
        Ok(records.iter().map(Link::from_raw).collect())
    }

    pub(crate) fn require_access(&self, agent: &Agent) -> Result<()> {
        match self.access(agent)? {
            PoolAccess::BY_DEFAULT | PoolAccess::WHEN_GRANTED => Ok(()),
            _ => Err(Error::Unreachable { agent: agent.to_string(), pool: self.to_string() }),
        }
    }
}

impl Link {
    fn from_raw(raw: &hsa_amd_memory_pool_link_info_t) -> Self {
        Self {
            kind: LinkKind(raw.link_type.0),
            latency_ns: [raw.min_latency, raw.max_latency],
            bandwidth_mb_per_s: [raw.min_bandwidth, raw.max_bandwidth],
            atomics_32: raw.atomic_support_32bit,
            atomics_64: raw.atomic_support_64bit,
            coherent: raw.coherent_support,
            distance: raw.numa_distance,
        }
    }
}
