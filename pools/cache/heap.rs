//! Makes new blocks for one site: small ones from shared slabs, and large ones whole.
//!
//! ROCr carves device allocations of up to 2 MiB from chunks that it reuses, and a grant or an
//! export spreads to the whole chunk and stays. Larger allocations are really freed. So we avoid
//! ROCr's chunks, and each slab holds blocks of one set of agents.
//!
//! ROCr carves no allocation that has `HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG`. Where it heeds that flag,
//! a small block that must be alone, and a heap's first slab, take only the pages that they need.

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::bin::BinId;
use super::gaps::Gaps;
use super::size::CLASSES;
use super::tally::{Counted, Tally};
use super::{Fit, Request, Side};
use crate::hsa::{lock, process};
use crate::pools::allocation::log_allocation;
use crate::pools::block::Backing;
use crate::pools::guard::Guard;
use crate::pools::sharing::Fenced;
use crate::pools::site::Site;
use crate::pools::{Allocation, Block, Pool, Protection, SharingError};
use crate::sync::{HeldMemory, Store, Visibility};
use crate::{Error, Result};

/// ROCr's chunk, and the multiple that it rounds device allocations to.
pub(super) const CHUNK: usize = 2 << 20;
pub(super) const SLAB: usize = 2 * CHUNK;
/// Many heaps only ever hold a few small blocks, and the driver must clear whatever they take.
const FIRST_SLAB: usize = 256 << 10;

/// Whether ROCr has been told to give each allocation its own pages, to expose overruns.
pub(super) fn fragments_are_off() -> bool {
    env::var_os("HSA_DISABLE_FRAGMENT_ALLOCATOR").is_some_and(|value| value == "1")
}

/// Memory that counts among its cache's reserved bytes.
pub(crate) struct Reserved<M> {
    pub(crate) memory: M,
    counted: Counted,
    store: &'static Store,
    /// Dropped after `memory`, so that it can keep the freed addresses unused.
    pub(crate) guard: Option<Box<Guard>>,
}

impl<M> Reserved<M> {
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.counted.bytes()
    }

    pub(crate) fn held(&self) -> HeldMemory {
        HeldMemory { store: self.store, bytes: self.size(), sharers: None }
    }
}

/// A range of a slab. The slab is freed with its last span.
pub(crate) struct Span {
    slab: Arc<Slab>,
    offsets: Range<u32>,
}

/// What the spans of one slab share, and so counts them.
struct Slab {
    addresses: Range<usize>,
    store: &'static Store,
    slabs: Arc<Mutex<Slabs>>,
}

#[derive(Default)]
struct Slabs {
    by_start: BTreeMap<usize, (Reserved<Allocation>, Weak<Slab>)>,
    gaps: Gaps,
}

impl Span {
    pub(crate) fn held(&self) -> HeldMemory {
        let sharers: Weak<Slab> = Arc::downgrade(&self.slab);
        HeldMemory {
            store: self.slab.store,
            bytes: self.slab.addresses.len(),
            sharers: Some(sharers),
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        let (start, mut slabs) = (self.slab.addresses.start, lock(&self.slab.slabs));
        let range = start + self.offsets.start as usize..start + self.offsets.end as usize;
        let is_last = slabs.gaps.give(range, &self.slab.addresses);
        let slab = is_last.then(|| slabs.by_start.remove(&start));
        // Freeing is a system call, so unlock first.
        drop(slabs);
        drop(slab);
    }
}

/// The source of one site's blocks.
pub(crate) struct Heap {
    pub(crate) site: Arc<Site>,
    pub(crate) pool: Pool,
    pub(super) store: &'static Store,
    pub(super) side: Side,
    /// The id of each size class's bin, or 0 until a block of that class is made. They are set under
    /// the cache's lock, which so orders them, and read before it is taken.
    bins: [AtomicU32; CLASSES],
    /// Whether ROCr serves its ordinary allocations in chunks.
    is_chunked: bool,
    /// Whether an allocation of a few pages can be had that ROCr shares with no other.
    allows_small: bool,
    reserved: Tally,
    slabs: Arc<Mutex<Slabs>>,
    can_fence: OnceLock<bool>,
}

impl Heap {
    pub(super) fn new(site: Site, side: Side, reserved: Tally) -> Self {
        let pool = site.pool.clone().expect("a placement has a pool");
        let is_chunked = !site.is_on_host && !fragments_are_off();
        // ROCr 6.3.0 silently ignores the executable flag. `hsa_amd_signal_wait_all` came with 6.4.
        let allows_small = !is_chunked || pool.owner().api().hsa_amd_signal_wait_all.is_some();
        let bins = [const { AtomicU32::new(0) }; _];
        let (store, (slabs, can_fence)) = (pool.store(), Default::default());
        Self {
            site: Arc::new(site),
            pool,
            store,
            side,
            bins,
            is_chunked,
            allows_small,
            reserved,
            slabs,
            can_fence,
        }
    }

    #[inline(always)]
    pub(super) fn bin_for(&self, request: Request) -> Option<BinId> {
        NonZeroU32::new(self.bins[request.class()].load(Ordering::Relaxed)).map(BinId)
    }

    pub(super) fn set_bin(&self, request: Request, bin: BinId) {
        self.bins[request.class()].store(bin.0.get(), Ordering::Relaxed);
    }

