//! Shared virtual memory: the process's own pages, which GPUs reach at the same addresses and which
//! the driver may move into their memory.

mod attributes;
mod buffer;
mod range;

pub use self::attributes::{Advice, SvmAccess, SvmAttributes};
pub use self::range::SvmRange;
use super::Feature;
use crate::Result;
use crate::hsa::Instance;

const PAGE: usize = crate::pools::Allocation::ALIGNMENT;

pub(super) fn require(instance: &Instance) -> Result<()> {
    if instance.supports_svm()? {
        return Ok(());
    }
    Err(Feature::Svm.unsupported(
        "the kernel driver does not offer it for every visible GPU. It needs gfx9 or later, a \
         kernel built with CONFIG_HSA_AMD_SVM, and no HSA_USE_SVM=0",
    ))
}
