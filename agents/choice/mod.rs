//! Ways to say which GPU is wanted.

mod candidate;
mod error;
mod nearness;
mod pci_pattern;
mod select;
mod text;

pub use self::error::{ChoiceError, ListedGpu};
pub use self::pci_pattern::PciPattern;
use crate::hsa::PciAddress;

/// Which GPU is wanted, among those that the runtime lists.
///
/// It parses from a user's setting, and prints in the same form.
///
/// ```
/// use hsa::GpuChoice;
///
/// assert_eq!("1".parse(), Ok(GpuChoice::Index(1)));
/// for text in ["GPU-c34ec50444dd0a6d", "0000:c1:00.0", "nearest", "best"] {
///     assert_eq!(text.parse::<GpuChoice>()?.to_string(), text);
/// }
/// # Ok::<(), hsa::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GpuChoice {
    /// An index among the runtime's GPUs, from 0, after `ROCR_VISIBLE_DEVICES` has hidden and
    /// reordered them. It is not a node's number.
    Index(usize),
    /// The 16 hex digits after `GPU-`, as a number. A card's partitions can share it, and some GPUs
    /// have none.
    Uuid(u64),
    /// A PCI address, or a part of one.
    Pci(PciPattern),
    /// The GPU that is nearest, on average, to the CPUs that the calling thread may run on. A tie
    /// goes to the [best](Self::Best).
    Nearest,
    /// Discrete before integrated, then the most compute units, then the lowest index.
    #[default]
    Best,
}

impl From<usize> for GpuChoice {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<PciAddress> for GpuChoice {
    fn from(address: PciAddress) -> Self {
        Self::Pci(address.into())
    }
}
