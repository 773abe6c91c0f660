//! Agents and their attributes.

use std::ffi::c_char;

use hsa::{Agent, AgentKind, Pool, Runtime};

use crate::boundary::{
    Failure, Outcome, Text, answer, create, destroy, element, present, required,
};
use crate::runtime::hsadrv_runtime_t;
use crate::status::hsadrv_status_t;

/// A CPU node, a GPU or another processor. Any number of threads may use it.
pub struct hsadrv_agent_t(pub(crate) Agent);

/// Number: the handle of the agent's `hsa_agent_t`, for calls to ROCr.
pub const HSADRV_AGENT_RAW: u32 = 200;
/// Number: one of HSADRV_KIND_*, or another of ROCr's `hsa_device_type_t`.
pub const HSADRV_AGENT_KIND: u32 = 201;
/// Number: its node in ROCr's topology. That is not a GPU's index.
pub const HSADRV_AGENT_NODE: u32 = 202;
/// Number: how many memory pools the agent has.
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
/// Number: the agent's node, as the kernel driver's user-space library numbers it.
pub const HSADRV_AGENT_DRIVER_NODE: u32 = 2000;
/// Number: the kernel driver's `gpu_id`. Needs ROCm 5.7.
pub const HSADRV_AGENT_DRIVER_ID: u32 = 2001;
/// Number: its PCI device id.
pub const HSADRV_AGENT_CHIP_ID: u32 = 2002;
/// Number: its PCI domain.
pub const HSADRV_AGENT_PCI_DOMAIN: u32 = 2003;
/// Number: its PCI bus, device and function, in 8, 5 and 3 bits.
pub const HSADRV_AGENT_PCI_BDF: u32 = 2004;
/// Number: the chip's revision.
pub const HSADRV_AGENT_ASIC_REVISION: u32 = 2005;
/// Number: the chip's family, as amdgpu numbers it.
pub const HSADRV_AGENT_ASIC_FAMILY: u32 = 2006;
/// Number: the version of the packet processor's firmware. Needs ROCm 5.5.
pub const HSADRV_AGENT_FIRMWARE_VERSION: u32 = 2007;
/// Number: the version of the copy engines' firmware. Needs ROCm 5.5.
pub const HSADRV_AGENT_SDMA_FIRMWARE_VERSION: u32 = 2008;
/// Number: the major version of the HSA specification that it follows.
pub const HSADRV_AGENT_VERSION_MAJOR: u32 = 2009;
/// Number: the minor version of the HSA specification that it follows.
pub const HSADRV_AGENT_VERSION_MINOR: u32 = 2010;
/// Number: the packets that it takes, as bits of ROCr's `hsa_agent_feature_t`.
pub const HSADRV_AGENT_FEATURES: u32 = 2011;
/// Number: its `hsa_machine_model_t`.
pub const HSADRV_AGENT_MACHINE_MODEL: u32 = 2012;
/// Number: its `hsa_profile_t`.
pub const HSADRV_AGENT_PROFILE: u32 = 2013;
/// Number: its `hsa_default_float_rounding_mode_t`.
pub const HSADRV_AGENT_ROUNDING_MODE: u32 = 2014;
/// Number: its rounding mode in the base profile.
pub const HSADRV_AGENT_BASE_ROUNDING_MODE: u32 = 2015;
/// Number: 1 if 16-bit arithmetic is at least as fast as 32-bit, and otherwise 0.
pub const HSADRV_AGENT_HAS_FAST_F16: u32 = 2016;
/// Number: the compute units that a cooperative launch can use.
pub const HSADRV_AGENT_COOPERATIVE_COMPUTE_UNITS: u32 = 2017;
/// Number: the SIMD units in a compute unit.
pub const HSADRV_AGENT_SIMDS_PER_COMPUTE_UNIT: u32 = 2018;
/// Number: the wavefronts that a compute unit can hold.
pub const HSADRV_AGENT_MAX_WAVES_PER_COMPUTE_UNIT: u32 = 2019;
/// Number: its shader engines.
pub const HSADRV_AGENT_SHADER_ENGINES: u32 = 2020;
/// Number: the shader arrays in an engine.
pub const HSADRV_AGENT_SHADER_ARRAYS_PER_ENGINE: u32 = 2021;
/// Number: its compute dies. Needs ROCm 5.7.
pub const HSADRV_AGENT_COMPUTE_DIES: u32 = 2022;
/// Number: its copy engines for the host link. Needs ROCm 5.6.
pub const HSADRV_AGENT_SDMA_ENGINES: u32 = 2023;
/// Number: its copy engines for XGMI links. Needs ROCm 5.6.
pub const HSADRV_AGENT_XGMI_SDMA_ENGINES: u32 = 2024;
/// Number: its address watch points for a debugger.
pub const HSADRV_AGENT_WATCH_POINTS: u32 = 2025;
/// Number: the ticks of its own clock in a second. Needs ROCm 5.3.
pub const HSADRV_AGENT_TIMESTAMP_FREQUENCY: u32 = 2026;
/// Number: its own clock, in ticks. Needs ROCm 7.0.
pub const HSADRV_AGENT_TIMESTAMP: u32 = 2027;
/// Number: the most work-items of a workgroup along x.
pub const HSADRV_AGENT_MAX_WORKGROUP_X: u32 = 2028;
/// Number: the most work-items of a workgroup along y.
pub const HSADRV_AGENT_MAX_WORKGROUP_Y: u32 = 2029;
/// Number: the most work-items of a workgroup along z.
pub const HSADRV_AGENT_MAX_WORKGROUP_Z: u32 = 2030;
/// Number: the most work-items of a grid along x.
pub const HSADRV_AGENT_MAX_GRID_X: u32 = 2031;
/// Number: the most work-items of a grid along y.
pub const HSADRV_AGENT_MAX_GRID_Y: u32 = 2032;
/// Number: the most work-items of a grid along z.
pub const HSADRV_AGENT_MAX_GRID_Z: u32 = 2033;
/// Number: the most work-items in a grid.
pub const HSADRV_AGENT_MAX_GRID_SIZE: u32 = 2034;
/// Number: the most fine-grained barriers in a workgroup.
pub const HSADRV_AGENT_MAX_FBARRIERS: u32 = 2035;
/// Number: the most queues at once.
pub const HSADRV_AGENT_MAX_QUEUES: u32 = 2036;
/// Number: the fewest slots in a queue.
pub const HSADRV_AGENT_MIN_QUEUE_SIZE: u32 = 2037;
/// Number: the most slots in a queue.
pub const HSADRV_AGENT_MAX_QUEUE_SIZE: u32 = 2038;
/// Number: its `hsa_queue_type_t`.
pub const HSADRV_AGENT_QUEUE_KIND: u32 = 2039;
/// Number: 1 if it takes cooperative launches, and otherwise 0.
pub const HSADRV_AGENT_HAS_COOPERATIVE_QUEUES: u32 = 2040;
/// Number: the bytes in a cache line.
pub const HSADRV_AGENT_CACHE_LINE_SIZE: u32 = 2041;
/// Number: the width of its memory bus, in bits.
pub const HSADRV_AGENT_MEMORY_BUS_WIDTH: u32 = 2042;
/// Number: the highest clock rate of its memory, in MHz.
pub const HSADRV_AGENT_MAX_MEMORY_CLOCK_MHZ: u32 = 2043;
/// Number: a bit for each `hsa_amd_agent_memory_properties_t`. Needs ROCm 6.1.
pub const HSADRV_AGENT_MEMORY_PROPERTIES: u32 = 2044;
/// Number: 1 if the host reaches its memory coherently and in place, and otherwise 0.
pub const HSADRV_AGENT_HAS_COHERENT_HOST_ACCESS: u32 = 2045;
/// Number: its `hsa_amd_iommu_version_t`. Needs ROCm 5.5.
pub const HSADRV_AGENT_IOMMU: u32 = 2046;
/// Number: the most bytes of scratch memory. Needs ROCm 6.4.
pub const HSADRV_AGENT_MAX_SCRATCH: u32 = 2047;
/// Number: the bytes of scratch memory that a queue may keep between launches. Needs ROCm 6.4.
pub const HSADRV_AGENT_SCRATCH_LIMIT: u32 = 2048;
/// Number: the most bytes of group memory for a workgroup.
pub const HSADRV_AGENT_GROUP_MEMORY: u32 = 2049;
/// Number: the bytes of its largest data cache at level 1, or 0 if it has none.
pub const HSADRV_AGENT_L1_CACHE_SIZE: u32 = 2050;
/// Number: the bytes of its largest data cache at level 2, or 0.
pub const HSADRV_AGENT_L2_CACHE_SIZE: u32 = 2051;
/// Number: the bytes of its largest data cache at level 3, or 0.
pub const HSADRV_AGENT_L3_CACHE_SIZE: u32 = 2052;
/// Number: HSADRV_AGENT_RAW of the CPU node that is nearest to a GPU. Needs ROCm 6.0.
pub const HSADRV_AGENT_NEAREST_CPU: u32 = 2053;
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
/// Text: the vendor.
pub const HSADRV_AGENT_VENDOR_NAME: u32 = 255;

