//! Any file that holds code objects.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, iter};

use memmap2::Mmap;
use object::elf::{ELFMAG, EM_AMDGPU};

use super::limits::Budget;
use super::{
    Bundle, Decoder, Parsed, StoredBundle, bundle, compressed, host, kpack, limits, malformed,
    unsupported,
};
use crate::Result;
use crate::agents::Target;
use crate::dispatch::CodeObjectError;
use crate::hsa::format_as;

/// The kind of file that holds the GPU code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodeFormat {
    /// A bare code object.
    CodeObject,
    /// An offload bundle, compressed or not, or several in a row.
    Bundles,
    /// A HIP executable, shared library or object file for the host. Its code may be in kpack
    /// archives.
    Host,
    /// A kpack archive, with the code of any number of libraries.
    Kpack,
}

impl CodeFormat {
    pub(super) fn of(bytes: &[u8]) -> Parsed<Self> {
        const MACHINE: Range<usize> = 18..20;
        if starts_with_bundle(bytes) {
            return Ok(Self::Bundles);
        }
        match bytes {
            _ if bytes.starts_with(&ELFMAG) => match bytes.get(MACHINE) {
                Some(machine) if machine == EM_AMDGPU.to_le_bytes() => Ok(Self::CodeObject),
                Some(_) => Ok(Self::Host),
                None => Err(malformed("it is cut short, inside its header")),
            },
            _ if bytes.starts_with(kpack::MAGIC) => Ok(Self::Kpack),
            [] => Err(malformed("it is empty")),
            [b'B', b'C', 0xc0, 0xde, ..] => Err(unsupported("it is LLVM bitcode; compile it")),
            _ if bytes.starts_with(b"!<arch>\n") => {
                Err(unsupported("it is a static library; link it, or take its members out"))
            }
            _ => Err(malformed("it is not an ELF file, an offload bundle or a kpack archive")),
        }
    }
}

fn starts_with_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(bundle::MAGIC) || bytes.starts_with(compressed::MAGIC)
}

/// A file of GPU code in any [`CodeFormat`]. Reading it needs no runtime.
///
/// ```no_run
/// # fn main() -> hsa::Result<()> {
/// # use hsa::CodeFile;
/// // SAFETY: the library does not change.
/// let file = unsafe { CodeFile::open("librocrand.so")? };
/// for bundle in file.bundles() {
///     for entry in bundle?.entries().filter(|entry| entry.target().is_some()) {
///         let code = entry.parse()?;
///         println!("{} kernels for {}", code.kernels().len(), code.target());
///     }
/// }
/// # Ok(())
/// # }
/// ```
pub struct CodeFile<'a> {
    pub(super) bytes: Bytes<'a>,
    format: CodeFormat,
    /// The real path of a host's file that was opened, from which its archives are found.
    path: Option<PathBuf>,
}

/// A file's bytes, borrowed or mapped.
#[derive(Clone)]
pub(super) enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Mapped(Arc<Mmap>),
}

impl Bytes<'_> {
    /// # Safety
    ///
    /// Nothing writes to the file while the result lives.
    pub(super) unsafe fn map(path: &Path) -> Parsed<Self> {
        // SAFETY: the caller's promise.
        let map = |file| unsafe { Mmap::map(&file) };
        let bytes = (crate::hsa::open_regular_file(path).and_then(map))
            .map_err(|error| CodeObjectError::Read { path: path.into(), error })?;
        Ok(Self::Mapped(Arc::new(bytes)))
    }
}

type Bundles<'a> = Box<dyn Iterator<Item = Result<StoredBundle<'a>>> + Send + Sync + 'a>;

