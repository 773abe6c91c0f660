//! Every attribute of an agent in `hsa.h` and `hsa_ext_amd.h`.

use std::ptr;

use crate::agents::{Agent, AgentKind, Features, IommuVersion, Profile, QueueKind, RoundingMode};
use crate::hsa::attribute::{Answer, Decode};
use crate::hsa::{Extensions, MachineModel, attributes};

attributes! {
    Agent;
    /// A GPU's processor, such as `gfx942`, or a CPU's model.
    pub name: String = HSA_AGENT_INFO_NAME;
    /// The marketing name. It is empty or vague when libdrm's list of names is missing or old.
    pub product_name: String = HSA_AMD_AGENT_INFO_PRODUCT_NAME;
    /// The vendor.
    pub vendor_name: String = HSA_AGENT_INFO_VENDOR_NAME;
    /// `GPU-` and 16 hex digits, which a card's partitions share. With no UUID, `XX` replaces the
    /// digits.
    pub uuid: String = HSA_AMD_AGENT_INFO_UUID;
    /// What kind of processor this is.
    pub kind: AgentKind = HSA_AGENT_INFO_DEVICE;
    /// The node in the runtime's topology. It is not a GPU's index.
    pub node: u32 = HSA_AGENT_INFO_NODE;
    /// The node as the driver's library numbers it.
    pub driver_node: u32 = HSA_AMD_AGENT_INFO_DRIVER_NODE_ID;
    /// The kernel driver's `gpu_id`. Needs ROCm 5.7.
    pub driver_id: u32 = HSA_AMD_AGENT_INFO_DRIVER_UID;
    /// The PCI device id.
    pub chip_id: u32 = HSA_AMD_AGENT_INFO_CHIP_ID;
    /// The PCI domain.
    pub pci_domain: u32 = HSA_AMD_AGENT_INFO_DOMAIN;
    /// The PCI bus, device and function, in 8, 5 and 3 bits.
    pub pci_bdf: u32 = HSA_AMD_AGENT_INFO_BDFID;
    /// The chip's revision.
    pub asic_revision: u32 = HSA_AMD_AGENT_INFO_ASIC_REVISION;
    /// The chip's family, as amdgpu numbers it.
    pub asic_family: u32 = HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID;
    /// The version of the packet processor's firmware. Needs ROCm 5.5.
    pub firmware_version: u32 = HSA_AMD_AGENT_INFO_UCODE_VERSION;
    /// The version of the copy engines' firmware. Needs ROCm 5.5.
    pub sdma_firmware_version: u32 = HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION;
    /// The major version of the HSA specification that the agent follows.
    pub version_major: u16 = HSA_AGENT_INFO_VERSION_MAJOR;
    /// The minor version of that specification.
    pub version_minor: u16 = HSA_AGENT_INFO_VERSION_MINOR;
    /// The packets that the agent takes.
    pub features: Features = HSA_AGENT_INFO_FEATURE;
    /// The extensions that the agent supports.
    pub extensions: Extensions = HSA_AGENT_INFO_EXTENSIONS;
    /// It can wait for the GPU with no deadline, so `aql_extensions` calls it on another thread.
    pub(crate) reported_aql_extensions: u64 = HSA_AMD_AGENT_INFO_AQL_EXTENSIONS;
    /// The width of addresses.
    pub machine_model: MachineModel = HSA_AGENT_INFO_MACHINE_MODEL;
    /// The HSA profile.
    pub profile: Profile = HSA_AGENT_INFO_PROFILE;
    /// How floating-point results round by default.
    pub rounding_mode: RoundingMode = HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE;
    /// How floating-point results round by default in the base profile.
    pub base_rounding_mode: RoundingMode = HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES;
    /// Whether `f16` arithmetic is at least as fast as `f32`.
    pub fast_f16: bool = HSA_AGENT_INFO_FAST_F16_OPERATION;

    /// A GPU's compute units, or a CPU node's hardware threads.
    pub compute_units: u32 = HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT;
    /// The compute units that a cooperative launch can use.
    pub cooperative_compute_units: u32 = HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT;
    /// SIMD units in a compute unit.
    pub simds_per_compute_unit: u32 = HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU;
    /// The wavefronts that a compute unit can hold.
    pub max_waves_per_compute_unit: u32 = HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU;
    /// The number of shader engines.
    pub shader_engines: u32 = HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES;
    /// Shader arrays in an engine.
    pub shader_arrays_per_engine: u32 = HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE;
    /// The number of compute dies (XCCs). Needs ROCm 5.7.
    pub compute_dies: u32 = HSA_AMD_AGENT_INFO_NUM_XCC;
    /// The number of copy engines for the host link. Needs ROCm 5.6.
    pub sdma_engines: u32 = HSA_AMD_AGENT_INFO_NUM_SDMA_ENG;
    /// The number of copy engines for XGMI links. Needs ROCm 5.6.
    pub xgmi_sdma_engines: u32 = HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG;
    /// Address watch points for a debugger.
    pub watch_points: u32 = HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS;
    /// The highest clock rate, in MHz.
    pub max_clock_mhz: u32 = HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY;
    /// Ticks of the agent's own clock in a second. Needs ROCm 5.3.
    pub timestamp_frequency: u64 = HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY;
    /// The agent's clock and the host's, read together. Needs ROCm 7.0.
    pub clock_counters: ClockCounters = HSA_AMD_AGENT_INFO_CLOCK_COUNTERS;

    /// Work-items in a wavefront.
    pub wavefront_size: u32 = HSA_AGENT_INFO_WAVEFRONT_SIZE;
    /// The most work-items along each dimension of a workgroup.
    pub workgroup_max_dimensions: [u16; 3] = HSA_AGENT_INFO_WORKGROUP_MAX_DIM;
    /// The most work-items in a workgroup.
    pub workgroup_max_size: u32 = HSA_AGENT_INFO_WORKGROUP_MAX_SIZE;
    /// The most work-items along each dimension of a grid.
    pub grid_max_dimensions: [u32; 3] = HSA_AGENT_INFO_GRID_MAX_DIM;
    /// The most work-items in a grid.
    pub grid_max_size: u32 = HSA_AGENT_INFO_GRID_MAX_SIZE;
    /// The most fine-grained barriers in a workgroup.
    pub fbarrier_max_size: u32 = HSA_AGENT_INFO_FBARRIER_MAX_SIZE;

    /// The most queues at once. The hardware has fewer slots, and time-slices queues beyond them.
    pub max_queues: u32 = HSA_AGENT_INFO_QUEUES_MAX;
    /// The fewest slots in a queue.
    pub queue_min_size: u32 = HSA_AGENT_INFO_QUEUE_MIN_SIZE;
    /// The most slots in a queue.
    pub queue_max_size: u32 = HSA_AGENT_INFO_QUEUE_MAX_SIZE;
    /// The kind of queue that the agent offers.
    pub queue_kind: QueueKind = HSA_AGENT_INFO_QUEUE_TYPE;
    /// Whether the agent has cooperative queues.
    pub cooperative_queues: bool = HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES;

    /// The bytes of data cache at levels 1 to 4. ROCr makes a CPU's 1,024 times too large;
    /// [`caches`](Self::caches) has true sizes.
    pub cache_sizes: [u32; 4] = HSA_AGENT_INFO_CACHE_SIZE;
    /// The bytes in a cache line.
    pub cache_line_size: u32 = HSA_AMD_AGENT_INFO_CACHELINE_SIZE;
    /// The bytes of this GPU's memory that are free. Needs ROCm 5.3.
    pub free_memory: u64 = HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
    /// The width of the memory bus, in bits.
    pub memory_bus_width: u32 = HSA_AMD_AGENT_INFO_MEMORY_WIDTH;
    /// The highest memory clock rate, in MHz.
    pub max_memory_clock_mhz: u32 = HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY;
    /// A bit for each memory property; see [`is_integrated`](Self::is_integrated). Needs ROCm 6.1.
    pub memory_properties: u64 = HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES;
    /// Whether the host reaches this agent's memory coherently, without migrating it.
    pub coherent_host_access: bool = HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS;
    /// The IOMMU's support for this agent. Needs ROCm 5.5.
    pub iommu: IommuVersion = HSA_AMD_AGENT_INFO_IOMMU_SUPPORT;
    /// The registers that flush the host's writes to device memory.
    pub hdp_flush: HdpFlush = HSA_AMD_AGENT_INFO_HDP_FLUSH;
    /// The most bytes of scratch memory. Needs ROCm 6.4.
    pub max_scratch: u64 = HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX;
    /// The bytes of scratch memory that a queue may keep between launches. Needs ROCm 6.4.
    pub scratch_limit: u64 = HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT;

    pub(crate) nearest_cpu_handle: u64 = HSA_AMD_AGENT_INFO_NEAREST_CPU;
}

/// An agent's clock and the host's, read together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClockCounters {
    /// The agent's clock.
    pub gpu: u64,
    /// The CPU's clock.
    pub cpu: u64,
    /// The system clock.
    pub system: u64,
    /// Ticks of the system clock in a second.
    pub system_frequency: u64,
}

impl Decode for ClockCounters {
    #[cfg(test)]
    const SIZE: usize = size_of::<hsa_sys::hsa_amd_clock_counters_t>();
    fn decode(answer: &Answer) -> Self {
        let [gpu, cpu, system, system_frequency] = answer.read();
        Self { gpu, cpu, system, system_frequency }
    }
}

/// The registers of a GPU's host data path. They are null where the driver does not map them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct HdpFlush {
    /// Writing 1 flushes writes to memory.
    pub memory: *mut u32,
    /// Writing 1 flushes writes to registers.
    pub registers: *mut u32,
}

impl Decode for HdpFlush {
    #[cfg(test)]
    const SIZE: usize = size_of::<hsa_sys::hsa_amd_hdp_flush_t>();
    fn decode(answer: &Answer) -> Self {
        let [memory, registers] = answer.read::<[usize; 2]>().map(ptr::with_exposed_provenance_mut);
        Self { memory, registers }
    }
}
