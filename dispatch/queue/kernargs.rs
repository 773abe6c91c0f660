//! The ring that holds the arguments of a queue's launches.
//!
//! **Threads.** It belongs to the queue's producer.
//!
//! **Order.** A packet's release store publishes the arguments that were written before it.
//!
//! **Back-pressure.** A kernel may read its arguments until it ends, long after the read index has
//! passed it, so only completion gives space back. Positions count bytes and never wrap.

use hsa_aql::stores::prefetch;

use crate::Result;
use crate::agents::Agent;
use crate::pools::{Allocation, Pool};

/// HIP's minimum, which keeps two launches out of one GPU cache line.
const MIN_ALIGNMENT: usize = 128;
/// Room for the 256 hidden bytes and 128 explicit ones. A larger ring would push more out of the
/// CPU's cache.
const BYTES_PER_SLOT: usize = 384;
const MIN_SIZE: usize = 64 << 10;
/// Four usual launches ahead.
const PREFETCH_DISTANCE: usize = 4 * BYTES_PER_SLOT;

/// The space that a kernel's arguments take in the ring.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KernargLayout {
    /// A multiple of the least alignment, so that the ring's head always has that.
    pub(crate) size: usize,
    pub(crate) alignment: usize,
}

impl KernargLayout {
    /// For packets that have no arguments in the ring.
    pub(super) const NONE: Self = Self { size: 0, alignment: MIN_ALIGNMENT };

    /// The alignment is a power of two, up to a page.
    pub(crate) fn new(size: u32, alignment: u32) -> Self {
        Self {
            size: (size as usize).max(1).next_multiple_of(MIN_ALIGNMENT),
            alignment: (alignment as usize).max(MIN_ALIGNMENT),
        }
    }

    pub(crate) fn needs_no_padding(&self) -> bool {
        self.alignment == MIN_ALIGNMENT
    }
}

pub(super) struct KernargRing {
    memory: Allocation,
    /// Where position 0 would be, if the memory ran back from this lap.
    origin: *mut u8,
    head: usize,
    /// Everything before this position is free.
    tail: usize,
}

// SAFETY: `origin` leads only into `memory`, which can be sent.
unsafe impl Send for KernargRing {}

impl KernargRing {
    pub(super) fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        let size =
            (slots as usize * BYTES_PER_SLOT).max(MIN_SIZE).next_multiple_of(Allocation::ALIGNMENT);
        let memory = Allocation::for_gpu(&Pool::for_kernargs(gpu)?, size, gpu)?;
        Ok(Self { origin: memory.as_ptr(), memory, head: 0, tail: 0 })
    }

    /// A quarter of the ring. A block up to this size always fits once the ring has drained.
    #[inline(always)]
    pub(super) fn quarter(&self) -> usize {
        self.memory.size() / 4
    }

    #[inline(always)]
    pub(super) fn head(&self) -> usize {
        self.head
    }

    /// The padding that must come before a block, if there is room for both.
    #[inline]
    pub(super) fn padding_for(&self, layout: KernargLayout) -> Option<usize> {
        let aligned = (self.head + layout.alignment - 1) & !(layout.alignment - 1);
        let start = if aligned + layout.size <= self.lap_end() { aligned } else { self.lap_end() };
        (start + layout.size - self.tail <= self.memory.size()).then_some(start - self.head)
    }

    /// The head is never past it. A lap is whole pages, so it has every alignment.
    #[inline]
    fn lap_end(&self) -> usize {
        self.memory.as_ptr().addr().wrapping_sub(self.origin.addr()) + self.memory.size()
    }

    /// The position at which free space, or this lap, ends.
    #[inline]
    pub(super) fn end_of_room(&self) -> usize {
        self.lap_end().min(self.tail + self.memory.size())
    }

    /// Passes over the padding that [`padding_for`](Self::padding_for) gave, which may start a new
    /// lap.
    #[inline]
    pub(super) fn skip(&mut self, padding: usize) {
        self.head += padding;
        if self.head == self.lap_end() {
            self.origin = self.memory.as_ptr().wrapping_sub(self.head);
        }
    }

    /// Where the next block starts.
    #[inline(always)]
    pub(super) fn next_block(&self) -> *mut u8 {
        self.origin.wrapping_add(self.head)
    }

    /// Takes `size` bytes from the head. The caller has seen that they are free, and within this
    /// lap.
    #[inline(always)]
    pub(super) fn take(&mut self, size: usize) -> *mut u8 {
        let block = self.next_block();
        self.head += size;
        // Most kernels' arguments fill two cache lines.
        prefetch::<PREFETCH_DISTANCE>(block);
        prefetch::<{ PREFETCH_DISTANCE + 64 }>(block);
        block
    }

    /// Frees the blocks before `position`, whose launches have finished.
    pub(super) fn release(&mut self, position: usize) {
        self.tail = position;
    }
}