impl<'a> CodeFile<'a> {
    /// Recognises the format of `bytes`. The rest is read when it is asked for.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        Self::of(Bytes::Borrowed(bytes))
    }

    /// Like [`new`](Self::new) for a file, which is mapped and not copied.
    ///
    /// # Safety
    ///
    /// Nothing writes to the file, or to the kpack archives that it names, while this or a module
    /// that is loaded from it lives. Replacing or removing them is fine.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // SAFETY: the caller's promise.
        let mut file = Self::of(unsafe { Bytes::map(path) }?)?;
        if file.format == CodeFormat::Host {
            file.path = fs::canonicalize(path).ok();
        }
        Ok(file)
    }

    fn of(bytes: Bytes<'a>) -> Result<Self> {
        limits::FILE.check(bytes.len() as u64)?;
        Ok(Self { format: CodeFormat::of(&bytes)?, bytes, path: None })
    }

    /// What kind of file it is.
    pub fn format(&self) -> CodeFormat {
        self.format
    }

    /// Its bundles: one for each translation unit, decompressed in turn. A bare code object counts
    /// as a bundle of one entry. The iterator ends after an error.
    pub fn bundles(&self) -> impl Iterator<Item = Result<Bundle<'_>>> {
        self.read(None)
    }

    /// Like [`bundles`](Self::bundles), but from a library's kpack archives it reads only the code
    /// that `gpu` can run. If that archive is missing, the error names it.
    pub fn bundles_for(&self, gpu: &Target) -> impl Iterator<Item = Result<Bundle<'_>>> + use<'_> {
        self.read(Some(gpu))
    }

    fn read(&self, gpu: Option<&Target>) -> impl Iterator<Item = Result<Bundle<'_>>> + use<'_> {
        let mut decoder = Decoder::default();
        until_error(self.stored_bundles(gpu).map(move |stored| {
            let bundle = stored?.unpack(&mut decoder)?;
            bundle.verify().map(|()| bundle)
        }))
    }

    pub(crate) fn stored_bundles(
        &self,
        gpu: Option<&Target>,
    ) -> impl Iterator<Item = Result<StoredBundle<'_>>> + use<'_> {
        let bundles = self.find(gpu).unwrap_or_else(|error| Box::new(iter::once(Err(error))));
        let mut count = Budget::new(limits::BUNDLES);
        until_error(bundles.map(move |bundle| {
            let bundle = bundle?;
            count.spend(1)?;
            Ok(bundle)
        }))
    }

    fn find(&self, gpu: Option<&Target>) -> Result<Bundles<'_>> {
        let bytes = &*self.bytes;
        Ok(match self.format {
            CodeFormat::CodeObject => {
                Box::new(iter::once(Bundle::bare(bytes).map(StoredBundle::Plain)))
            }
            CodeFormat::Bundles => self.in_a_row(bytes),
            CodeFormat::Kpack => {
                Box::new(kpack::bundles(kpack::members(Bytes::Borrowed(bytes))?, bytes.len()))
            }
            CodeFormat::Host => match host::code(bytes)? {
                host::Code::Bundles(bundles) => self.in_a_row(bundles),
                host::Code::KpackReference(section) => {
                    // SAFETY: only `open` sets the path, and its caller vouched for the archives.
                    let (members, size) =
                        unsafe { kpack::follow(section, self.path.as_deref(), gpu) }?;
                    Box::new(kpack::bundles(members, size))
                }
            },
        })
    }

    fn in_a_row<'b>(&self, bytes: &'b [u8]) -> Bundles<'b> {
        let (mut rest, is_linked) = (Some(bytes), self.format == CodeFormat::Host);
        let mut unpacked = Budget::new(limits::all_unpacked(self.bytes.len()));
        Box::new(iter::from_fn(move || {
            Some(StoredBundle::read(rest.take()?, &mut unpacked).map(|(bundle, after)| {
                // The linker pads between bundles with zeros. HIP ignores whatever else follows the
                // bundles of a file of their own.
                rest = (after.iter().position(|&byte| byte != 0).map(|next| &after[next..]))
                    .filter(|next| is_linked || starts_with_bundle(next));
                bundle
            }))
        }))
    }
}

fn until_error<T>(items: impl Iterator<Item = Result<T>>) -> impl Iterator<Item = Result<T>> {
    let mut rest = Some(items);
    iter::from_fn(move || {
        let item = rest.as_mut()?.next()?;
        rest.take_if(|_| item.is_err());
        Some(item)
    })
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

format_as!(Debug for CodeFile<'_>, |file|
    "CodeFile({:?} of {} bytes)", file.format, file.bytes.len());
