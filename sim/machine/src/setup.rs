//! How `hsa-sim` tells its preloaded driver about a run.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::{Defect, Machine};

/// Names the folder that holds a run's [`Setup`] and its stand-ins for `/dev`, `/proc` and `/sys`.
pub const ROOT_VARIABLE: &str = "HSA_SIM_ROOT";

/// The exit status when the simulator itself cannot go on.
pub const FAILURE_STATUS: u8 = 125;

/// The [`Machine::kfd_minor`] from which libdrm can map memory for compute queues.
pub const FIRST_KFD_WITH_VMM: u32 = 15;

/// Everything about one run that the driver must know.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// The machine.
    pub machine: Machine,
    /// Whether kernels run. Otherwise their packets complete at once.
    pub execute: bool,
    /// The seed of what is unkind but legal. Without one, packets run at once and in order, all
    /// memory is coherent, and no wait ends early.
    pub seed: Option<u64>,
    /// Whether packets are printed.
    pub trace: bool,
    /// Whether a profiler raises the completion signal of each dispatch for a while.
    pub profiler: bool,
    /// Whether the driver has the IPC calls that AMD adds to Linux's own.
    pub ipc: bool,
    /// Device files that fail to open.
    pub denied: Vec<Denial>,
    /// Whether the device files are on a `noexec` mount.
    pub noexec: bool,
    /// Nodes of the topology whose files a device cgroup keeps from being read.
    pub hidden_nodes: Vec<usize>,
    /// The broken GPUs, by index.
    pub defects: Vec<(usize, Defect)>,
}

/// A device file that fails to open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Denial {
    /// The file.
    pub file: PathBuf,
    /// The answer.
    pub errno: i32,
    /// Which of a process's attempts fails, from 1. `None` is all of them.
    pub attempt: Option<u32>,
}

impl Setup {
    const FILE: &str = "setup.json";

    /// The defects of the GPU of this index.
    pub fn defects(&self, gpu: usize) -> impl Iterator<Item = &Defect> {
        self.defects.iter().filter(move |(broken, _)| *broken == gpu).map(|(_, defect)| defect)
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
