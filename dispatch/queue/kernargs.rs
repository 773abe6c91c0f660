//! The ring that holds the arguments of a queue's launches.
//!
//! **Threads.** It belongs to the queue's producer.
//!
//! **Order.** A packet's release store publishes the arguments that were written before it.
//!
//! **Back-pressure.** A kernel may read its arguments until it ends, long after the read index has
//! passed it, so only completion gives space back. As in HIP, the ring has a few chunks, and each
//! is used again once the last epoch that used it has finished.

use hsa_aql::stores::prefetch;

use crate::Result;
use crate::agents::Agent;
use crate::pools::{Allocation, Pool};
use crate::sync::{Full, Producer};

const CHUNKS: usize = 4;
/// HIP's minimum, which keeps two launches out of one GPU cache line.
const MIN_ALIGNMENT: usize = 128;
/// Room for the 256 hidden bytes and 128 explicit ones. A larger ring would push more out of the
/// CPU's cache.
const BYTES_PER_SLOT: usize = 384;
const MIN_SIZE: usize = 64 << 10;
/// The size of four typical launches' arguments.
const PREFETCH_DISTANCE: usize = 4 * BYTES_PER_SLOT;

/// The space that a kernel's arguments take in the ring.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KernargLayout {
    /// A multiple of [`MIN_ALIGNMENT`].
    pub(crate) size: usize,
    pub(crate) alignment: usize,
}

impl KernargLayout {
    pub(crate) fn fits_every_queue(&self) -> bool {
        self.size <= MIN_SIZE / CHUNKS
    }

    /// The alignment is a power of two, up to a page.
    pub(crate) fn new(size: u32, alignment: u32) -> Self {
        Self {
            size: (size as usize).max(1).next_multiple_of(MIN_ALIGNMENT),
            alignment: (alignment as usize).max(MIN_ALIGNMENT),
        }
    }
}

pub(super) struct KernargRing {
    memory: Allocation,
    /// The first free byte, and the end of its chunk.
    head: *mut u8,
    chunk_end: *mut u8,
    chunk: usize,
    /// For each chunk that the head has left, an epoch after which no launch reads the chunk.
    last_epochs: [u64; CHUNKS],
    /// Ordinary memory that no GPU reads.
    spare: Vec<u8>,
}

// SAFETY: the pointers lead only into `memory`, which can be sent.
unsafe impl Send for KernargRing {}

impl KernargRing {
    pub(super) fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        let bytes = (slots as usize * BYTES_PER_SLOT).max(MIN_SIZE);
        // A chunk is whole pages, so its start has every alignment.
        let chunk_size = (bytes / CHUNKS).next_multiple_of(Allocation::ALIGNMENT);
        let memory = Allocation::for_gpu(&Pool::for_kernargs(gpu)?, CHUNKS * chunk_size, gpu)?;
        let (head, spare) = (memory.as_ptr(), Vec::with_capacity(chunk_size));
        let chunk_end = head.wrapping_add(chunk_size);
        Ok(Self { memory, head, chunk_end, chunk: 0, last_epochs: [0; CHUNKS], spare })
    }

    /// The size of a chunk, which is a quarter of the ring.
    pub(super) fn largest_block(&self) -> usize {
        self.memory.size() / CHUNKS
    }

    /// Finds free space for `layout`, which is no larger than a chunk. It stays free until
    /// [`take`](Self::take).
    #[inline(always)]
    pub(super) fn next_block(
        &mut self,
        layout: KernargLayout,
        producer: &mut Producer,
    ) -> Result<*mut u8, Full> {
        let block =
            self.head.map_addr(|head| (head + layout.alignment - 1) & !(layout.alignment - 1));
        if block.wrapping_add(layout.size) <= self.chunk_end {
            Ok(block)
        } else {
            self.next_chunk(producer)
        }
    }

    #[cold]
    fn next_chunk(&mut self, producer: &mut Producer) -> Result<*mut u8, Full> {
        let [previous, next] = [CHUNKS - 1, 1].map(|step| (self.chunk + step) % CHUNKS);
        // An epoch that has filled a whole chunk is closed, so that space comes back in steps.
        producer.close_epoch(self.last_epochs[previous]);
        self.last_epochs[self.chunk] = producer.last_epoch();
        if producer.timeline().finished() < self.last_epochs[next] {
            return Err(Full::Until(self.last_epochs[next]));
        }
        self.chunk = next;
        self.head = self.memory.as_ptr().wrapping_add(next * self.largest_block());
        self.chunk_end = self.head.wrapping_add(self.largest_block());
        Ok(self.head)
    }

    /// Takes the `block` that [`next_block`](Self::next_block) found.
    #[inline(always)]
    pub(super) fn take(&mut self, block: *mut u8, layout: KernargLayout) {
        self.head = block.wrapping_add(layout.size);
        // Most kernels' arguments fill two cache lines.
        prefetch::<PREFETCH_DISTANCE>(block);
        prefetch::<{ PREFETCH_DISTANCE + 64 }>(block);
    }

    /// Space as large as a chunk, for arguments that are written only to be checked.
    #[inline(always)]
    pub(super) fn spare_block(&mut self) -> *mut u8 {
        self.spare.as_mut_ptr()
    }
}
