//! A CPU node, a GPU or an NPU, with its pools and instruction sets.

use std::fmt;

use hsa::Target;
use serde::{Deserialize, Serialize};

use super::{UnknownLine, records};

records! {
    /// A CPU node, a GPU or an NPU.
    pub struct Agent {
        /// The place in the list, from 1, as in rocminfo's "Agent 1".
        pub number: u64,
        /// A GPU's processor, such as gfx942, or a CPU's model.
        pub name: String,
        /// What kind of processor this is.
        pub kind: Option<Kind>,
        /// The place among the listed GPUs, from 0.
        pub gpu_index: Option<u64>,
        /// What code for it is compiled for, such as gfx942:sramecc+:xnack-.
        pub target: Option<String>,
        /// The marketing name, which may be empty.
        pub product_name: Option<String>,
        /// The vendor.
        pub vendor_name: Option<String>,
        /// GPU- and 16 hex digits, which a card's partitions share. XX stands for none.
        pub uuid: Option<String>,
        /// Whether a GPU is part of an APU. If the runtime does not say, this goes by the chip.
        pub apu: Option<bool>,
        /// The agent's memory. Its pools are views of this, and do not add up.
        pub memory_bytes: Option<u64>,
        /// The part of that which is free.
        pub free_memory_bytes: Option<u64>,
        /// Whether that is also a CPU node's memory, as on an APU without a large carve-out.
        pub shares_host_memory: Option<bool>,

        /// The part of a GPU's own memory that its PCI BAR lets the host and other GPUs reach.
        pub bar_bytes: Option<u64>,
        /// The errors that a GPU's ECC could not correct, since the driver was loaded.
        pub uncorrected_errors: Option<u64>,
        /// Of the PCIe links between a card and the host, the one that holds it back most.
        pub pcie: Option<Pcie>,

        /// The runtime's node. It is not a GPU's index.
        pub node: Option<u64>,
        /// The node as the driver's library numbers it.
        pub internal_node: Option<u64>,
        /// The node in sysfs. It differs from the runtime's once a node is hidden.
        pub kfd_node: Option<u64>,
        /// The kernel driver's gpu_id.
        pub driver_id: Option<u64>,
        /// The XGMI hive, in hex.
        pub hive_id: Option<String>,
        /// A GPU's device file.
        pub render_node: Option<String>,
        /// Such as 0000:c1:00.0. rocminfo's text has no domain, and gives c1:00.0.
        pub pci_address: Option<String>,
        /// The PCI bus, device and function, in 8, 5 and 3 bits.
        pub pci_bdf: Option<u64>,
        /// The PCI device id.
        pub chip_id: Option<u64>,
        /// The chip's revision.
        pub asic_revision: Option<u64>,
        /// The chip's family, as amdgpu numbers it.
        pub asic_family: Option<u64>,
        /// The packet processor's firmware.
        pub firmware_version: Option<u64>,
        /// The copy engines' firmware.
        pub sdma_firmware_version: Option<u64>,
        /// The number of the CPU agent that is nearest to a GPU.
        pub nearest_cpu: Option<u64>,
        /// A CPU's threads, or those nearest to a GPU, as `taskset --cpu-list` takes them.
        pub cpu_list: Option<String>,

        /// The packets that it takes: kernel_dispatch and agent_dispatch.
        pub features: Option<Vec<String>>,
        /// The HSA profile: base or full.
        pub profile: Option<String>,
        /// How floating-point results round: default, zero or near.
        pub rounding_mode: Option<String>,
        /// Whether f16 arithmetic is at least as fast as f32.
        pub fast_f16: Option<bool>,
        /// The most queues at once.
        pub max_queues: Option<u64>,
        /// The fewest packets in a queue.
        pub queue_min_size: Option<u64>,
        /// The most packets in a queue.
        pub queue_max_size: Option<u64>,
        /// Who may write to a queue: multi or single.
        pub queue_kind: Option<String>,
        /// Whether it has cooperative queues.
        pub cooperative_queues: Option<bool>,

        /// A GPU's compute units, or a CPU's threads.
        pub compute_units: Option<u64>,
        /// The compute units that a cooperative launch can use.
        pub cooperative_compute_units: Option<u64>,
        /// SIMD units in a compute unit.
        pub simds_per_compute_unit: Option<u64>,
        /// The wavefronts that a compute unit can hold.
        pub max_waves_per_compute_unit: Option<u64>,
        /// The work-items that a compute unit can hold.
        pub max_work_items_per_compute_unit: Option<u64>,
        /// Shader engines.
        pub shader_engines: Option<u64>,
        /// Shader arrays in an engine.
        pub shader_arrays_per_engine: Option<u64>,
        /// Compute dies.
        pub compute_dies: Option<u64>,
        /// Copy engines for the host link.
        pub sdma_engines: Option<u64>,
        /// Copy engines for XGMI links.
        pub xgmi_sdma_engines: Option<u64>,
        /// Address watch points for a debugger.
        pub watch_points: Option<u64>,
        /// The highest clock rate.
        pub max_clock_mhz: Option<u64>,
        /// Ticks of the agent's own clock in a second.
        pub timestamp_frequency_hz: Option<u64>,
        /// Work-items in a wavefront.
        pub wavefront_size: Option<u64>,
        /// The most work-items in a workgroup.
        pub workgroup_max_size: Option<u64>,
        /// The same along x, y and z.
        pub workgroup_max_dimensions: Vec<u64>,
        /// The most work-items in a grid.
        pub grid_max_size: Option<u64>,
        /// The same along x, y and z.
        pub grid_max_dimensions: Vec<u64>,
        /// The most fine-grained barriers in a workgroup.
        pub fbarrier_max_size: Option<u64>,

        /// The data caches, in their true sizes.
        pub caches: Vec<Cache>,
        /// Whether the runtime gave those 1,024 times too large, as it does for CPUs.
        pub caches_inflated: bool,
        /// The size of a cache line.
        pub cache_line_bytes: Option<u64>,
        /// The width of the memory bus.
        pub memory_bus_bits: Option<u64>,
        /// The highest memory clock rate.
        pub max_memory_clock_mhz: Option<u64>,
        /// The most scratch memory.
        pub max_scratch_bytes: Option<u64>,
        /// The scratch memory that a queue may keep between launches.
        pub scratch_limit_bytes: Option<u64>,
        /// What the runtime says of the memory: apu.
        pub memory_properties: Option<Vec<String>>,
        /// Whether the host reaches a GPU's memory coherently, without migrating it.
        pub coherent_host_access: Option<bool>,
        /// The IOMMU's support: none or v2.
        pub iommu: Option<String>,

        /// The kinds of memory that it owns.
        pub pools: Vec<Pool>,
        /// The instruction sets: its own first, then any generic one.
        pub isas: Vec<Isa>,
        /// Its ways to the memory of other agents.
        pub links: Vec<Link>,
        /// Pasted lines that were not understood.
        pub unknown_lines: Vec<UnknownLine>,
    }

    /// A PCIe link on the way to a card.
    pub struct Pcie {
        /// What it runs at under load.
        pub running: PcieRate,
        /// The most that the device at its lower end can do.
        pub device: PcieRate,
        /// The most that the slot or port at its upper end can do.
        pub slot: Option<PcieRate>,
    }

    /// The width and speed of a PCIe link.
    #[derive(Copy)]
    pub struct PcieRate {
        /// The lanes.
        pub lanes: u64,
        /// Millions of transfers a second on each lane.
        pub speed_mt_per_s: u64,
    }

    /// A level of data cache.
    pub struct Cache {
        /// The level, from 1.
        pub level: u64,
        /// The size of one cache at that level.
        pub size_bytes: u64,
    }

    /// A kind of memory that an agent owns.
    pub struct Pool {
        /// The address space: global, read_only, private or group.
        pub segment: Option<String>,
        /// When writes become visible to other agents. Only global pools have a grain.
        pub grain: Option<Grain>,
        /// Whether it is meant for kernel arguments.
        pub kernarg: bool,
        /// The size.
        pub size_bytes: Option<u64>,
        /// Whether memory can be allocated from it.
        pub allocatable: Option<bool>,
        /// The most in one allocation.
        pub max_allocation_bytes: Option<u64>,
        /// The multiple that an allocation is rounded up to.
        pub granule_bytes: Option<u64>,
        /// The multiple that wastes least.
        pub recommended_granule_bytes: Option<u64>,
        /// The alignment of an allocation.
        pub alignment_bytes: Option<u64>,
        /// Whether every agent can be granted access.
        pub accessible_by_all: Option<bool>,
        /// Where the memory is: cpu or gpu.
        pub location: Option<String>,
        /// Pasted lines that were not understood.
        pub unknown_lines: Vec<UnknownLine>,
    }

    /// An instruction set.
    pub struct Isa {
        /// Such as amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-.
        pub name: Option<String>,
        /// The widths of address: small and large.
        pub machine_models: Option<Vec<String>>,
        /// The profiles: base and full.
        pub profiles: Option<Vec<String>>,
        /// The default rounding modes: default, zero and near.
        pub rounding_modes: Option<Vec<String>>,
        /// The same in the base profile.
        pub base_rounding_modes: Option<Vec<String>>,
        /// Whether f16 arithmetic is at least as fast as f32.
        pub fast_f16: Option<bool>,
        /// The most work-items in a workgroup.
        pub workgroup_max_size: Option<u64>,
        /// The same along x, y and z.
        pub workgroup_max_dimensions: Vec<u64>,
        /// The most work-items in a grid. rocminfo's text has the low 32 bits.
        pub grid_max_size: Option<u64>,
        /// The same along x, y and z.
        pub grid_max_dimensions: Vec<u64>,
        /// The most fine-grained barriers in a workgroup.
        pub fbarrier_max_size: Option<u64>,
        /// Pasted lines that were not understood.
        pub unknown_lines: Vec<UnknownLine>,
    }

    /// An agent's way to another's memory.
    pub struct Link {
        /// The number of the other agent.
        pub to: u64,
        /// The interconnect: xgmi, pcie, hypertransport, qpi or infiniband.
        pub kind: Option<String>,
        /// The direct links on the shortest way.
        pub hops: Option<u64>,
        /// Whether it can use that memory: never, by_default or when_granted.
        pub access: Option<String>,
        /// The driver's weight for the way: less is nearer.
        pub distance: Option<u64>,
        /// The most bandwidth, in millions of bytes a second.
        pub bandwidth_mb_per_s: Option<u64>,
        /// Whether it carries 64-bit atomics.
        pub atomics: Option<bool>,
        /// Whether it keeps caches coherent.
        pub coherent: Option<bool>,
    }
}

