//! The machines that `hsa-sim` simulates, and how it tells its preloaded driver about one.

mod profiles;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use profiles::{CARDS, NAMES};
use serde::{Deserialize, Serialize};

/// Names the folder that holds a run's [`Setup`] and its stand-ins for `/dev`, `/proc` and `/sys`.
pub const ROOT_VARIABLE: &str = "HSA_SIM_ROOT";

/// The exit status when the simulator itself cannot go on.
pub const FAILURE_STATUS: u8 = 125;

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

/// Everything about one run that the driver must know.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// The machine.
    pub machine: Machine,
    /// Whether kernels run. Otherwise their packets complete at once.
    pub execute: bool,
    /// Device files that fail to open, each with its errno.
    pub denied: Vec<(PathBuf, i32)>,
    /// Nodes of the topology whose files a device cgroup keeps from being read.
    pub hidden_nodes: Vec<usize>,
    /// The broken GPUs, by index.
    pub defects: Vec<(usize, Defect)>,
}

/// A way in which a GPU is broken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Defect {
    /// Its queues take no packet.
    Hang,
    /// Its first packet raises a memory fault.
    Fault,
    /// Its copy engines change the first byte of each copy.
    Corrupt,
    /// The driver makes no queue on it.
    NoQueue,
}

impl Setup {
    const FILE: &str = "setup.json";

    /// Whether the GPU of this index has `defect`.
    pub fn has_defect(&self, gpu: usize, defect: Defect) -> bool {
        self.defects.contains(&(gpu, defect))
    }

    /// Writes the setup into a run's folder.
    pub fn save(&self, root: &Path) -> io::Result<()> {
        fs::write(root.join(Self::FILE), serde_json::to_vec(self)?)
    }

    /// Reads the setup from a run's folder.
    pub fn load(root: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(root.join(Self::FILE))?)?)
    }
}
