//! Clang's offload bundle: a table of entries, each with one translation unit's code for a target.

use std::fmt;
use std::ops::Range;

use super::file::Bytes;
use super::limits::Budget;
use super::{
    CodeObject, Compression, Parsed, compressed, limits, malformed, require, take, unsupported,
};
use crate::Result;
use crate::agents::Target;
use crate::hsa::format_as;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The code of one translation unit, for each target that it was compiled for.
pub struct Bundle<'a> {
    bytes: Bytes<'a>,
    compression: Option<Compression>,
    rows: Vec<Row>,
}

struct Row {
    id: String,
    target: Option<Target>,
    range: Range<usize>,
    /// A bare code object has been read already, for its target.
    parsed: Option<CodeObject>,
}

/// One entry of a [`Bundle`].
#[derive(Clone, Copy)]
pub struct BundleEntry<'a> {
    row: &'a Row,
    bytes: &'a [u8],
}

impl<'a> Bundle<'a> {
    pub(super) fn bare(bytes: &'a [u8]) -> Result<Self> {
        let code = CodeObject::parse(bytes)?;
        let (id, target) = (code.target().to_string(), Some(code.target().clone()));
        let row = Row { id, target, range: 0..bytes.len(), parsed: Some(code) };
        Ok(Self { bytes: Bytes::Borrowed(bytes), compression: None, rows: vec![row] })
    }

    /// Reads the bundle that `bytes` start with, and also returns what follows it.
    pub(super) fn read(bytes: &'a [u8], unpacked: &mut Budget) -> Result<(Self, &'a [u8])> {
        if !bytes.starts_with(compressed::MAGIC) {
            let (rows, end) = table(bytes)?;
            let bundle = Self { bytes: Bytes::Borrowed(bytes), compression: None, rows };
            return Ok((bundle, &bytes[end..]));
        }
        let (plain, compression, rest) = compressed::unpack(bytes, unpacked)?;
        if plain.starts_with(compressed::MAGIC) {
            return Err(unsupported("a bundle is compressed twice").into());
        }
        let (rows, end) = table(&plain)?;
        let is_alone = plain[end..].iter().all(|&byte| byte == 0);
        require(is_alone, "a compressed bundle holds more than its table lists")?;
        Ok((Self { bytes: Bytes::Mapped(plain), compression: Some(compression), rows }, rest))
    }

    /// How the file stores it, if it is compressed there.
    pub fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// Its entries, in the file's order. Empty ones, such as the host's, are left out.
    pub fn entries(&self) -> impl Iterator<Item = BundleEntry<'_>> {
        self.rows.iter().map(|row| BundleEntry { row, bytes: &self.bytes[row.range.clone()] })
    }

    /// The entries that a GPU of this target runs, best first: its own processor's before generic
    /// ones, and then those that name more features.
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

/// Returns the rows that are not empty, and where the bundle ends.
fn table(bytes: &[u8]) -> Parsed<(Vec<Row>, usize)> {
    let header = bytes.strip_prefix(MAGIC);
    let mut header = header.ok_or_else(|| malformed("it has other data where a bundle belongs"))?;
    let number = |header: &mut &[u8]| take(header).map(u64::from_le_bytes);
    let count = number(&mut header)?;
    limits::ENTRIES.check(count)?;
    let mut rows = Vec::new();
    for _ in 0..count {
        let (start, size) = (number(&mut header)?, number(&mut header)?);
        let id_size = number(&mut header)?;
        limits::ID.check(id_size)?;
        let id = header.split_off(..id_size as usize);
        let id = id.ok_or_else(|| malformed("a bundle's header is cut short"))?;
        let id = String::from_utf8_lossy(id).into_owned();
        if size > 0 {
            let end = start.checked_add(size).filter(|&end| end <= bytes.len() as u64);
            let end = end.ok_or_else(|| malformed(format_args!("it is cut short, in {id:?}")))?;
            let range = start as usize..end as usize;
            rows.push(Row { target: target(&id), id, range, parsed: None });
        }
    }

    // Refuse entries that overlap, or the same bytes could be read once for each entry.
    let mut ranges: Vec<_> = rows.iter().map(|row| &row.range).collect();
    ranges.sort_by_key(|range| range.start);
    let end = ranges.into_iter().try_fold(bytes.len() - header.len(), |end, next| {
        require(end <= next.start, "the entries of a bundle overlap").map(|()| next.end)
    })?;
    Ok((rows, end))
}

/// An id is an offload kind, a triple with or without its environment, and a target.
fn target(id: &str) -> Option<Target> {
    let (_kind, rest) = id.split_once("-amdgcn-amd-amdhsa-")?;
    Some(Target::parse(&rest[rest.find("gfx")?..]))
}

impl<'a> BundleEntry<'a> {
    /// Its name in the bundle, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. For a bare code
    /// object it is the target.
    pub fn id(&self) -> &'a str {
        &self.row.id
    }

    /// The target that its name gives, unless it is for no AMD GPU, as SPIR-V is.
    pub fn target(&self) -> Option<&'a Target> {
        self.row.target.as_ref()
    }

    /// Its contents, decompressed.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Reads it as a code object.
    pub fn parse(&self) -> Result<CodeObject> {
        self.row.parsed.clone().map_or_else(|| CodeObject::parse(self.bytes), Ok)
    }
}

impl fmt::Debug for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bundle").field(&Vec::from_iter(self.entries())).finish()
    }
}

format_as!(Debug for BundleEntry<'_>, |entry|
    "BundleEntry({:?} of {} bytes)", entry.id(), entry.bytes.len());
