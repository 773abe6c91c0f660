//! What a code object holds, read with no runtime.

mod elf;
mod metadata;

use hsa_agents::Target;
use hsa_core::error::CodeObjectError;
pub use metadata::{ArgumentInfo, KernelInfo};

type Parsed<T> = Result<T, CodeObjectError>;

/// The description of a code object: a linked AMD GPU ELF file of version 4, 5 or 6.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CodeObject {
    version: u8,
    target: Target,
    kernels: Vec<KernelInfo>,
}

impl CodeObject {
    /// Reads the description, and checks that the file's tables stay inside `bytes`.
    pub fn parse(bytes: &[u8]) -> hsa_core::Result<Self> {
        let elf = elf::parse(bytes)?;
        let mut target = None;
        let mut kernels = Vec::new();
        // The linker keeps a note from each source file.
        for note in elf.metadata_notes {
            let (note_target, note_kernels) = metadata::parse(note)?;
            target.get_or_insert(note_target);
            kernels.extend(note_kernels);
        }
        let target = target.ok_or_else(|| malformed("it has no metadata note"))?;
        Ok(Self { version: elf.version, target, kernels })
    }

    /// The version of the format.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// What the code was compiled for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The kernels, in the file's order.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }
}

fn malformed(reason: impl ToString) -> CodeObjectError {
    CodeObjectError::Malformed { reason: reason.to_string() }
}

pub(crate) fn unsupported(reason: impl ToString) -> CodeObjectError {
    CodeObjectError::Unsupported { reason: reason.to_string() }
}
