//! What a choice is compared with.

use super::GpuChoice;
use crate::agents::{Agent, ListedGpu, Node};

/// The names of the runtime's GPU at `index`. A name that ROCr does not give matches nothing.
pub(super) fn visible(index: usize, gpu: &Agent) -> ListedGpu {
    ListedGpu {
        index: Some(index),
        processor: gpu.name().unwrap_or_else(|_| gpu.to_string()),
        pci_address: gpu.pci_address().ok(),
        uuid: gpu.uuid().ok().filter(|uuid| uuid != "GPU-XX"),
    }
}

/// The names of a GPU that only the driver has.
pub(super) fn hidden(gpu: &Node) -> ListedGpu {
    ListedGpu {
        index: None,
        processor: gpu.target().map_or("a GPU".into(), |target| target.to_string()),
        pci_address: gpu.pci_address(),
        uuid: gpu.uuid(),
    }
}

impl GpuChoice {
    /// Whether this choice names `gpu`. `Nearest` and `Best` name no GPU.
    pub(super) fn names(self, gpu: &ListedGpu) -> bool {
        match self {
            Self::Index(index) => gpu.index == Some(index),
            Self::Uuid(_) => gpu.uuid == Some(self.to_string()),
            Self::Pci(pattern) => gpu.pci_address.is_some_and(|address| pattern.matches(address)),
            Self::Nearest | Self::Best => false,
        }
    }
}
