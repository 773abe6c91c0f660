//! The machines that `hsa-sim` simulates, and how it tells its preloaded driver about one.

mod defect;
mod model;
mod products;
mod profiles;
mod setup;

use std::path::PathBuf;

pub use defect::{Defect, Injection, Moment};
pub use model::{Model, processor_name, version_parts};
pub use profiles::{CARDS, NAMES};
use serde::{Deserialize, Serialize};
pub use setup::*;

/// A host with its GPUs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The CPU's name.
    pub cpu_name: String,
    /// The CPU's highest clock rate, or 0 where the kernel does not know it.
    pub cpu_mhz: u32,
    /// KiB in a core's level 1 data cache.
    pub cpu_cache_kib: u32,
    /// The NUMA nodes, which come first in the driver's topology.
    pub cpus: Vec<Cpu>,
    /// The GPUs, which follow them.
    pub gpus: Vec<Gpu>,
    /// The XGMI hive that the CPUs are in, or 0 where they reach every GPU over PCIe.
    pub hive: u64,
    /// Whether GPUs with large BARs reach each other's memory over PCIe.
    pub pcie_peers: bool,
    /// The minor version of the driver's interface. Event ages need 14, and VMM 15.
    pub kfd_minor: u32,
    /// Whether a process starts with XNACK on.
    pub xnack: bool,
    /// How amdgpu shows in `/sys/module`, in the words of `--module`. `None` is a mainline module.
    pub module: Option<String>,
}

impl Machine {
    /// Whether the CPUs are Intel's, and not AMD's.
    pub fn has_intel_cpus(&self) -> bool {
        self.cpu_name.to_lowercase().contains("intel")
    }
}

/// A NUMA node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cpu {
    /// Hardware threads.
    pub threads: u32,
    /// Bytes of memory.
    pub memory: u64,
}

/// One GPU of a machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// What it is.
    pub model: Model,
    /// The driver's `gpu_id`.
    pub id: u32,
    /// What the UUID is made from, or 0 for none.
    pub unique_id: u64,
    /// The PCI domain.
    pub domain: u32,
    /// PCI bus, device and function. A card's partitions count up in the function.
    pub location: u32,
    /// The number in its render node's name.
    pub render_minor: u32,
    /// The NUMA node that it is attached to.
    pub cpu: usize,
    /// Its XGMI hive, or 0 for none.
    pub hive: u64,
    /// Whether its PCIe slot carries atomics.
    pub pcie_atomics: bool,
}

impl Gpu {
    /// A machine's GPU of this index: on NUMA node 0, in no hive and without a UUID.
    pub fn new(index: u32, model: Model, location: u32) -> Self {
        Self {
            model,
            id: 20_001 + 1111 * index,
            unique_id: 0,
            domain: 0,
            location,
            render_minor: 128 + index,
            cpu: 0,
            hive: 0,
            pcie_atomics: true,
        }
    }

    /// Its device file.
    pub fn render_node(&self) -> PathBuf {
        format!("/dev/dri/renderD{}", self.render_minor).into()
    }

    /// Whether the two are one card, or partitions of one.
    pub fn shares_card_with(&self, other: &Self) -> bool {
        (self.domain, self.location >> 3) == (other.domain, other.location >> 3)
    }
}
