//! What is around the runtime: the driver, the installs and the environment.

use std::collections::BTreeMap;

use super::{Finding, records};

pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

records! {
    /// What is around the runtime.
    pub struct Machine {
        /// The kernel's release.
        pub kernel: Option<String>,
        /// The kind of container, if one shows.
        pub container: Option<String>,
        /// The file that ROCr was loaded from.
        pub library: Option<String>,
        /// The ROCm release, where that file's name or its package tells it.
        pub rocm_version: Option<String>,
        /// Other copies of ROCr that a program could load.
        pub other_libraries: Vec<String>,
        /// The variables that are set and that ROCr or HIP reads.
        pub variables: BTreeMap<String, String>,
        /// The driver's limit on the host memory that GPUs use.
        pub ttm_limit: Option<TtmLimit>,
        /// The GPUs in the driver's topology, whether or not the runtime lists them.
        pub driver_gpus: Vec<DriverGpu>,
        /// The AMD GPUs on the PCI bus, whether or not the driver took them.
        pub pci_gpus: Vec<PciGpu>,
        /// What stands between the runtime and the GPUs, besides any failure to start.
        pub obstacles: Vec<Finding>,
    }

    /// The driver's limit on the host memory that GPUs use.
    pub struct TtmLimit {
        /// The module whose pages_limit it is: ttm, or amdttm with AMD's out-of-tree driver.
        pub module: String,
        /// The limit for the whole machine, in pages of 4 KiB.
        pub pages: u64,
    }

    /// A GPU in the driver's topology.
    pub struct DriverGpu {
        /// The driver's number for it.
        pub kfd_node: u64,
        /// Its true processor, whatever an override says.
        pub processor: Option<String>,
        /// Its PCI address.
        pub pci_address: Option<String>,
        /// Its UUID.
        pub uuid: Option<String>,
        /// Why ROCr passes over it: a render node that is absent, or denied by a cgroup.
        pub hidden_by: Option<String>,
    }

    /// An AMD GPU on the PCI bus.
    pub struct PciGpu {
        /// Its PCI address.
        pub pci_address: String,
        /// Its PCI device id.
        pub chip_id: u64,
    }
}

impl Machine {
    /// The override that applies to the GPU which ROCr numbers `node`, as a name and a value.
    pub fn override_for(&self, node: Option<u64>) -> Option<(&String, &String)> {
        let own = node.and_then(|node| self.variables.get_key_value(&format!("{OVERRIDE}_{node}")));
        own.or_else(|| self.variables.get_key_value(OVERRIDE))
    }

    /// The GPUs that `ROCR_VISIBLE_DEVICES` counts.
    pub fn offered_gpus(&self) -> Vec<&DriverGpu> {
        self.driver_gpus.iter().filter(|gpu| gpu.hidden_by.is_none()).collect()
    }
}
