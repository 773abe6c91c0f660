//! The machines that `hsa-sim` simulates, and how it tells its preloaded driver about one.

mod profiles;
mod setup;

use std::path::PathBuf;

pub use profiles::{CARDS, NAMES};
use serde::{Deserialize, Serialize};
pub use setup::*;

/// A host with its GPUs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Machine {
    /// The CPU's name.
    pub cpu_name: String,
    /// The CPU's highest clock rate.
    pub cpu_mhz: u32,
    /// The NUMA nodes, which come first in the driver's topology.
    pub cpus: Vec<Cpu>,
    /// The GPUs, which follow them.
    pub gpus: Vec<Gpu>,
    /// The XGMI hive that joins every node, or 0 where the links are PCIe.
    pub hive: u64,
    /// The minor version of the driver's interface. Event ages need 14, and VMM 15.
    pub kfd_minor: u32,
    /// Whether a process starts with XNACK on.
    pub xnack: bool,
}

/// A NUMA node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cpu {
    /// Hardware threads.
    pub threads: u32,
    /// Bytes of memory.
    pub memory: u64,
}

/// One GPU of a machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gpu {
    /// What it is.
    pub model: Model,
    /// The driver's `gpu_id`.
    pub id: u32,
    /// What the UUID is made from.
    pub unique_id: u64,
    /// PCI bus, device and function.
    pub location: u32,
    /// The number in its render node's name.
    pub render_minor: u32,
    /// The NUMA node that it is attached to.
    pub cpu: usize,
}

impl Gpu {
    /// Its device file.
    pub fn render_node(&self) -> PathBuf {
        format!("/dev/dri/renderD{}", self.render_minor).into()
    }
}

/// A GPU product.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    /// The marketing name.
    pub name: String,
    /// The processor, as the driver numbers it: gfx90a is 90010.
    pub target_version: u32,
    /// The PCI device id.
    pub device_id: u32,
    /// Whether it shares memory coherently with the CPU.
    pub is_apu: bool,
    /// Whether the CPU can map all of its memory.
    pub large_bar: bool,
    /// Bytes of memory.
    pub memory: u64,
    /// The width of the memory bus, in bits.
    pub memory_width: u32,
    /// The highest memory clock rate.
    pub memory_mhz: u32,
    /// The highest clock rate.
    pub mhz: u32,
    /// Compute units.
    pub compute_units: u32,
    /// Shader engines.
    pub shader_engines: u32,
    /// Compute dies.
    pub dies: u32,
    /// KiB of data cache at each level, from 1.
    pub caches_kib: Vec<u32>,
    /// Bytes in a cache line.
    pub cache_line: u32,
    /// The packet processor's firmware version.
    pub firmware: u32,
    /// The copy engines' firmware version.
    pub sdma_firmware: u32,
    /// Copy engines for XGMI links, besides the two for the host.
    pub xgmi_sdma_engines: u32,
}
