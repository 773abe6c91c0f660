//! What a file of GPU code holds, read with no runtime.
//!
//! From the outside in: a host's ELF [file](CodeFile) holds [bundles](Bundle), each of which may be
//! compressed, and a bundle holds [code objects](CodeObject). A [`kpack`] archive takes the place of
//! the bundles. Outer layers can be missing. No layer can repeat, so nothing here recurses.
//!
//! A file is refused only if ROCr would refuse it, or read or write out of bounds, or if reading it
//! would take unbounded time or memory.

mod bundle;
mod compressed;
mod descriptor;
mod elf;
mod error;
mod file;
mod host;
mod image;
mod index;
mod kernels;
mod kpack;
mod limits;
mod metadata;
mod msgpack;
mod once;
mod outline;
mod processor;
mod protocol;
mod stored;
mod symbols;

use std::sync::Arc;

pub use self::bundle::{Bundle, BundleEntry};
pub use self::compressed::Compression;
pub(crate) use self::compressed::Decoder;
pub(crate) use self::elf::{ELFOSABI_AMDGPU_HSA, NT_AMDGPU_METADATA};
pub use self::error::CodeObjectError;
pub use self::file::{CodeFile, CodeFormat};
pub(crate) use self::image::Image;
pub(crate) use self::kernels::KernelEntry;
use self::kernels::Kernels;
pub use self::metadata::{ArgumentInfo, KernelInfo};
pub(crate) use self::outline::{AskedServices, KernelRole, LaunchFacts};
pub(crate) use self::processor::{generation, is_unknown};
pub(crate) use self::protocol::Protocol;
pub(crate) use self::stored::{StoredBundle, UnverifiedBundle};
use self::symbols::Symbols;
pub use self::symbols::VariableInfo;
use crate::agents::Target;
use crate::dispatch::printf::Formats;

type Parsed<T> = Result<T, CodeObjectError>;

/// The description of a code object: a linked AMD GPU ELF file of version 3 to 6.
#[derive(Debug, PartialEq, Eq)]
pub struct CodeObject {
    version: u8,
    loaded_size: u64,
    kernels: Arc<Kernels>,
    variables: Vec<VariableInfo>,
    externals: Vec<String>,
    protocol: Protocol,
}

impl Clone for CodeObject {
    fn clone(&self) -> Self {
        // A clone can outlive its module, and the file may change then. So it must not read the file.
        self.kernels.all();
        let (variables, externals) = (self.variables.clone(), self.externals.clone());
        Self { kernels: self.kernels.clone(), variables, externals, ..*self }
    }
}

impl CodeObject {
    /// Reads the description of a bare code object, and checks every offset, index and address
    /// that ROCr's loader follows. [`CodeFile`] finds the code objects in other files.
    pub fn parse(bytes: &[u8]) -> crate::Result<Self> {
        limits::FILE.check(bytes.len() as u64)?;
        let code = Self::read(&elf::parse(bytes)?)?;
        code.kernels.decode_now_from(bytes);
        Ok(code)
    }

    /// The caller must then give `kernels` the bytes to decode.
    fn read(elf: &elf::Elf<'_>) -> Parsed<Self> {
        let Symbols { descriptors, variables, externals, has_phased_symbol } = symbols::parse(elf)?;
        let kernels = Arc::new(Kernels::read(elf, &descriptors)?);
        let protocol = if has_phased_symbol {
            Protocol::Phased
        } else if kernels.index.services.hostcall_buffer {
            protocol::from_instructions(elf, generation(&kernels.index.target))
        } else {
            Protocol::Stacked
        };
        let (version, loaded_size) = (elf.version, elf.loaded.end);
        Ok(Self { version, loaded_size, kernels, variables, externals, protocol })
    }

    /// The version of the format.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// What the code was compiled for, by its ELF header. A processor that is newer than this
    /// library has the name that the metadata gives, or else one like `machine_0x7f`.
    pub fn target(&self) -> &Target {
        &self.kernels.index.target
    }

    /// The bytes of GPU memory that its code and variables take.
    pub fn loaded_size(&self) -> u64 {
        self.loaded_size
    }

    /// The kernels: those of the metadata in its order, and then any that have only a descriptor.
    pub fn kernels(&self) -> &[KernelInfo] {
        self.kernels.all()
    }

    /// The name of each of [`kernels`](Self::kernels). For a loaded module this is far cheaper,
    /// since it decodes no metadata.
    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.kernels.index.entries.iter().map(|entry| &*entry.name)
    }

    /// An entry for each of [`kernels`](Self::kernels). This decodes no metadata.
    pub(crate) fn kernel_entries(&self) -> &[KernelEntry] {
        &self.kernels.index.entries
    }

    /// One of [`kernels`](Self::kernels). This decodes the metadata of no other.
    pub(crate) fn kernel(&self, index: usize) -> &KernelInfo {
        self.kernels.one(index)
    }

    pub(crate) fn asked_services(&self) -> AskedServices {
        self.kernels.index.services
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
        &self.kernels.index.formats
    }

    /// How its kernels call the host, if they do.
    pub(crate) fn protocol(&self) -> Protocol {
        self.protocol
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
