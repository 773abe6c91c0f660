//! Why a choice of GPU named none, or several.

use std::fmt;

use crate::hsa::PciAddress;

/// What is wrong with a choice of GPU.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChoiceError {
    /// The text does not parse as a choice of GPU.
    #[error("{text:?} does not name a GPU: {advice}")]
    Malformed {
        /// The start of the text.
        text: String,
        /// What is wrong, or what would do.
        advice: &'static str,
    },

    /// The choice matches none of the GPUs that the process can see.
    #[error("there is no GPU {choice}{}. The runtime has:{}", denied_note(*.denied), Lines(visible))]
    NotFound {
        /// The choice.
        choice: String,
        /// The runtime's GPUs.
        visible: Vec<ListedGpu>,
        /// How many of the driver's nodes the process may not read. The GPU may be among them.
        denied: usize,
    },

    /// The choice may mean a GPU that the kernel driver has, but that ROCr does not list.
    #[error(
        "GPU {choice} is not visible. {}. The runtime has:{}\nHidden from it:{}",
        .variable.as_ref().map_or("`hsa-info --check` says why".into(), |it| format!("Check {it}")),
        Lines(visible),
        Lines(hidden)
    )]
    Hidden {
        /// The choice.
        choice: String,
        /// The runtime's GPUs.
        visible: Vec<ListedGpu>,
        /// The hidden GPUs that match. An index counts only visible GPUs, so a choice by index
        /// lists every hidden GPU.
        hidden: Vec<ListedGpu>,
        /// `ROCR_VISIBLE_DEVICES="value"`, if it is set.
        variable: Option<String>,
    },

    /// Several GPUs match, as the partitions of a card do.
    #[error(
        "{choice} matches {} GPUs. Name one by its index{}:{}",
        .candidates.len(),
        if have_own_addresses(candidates) { " or its whole PCI address" } else { "" },
        Lines(candidates)
    )]
    Ambiguous {
        /// The choice.
        choice: String,
        /// The GPUs that match.
        candidates: Vec<ListedGpu>,
    },
}

/// A GPU in a [`ChoiceError`], with each of its names.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedGpu {
    /// Its index among the runtime's GPUs. A hidden GPU has no index.
    pub index: Option<usize>,
    /// Its processor, such as `gfx942`.
    pub processor: String,
    /// Its address.
    pub pci_address: Option<PciAddress>,
    /// `GPU-` and 16 hex digits.
    pub uuid: Option<String>,
}

impl fmt::Display for ListedGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.index.iter().try_for_each(|index| write!(f, "{index}: "))?;
        f.write_str(&self.processor)?;
        self.pci_address.iter().try_for_each(|address| write!(f, " at {address}"))?;
        write!(f, ", {}", self.uuid.as_deref().unwrap_or("no UUID"))
    }
}

struct Lines<'a>(&'a [ListedGpu]);

impl fmt::Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|gpu| write!(f, "\n  {gpu}"))
    }
}

fn denied_note(denied: usize) -> String {
    match denied {
        0 => String::new(),
        _ => format!(", unless it is among the {denied} that a container or a job's cgroup hides"),
    }
}

fn have_own_addresses(gpus: &[ListedGpu]) -> bool {
    let holders = |address| gpus.iter().filter(move |gpu| gpu.pci_address == Some(address));
    gpus.iter().all(|gpu| gpu.pci_address.is_some_and(|address| holders(address).count() == 1))
}
