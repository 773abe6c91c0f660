//! One CPU or GPU of the kernel driver's.

use std::path::PathBuf;

use crate::agents::{LinkKind, Target, is_integrated_chip};
use crate::hsa::sysfs::Properties;
use crate::hsa::{PciAddress, sysfs};

/// A NUMA node or a GPU, as sysfs describes it. The earliest APUs are both in one node.
///
/// A value that an old kernel or a partial saved copy lacks is `None`. Memory, links and CPUs are
/// read from their files at each call.
#[derive(Debug, Clone)]
pub struct Node {
    pub(super) number: u32,
    pub(super) gpu_index: Option<usize>,
    pub(super) properties: Properties,
    pub(super) folder: PathBuf,
    /// `/sys`, or its copy. A copy of the topology alone has none.
    pub(super) sys: Option<PathBuf>,
}

/// A route from one node to another.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeLink {
    /// The number of the node that it leads to.
    pub to: u32,
    /// The interconnect, if HSA has a name for it.
    pub kind: Option<LinkKind>,
    /// Whether it passes through no other node.
    pub is_direct: bool,
    /// The driver's weight for it: less is nearer.
    pub distance: u32,
    /// The most bandwidth in MB/s, if the driver knows it.
    pub bandwidth_mb_per_s: Option<u32>,
}

impl Node {
    /// The driver's number for the node. ROCr's differs once a node is hidden.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The index among the GPUs that can be read, from 0. `None` for a CPU.
    pub fn gpu_index(&self) -> Option<usize> {
        self.gpu_index
    }

    /// Whether it has a GPU.
    pub fn is_gpu(&self) -> bool {
        self.gpu_index.is_some()
    }

    /// Its hardware threads, if it has a CPU.
    pub fn cpu_threads(&self) -> Option<u32> {
        self.properties.nonzero("cpu_cores_count")
    }

    /// The node's hardware threads as `taskset --cpu-list` takes them, such as `0-23,96-119`.
    pub fn cpu_list(&self) -> Option<String> {
        let sys = self.cpu_threads().and(self.sys.as_ref())?;
        let file = sys.join(format!("devices/system/node/node{}/cpulist", self.number));
        sysfs::text(file).ok().filter(|list| !list.is_empty())
    }

    /// The GPU's processor, without features: only the runtime knows those.
    pub fn target(&self) -> Option<Target> {
        let named = self.properties.processor().map(|processor| Target::parse(&processor));
        named.or_else(|| Target::of_chip(self.chip_id()?))
    }

    /// The GPU's PCI device id.
    pub fn chip_id(&self) -> Option<u32> {
        self.properties.nonzero("device_id")
    }

    /// The GPU's PCI address.
    pub fn pci_address(&self) -> Option<PciAddress> {
        self.properties.pci_address()
    }

    /// `GPU-` and 16 hex digits, as ROCr gives them. A card's partitions share it.
    pub fn uuid(&self) -> Option<String> {
        Some(format!("GPU-{:016x}", self.properties.nonzero::<u64>("unique_id")?))
    }

    /// The GPU's device file.
    pub fn render_node(&self) -> Option<PathBuf> {
        self.properties.render_node()
    }

    /// Whether the GPU is part of an APU. sysfs does not say, so this goes by the chip.
    pub fn is_integrated(&self) -> bool {
        self.is_gpu()
            && (self.cpu_threads().is_some()
                || is_integrated_chip(self.chip_id(), self.target().as_ref()))
    }

    /// The folder of the GPU's PCI device, where amdgpu gives its link, its memory and its errors.
    /// Of a card's partitions only the first has one.
    pub fn device_folder(&self) -> Option<PathBuf> {
        let folder = self.sys.as_ref()?.join(format!("bus/pci/devices/{}", self.pci_address()?));
        folder.is_dir().then_some(folder)
    }

    /// Whether the GPU's [memory](Self::memory) is part of the host's, if sysfs tells.
    ///
    /// The firmware of a Ryzen sets a *carve-out* aside for its GPU, which the host does not have.
    /// From Linux 6.10 the driver serves the GPU from the host's memory if that gives it more.
    pub fn shares_host_memory(&self) -> Option<bool> {
        const COHERENT_HOST_ACCESS: u64 = 1 << 28;
        if !self.is_integrated() {
            return Some(false);
        }
        let is_coherent = self.property("capability")? & COHERENT_HOST_ACCESS != 0;
        if is_coherent || self.cpu_threads().is_some() {
            return Some(true);
        }
        let file = self.device_folder()?.join("mem_info_vram_total");
        let carve_out: u64 = sysfs::text(file).ok()?.parse().ok()?;
        // The driver may keep a little of the carve-out for itself.
        Some(!(carve_out - carve_out / 16..=carve_out).contains(&self.memory()?))
    }

    /// The GPU's compute units.
    pub fn compute_units(&self) -> Option<u32> {
        let simds: u32 = self.properties.nonzero("simd_count")?;
        simds.checked_div(self.properties.get("simd_per_cu")?)
    }

    /// Any other line of the node's `properties` file, such as `hive_id` or `fw_version`.
    pub fn property(&self, name: &str) -> Option<u64> {
        self.properties.get(name)
    }

    /// The size of the node's memory in bytes.
    pub fn memory(&self) -> Option<u64> {
        let sizes = self.list("mem_banks").filter_map(|bank| bank.get::<u64>("size_in_bytes"));
        sizes.reduce(u64::saturating_add).or_else(|| self.properties.nonzero("local_mem_size"))
    }

    /// The links that lead from this node, the direct ones first.
    pub fn links(&self) -> Vec<NodeLink> {
        let link = |link: Properties, is_direct| {
            Some(NodeLink {
                to: link.get("node_to")?,
                kind: link.get("type").and_then(link_kind),
                is_direct,
                distance: link.get("weight")?,
                bandwidth_mb_per_s: link.nonzero("max_bandwidth"),
            })
        };
        let direct = self.list("io_links").filter_map(|item| link(item, true));
        direct.chain(self.list("p2p_links").filter_map(|item| link(item, false))).collect()
    }

    fn list(&self, name: &str) -> impl Iterator<Item = Properties> + use<> {
        let items = sysfs::numbered(self.folder.join(name)).into_iter().flatten();
        items.filter_map(|(_, folder)| Properties::read(&folder).ok())
    }
}

fn link_kind(number: u32) -> Option<LinkKind> {
    match number {
        1 => Some(LinkKind::HYPERTRANSPORT),
        2 => Some(LinkKind::PCIE),
        5 => Some(LinkKind::QPI),
        9 => Some(LinkKind::INFINIBAND),
        11 => Some(LinkKind::XGMI),
        _ => None,
    }
}
