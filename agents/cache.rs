//! An agent's data caches.

use std::ffi::c_void;

use hsa_sys::{hsa_cache_info_t, hsa_cache_t, hsa_status_t};

use crate::Result;
use crate::agents::Agent;
use crate::hsa::attribute::{Subject, collect};
use crate::hsa::{attributes, format_as};

/// A data cache. ROCr lists every instance, so a GPU has a level 1 cache for each compute unit.
#[doc(alias = "hsa_cache_t")]
#[derive(Debug, Clone)]
pub struct Cache {
    agent: Agent,
    raw: hsa_cache_t,
}

impl Cache {
    pub(crate) fn all(agent: &Agent) -> Result<Vec<Self>> {
        let api = agent.api();
        // SAFETY: the agent is valid, and the runtime visits its caches before it returns.
        let handles = unsafe {
            collect(|visit, data| api.hsa_agent_iterate_caches(agent.raw(), visit, data))
        }
        .map_err(|status| status.in_call("hsa_agent_iterate_caches", agent))?;
        Ok(handles.into_iter().map(|raw| Self { agent: agent.clone(), raw }).collect())
    }

    /// The raw handle.
    pub fn raw(&self) -> hsa_cache_t {
        self.raw
    }

    /// The size in bytes.
    #[doc(alias = "HSA_CACHE_INFO_SIZE")]
    pub fn size(&self) -> Result<u64> {
        // ROCr passes on the unit of its source: bytes for a CPU, and the driver's KiB for a GPU.
        Ok(u64::from(self.reported_size()?) * if self.agent.is_gpu() { 1024 } else { 1 })
    }
}

attributes! {
    Cache;
    /// The level, from 1.
    pub level: u8 = HSA_CACHE_INFO_LEVEL;
    reported_size: u32 = HSA_CACHE_INFO_SIZE;
}

impl Subject for Cache {
    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t {
        // SAFETY: a cache lasts as long as its agent, and the caller gives room for the answer.
        unsafe { self.agent.api().hsa_cache_get_info(self.raw, hsa_cache_info_t(id), answer) }
    }
}

format_as!(Display for Cache, |cache| "a cache of {}", cache.agent);
