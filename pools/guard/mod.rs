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
///
/// Guard pages need virtual memory management (VMM) and a GPU's own memory. Exported buffers get
/// canaries instead. So does memory that peers share on ROCm 6.0, and on any ROCm 6 a buffer larger
/// than the host's memory. A buffer is aligned to only 16 bytes, so an overrun by one element meets
/// the guard page if the size is a multiple of 16, and a canary if not.
///
/// - Canaries miss a write that leaves their bytes unchanged. The canaries of memory from
///   `allocate_raw` are never checked.
/// - Some writes are blamed on the next launch that gets the buffer: those through a pointer that
///   was not declared, and those by a launch that timed out or came from a host callback.
/// - A protected buffer takes whole pages, or with canaries at least 4 MiB of a GPU's memory. It
///   also takes up to three of the 65,530 mappings that Linux allows a process by default.
/// - A freed buffer's addresses stay unused for the next 1,024 frees, or 1 TiB of them.
/// - Exporting a buffer with guard pages moves it, whatever its size. So does a grant on ROCm 6.0.
/// - The copy engines check the canaries, so a launch also waits for the copies that are already
///   queued on them. A copy between GPUs goes through host memory, unless one GPU can access both
///   buffers.
/// - On an MI300A each allocation calls a function of ROCr's that is not thread-safe. No other
///   library may create or release VMM handles at that moment.
/// - ROCr 6 mistakes memory with guard pages for host memory. Its `hsa_memory_copy` and
///   `hsa_amd_memory_fill` crash or go wrong on it, and `copy_raw` cannot check a length. A program
///   that needs those calls can look for overruns by
///   [turning the cache off](crate::MemoryCache::set_enabled) instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protection {
    /// The buffer ends at unmapped addresses, so a read or a write past it is a memory fault.
    /// Canaries cover what is left of its pages.
    GuardPages,
    /// Known bytes lie before and after the buffer, and are checked after each launch that uses the
    /// buffer. They detect writes, but not reads.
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
    /// The buffer's protection. It is `None` unless the buffer was allocated from a pool in
    /// [debug mode](crate::MemoryCache::set_debug_mode) and is not empty.
    pub fn protection(&self) -> Option<Protection> {
        self.block().whole().guard().map(|guard| guard.protection)
    }

    /// Fails if the bytes beside a [protected](Self::protection) buffer have been written, and
    /// restores them. A launch in debug mode does this itself. Call it after other work that has
    /// finished, such as a kernel that was given only the buffer's address.
    pub fn check_canaries(&self) -> Result<()> {
        process::check()?;
        self.block().check_canaries(self.allocator().wait())
    }
}
