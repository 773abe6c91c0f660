//! A cache's accounting.
//!
//! *Spare* bytes are those reserved from ROCr that hold no buffer and are not on their way in or
//! out. That includes the gaps in slabs, since one cached block can keep a whole slab.

use super::backlog::Backlogs;
use super::tally::{Counted, Tally};
use crate::pools::Block;
use crate::sync::Releasing;

/// The most blocks that a side keeps. Each takes about 250 bytes of the host's heap.
const MOST_CACHED_BLOCKS: usize = 16 << 10;

/// The figures of a [`MemoryCache`](crate::MemoryCache). Sizes are in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The number of live buffers. Empty, pinned and imported ones do not count.
    pub buffers: usize,
    /// The bytes that live buffers take, after rounding.
    pub in_use: usize,
    /// The highest value that `in_use` has had.
    pub peak_in_use: usize,
    /// Blocks of dropped buffers that are ready for reuse, or will be when their work finishes.
    pub cached: usize,
    /// All memory that is held from ROCr for buffers: `in_use`, `cached`, unused space between small
    /// buffers, and memory that will be freed when its work finishes.
    pub reserved: usize,
    /// Pinned host memory that is held for copies.
    pub staging: usize,
    /// Allocations that took a cached block.
    pub hits: u64,
    /// Allocations that needed a new block.
    pub misses: u64,
}

/// The accounting of one [`Side`](super::Side).
#[derive(Default)]
pub(super) struct Account {
    pub(super) limit: usize,
    pub(super) reserved: Tally,
    /// Blocks that are being made, or have left the cache and are not freed yet.
    pub(super) in_transit: Tally,
    /// The blocks that hold buffers or lie in bins, and their bytes.
    pub(super) blocks: usize,
    pub(super) bytes: usize,
    /// Of `blocks`, those in bins.
    pub(super) cached_blocks: usize,
    /// Of `bytes`, those that hold buffers, and those in the bins' overflow lists.
    pub(super) in_use: usize,
    pub(super) overflow: usize,
    /// How much more [slack](super::Slot::slack) its buffers may have.
    pub(super) slack_left: u16,
    pub(super) backlogs: Backlogs,
    pub(super) floor: Floor,
    pub(super) hits: u64,
    pub(super) misses: u64,
}

/// How far the bytes in use can fall before a returned block must be checked against the cache's
/// limit and modes. By default the next one must be.
pub(super) struct Floor(pub(super) usize);

impl Default for Floor {
    fn default() -> Self {
        Self(usize::MAX)
    }
}

impl Account {
    pub(super) fn buffers(&self) -> usize {
        self.blocks - self.cached_blocks
    }

    #[inline]
    pub(super) fn has_too_many_blocks(&self) -> bool {
        self.cached_blocks > MOST_CACHED_BLOCKS
    }

    pub(super) fn cached(&self) -> usize {
        self.bytes - self.in_use
    }

    pub(super) fn spare(&self) -> usize {
        self.unused().saturating_sub(self.overflow + self.in_transit.get())
    }

    /// The most that can become spare with no buffer being dropped.
    pub(super) fn unused(&self) -> usize {
        self.reserved.get().saturating_sub(self.in_use)
    }

    /// Adds a block that work may still use to the backlog of the thread that allocated it.
    pub(super) fn charge(&mut self, block: &mut Block) {
        if let (Some(slot), None) = (block.slot, &block.debt) {
            block.debt = Some(self.backlogs.charge(slot.thread, block.footprint()).into());
        }
    }

    /// Notes that the work on a block of an overflow list has finished.
    pub(super) fn repay(&mut self, mut block: Box<Block>) -> Box<Block> {
        self.overflow -= block.footprint();
        block.debt = None;
        block
    }

    pub(super) fn dismiss(&mut self, mut block: Box<Block>, is_idle: bool) -> Leaving {
        let bytes = block.footprint();
        self.blocks -= 1;
        self.cached_blocks -= 1;
        self.bytes -= bytes;
        if !is_idle {
            self.charge(&mut block);
        }
        let _releasing = block.held().map(|memory| memory.releasing());
        Leaving { block, in_transit: self.in_transit.count(bytes), _releasing }
    }
}

/// A block that has left the cache, to be released outside its lock.
pub(super) struct Leaving {
    block: Box<Block>,
    in_transit: Counted,
    _releasing: Option<Releasing>,
}

impl Leaving {
    pub(super) fn release(self) {
        self.block.release(self.in_transit);
    }
}