/// A NUMA node of the host.
pub const HSADRV_KIND_CPU: u64 = 0;
/// A GPU, discrete or in an APU.
pub const HSADRV_KIND_GPU: u64 = 1;

const _: () = assert!(AgentKind::CPU.0 as u64 == HSADRV_KIND_CPU);
const _: () = assert!(AgentKind::GPU.0 as u64 == HSADRV_KIND_GPU);

pub(crate) fn agent_of(runtime: &Runtime, raw: u64) -> Outcome<Agent> {
    let found = runtime.agents()?.into_iter().find(|agent| agent.raw().handle == raw);
    found.ok_or_else(|| Failure::invalid(format_args!("{raw:#x} is not an agent of ROCr's")))
}

fn group_memory(agent: &Agent) -> Outcome<u64> {
    let pool = Pool::all(agent)?.into_iter().find(Pool::is_group);
    Ok(present(pool, "the agent", "group memory")?.size()? as u64)
}

fn cache_size(agent: &Agent, level: u8) -> Outcome<u64> {
    let mut largest = 0;
    for cache in agent.caches()? {
        if cache.level()? == level {
            largest = largest.max(cache.size()?);
        }
    }
    Ok(largest)
}

/// The agent at `index`, which is below HSADRV_RUNTIME_AGENT_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_runtime_agent(
    runtime: Option<&hsadrv_runtime_t>,
    index: usize,
    agent: Option<&mut *mut hsadrv_agent_t>,
) -> hsadrv_status_t {
    create(agent, || {
        required!(runtime);
        Ok(hsadrv_agent_t(element(&runtime.0.agents()?, index, "agent")?.clone()))
    })
}

