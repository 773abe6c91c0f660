//! How much a file may hold. With these, the work of reading one is linear in its size.

use super::Parsed;
use crate::dispatch::CodeObjectError;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Limit {
    what: &'static str,
    pub(super) max: u64,
}

pub(super) const FILE: Limit = Limit { what: "bytes in the file", max: 64 * GIB };
pub(super) const BUNDLES: Limit = Limit { what: "bundles in the file", max: 65_536 };
pub(super) const ENTRIES: Limit = Limit { what: "entries in a bundle", max: 4096 };
pub(super) const ID: Limit = Limit { what: "bytes in the name of a bundle's entry", max: 1024 };
pub(super) const UNPACKED: Limit = Limit { what: "bytes in a decompressed bundle", max: 16 * GIB };
pub(super) const SEGMENTS: Limit = Limit { what: "segments in a code object", max: 256 };
pub(super) const LOADED: Limit = Limit { what: "bytes of memory for a code object", max: 16 * GIB };
/// Decoding takes up to 150 times as much memory.
pub(super) const RECORD: Limit = Limit { what: "bytes of metadata for a kernel", max: 8 * MIB };
pub(super) const CONTENTS: Limit =
    Limit { what: "bytes in a kpack archive's table", max: 64 * MIB };
/// HIP reads no more.
pub(super) const REFERENCE: Limit = Limit { what: "bytes in .rocm_kpack_ref", max: 64 << 10 };

/// What all bundles of a file may decompress to. A bundle of rocRAND's shrinks sevenfold.
pub(super) fn all_unpacked(file_size: usize) -> Limit {
    let what = "bytes decompressed from a file of this size";
    Limit { what, max: 256 * MIB + 1024 * file_size as u64 }
}

/// Entries can share their bytes, which are read once for each.
pub(super) fn entries(bundle_size: usize) -> Limit {
    Limit { what: "bytes in the entries of a bundle of this size", max: 64 * bundle_size as u64 }
}

/// Any number of symbols can share one long name, which is read once for each.
pub(super) fn names(object_size: usize) -> Limit {
    Limit { what: "bytes of names in a code object of this size", max: 8 * object_size as u64 }
}

impl Limit {
    pub(super) fn check(self, count: u64) -> Parsed<()> {
        if count <= self.max { Ok(()) } else { Err(self.passed()) }
    }

    pub(super) fn passed(self) -> CodeObjectError {
        CodeObjectError::TooLarge { what: self.what, limit: self.max }
    }
}

/// A limit on a sum.
pub(super) struct Budget {
    limit: Limit,
    spent: u64,
}

impl Budget {
    pub(super) fn new(limit: Limit) -> Self {
        Self { limit, spent: 0 }
    }

    pub(super) fn spend(&mut self, count: u64) -> Parsed<()> {
        self.spent = self.spent.saturating_add(count);
        self.limit.check(self.spent)
    }
}
