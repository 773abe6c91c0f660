//! Memory that is shared with other processes, other APIs or the CPU's page tables.
//!
//! Each kind of sharing gives an ordinary, tracked [`Buffer`]. [`Feature::require`] tells
//! beforehand whether this machine supports it.
//!
//! | To | Start at |
//! |---|---|
//! | Share with another process | [`Buffer::export_ipc`], [`Allocator::import_ipc`] |
//! | Share with another API or device | [`Buffer::export_dma_buf`], [`Allocator::import_dma_buf`] |
//! | Grow a buffer in place, or move memory between addresses | [`Allocator::reserve`] |
//! | Use host pages that can migrate to a GPU | [`Allocator::svm_zeros`], [`SvmRange`] |

mod dmabuf;
pub(super) mod error;
mod exchange;
mod ipc;
mod svm;
mod vmm;

pub use self::dmabuf::DmaBuf;
use self::error::SharingError;
pub use self::ipc::IpcHandle;
pub(crate) use self::ipc::LivenessToken;
pub use self::svm::{Advice, SvmAccess, SvmAttributes, SvmRange};
pub(crate) use self::vmm::Fenced;
pub use self::vmm::{MemoryAccess, PhysicalMemory, Reservation};
use crate::agents::Agent;
use crate::pools::Block;
#[cfg(doc)]
use crate::pools::{Allocator, Buffer};
use crate::{Error, Result};

/// A way of sharing that a runtime or a kernel driver may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Exporting and importing an [`IpcHandle`].
    Ipc,
    /// Exporting a [`DmaBuf`].
    DmaBufExport,
    /// Importing a dma-buf.
    DmaBufImport,
    /// Virtual memory management: mapping [`PhysicalMemory`] into a [`Reservation`].
    Vmm,
    /// Shared virtual memory.
    Svm,
}

impl Feature {
    /// Fails with the [`Unsupported`](Error::Unsupported) that using this on `gpu` would give.
    ///
    /// Where ROCr's own answer is unreliable, the first call tries the feature on a small scale.
    pub fn require(self, gpu: &Agent) -> Result<()> {
        gpu.require_gpu()?;
        match self {
            Self::Ipc => ipc::Mode::of_process(gpu).map(drop),
            Self::DmaBufExport => dmabuf::export_function(gpu.instance()).map(drop),
            // Every runtime and driver that this library supports can import.
            Self::DmaBufImport => Ok(()),
            Self::Vmm => vmm::require(gpu).map(drop),
            Self::Svm => svm::require(gpu.instance()),
        }
    }

    fn unsupported(self, reason: impl Into<String>) -> Error {
        let feature = match self {
            Self::Ipc => "IPC",
            Self::DmaBufExport => "dma-buf export",
            Self::DmaBufImport => "dma-buf import",
            Self::Vmm => "virtual memory management",
            Self::Svm => "shared virtual memory",
        };
        Error::Unsupported { feature, reason: reason.into() }
    }
}

impl Block {
    fn is_not(&self, wanted: &'static str) -> Error {
        SharingError::WrongMemory { wanted, memory: self.site.to_string() }.into()
    }
}