    /// The bytes that a new block would reserve.
    pub(super) fn footprint(&self, request: Request, fit: Fit) -> usize {
        if is_carved(request, fit) {
            return request.class_size();
        }
        let is_small_and_alone =
            || fit == Fit::Alone && self.allows_small && fit.room(request) <= CHUNK;
        let (bytes, granule, least) = match fit {
            Fit::Protected(Protection::GuardPages) => (request.bytes, Allocation::ALIGNMENT, 0),
            _ if self.is_chunked && !is_small_and_alone() => (fit.room(request), CHUNK, SLAB),
            _ => (fit.room(request), Allocation::ALIGNMENT, 0),
        };
        // Too large to round is too large to allocate.
        bytes.checked_next_multiple_of(granule).map_or(isize::MAX as usize, |size| size.max(least))
    }

    /// Whether its blocks can have guard pages.
    pub(crate) fn can_fence(&self) -> Result<bool> {
        if let Some(&known) = self.can_fence.get() {
            return Ok(known);
        }
        let outcome = Fenced::serves(&self.site, &self.pool)?;
        Ok(*self.can_fence.get_or_init(|| outcome))
    }

    /// One attempt to make a block.
    pub(super) fn make(&self, request: Request, fit: Fit) -> Result<Box<Block>> {
        let footprint = self.footprint(request, fit);
        match fit {
            _ if is_carved(request, fit) => self.carve(request, footprint),
            Fit::Protected(Protection::GuardPages) => match self.fence(request, footprint) {
                // ROCr 6 reserves no more addresses than the host has memory.
                Err(Error::Sharing(SharingError::Addresses { .. })) => {
                    self.make(request, Fit::Protected(Protection::Canaries))
                }
                outcome => outcome,
            },
            _ => self.whole(request, footprint, fit),
        }
    }

    fn whole(&self, request: Request, size: usize, fit: Fit) -> Result<Box<Block>> {
        let mut reserved = self.reserve(size, request)?;
        let base = reserved.memory.as_ptr();
        log_allocation(&self.pool, base, size);
        let memory = base.addr()..base.addr() + size;
        let range = fit.place(request, &memory);
        if let Fit::Protected(protection) = fit {
            reserved.guard = Some(Guard::new(protection, &range, memory.clone(), memory));
        }
        Ok(self.block(base, range, Backing::Whole(reserved.into())))
    }

    fn fence(&self, request: Request, size: usize) -> Result<Box<Block>> {
        let fenced = Fenced::new(&self.site, &self.pool, size, request.alignment, request.bytes)?;
        let (base, protection) = (fenced.as_ptr(), Protection::GuardPages);
        let memory = base.addr()..base.addr() + size;
        let range = Fit::Protected(protection).place(request, &memory);
        let guard = Some(Guard::new(protection, &range, memory, fenced.addresses()));
        let reserved = Reserved { guard, ..self.count(fenced, size) };
        Ok(self.block(base, range, Backing::Fenced(reserved.into())))
    }

    fn carve(&self, request: Request, size: usize) -> Result<Box<Block>> {
        let (mut slabs, mut is_new) = (lock(&self.slabs), false);
        let range = loop {
            if let Some(range) = slabs.gaps.take(size, request.alignment) {
                break range;
            }
            let is_first = slabs.by_start.is_empty() && size + request.alignment <= FIRST_SLAB;
            let slab_size = if is_first && self.allows_small { FIRST_SLAB } else { SLAB };
            let slab = self.reserve(slab_size, request)?;
            let start = slab.memory.as_ptr().addr();
            slabs.gaps.insert(start..start + slab_size);
            slabs.by_start.insert(start, (slab, Weak::new()));
            is_new = true;
        };
        let found = slabs.by_start.range_mut(..=range.start).next_back();
        let (&start, (reserved, shared)) = found.expect("gaps lie in slabs");
        let addresses = start..start + reserved.size();
        let new = || Arc::new(Slab { addresses, store: self.store, slabs: self.slabs.clone() });
        let (base, slab) = (reserved.memory.as_ptr(), shared.upgrade().unwrap_or_else(new));
        *shared = Arc::downgrade(&slab);
        drop(slabs);
        if is_new {
            log_allocation(&self.pool, base, slab.addresses.len());
        }
        let span = Span { slab, offsets: (range.start - start) as u32..(range.end - start) as u32 };
        Ok(self.block(base, range, Backing::Span(span)))
    }

    fn block(&self, base: *mut u8, range: Range<usize>, backing: Backing) -> Box<Block> {
        let address =
            NonNull::new(base.with_addr(range.start)).expect("an allocation is not at address 0");
        let is_staging = self.side == Side::Staging;
        let visibility = if is_staging { Visibility::Hidden } else { Visibility::Owned };
        Block::new(address, range.len(), self.site.clone(), backing, visibility)
    }

    fn reserve(&self, size: usize, request: Request) -> Result<Reserved<Allocation>> {
        // Being executable keeps a small allocation out of ROCr's chunks.
        let is_executable = self.site.is_executable || self.is_chunked && size <= CHUNK;
        let memory =
            Allocation::new(&self.pool, size, request.bytes, self.site.agents(), is_executable)?;
        Ok(self.count(memory, size))
    }

    fn count<M>(&self, memory: M, size: usize) -> Reserved<M> {
        Reserved { memory, counted: self.reserved.count(size), store: self.store, guard: None }
    }
}

fn is_carved(request: Request, fit: Fit) -> bool {
    fit == Fit::Packed && request.bytes <= CHUNK && request.alignment <= CHUNK
}
