//! The ring that holds the arguments of a queue's launches.
//!
//! **Threads.** It belongs to the queue's producer.
//!
//! **Order.** A packet's release store publishes the arguments that were written before it. That is
//! not enough for device memory over PCIe. There a launch is encoded in ordinary memory and copied
//! in whole lines, and the last byte is read back once before each doorbell.
//!
//! **Caches.** The GPU caches arguments, so a launch acquires at system scope before it reads space
//! that an earlier launch has read.
//!
//! **Back-pressure.** A kernel may read its arguments until it ends, long after the read index has
//! passed it, so only completion gives space back. As in HIP, the ring has a few chunks, and each
//! is used again once the last epoch that used it has finished.

use hsa_aql::stores::{LINE, prefetch, write_lines};

use super::KernargLayout;
use super::place::{MappedMemory, host_pool, is_shortage};
use crate::Result;
use crate::agents::Agent;
use crate::pools::Allocation;
use crate::sync::{Full, Producer};

const CHUNKS: usize = 4;
pub(super) const SMALLEST_CHUNK: usize = 16 << 10;
/// Room for the 256 hidden bytes and 128 explicit ones. Such launches use only the front of each
/// chunk, because a longer lap would push more out of the CPU's cache.
const USUAL_BYTES_PER_SLOT: usize = 384;
/// Launches with larger arguments use the rest too, up to these limits for the whole ring.
const MOST_BYTES_PER_SLOT: usize = 1024;
const MOST_BYTES: usize = 2 << 20;
/// The size of four typical launches' arguments.
const PREFETCH_DISTANCE: usize = 4 * USUAL_BYTES_PER_SLOT;

pub(in crate::dispatch::queue) struct KernargRing {
    memory: Allocation,
    /// The first free byte, and how far launches may go before the ring decides where to go on.
    head: *mut u8,
    limit: *mut u8,
    is_over_pcie: bool,
    /// Ordinary memory that no GPU reads. It is as large as the front of a chunk.
    spare: Box<[u8]>,
    chunk: usize,
    /// The id that the queue's next packet had when the head entered the chunk.
    first_packet: u64,
    /// For each chunk that the head has left, an epoch after which no launch reads the chunk.
    last_epochs: [u64; CHUNKS],
    /// What the launches up to this epoch have read is gone from the GPU's caches.
    evicted_epoch: u64,
}

// SAFETY: the pointers lead only into `memory`, which can be sent.
unsafe impl Send for KernargRing {}

