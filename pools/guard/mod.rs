//! What surrounds a buffer in debug mode.
//!
//! ```text
//! guard pages:  | unmapped | canary | buffer | canary, under the alignment | unmapped |
//! canaries:     | ...      | canary | buffer | canary, of 256 bytes and more |
//! ```
//!
//! The second layout is an ordinary allocation, followed by one guard page of the driver's.

mod canaries;
mod quarantine;

use std::fmt;
use std::ops::Range;

use crate::Result;
use crate::hsa::process;
use crate::pools::{Allocation, Elements};

/// What catches an access outside a buffer in [debug mode](crate::MemoryCache::set_debug_mode).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protection {
    /// The buffer ends at unmapped addresses, so a read or a write past it is a memory fault.
    /// Canaries cover what is left of its pages.
    GuardPages,
    /// Known bytes lie before and after the buffer, and are checked after each launch that got it.
    /// They show writes, and no reads.
    Canaries,
}

impl Protection {
    /// The alignment of a protected buffer, unless its type or its placement asks for more. No
    /// load or store of a GPU is wider.
    pub const MIN_ALIGNMENT: usize = 16;

    /// The least bytes of canary on each side.
    pub(crate) fn margin(self) -> usize {
        match self {
            Self::GuardPages => 0,
            Self::Canaries => 256,
        }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GuardPages => "guard pages",
            Self::Canaries => "canaries",
        })
    }
}

/// The protection of one block, which never holds a second buffer. It is dropped after the memory.
pub(crate) struct Guard {
    protection: Protection,
    /// The addresses of the canary before the buffer, and of the one after. Either can be empty.
    canaries: [Range<usize>; 2],
    /// All addresses that are given up with the memory.
    addresses: Range<usize>,
}

impl Guard {
    /// For a `buffer` in `memory`, which lies in `addresses`.
    pub(crate) fn new(
        protection: Protection,
        buffer: &Range<usize>,
        memory: Range<usize>,
        addresses: Range<usize>,
    ) -> Box<Self> {
        let before = memory.start.max(buffer.start - Allocation::ALIGNMENT)..buffer.start;
        let after = buffer.end..memory.end.min(buffer.end + Allocation::ALIGNMENT);
        Box::new(Self { protection, canaries: [before, after], addresses })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        quarantine::keep_unused(self.addresses.clone());
    }
}

impl<T> Elements<T> {
    /// The buffer's protection. It has some only if it was allocated from a pool in [debug
    /// mode](crate::MemoryCache::set_debug_mode), and is not empty.
    pub fn protection(&self) -> Option<Protection> {
        self.block().whole().guard.as_ref().map(|guard| guard.protection)
    }

    /// Fails if the bytes beside a [protected](Self::protection) buffer have been written, and
    /// restores them. A launch in debug mode does this itself. Call it after other work that has
    /// finished, such as a kernel that was given only the buffer's address.
    pub fn check_canaries(&self) -> Result<()> {
        process::check()?;
        self.block().check_canaries(self.allocator().wait())
    }
}
