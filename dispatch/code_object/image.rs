//! Keeps the bytes of a code object for ROCr, and for the records that are decoded later.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{panic, thread};

use memmap2::{Mmap, MmapMut};

use super::file::Bytes;
use super::{CodeFile, CodeObject, Parsed, elf};
use crate::hsa::platform;
use crate::{Error, Result};

/// Copying this much takes about ten times as long as starting a thread.
const WORTH_A_THREAD: usize = 4 << 20;

/// The bytes of one code object or compressed bundle, at a stable address.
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

impl Image {
    fn copy_of(object: &[u8], change: impl FnOnce(&mut [u8])) -> Result<Self> {
        let map = filled(object.len(), |copy| {
            copy.copy_from_slice(object);
            change(copy);
            Ok(())
        })?;
        Ok(Self { map, range: 0..object.len() })
    }
}

impl CodeFile<'_> {
    /// Reads a code object from one of its bundles, and keeps the bytes: in place if the file is
    /// mapped, or else copied. Each kernel's metadata is decoded when it is first needed.
    pub(crate) fn keep(&self, object: &[u8]) -> Result<(CodeObject, Image)> {
        let elf = elf::parse(object)?;
        // ROCr reads the tables in place, and a bundle need not align its entries.
        let in_place = self.in_place(object).filter(|_| object.as_ptr().cast::<u64>().is_aligned());
        let (code, image) = match (elf.stripped(), in_place) {
            // The checks must see the same bytes as ROCr.
            (Some(stripped), _) => {
                let image = Image::copy_of(object, |copy| stripped.disguise(copy))?;
                (CodeObject::read(&elf::parse(&image)?)?, image)
            }
            (None, Some(image)) => (CodeObject::read(&elf)?, image),
            (None, None) => self.copy_while_reading(object, &elf)?,
        };
        code.kernels.decode_later_from(image.clone());
        Ok((code, image))
    }

    fn copy_while_reading(&self, object: &[u8], elf: &elf::Elf<'_>) -> Result<(CodeObject, Image)> {
        let copy = || Image::copy_of(object, |_| {});
        // An object outside the file was decompressed, and a load has threads enough for those.
        let wants_thread = object.len() >= WORTH_A_THREAD && self.holds(object);
        thread::scope(|scope| {
            let start =
                || thread::Builder::new().name("hsa-unpack".into()).spawn_scoped(scope, copy);
            let helper = wants_thread.then(start);
            let code = CodeObject::read(elf)?;
            let image = match helper {
                Some(Ok(helper)) => helper.join().unwrap_or_else(|it| panic::resume_unwind(it)),
                _ => copy(),
            };
            Ok((code, image?))
        })
    }

    /// Keeps `part` with no copy, if the file is mapped and `part` is in it.
    pub(super) fn in_place(&self, part: &[u8]) -> Option<Image> {
        let Bytes::Mapped(map) = &self.bytes else { return None };
        self.holds(part).then(|| {
            let start = part.as_ptr().addr() - map.as_ptr().addr();
            Image { map: map.clone(), range: start..start + part.len() }
        })
    }

    fn holds(&self, part: &[u8]) -> bool {
        self.bytes.as_ptr_range().contains(&part.as_ptr())
    }
}

/// New memory that `fill` writes. Its pages cost nothing until then.
pub(super) fn filled(
    bytes: usize,
    fill: impl FnOnce(&mut [u8]) -> Parsed<()>,
) -> Result<Arc<Mmap>> {
    let mut map = MmapMut::map_anon(bytes).map_err(|_| Error::HostMemory { bytes })?;
    platform::prefer_huge_pages(&map);
    fill(&mut map)?;
    Ok(Arc::new(map.make_read_only().map_err(|_| Error::HostMemory { bytes })?))
}
