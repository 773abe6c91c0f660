//! What a file of GPU code holds, read with no runtime.
//!
//! From the outside in: a host's ELF [file](CodeFile) holds [bundles](Bundle), each of which may be
//! compressed, and a bundle holds [code objects](CodeObject). Outer layers can be missing. No layer
//! can repeat, so nothing here recurses.

mod bundle;
mod compressed;
mod elf;
mod error;
mod file;
mod host;
mod limits;
mod metadata;
mod symbols;

use std::sync::Arc;

pub use self::bundle::{Bundle, BundleEntry};
pub use self::compressed::Compression;
pub(crate) use self::elf::{ELFOSABI_AMDGPU_HSA, NT_AMDGPU_METADATA};
pub use self::error::CodeObjectError;
pub(crate) use self::file::Image;
pub use self::file::{CodeFile, CodeFormat};
pub use self::metadata::{ArgumentInfo, KernelInfo};
use self::symbols::Symbols;
pub use self::symbols::VariableInfo;
use crate::agents::Target;
use crate::dispatch::printf::Formats;

type Parsed<T> = Result<T, CodeObjectError>;

/// The description of a code object: a linked AMD GPU ELF file of version 4, 5 or 6.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CodeObject {
    version: u8,
    target: Target,
    loaded_size: u64,
    /// Shared, since a load clones what its file has parsed.
    kernels: Arc<[KernelInfo]>,
    variables: Vec<VariableInfo>,
    externals: Vec<String>,
    formats: Formats,
    has_phased_hostcalls: bool,
    stripped: Option<elf::Stripped>,
}

impl CodeObject {
    /// Reads the description of a bare code object, and checks every offset, index and address
    /// that ROCr's loader follows. [`CodeFile`] finds the code objects in other files.
    pub fn parse(bytes: &[u8]) -> crate::Result<Self> {
        limits::FILE.check(bytes.len() as u64)?;
        let elf = elf::parse(bytes)?;
        let Symbols { variables, externals, has_phased_hostcalls } = symbols::parse(&elf)?;
        let mut target = None;
        let (mut kernels, mut formats) = (Vec::new(), Formats::default());
        // The linker keeps a note from each source file.
        for note in elf.metadata_notes()? {
            target.get_or_insert(metadata::parse(note, &mut kernels, &mut formats)?);
        }
        let target = target.ok_or_else(|| malformed("it has no metadata note"))?;
        let (version, loaded_size) = (elf.version, elf.loaded.end);
        Ok(Self {
            version,
            target,
            loaded_size,
            kernels: kernels.into(),
            variables,
            externals,
            formats,
            has_phased_hostcalls,
            stripped: elf.stripped(),
        })
    }

    /// The version of the format.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// What the code was compiled for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The bytes of GPU memory that its code and variables take.
    pub fn loaded_size(&self) -> u64 {
        self.loaded_size
    }

    /// The kernels, in the file's order.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    /// The variables that it defines and exports, in the file's order.
    pub fn variables(&self) -> &[VariableInfo] {
        &self.variables
    }

    /// The names that it uses and does not define, sorted. A load needs [`Externals`] for them.
    ///
    /// [`Externals`]: crate::Externals
    pub fn externals(&self) -> &[String] {
        &self.externals
    }

    /// The formats that its kernels' records in a printf buffer name.
    pub(crate) fn formats(&self) -> &Formats {
        &self.formats
    }

    /// Whether it is known, from its symbols, to call the host by AMD's phased protocol. The
    /// metadata does not say.
    pub(crate) fn has_phased_hostcalls(&self) -> bool {
        self.has_phased_hostcalls
    }
}

pub(crate) fn malformed(reason: impl ToString) -> CodeObjectError {
    CodeObjectError::Malformed { reason: reason.to_string() }
}

pub(crate) fn unsupported(reason: impl ToString) -> CodeObjectError {
    CodeObjectError::Unsupported { reason: reason.to_string() }
}

fn damaged(error: object::read::Error) -> CodeObjectError {
    malformed(format_args!("it is cut short or damaged ({error})"))
}

fn require(holds: bool, otherwise: &str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(malformed(otherwise)) }
}

/// Takes `N` bytes from the front of a bundle's header.
fn take<const N: usize>(header: &mut &[u8]) -> Parsed<[u8; N]> {
    let (first, rest) =
        header.split_first_chunk().ok_or_else(|| malformed("a bundle's header is cut short"))?;
    *header = rest;
    Ok(*first)
}
