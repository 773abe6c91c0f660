//! ROCm's kpack archives, which hold the code objects that were split out of its libraries.
//!
//! An archive is a header, the code objects, and a table of contents in MessagePack. The table has
//! a key such as `lib/librocrand.so.1#3` for each translation unit, and under it the targets.

mod reference;

use std::collections::BTreeMap;
use std::ops::Range;

pub(super) use self::reference::follow;
use super::file::Bytes;
use super::limits::Budget;
use super::msgpack::{self, fields, list, map, number, text};
use super::{Bundle, Compression, Decoder, Parsed, StoredBundle, limits, malformed, unsupported};
use crate::Result;
use crate::agents::Target;

pub(super) const MAGIC: &[u8] = b"KPAK";

/// One code object of an archive.
pub(crate) struct Member<'a> {
    key: String,
    target: Target,
    archive: Bytes<'a>,
    stored: Range<usize>,
    /// Its size when decompressed, if it is compressed.
    pub(super) unpacked_size: Option<u64>,
}

impl Member<'_> {
    /// Its library, and the number of its translation unit there.
    fn unit(&self) -> (&str, u64) {
        let numbered = |(library, index): (_, &str)| Some((library, index.parse().ok()?));
        self.key.rsplit_once('#').and_then(numbered).unwrap_or((&self.key, 0))
    }
}

/// Reads the table of contents.
pub(super) fn members(archive: Bytes<'_>) -> Parsed<Vec<Member<'_>>> {
    let cut_short = || malformed("the kpack archive is cut short");
    let header = archive.strip_prefix(MAGIC).ok_or_else(|| malformed("it is no kpack archive"))?;
    let (&version, header) = header.split_first_chunk().ok_or_else(cut_short)?;
    let version = u32::from_le_bytes(version);
    if version != 1 {
        return Err(unsupported(format_args!("the kpack archive has version {version}, not 1")));
    }
    let start = header.first_chunk().and_then(|&it| u64::from_le_bytes(it).try_into().ok());
    let mut contents = start.and_then(|it: usize| archive.get(it..)).ok_or_else(cut_short)?;
    let contents = msgpack::take(&mut contents, limits::CONTENTS, "a kpack table of contents")?;
    let damaged = || malformed("the kpack archive's table of contents is damaged");
    let keys = ["compression_scheme", "blobs", "zstd_offset", "zstd_size", "toc"];
    let [scheme, blobs, zstd_start, zstd_size, toc] = fields(contents, keys).ok_or_else(damaged)?;

    let range = |[start, size]: [&[u8]; 2]| {
        let start: usize = number(start)?;
        Some(start..start.checked_add(number(size)?)?).filter(|it| it.end <= archive.len())
    };
    let (stored, is_compressed) = match text(scheme).as_deref() {
        None | Some("none") => {
            let blobs = list(blobs).into_iter().flatten();
            (blobs.map(|blob| range(fields(blob, ["offset", "size"])?)).collect(), false)
        }
        Some("zstd-per-kernel") => {
            (range([zstd_start, zstd_size]).and_then(|it| frames(&archive, it)), true)
        }
        Some(other) => {
            return Err(unsupported(format_args!("the kpack archive is compressed as {other:?}")));
        }
    };
    let stored: Vec<_> = stored.ok_or_else(damaged)?;

    let mut members = Vec::new();
    for (key, targets) in map(toc).ok_or_else(damaged)? {
        limits::ID.check(key.len() as u64)?;
        for (target, entry) in map(targets).into_iter().flatten() {
            let Some([ordinal, size]) = fields(entry, ["ordinal", "original_size"]) else {
                continue;
            };
            let stored = number(ordinal).and_then(|it: usize| stored.get(it));
            let size = || number(size).ok_or_else(damaged);
            members.push(Member {
                key: String::from_utf8_lossy(key).into(),
                target: Target::parse(&String::from_utf8_lossy(target)),
                archive: archive.clone(),
                stored: stored.ok_or_else(damaged)?.clone(),
                unpacked_size: is_compressed.then(size).transpose()?,
            });
        }
    }
    Ok(members)
}

/// Where each Zstandard frame is. `area` has their count, and then each frame after its length.
fn frames(archive: &[u8], area: Range<usize>) -> Option<Vec<Range<usize>>> {
    let length = |at| Some(u32::from_le_bytes(*archive.get(at..area.end)?.first_chunk()?) as usize);
    let mut end = area.start + 4;
    let next = |_| {
        let start = end + 4;
        end = start.checked_add(length(end)?).filter(|&end| end <= area.end)?;
        Some(start..end)
    };
    (0..length(area.start)?).map(next).collect()
}

/// A bundle for each translation unit. `archived` is the archives' size.
pub(super) fn bundles(
    members: Vec<Member<'_>>,
    archived: usize,
) -> impl Iterator<Item = Result<StoredBundle<'_>>> {
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        let (library, index) = member.unit();
        units.entry((library.to_owned(), index)).or_default().push(member);
    }
    let mut unpacked = Budget::new(limits::all_unpacked(archived));
    units.into_values().map(move |members| {
        limits::ENTRIES.check(members.len() as u64)?;
        // Members can share their bytes, so those that are not compressed count too.
        let size = |it: &Member<'_>| it.unpacked_size.unwrap_or(it.stored.len() as u64);
        members.iter().try_for_each(|member| unpacked.spend(size(member)))?;
        Ok(StoredBundle::Archived(members))
    })
}

pub(super) fn unpack<'a>(members: Vec<Member<'a>>, decoder: &mut Decoder) -> Result<Bundle<'a>> {
    let is_compressed = members.iter().any(|member| member.unpacked_size.is_some());
    let mut bundle = Bundle::empty(is_compressed.then_some(Compression::Zstd));
    for Member { key, target, archive, stored, unpacked_size } in members {
        let (bytes, range) = match unpacked_size {
            None => (archive, stored),
            Some(size) => {
                let plain = decoder.inflate(Compression::Zstd, &mut &archive[stored], size)?;
                (Bytes::Mapped(plain), 0..size as usize)
            }
        };
        bundle.add(key, Some(target), bytes, range);
    }
    Ok(bundle)
}
