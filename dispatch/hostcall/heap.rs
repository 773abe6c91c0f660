//! The memory behind a kernel's `malloc`.
//!
//! The device carves blocks of up to 3 KiB from slabs, and tracks the slabs in the heap's *root*.
//! It asks the host for each slab, and for each larger block.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use crate::Result;
use crate::agents::Agent;
use crate::dispatch::HostCallError;
use crate::hsa::{get_or_make, lock};
use crate::pools::{Allocator, Buffer, MemoryCache, Placement};

/// The device finds a small block's slab by rounding its address down.
const SLAB: usize = 2 << 20;
/// The device recognises a large block by an address that is a multiple of this.
const PAGE: usize = 4096;
/// The most bytes of freed blocks that are kept for reuse.
const MOST_CACHED: usize = 8 * SLAB;
/// The memory that must stay free. A block takes more than its size, and ROCr counts its own caches
/// as free.
const SPARE: usize = 64 << 20;

const ROOT_WORDS: usize = (128 << 10) / 4;
/// Where the root says how many slabs it can list: a word in its own cache line for each of the 16
/// sizes. ROCm 6's device libraries fill in words that are 0. Later ones leave that to the host.
const CAPACITIES: Range<usize> = 1024..1536;
const LINE_WORDS: usize = 32;
const FIRST_CAPACITY: u32 = 256;

/// A GPU's heap. Drop it only when no kernel that could use it is running.
#[derive(Default)]
pub(super) struct Heap {
    root: OnceLock<Buffer<u32>>,
    sources: OnceLock<Sources>,
    /// Allocating can run a module's destructors, so it is not done under this lock.
    ledger: Mutex<Ledger>,
}

struct Sources {
    slabs: Allocator,
    pages: Allocator,
}

#[derive(Default)]
struct Ledger {
    limit: Option<usize>,
    size: usize,
    blocks: HashMap<u64, Buffer<MaybeUninit<u8>>>,
}

impl Heap {
    pub(super) fn limit(&self) -> Option<usize> {
        lock(&self.ledger).limit
    }

    pub(super) fn set_limit(&self, bytes: Option<usize>) {
        lock(&self.ledger).limit = bytes;
    }

    pub(super) fn size(&self) -> usize {
        lock(&self.ledger).size
    }

    /// The address of the root. The first call initialises it, and may wait for a copy engine.
    pub(super) fn root(&self, gpu: &Agent, timeout: Option<Duration>) -> Result<u64> {
        let root = get_or_make(&self.root, || {
            let mut words = vec![0; ROOT_WORDS];
            words[CAPACITIES].iter_mut().step_by(LINE_WORDS).for_each(|it| *it = FIRST_CAPACITY);
            let pages = self.sources(gpu)?.pages.clone();
            pages.with_timeout(timeout.unwrap_or(Duration::MAX)).upload(&words)
        })?;
        Ok(root.as_ptr().addr() as u64)
    }

    /// The address of a new block, unless the limit or the GPU's memory is in the way.
    pub(super) fn allocate(&self, gpu: &Agent, bytes: u64) -> Option<u64> {
        let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes > 0)?;
        let rounded = bytes.checked_next_multiple_of(PAGE)?;
        let Sources { slabs, pages } = self.sources(gpu).ok()?;
        lock(&self.ledger).size_with(rounded)?;
        make_room(gpu, pages, rounded)?;
        let block = if bytes == SLAB { slabs } else { pages }.uninit(rounded).ok()?;
        let address = block.as_ptr().addr() as u64;
        let mut ledger = lock(&self.ledger);
        // Another queue's kernel may have taken the room meanwhile.
        ledger.size = ledger.size_with(rounded)?;
        ledger.blocks.insert(address, block);
        Some(address)
    }

    pub(super) fn free(&self, address: u64) -> Result<(), HostCallError> {
        let mut ledger = lock(&self.ledger);
        let block = ledger.blocks.remove(&address).ok_or(HostCallError::BadFree { address })?;
        ledger.size -= block.len();
        drop(ledger);
        Ok(())
    }

    fn sources(&self, gpu: &Agent) -> Result<&Sources> {
        get_or_make(&self.sources, || {
            // Never wait for memory: the work that holds it may be the kernel that calls `malloc`.
            let own = Allocator::new(gpu)?.with_timeout(Duration::ZERO);
            own.cache().set_limit(MOST_CACHED);
            // Canaries need copies, and the copy engine may also be waiting for that kernel.
            own.cache().set_debug_mode(false);
            let aligned = |alignment| own.placed(Placement::device().aligned(alignment));
            Ok(Sources { slabs: aligned(SLAB)?, pages: aligned(PAGE)? })
        })
    }
}

/// Checks for room before ROCr does. When ROCr finds none on an MI300, it waits for every kernel
/// that has scratch, which may include the kernel that is waiting for this block.
fn make_room(gpu: &Agent, source: &Allocator, bytes: usize) -> Option<()> {
    let needed = bytes.checked_add(SPARE)?;
    let is_short = || gpu.free_memory().is_ok_and(|free| free < needed as u64);
    if !is_short() {
        return Some(());
    }
    if needed <= source.pool().size().ok()? {
        MemoryCache::trim_all();
    }
    (!is_short()).then_some(())
}

impl Ledger {
    fn size_with(&self, bytes: usize) -> Option<usize> {
        self.size.checked_add(bytes).filter(|&size| self.limit.is_none_or(|limit| size <= limit))
    }
}
