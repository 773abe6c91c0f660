//! A CPU, a GPU or another processor that the runtime knows.

use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, OnceLock};

use hsa_sys::{
    Api, HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU, hsa_agent_info_t, hsa_agent_t, hsa_status_t,
};

use crate::agents::{AgentKind, Cache, Isa, Node, Target, is_integrated_chip, list_gpus};
use crate::hsa::attribute::{Subject, collect};
use crate::hsa::{Instance, PciAddress, diagnosis, format_as, process};
use crate::{Error, Result};

/// A CPU node, a GPU or an NPU. It is cheap to clone.
///
/// Each attribute is a separate query. An attribute that the agent lacks, or that is newer than
/// the runtime, fails with [`Error::Attribute`] and does not affect the others.
#[doc(alias = "hsa_agent_t")]
#[derive(Clone)]
pub struct Agent {
    instance: Instance,
    raw: hsa_agent_t,
    /// Names the agent in errors, such as `gfx942 (node 4)`.
    label: Arc<str>,
}

impl Agent {
    /// Every agent, in the runtime's order.
    pub(crate) fn all(instance: &Instance) -> Result<Vec<Self>> {
        // SAFETY: the runtime is open, and it visits the agents before it returns.
        let handles =
            unsafe { collect(|visit, data| instance.api().hsa_iterate_agents(visit, data)) }
                .map_err(|status| status.in_call("hsa_iterate_agents", instance))?;
        // SAFETY: the runtime has just listed them.
        Ok(handles.into_iter().map(|raw| unsafe { Self::borrow_raw(instance, raw) }).collect())
    }

    /// The GPUs, in the order of their indices. If there is none, the error says why.
    pub(crate) fn gpus(instance: &Instance) -> Result<Vec<Self>> {
        let gpus = Vec::from_iter(Self::all(instance)?.into_iter().filter(Self::is_gpu));
        if gpus.is_empty() { Err(diagnosis::no_gpu().into()) } else { Ok(gpus) }
    }

    /// Wraps a raw handle. Agents have no owner: they last as long as the runtime.
    ///
    /// # Safety
    ///
    /// `raw` is an agent of the runtime that is running now.
    pub unsafe fn borrow_raw(instance: &Instance, raw: hsa_agent_t) -> Self {
        Self { instance: instance.clone(), raw, label: instance.name_of(raw) }
    }

    /// The raw handle.
    #[inline]
    pub fn raw(&self) -> hsa_agent_t {
        self.raw
    }

    /// The runtime that the agent belongs to.
    pub fn instance(&self) -> &Instance {
        &self.instance
    }

    /// ROCr's C functions.
    pub fn api(&self) -> &'static Api {
        self.instance.api()
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.kind().is_ok_and(|kind| kind == AgentKind::GPU)
    }

    /// Fails unless this is a GPU.
    pub(crate) fn require_gpu(&self) -> Result<()> {
        process::check()?;
        if self.is_gpu() { Ok(()) } else { Err(Error::NotGpu { agent: self.to_string() }) }
    }

    /// Whether this is a CPU node.
    pub fn is_cpu(&self) -> bool {
        self.kind().is_ok_and(|kind| kind == AgentKind::CPU)
    }

    /// Whether ROCr reports this GPU as part of an APU. Needs ROCm 6.2; most callers want
    /// [`is_integrated`](Self::is_integrated), which works on any version.
    #[doc(alias = "HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU")]
    pub fn is_apu(&self) -> Result<bool> {
        // The constant is a bit's index, not a mask.
        Ok(self.memory_properties()? >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU.0 & 1 != 0)
    }

    /// Whether this GPU is part of an APU. Before ROCm 6.2, this goes by the chip.
    pub fn is_integrated(&self) -> bool {
        let by_chip =
            |_| is_integrated_chip(self.chip_id().ok(), self.target().ok().flatten().as_ref());
        self.is_apu().unwrap_or_else(by_chip)
    }

    /// Whether this GPU's pools draw on the host's memory, which an APU's carve-out does not.
    pub(crate) fn shares_host_memory(&self) -> bool {
        /// The firmware and the driver decide at boot.
        static CARVED_OUT: OnceLock<Vec<PciAddress>> = OnceLock::new();
        let find = || {
            let apus = list_gpus().into_iter().flatten().filter(Node::is_integrated);
            let carved = apus.filter(|apu| apu.shares_host_memory() == Some(false));
            carved.filter_map(|apu| apu.pci_address()).collect()
        };
        let has_carve_out =
            || self.pci_address().is_ok_and(|it| CARVED_OUT.get_or_init(find).contains(&it));
        self.is_integrated() && (self.coherent_host_access().unwrap_or(false) || !has_carve_out())
    }

    /// The PCI address.
    pub fn pci_address(&self) -> Result<PciAddress> {
        Ok(PciAddress::new(self.pci_domain()?, self.pci_bdf()? as u16))
    }

    /// The CPU node closest to this GPU, or `None` for a CPU. Needs ROCm 6.0.
    #[doc(alias = "HSA_AMD_AGENT_INFO_NEAREST_CPU")]
    pub fn nearest_cpu(&self) -> Result<Option<Self>> {
        let handle = self.nearest_cpu_handle()?;
        // SAFETY: the runtime gave this handle.
        Ok((handle != 0)
            .then(|| unsafe { Self::borrow_raw(&self.instance, hsa_agent_t { handle }) }))
    }

    /// The data caches that the runtime lists.
    pub fn caches(&self) -> Result<Vec<Cache>> {
        Cache::all(self)
    }

    /// The instruction sets: the agent's own first, then any generic one. A CPU has none.
    pub fn isas(&self) -> Result<Vec<Isa>> {
        Isa::all(self)
    }

    /// The target to compile for, such as `gfx942:sramecc+:xnack-`. `None` if the agent runs no
    /// kernels.
    pub fn target(&self) -> Result<Option<Target>> {
        self.isas()?.first().map(Isa::target).transpose()
    }
}

impl Subject for Agent {
    fn is_in_isa_table(&self, id: u32) -> bool {
        [hsa_sys::HSA_AGENT_INFO_NAME.0, hsa_sys::HSA_AGENT_INFO_FAST_F16_OPERATION.0].contains(&id)
    }

    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t {
        // SAFETY: the agent lasts as long as the runtime, and the caller gives room for the answer.
        unsafe { self.api().hsa_agent_get_info(self.raw, hsa_agent_info_t(id), answer) }
    }
}

impl PartialEq for Agent {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.raw.handle == other.raw.handle
    }
}

impl Eq for Agent {}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.label)
    }
}

format_as!(Debug for Agent, |agent| "Agent({:?})", agent.label);