/// Makes an agent from `raw`, the handle of an `hsa_agent_t`. An unknown handle is an error.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_agent_borrow(
    runtime: Option<&hsadrv_runtime_t>,
    raw: u64,
    agent: Option<&mut *mut hsadrv_agent_t>,
) -> hsadrv_status_t {
    create(agent, || {
        required!(runtime);
        agent_of(&runtime.0, raw).map(hsadrv_agent_t)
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
            HSADRV_AGENT_DRIVER_NODE => agent.driver_node()?.into(),
            HSADRV_AGENT_DRIVER_ID => agent.driver_id()?.into(),
            HSADRV_AGENT_CHIP_ID => agent.chip_id()?.into(),
            HSADRV_AGENT_PCI_DOMAIN => agent.pci_domain()?.into(),
            HSADRV_AGENT_PCI_BDF => agent.pci_bdf()?.into(),
            HSADRV_AGENT_ASIC_REVISION => agent.asic_revision()?.into(),
            HSADRV_AGENT_ASIC_FAMILY => agent.asic_family()?.into(),
            HSADRV_AGENT_FIRMWARE_VERSION => agent.firmware_version()?.into(),
            HSADRV_AGENT_SDMA_FIRMWARE_VERSION => agent.sdma_firmware_version()?.into(),
            HSADRV_AGENT_VERSION_MAJOR => agent.version_major()?.into(),
            HSADRV_AGENT_VERSION_MINOR => agent.version_minor()?.into(),
            HSADRV_AGENT_FEATURES => agent.features()?.bits().into(),
            HSADRV_AGENT_MACHINE_MODEL => agent.machine_model()?.0.into(),
            HSADRV_AGENT_PROFILE => agent.profile()?.0.into(),
            HSADRV_AGENT_ROUNDING_MODE => agent.rounding_mode()?.0.into(),
            HSADRV_AGENT_BASE_ROUNDING_MODE => agent.base_rounding_mode()?.0.into(),
            HSADRV_AGENT_HAS_FAST_F16 => agent.fast_f16()?.into(),
            HSADRV_AGENT_COOPERATIVE_COMPUTE_UNITS => agent.cooperative_compute_units()?.into(),
            HSADRV_AGENT_SIMDS_PER_COMPUTE_UNIT => agent.simds_per_compute_unit()?.into(),
            HSADRV_AGENT_MAX_WAVES_PER_COMPUTE_UNIT => agent.max_waves_per_compute_unit()?.into(),
            HSADRV_AGENT_SHADER_ENGINES => agent.shader_engines()?.into(),
            HSADRV_AGENT_SHADER_ARRAYS_PER_ENGINE => agent.shader_arrays_per_engine()?.into(),
            HSADRV_AGENT_COMPUTE_DIES => agent.compute_dies()?.into(),
            HSADRV_AGENT_SDMA_ENGINES => agent.sdma_engines()?.into(),
            HSADRV_AGENT_XGMI_SDMA_ENGINES => agent.xgmi_sdma_engines()?.into(),
            HSADRV_AGENT_WATCH_POINTS => agent.watch_points()?.into(),
            HSADRV_AGENT_TIMESTAMP_FREQUENCY => agent.timestamp_frequency()?,
            HSADRV_AGENT_TIMESTAMP => agent.clock_counters()?.gpu,
            HSADRV_AGENT_MAX_WORKGROUP_X => agent.workgroup_max_dimensions()?[0].into(),
            HSADRV_AGENT_MAX_WORKGROUP_Y => agent.workgroup_max_dimensions()?[1].into(),
            HSADRV_AGENT_MAX_WORKGROUP_Z => agent.workgroup_max_dimensions()?[2].into(),
            HSADRV_AGENT_MAX_GRID_X => agent.grid_max_dimensions()?[0].into(),
            HSADRV_AGENT_MAX_GRID_Y => agent.grid_max_dimensions()?[1].into(),
            HSADRV_AGENT_MAX_GRID_Z => agent.grid_max_dimensions()?[2].into(),
            HSADRV_AGENT_MAX_GRID_SIZE => agent.grid_max_size()?.into(),
            HSADRV_AGENT_MAX_FBARRIERS => agent.fbarrier_max_size()?.into(),
            HSADRV_AGENT_MAX_QUEUES => agent.max_queues()?.into(),
            HSADRV_AGENT_MIN_QUEUE_SIZE => agent.queue_min_size()?.into(),
            HSADRV_AGENT_MAX_QUEUE_SIZE => agent.queue_max_size()?.into(),
            HSADRV_AGENT_QUEUE_KIND => agent.queue_kind()?.0.into(),
            HSADRV_AGENT_HAS_COOPERATIVE_QUEUES => agent.cooperative_queues()?.into(),
            HSADRV_AGENT_CACHE_LINE_SIZE => agent.cache_line_size()?.into(),
            HSADRV_AGENT_MEMORY_BUS_WIDTH => agent.memory_bus_width()?.into(),
            HSADRV_AGENT_MAX_MEMORY_CLOCK_MHZ => agent.max_memory_clock_mhz()?.into(),
            HSADRV_AGENT_MEMORY_PROPERTIES => agent.memory_properties()?,
            HSADRV_AGENT_HAS_COHERENT_HOST_ACCESS => agent.coherent_host_access()?.into(),
            HSADRV_AGENT_IOMMU => agent.iommu()?.0.into(),
            HSADRV_AGENT_MAX_SCRATCH => agent.max_scratch()?,
            HSADRV_AGENT_SCRATCH_LIMIT => agent.scratch_limit()?,
            HSADRV_AGENT_GROUP_MEMORY => group_memory(agent)?,
            HSADRV_AGENT_L1_CACHE_SIZE => cache_size(agent, 1)?,
            HSADRV_AGENT_L2_CACHE_SIZE => cache_size(agent, 2)?,
            HSADRV_AGENT_L3_CACHE_SIZE => cache_size(agent, 3)?,
            HSADRV_AGENT_NEAREST_CPU => {
                present(agent.nearest_cpu()?, "a CPU", "nearest CPU")?.raw().handle
            }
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
            HSADRV_AGENT_VENDOR_NAME => agent.vendor_name()?,
            _ => return Err(Failure::unknown("an agent's text", key)),
        })
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
