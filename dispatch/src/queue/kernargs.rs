//! The ring that holds the arguments of a queue's launches.
//!
//! **Threads.** It belongs to the queue's producer.
//!
//! **Order.** A packet's release store publishes the arguments that were written before it.
//!
//! **Back-pressure.** A kernel may read its arguments until it ends, long after the read index has
//! passed it, so only completion gives space back. Positions count bytes and never wrap.

use hsa_agents::Agent;
use hsa_core::Result;
use hsa_pools::{Block, Pool};

/// HIP's minimum, which keeps two launches out of one GPU cache line.
const MIN_ALIGNMENT: usize = 128;
/// Room for the 256 hidden bytes, and as many explicit ones.
const BYTES_PER_SLOT: usize = 512;
const MIN_SIZE: usize = 64 << 10;

/// The space that a kernel's arguments take in the ring.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KernargLayout {
    /// A multiple of the least alignment, so that the ring's head always has that.
    pub(crate) size: usize,
    alignment: usize,
}

impl KernargLayout {
    /// The alignment is a power of two, up to a page.
    pub(crate) fn new(size: u32, alignment: u32) -> Self {
        Self {
            size: (size as usize).next_multiple_of(MIN_ALIGNMENT),
            alignment: (alignment as usize).max(MIN_ALIGNMENT),
        }
    }

    pub(crate) fn needs_no_padding(&self) -> bool {
        self.alignment == MIN_ALIGNMENT
    }
}

pub(super) struct KernargRing {
    memory: Block,
    head: usize,
    /// Everything before this position is free.
    tail: usize,
}

impl KernargRing {
    pub(super) fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        let size = (slots as usize * BYTES_PER_SLOT).max(MIN_SIZE).next_power_of_two();
        Ok(Self { memory: Block::new(&Pool::for_kernargs(gpu)?, size, gpu)?, head: 0, tail: 0 })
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
    pub(super) fn padding_for(&self, layout: KernargLayout) -> Option<usize> {
        let capacity = self.memory.size();
        let mut start = self.head.next_multiple_of(layout.alignment);
        if start % capacity + layout.size > capacity {
            start = start.next_multiple_of(capacity);
        }
        (start + layout.size - self.tail <= capacity).then_some(start - self.head)
    }

    /// The free bytes at the head, up to the end of the memory.
    pub(super) fn contiguous_room(&self) -> usize {
        let capacity = self.memory.size();
        (self.tail + capacity - self.head).min(capacity - self.head % capacity)
    }

    /// Takes `size` bytes from the head. The caller has seen that they are free.
    #[inline(always)]
    pub(super) fn take(&mut self, size: usize) -> *mut u8 {
        let start = self.head;
        self.head += size;
        self.memory.as_ptr().wrapping_add(start & (self.memory.size() - 1))
    }

    /// Frees the blocks before `position`, whose launches have finished.
    pub(super) fn release(&mut self, position: usize) {
        self.tail = position;
    }
}
