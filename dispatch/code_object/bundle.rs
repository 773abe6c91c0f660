//! Clang's offload bundle: a table of entries, each with one translation unit's code for a target.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use memmap2::Mmap;

use super::file::Bytes;
use super::{
    CodeObject, Compression, Parsed, compressed, elf, is_unknown, limits, malformed, take,
};
use crate::Result;
use crate::agents::Target;
use crate::hsa::format_as;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The code of one translation unit, for each target that it was compiled for.
pub struct Bundle<'a> {
    compression: Option<Compression>,
    rows: Vec<Row<'a>>,
    /// The decompressed bytes, and what their digest should be.
    digest: Option<(Arc<Mmap>, [u8; 8])>,
}

struct Row<'a> {
    id: String,
    target: Option<Target>,
    /// The entry is this `range` of these `bytes`.
    bytes: Bytes<'a>,
    range: Range<usize>,
}

/// One entry of a [`Bundle`].
#[derive(Clone, Copy)]
pub struct BundleEntry<'a> {
    row: &'a Row<'a>,
}

impl<'a> Bundle<'a> {
    pub(super) fn empty(compression: Option<Compression>) -> Self {
        Self { compression, rows: Vec::new(), digest: None }
    }

    pub(super) fn add(
        &mut self,
        id: String,
        target: Option<Target>,
        bytes: Bytes<'a>,
        range: Range<usize>,
    ) {
        self.rows.push(Row { id, target, bytes, range });
    }

    pub(super) fn bare(bytes: &'a [u8]) -> Result<Self> {
        let mut target = elf::parse(bytes)?.target;
        if is_unknown(&target) {
            target = CodeObject::parse(bytes)?.target().clone();
        }
        let mut bundle = Self::empty(None);
        bundle.add(target.to_string(), Some(target), Bytes::Borrowed(bytes), 0..bytes.len());
        Ok(bundle)
    }

    pub(super) fn with_digest(self, plain: Arc<Mmap>, digest: [u8; 8]) -> Self {
        Self { digest: Some((plain, digest)), ..self }
    }

    /// Checks a compressed bundle against its digest, which takes longer than decompressing it.
    pub(crate) fn verify(&self) -> Result<()> {
        let check = |(plain, digest): &(Arc<Mmap>, _)| compressed::check_digest(plain, *digest);
        Ok(self.digest.iter().try_for_each(check)?)
    }

    /// Also returns where the bundle ends.
    pub(super) fn from_table(
        bytes: Bytes<'a>,
        compression: Option<Compression>,
    ) -> Parsed<(Self, usize)> {
        let header = bytes.strip_prefix(MAGIC);
        let mut header =
            header.ok_or_else(|| malformed("it has other data where a bundle belongs"))?;
        let number = |header: &mut &[u8]| take(header).map(u64::from_le_bytes);
        let count = number(&mut header)?;
        limits::ENTRIES.check(count)?;
        let mut bundle = Self::empty(compression);
        for _ in 0..count {
            let (start, size) = (number(&mut header)?, number(&mut header)?);
            let id_size = number(&mut header)?;
            limits::ID.check(id_size)?;
            let id = header.split_off(..id_size as usize);
            let id = id.ok_or_else(|| malformed("a bundle's header is cut short"))?;
            let id = String::from_utf8_lossy(id).into_owned();
            if size > 0 {
                let end = start.checked_add(size).filter(|&end| end <= bytes.len() as u64);
                let end =
                    end.ok_or_else(|| malformed(format_args!("it is cut short, in {id:?}")))?;
                let range = start as usize..end as usize;
                let target = target(&id).or_else(|| elf::target(&bytes[range.clone()]));
                bundle.add(id, target, bytes.clone(), range);
            }
        }
        let ranges = || bundle.rows.iter().map(|row| &row.range);
        let end = ranges().map(|range| range.end).fold(bytes.len() - header.len(), usize::max);
        limits::entries(end).check(ranges().map(|range| range.len() as u64).sum())?;
        Ok((bundle, end))
    }

    /// How the file stores it, if it is compressed there.
    pub fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// Its entries, in the file's order. Empty ones, such as the host's, are left out.
    pub fn entries(&self) -> impl Iterator<Item = BundleEntry<'_>> {
        self.rows.iter().map(|row| BundleEntry { row })
    }

    /// The entries that can run on `gpu`, best first. Code for its exact processor comes before
    /// generic code, and among equals, code that names more features comes first.
    pub fn entries_for(&self, gpu: &Target) -> Vec<BundleEntry<'_>> {
        let distance = |entry: &BundleEntry<'_>| {
            let code = entry.target().filter(|code| gpu.runs(code))?;
            let unnamed = [code.sramecc(), code.xnack()].map(|it| u8::from(it.is_none()));
            Some((code.processor() != gpu.processor(), unnamed[0] + unnamed[1]))
        };
        let mut entries: Vec<_> = self.entries().filter(|it| distance(it).is_some()).collect();
        entries.sort_by_key(distance);
        entries
    }
}

/// An id is an offload kind, a triple with or without its environment, and a target. The triple
/// starts with `amdgcn`, or in newer compilers with `amdgpu` and perhaps a version, as `amdgpu9.42`.
fn target(id: &str) -> Option<Target> {
    let (_kind, triple) = id.split_once('-')?;
    let is_ours = triple.starts_with("amdgcn") || triple.starts_with("amdgpu");
    let (_, rest) = triple.split_once("-amdhsa-").filter(|_| is_ours)?;
    Some(Target::parse(&rest[rest.find("gfx")?..]))
}

impl<'a> BundleEntry<'a> {
    /// Its name in the bundle, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. For a bare code
    /// object it is the target, and in a kpack archive the library and its translation unit, such
    /// as `lib/librocrand.so.1#3`.
    pub fn id(&self) -> &'a str {
        &self.row.id
    }

    /// The target from the entry's name, or else from its ELF header. `None` if the entry is not
    /// for an AMD GPU, as with SPIR-V.
    pub fn target(&self) -> Option<&'a Target> {
        self.row.target.as_ref()
    }

    /// Its contents, decompressed.
    pub fn bytes(&self) -> &'a [u8] {
        &self.row.bytes[self.row.range.clone()]
    }

    /// The version in its header, if it is a code object of one that this library reads.
    pub(crate) fn version(&self) -> Option<u8> {
        elf::version_of(self.bytes())
    }

    /// Reads it as a code object.
    pub fn parse(&self) -> Result<CodeObject> {
        CodeObject::parse(self.bytes())
    }
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bundle").field(&Vec::from_iter(self.entries())).finish()
    }
}

format_as!(Debug for BundleEntry<'_>, |entry|
    "BundleEntry({:?} of {} bytes)", entry.id(), entry.bytes().len());
