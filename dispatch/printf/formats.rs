//! The formats that a compiler keeps in `amdhsa.printf`, so that records need only name them.
//!
//! OpenCL's entries read `ID:COUNT:SIZE:...:FORMAT`, and HIP's `0:0:HASH,FORMAT`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::conversion::skip;
use crate::dispatch::PrintfError;

/// What OpenCL's compiler writes for some characters. It leaves a backslash as it is.
const ESCAPES: [(&[u8], u8); 7] = [
    (br"\a", 0x07),
    (br"\b", 0x08),
    (br"\f", 0x0c),
    (br"\n", b'\n'),
    (br"\r", b'\r'),
    (br"\v", 0x0b),
    (br"\72", b':'),
];

/// The formats of one code object. It is cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Formats {
    pub(super) opencl: Table,
    pub(super) hip: Table,
}

/// Formats by id, with `None` where different ones share it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Table(Option<Arc<BTreeMap<u64, Option<Format>>>>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Format {
    pub(super) text: Vec<u8>,
    /// The bytes of each of OpenCL's arguments.
    pub(super) sizes: Vec<u32>,
}

impl Formats {
    /// Adds an entry of the metadata. A malformed entry is left out: the code may never print it,
    /// and a record that names it is an error.
    pub fn add(&mut self, entry: &[u8]) {
        let (table, parsed) = match entry.strip_prefix(b"0:0:") {
            Some(entry) => (&mut self.hip, of_hip(entry)),
            None => (&mut self.opencl, of_opencl(entry)),
        };
        if let Some((id, format)) = parsed {
            table.add(id, format);
        }
    }
}

impl Table {
    fn add(&mut self, id: u64, format: Format) {
        let formats = Arc::make_mut(self.0.get_or_insert_default());
        let agrees = formats.get(&id).is_none_or(|known| known.as_ref() == Some(&format));
        formats.insert(id, agrees.then_some(format));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn find(&self, id: u64) -> Result<&Format, PrintfError> {
        let entry = self.0.as_ref().and_then(|formats| formats.get(&id));
        let format = entry.ok_or(PrintfError::UnknownFormat { id })?;
        format.as_ref().ok_or(PrintfError::AmbiguousFormat { id })
    }
}

fn of_hip(entry: &[u8]) -> Option<(u64, Format)> {
    let mut parts = entry.splitn(2, |&byte| byte == b',');
    let hash = u64::from_str_radix(str::from_utf8(parts.next()?).ok()?, 16).ok()?;
    Some((hash, Format { text: parts.next()?.into(), sizes: Vec::new() }))
}

/// The count is of the call's arguments, and only those with a conversion have a size. So the
/// format is found from the end, which works because its own colons are escaped.
fn of_opencl(entry: &[u8]) -> Option<(u64, Format)> {
    let mut parts = entry.split(|&byte| byte == b':');
    let text = unescape(parts.next_back()?);
    let mut numbers = parts.map(|part| str::from_utf8(part).ok()?.parse::<u32>().ok());
    let (id, _count) = (numbers.next()??, numbers.next()??);
    Some((id.into(), Format { text, sizes: numbers.collect::<Option<_>>()? }))
}

fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let next = || match ESCAPES.into_iter().find(|(escape, _)| skip(&mut rest, escape)) {
        Some((_, byte)) => Some(byte),
        None => rest.split_off_first().copied(),
    };
    std::iter::from_fn(next).collect()
}
