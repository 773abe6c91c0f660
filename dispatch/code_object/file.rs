//! Any file that holds code objects.

use std::iter;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, MmapMut};
use object::elf;

use super::limits::Budget;
use super::{Bundle, CodeObject, Parsed, bundle, compressed, host, limits, malformed, unsupported};
use crate::dispatch::CodeObjectError;
use crate::hsa::format_as;
use crate::{Error, Result};

/// The outermost layer of a [`CodeFile`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodeFormat {
    /// A bare code object.
    CodeObject,
    /// An offload bundle, compressed or not, or several in a row.
    Bundles,
    /// A HIP executable, shared library or object file for the host.
    Host,
}

impl CodeFormat {
    pub(super) fn of(bytes: &[u8]) -> Parsed<Self> {
        const MACHINE: Range<usize> = 18..20;
        if bytes.starts_with(bundle::MAGIC) || bytes.starts_with(compressed::MAGIC) {
            return Ok(Self::Bundles);
        }
        match bytes {
            _ if bytes.starts_with(&elf::ELFMAG) => match bytes.get(MACHINE) {
                Some(machine) if machine == elf::EM_AMDGPU.to_le_bytes() => Ok(Self::CodeObject),
                Some(_) => Ok(Self::Host),
                None => Err(malformed("it is cut short, inside its header")),
            },
            [] => Err(malformed("it is empty")),
            [b'B', b'C', 0xc0, 0xde, ..] => Err(unsupported("it is LLVM bitcode; compile it")),
            _ if bytes.starts_with(b"!<arch>\n") => {
                Err(unsupported("it is a static library; link it, or take its members out"))
            }
            _ => Err(malformed("it is not an ELF file or an offload bundle")),
        }
    }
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
    bytes: Bytes<'a>,
    format: CodeFormat,
}

/// A file's bytes, borrowed or mapped.
pub(super) enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Mapped(Arc<Mmap>),
}

impl<'a> CodeFile<'a> {
    /// Recognises the format of `bytes`. The rest is read when it is asked for.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        Self::of(Bytes::Borrowed(bytes))
    }

    /// Like [`new`](Self::new) for a file, which is mapped and not copied.
    ///
    /// # Safety
    ///
    /// Nothing writes to the file while this, or a module that is loaded from it, lives. Replacing
    /// or removing it is fine.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // SAFETY: the caller promises that the file does not change.
        let map = |file| unsafe { Mmap::map(&file) };
        let bytes = (crate::hsa::open_regular_file(path).and_then(map))
            .map_err(|error| CodeObjectError::Read { path: path.into(), error })?;
        Self::of(Bytes::Mapped(Arc::new(bytes)))
    }

    fn of(bytes: Bytes<'a>) -> Result<Self> {
        limits::FILE.check(bytes.len() as u64)?;
        Ok(Self { format: CodeFormat::of(&bytes)?, bytes })
    }

    /// Its outermost layer.
    pub fn format(&self) -> CodeFormat {
        self.format
    }

    /// Its bundles: one for each translation unit, decompressed in turn. A bare code object counts
    /// as a bundle of one entry. An error is the last item.
    pub fn bundles(&self) -> impl Iterator<Item = Result<Bundle<'_>>> {
        let mut rest = Some(match self.format {
            CodeFormat::Host => host::bundles(&self.bytes),
            _ => Ok(&*self.bytes),
        });
        let mut count = Budget::new(limits::BUNDLES);
        let mut unpacked = Budget::new(limits::all_unpacked(self.bytes.len()));
        iter::from_fn(move || {
            let bytes = rest.take()?;
            let read = || {
                let bytes = bytes?;
                if self.format == CodeFormat::CodeObject {
                    return Bundle::bare(bytes);
                }
                count.spend(1)?;
                let (bundle, after) = Bundle::read(bytes, &mut unpacked)?;
                // The linker pads between bundles with zeros.
                rest = after.iter().position(|&byte| byte != 0).map(|next| Ok(&after[next..]));
                Ok(bundle)
            };
            Some(read())
        })
    }

    /// Keeps a code object from one of its bundles: in place if the file is mapped, or else copied.
    pub(crate) fn keep(&self, object: &[u8], code: &CodeObject) -> Result<Image> {
        if let Bytes::Mapped(map) = &self.bytes
            && code.stripped.is_none()
            && map.as_ptr_range().contains(&object.as_ptr())
            // ROCr reads the tables in place, and a bundle need not align its entries.
            && object.as_ptr().cast::<u64>().is_aligned()
        {
            let start = object.as_ptr().addr() - map.as_ptr().addr();
            return Ok(Image { map: map.clone(), range: start..start + object.len() });
        }
        let map = filled(object.len(), |copy| {
            copy.copy_from_slice(object);
            code.stripped.iter().for_each(|stripped| stripped.disguise(copy));
            Ok(())
        })?;
        if code.stripped.is_some() {
            // Parse again, because the changed bytes could be part of another table too.
            CodeObject::parse(&map)?;
        }
        Ok(Image { map, range: 0..object.len() })
    }
}

/// New memory that `fill` writes. Its pages cost nothing until then.
pub(super) fn filled(
    bytes: usize,
    fill: impl FnOnce(&mut [u8]) -> Parsed<()>,
) -> Result<Arc<Mmap>> {
    let mut map = MmapMut::map_anon(bytes).map_err(|_| Error::HostMemory { bytes })?;
    fill(&mut map)?;
    Ok(Arc::new(map.make_read_only().map_err(|_| Error::HostMemory { bytes })?))
}

/// The bytes of one code object, at a stable address.
#[derive(Clone)]
pub(crate) struct Image {
    map: Arc<Mmap>,
    range: Range<usize>,
}

impl Deref for Image {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }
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