/// A kind of processor.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Cpu,
    Gpu,
    Npu,
    Dsp,
    #[serde(other)]
    Other,
}

/// When writes to memory become visible to other agents.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Grain {
    Coarse,
    Fine,
    ExtendedFine,
}

impl Grain {
    pub const ALL: [Self; 3] = [Self::Coarse, Self::Fine, Self::ExtendedFine];

    pub fn word(self) -> &'static str {
        match self {
            Self::Coarse => "coarse",
            Self::Fine => "fine",
            Self::ExtendedFine => "extended",
        }
    }
}

impl PcieRate {
    /// What both can do.
    pub fn limited_to(self, other: Self) -> Self {
        Self {
            lanes: self.lanes.min(other.lanes),
            speed_mt_per_s: self.speed_mt_per_s.min(other.speed_mt_per_s),
        }
    }

    /// Whether it is narrower or slower.
    pub fn is_below(self, other: Self) -> bool {
        self.limited_to(other) != other
    }
}

/// Such as `x16 at 16 GT/s`.
impl fmt::Display for PcieRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x{} at {} GT/s", self.lanes, self.speed_mt_per_s as f64 / 1000.0)
    }
}

impl Agent {
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == Some(kind)
    }

    pub fn is_apu(&self) -> bool {
        self.apu == Some(true)
    }

    /// A GPU's target without its features, or else the name.
    pub fn processor(&self) -> String {
        let target = self.target.as_deref().map(Target::parse);
        target.map_or(self.name.clone(), |target| target.processor().into())
    }

    /// Whether a GPU is from before Vega, which ROCm no longer supports.
    pub fn is_old(&self) -> bool {
        is_old_processor(&self.processor())
    }

    /// The UUID, unless it stands for none.
    pub fn real_uuid(&self) -> Option<&str> {
        self.uuid.as_deref().filter(|uuid| !uuid.ends_with("-XX"))
    }

    /// Whether libdrm gave no marketing name, or the one that it gives to any GPU.
    pub fn has_vague_name(&self) -> bool {
        self.product_name.as_deref().is_some_and(|name| matches!(name, "" | "AMD Radeon Graphics"))
    }

    /// What to call the product. A GPU without a good name goes by its PCI id.
    pub fn title(&self) -> String {
        let name = self.product_name.as_deref().filter(|name| !name.is_empty());
        match self.chip_id {
            Some(chip) if self.is(Kind::Gpu) && (name.is_none() || self.has_vague_name()) => {
                format!("{} [1002:{chip:04x}]", name.unwrap_or("AMD GPU"))
            }
            _ => name.unwrap_or(&self.name).into(),
        }
    }

    /// The word and the number that the agent goes by, such as GPU 0.
    pub fn designation(&self) -> (&'static str, u64) {
        match (self.gpu_index, self.node) {
            (Some(index), _) => ("GPU", index),
            (None, Some(node)) if self.is(Kind::Cpu) => ("CPU", node),
            _ => ("agent", self.number),
        }
    }

    pub fn link_to(&self, other: &Self) -> Option<&Link> {
        self.links.iter().find(|link| link.to == other.number)
    }
}

pub fn is_old_processor(processor: &str) -> bool {
    matches!(processor.as_bytes(), [b'g', b'f', b'x', b'7' | b'8', _, _])
}
