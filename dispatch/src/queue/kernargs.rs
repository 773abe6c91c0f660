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

pub(super) struct KernargRing {
    memory: Block,
    head: usize,
    /// Everything before this position is free.
    tail: usize,
}

/// A place in the ring that has been found but not yet taken.
#[derive(Clone, Copy)]
pub(super) struct Place {
    start: usize,
    end: usize,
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

    /// The next place for a block, if it is free. The alignment is a power of two, up to a page.
    #[inline(always)]
    pub(super) fn find(&self, (size, alignment): (usize, usize)) -> Option<Place> {
        let capacity = self.memory.size();
        let round_up = |position: usize, to: usize| (position + to - 1) & !(to - 1);
        let mut start = round_up(self.head, alignment.max(MIN_ALIGNMENT));
        if (start & (capacity - 1)) + size > capacity {
            start = round_up(start, capacity);
        }
        let end = start + size;
        (size <= self.quarter() && end - self.tail <= capacity).then_some(Place { start, end })
    }

    /// Takes the place that [`find`](Self::find) has just given.
    #[inline(always)]
    pub(super) fn take(&mut self, place: Place) -> *mut u8 {
        self.head = place.end;
        self.memory.as_ptr().wrapping_add(place.start & (self.memory.size() - 1))
    }

    /// Frees the blocks before `position`, whose launches have finished.
    pub(super) fn release(&mut self, position: usize) {
        self.tail = position;
    }
}
