//! Agents and their attributes.

use std::ffi::c_char;

use hsa::{Agent, AgentKind, Pool};

use crate::boundary::{Failure, Text, answer, create, destroy, required};
use crate::runtime::hsadrv_runtime_t;
use crate::status::hsadrv_status_t;

/// A CPU node, a GPU or another processor. Any number of threads may use it.
pub struct hsadrv_agent_t(pub(crate) Agent);

/// Number: its `hsa_agent_t`'s handle, with which ROCr gives every other attribute.
pub const HSADRV_AGENT_RAW: u32 = 200;
/// Number: one of HSADRV_KIND_*, or another of ROCr's `hsa_device_type_t`.
pub const HSADRV_AGENT_KIND: u32 = 201;
/// Number: its node in ROCr's topology. That is not a GPU's index.
pub const HSADRV_AGENT_NODE: u32 = 202;
/// Number: its pools.
pub const HSADRV_AGENT_POOL_COUNT: u32 = 203;
/// Number: 1 for the GPU of an APU, and otherwise 0.
pub const HSADRV_AGENT_IS_INTEGRATED: u32 = 204;
/// Number: a GPU's compute units, or a CPU node's hardware threads.
pub const HSADRV_AGENT_COMPUTE_UNITS: u32 = 205;
/// Number: the work-items in a wavefront.
pub const HSADRV_AGENT_WAVEFRONT_SIZE: u32 = 206;
/// Number: the most work-items in a workgroup.
pub const HSADRV_AGENT_MAX_WORKGROUP_SIZE: u32 = 207;
/// Number: the highest clock rate, in MHz.
pub const HSADRV_AGENT_MAX_CLOCK_MHZ: u32 = 208;
/// Number: the bytes of a GPU's memory that are free. Needs ROCm 5.3.
pub const HSADRV_AGENT_FREE_MEMORY: u32 = 209;
/// Text: a GPU's processor, such as "gfx942", or a CPU's model.
pub const HSADRV_AGENT_NAME: u32 = 250;
/// Text: the marketing name.
pub const HSADRV_AGENT_PRODUCT_NAME: u32 = 251;
/// Text: the UUID, which a card's partitions share.
pub const HSADRV_AGENT_UUID: u32 = 252;
/// Text: the PCI address, such as "0000:c1:00.0".
pub const HSADRV_AGENT_PCI_ADDRESS: u32 = 253;
/// Text: what a GPU's code is compiled for, such as "gfx942:sramecc+:xnack-".
pub const HSADRV_AGENT_TARGET: u32 = 254;

/// A NUMA node of the host.
pub const HSADRV_KIND_CPU: u64 = 0;
/// A GPU, discrete or in an APU.
pub const HSADRV_KIND_GPU: u64 = 1;

const _: () = assert!(AgentKind::CPU.0 as u64 == HSADRV_KIND_CPU);
const _: () = assert!(AgentKind::GPU.0 as u64 == HSADRV_KIND_GPU);

/// The agent at `index`, which is below HSADRV_RUNTIME_AGENT_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_runtime_agent(
    runtime: Option<&hsadrv_runtime_t>,
    index: usize,
    agent: Option<&mut *mut hsadrv_agent_t>,
) -> hsadrv_status_t {
    create(agent, || {
        required!(runtime);
        let all = runtime.0.agents()?;
        let found = all.get(index).ok_or_else(|| Failure::past_end("agent", index, all.len()))?;
        Ok(hsadrv_agent_t(found.clone()))
    })
}

/// The agent whose `hsa_agent_t` has the handle `raw`. Any other number is refused.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_agent_borrow(
    runtime: Option<&hsadrv_runtime_t>,
    raw: u64,
    agent: Option<&mut *mut hsadrv_agent_t>,
) -> hsadrv_status_t {
    create(agent, || {
        required!(runtime);
        let found = runtime.0.agents()?.into_iter().find(|agent| agent.raw().handle == raw);
        let unknown = || Failure::invalid(format_args!("{raw:#x} is not an agent of ROCr's"));
        found.map(hsadrv_agent_t).ok_or_else(unknown)
    })
}

/// Gives up the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_agent_destroy(agent: Option<Box<hsadrv_agent_t>>) {
    destroy(agent)
}

/// Gets a number, by one of HSADRV_AGENT_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_agent_get(
    agent: Option<&hsadrv_agent_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(agent);
        let agent = &agent.0;
        Ok(match key {
            HSADRV_AGENT_RAW => agent.raw().handle,
            HSADRV_AGENT_KIND => agent.kind()?.0.into(),
            HSADRV_AGENT_NODE => agent.node()?.into(),
            HSADRV_AGENT_POOL_COUNT => Pool::all(agent)?.len() as u64,
            HSADRV_AGENT_IS_INTEGRATED => (agent.is_gpu() && agent.is_integrated()).into(),
            HSADRV_AGENT_COMPUTE_UNITS => agent.compute_units()?.into(),
            HSADRV_AGENT_WAVEFRONT_SIZE => agent.wavefront_size()?.into(),
            HSADRV_AGENT_MAX_WORKGROUP_SIZE => agent.workgroup_max_size()?.into(),
            HSADRV_AGENT_MAX_CLOCK_MHZ => agent.max_clock_mhz()?.into(),
            HSADRV_AGENT_FREE_MEMORY => agent.free_memory()?,
            _ => return Err(Failure::unknown("an agent's number", key)),
        })
    })
}

/// Gets text, by one of HSADRV_AGENT_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_agent_get_text(
    agent: Option<&hsadrv_agent_t>,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(agent);
        let agent = &agent.0;
        Ok(match key {
            HSADRV_AGENT_NAME => agent.name()?,
            HSADRV_AGENT_PRODUCT_NAME => agent.product_name()?,
            HSADRV_AGENT_UUID => agent.uuid()?,
            HSADRV_AGENT_PCI_ADDRESS => agent.pci_address()?.to_string(),
            HSADRV_AGENT_TARGET => (agent.target()?)
                .ok_or_else(|| Failure::absent(format_args!("{agent} runs no code objects")))?
                .to_string(),
            _ => return Err(Failure::unknown("an agent's text", key)),
        })
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