impl KernargRing {
    pub(in crate::dispatch::queue) fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        // A chunk is whole pages, so its start has every alignment.
        let chunk_of = |ring: usize| (ring / CHUNKS).next_multiple_of(Allocation::ALIGNMENT);
        let front = chunk_of(slots as usize * USUAL_BYTES_PER_SLOT).max(SMALLEST_CHUNK);
        let chunk_size = chunk_of(MOST_BYTES.min(slots as usize * MOST_BYTES_PER_SLOT)).max(front);
        let (memory, is_over_pcie) = allocate(gpu, CHUNKS * chunk_size)?;
        Ok(Self {
            head: memory.as_ptr(),
            limit: memory.as_ptr().wrapping_add(front),
            memory,
            is_over_pcie,
            spare: vec![0; front].into(),
            chunk: 0,
            first_packet: 0,
            last_epochs: [0; CHUNKS],
            evicted_epoch: 0,
        })
    }

    /// The most bytes that one launch's arguments can take.
    pub(in crate::dispatch::queue) fn largest_block(&self) -> usize {
        self.spare.len()
    }

    /// Finds room for `layout`, which is no larger than [`largest_block`](Self::largest_block), and
    /// returns where to write the arguments. The room stays free until [`take`](Self::take).
    #[inline(always)]
    pub(in crate::dispatch::queue) fn next_block(
        &mut self,
        layout: KernargLayout,
        producer: &mut Producer,
    ) -> Result<*mut u8, Full> {
        let mut block = self.aligned_head(layout);
        if block.wrapping_add(layout.size) > self.limit {
            block = self.pass_limit(layout, producer)?;
        }
        Ok(if self.is_over_pcie { self.spare_block() } else { block })
    }

    /// Takes the arguments that were written to the `block` from [`next_block`](Self::next_block),
    /// and returns their address for the packet. Call it before the launch chooses its fence.
    #[inline(always)]
    #[must_use]
    pub(in crate::dispatch::queue) fn take(
        &mut self,
        block: *mut u8,
        layout: KernargLayout,
        producer: &mut Producer,
    ) -> u64 {
        let block = if self.is_over_pcie {
            self.send(layout, producer)
        } else {
            // Most kernels' arguments fill two cache lines.
            prefetch::<PREFETCH_DISTANCE>(block);
            prefetch::<{ PREFETCH_DISTANCE + LINE }>(block);
            block
        };
        self.head = block.wrapping_add(layout.size);
        block.expose_provenance() as u64
    }

    /// Space for the largest block, for arguments that are written only to be checked.
    #[inline(always)]
    pub(in crate::dispatch::queue) fn spare_block(&mut self) -> *mut u8 {
        self.spare.as_mut_ptr()
    }

    #[inline(always)]
    fn aligned_head(&self, layout: KernargLayout) -> *mut u8 {
        self.head.map_addr(|head| (head + layout.alignment - 1) & !(layout.alignment - 1))
    }

    /// Copies the arguments from the spare block to the ring, and returns where they are.
    #[inline(never)]
    fn send(&self, layout: KernargLayout, producer: &mut Producer) -> *mut u8 {
        let (block, bytes) = (self.aligned_head(layout), &self.spare[..layout.used_lines * LINE]);
        // SAFETY: `next_block` found room at the aligned head for the layout, which has these
        // lines. The queue keeps the ring for as long as its producer can ring.
        unsafe {
            write_lines(block, bytes.as_ptr(), layout.used_lines);
            producer.read_back_at_doorbell(block.add(bytes.len() - 1), bytes[bytes.len() - 1]);
        }
        block
    }

    /// Returns room further on in this chunk, or at the start of the next.
    #[cold]
    fn pass_limit(
        &mut self,
        layout: KernargLayout,
        producer: &mut Producer,
    ) -> Result<*mut u8, Full> {
        let (block, chunk_end) = (self.aligned_head(layout), self.start_of(self.chunk + 1));
        // A chunk should last for an epoch, or each would cost the GPU a packet that closes one.
        let is_early = producer.next_id() - self.first_packet < producer.slots_per_epoch();
        if is_early && block.wrapping_add(layout.size) <= chunk_end {
            self.limit = block.wrapping_add(layout.size);
            return Ok(block);
        }

        let [previous, next] = [CHUNKS - 1, 1].map(|step| (self.chunk + step) % CHUNKS);
        // An epoch that has filled a whole chunk is closed, so that space comes back in steps.
        producer.close_epoch(self.last_epochs[previous]);
        self.last_epochs[self.chunk] = producer.last_epoch();
        let finished = producer.timeline().finished();
        if finished < self.last_epochs[next] {
            return Err(Full::Until(self.last_epochs[next]));
        }
        // One fence serves every chunk whose launches have finished by now.
        if self.evicted_epoch < self.last_epochs[next] {
            producer.acquire_at_system_scope();
            self.evicted_epoch = finished;
        }
        (self.chunk, self.first_packet) = (next, producer.next_id());
        self.head = self.start_of(next);
        self.limit = self.head.wrapping_add(self.largest_block());
        Ok(self.head)
    }

    fn start_of(&self, chunk: usize) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(chunk * (self.memory.size() / CHUNKS))
    }
}

/// Also says whether the CPU writes the memory over PCIe.
fn allocate(gpu: &Agent, size: usize) -> Result<(Allocation, bool)> {
    if let Some(MappedMemory { pool, cpu, is_over_pcie }) = MappedMemory::for_ring(gpu)? {
        match Allocation::for_gpu(&pool, size, gpu) {
            Ok(memory) => {
                memory.widen(&cpu)?;
                // The driver maps device memory at the first touch, which no launch should pay for.
                // SAFETY: the memory is new, and the CPU has been granted it.
                unsafe { memory.as_ptr().write_volatile(0) };
                return Ok((memory, is_over_pcie));
            }
            Err(error) if is_shortage(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok((Allocation::for_gpu(&host_pool(gpu)?, size, gpu)?, false))
}
