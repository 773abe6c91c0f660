//! The memory of one process, and what each GPU reaches of it.

mod allocation;
mod budget;
mod cache;
mod caches;
mod object;
mod page_table;
mod svm;
pub mod system;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use hsa_sim_machine::{Defect, Setup};
use rangemap::RangeSet;

use self::allocation::Allocation;
pub use self::allocation::{DOORBELL_PAGE, pages};
use self::budget::Budget;
pub use self::caches::Caches;
pub use self::object::Object;
use self::object::Objects;
use self::page_table::PageTable;
pub use self::page_table::{Caching, Region};
use self::svm::Svm;
pub use self::system::anonymous_file;
use crate::kfd::abi;
use crate::{Errno, unpoisoned};

pub const PAGE: u64 = 4096;

pub struct Memory {
    pub objects: Objects,
    pub svm: Svm,
    allocations: HashMap<u64, Allocation>,
    last_handle: u64,
    /// The addresses of the allocations, which shared virtual memory never covers.
    allocated: RangeSet<u64>,
    /// The client's own pages among them, by their addresses for the CPU.
    pinned: RangeSet<u64>,
    host: Budget,
    gpus: Vec<GpuMemory>,
}

struct GpuMemory {
    budget: Budget,
    /// Whether its memory comes out of the host's budget too.
    uses_gtt: bool,
    /// Bytes that count as free, and are not.
    overstatement: u64,
    allocations_left: u64,
    large_bar: bool,
    caches_fine_memory: bool,
    hive: u64,
    page_table: PageTable,
    /// Only the device thread locks this, since everyone else has the whole state to themselves.
    caches: Mutex<Caches>,
    doorbells: Option<Arc<Object>>,
}

impl Memory {
    pub fn new(setup: &Setup) -> Self {
        let machine = &setup.machine;
        let allocations = |defect: &Defect| match *defect {
            Defect::NoMemory(count) => Some(u64::from(count)),
            _ => None,
        };
        let gpu = |(index, gpu): (usize, &hsa_sim_machine::Gpu)| GpuMemory {
            budget: Budget::new(gpu.model.memory),
            uses_gtt: gpu.model.uses_gtt(),
            overstatement: match setup.defects(index).any(|it| *it == Defect::OverstatedFree) {
                true => gpu.model.memory,
                false => 0,
            },
            allocations_left: setup.defects(index).find_map(allocations).unwrap_or(u64::MAX),
            large_bar: gpu.model.large_bar,
            caches_fine_memory: gpu.model.caches_fine_memory(),
            hive: gpu.hive,
            page_table: PageTable::default(),
            caches: Mutex::new(Caches::new(gpu.model.cache_line as usize)),
            doorbells: None,
        };
        let host_size: u64 = machine.cpus.iter().map(|cpu| cpu.memory).sum();
        Self {
            objects: Objects::default(),
            svm: Svm::new(machine.gpus.iter().map(|gpu| gpu.id).collect(), machine.xnack),
            allocations: HashMap::new(),
            last_handle: 0,
            allocated: RangeSet::new(),
            pinned: RangeSet::new(),
            // The kernel keeps the rest from being pinned.
            host: Budget::new(host_size / 16 * 15),
            gpus: machine.gpus.iter().enumerate().map(gpu).collect(),
        }
    }

    /// The bytes of `gpu`'s own memory that are left.
    pub fn available(&self, gpu: usize) -> u64 {
        let GpuMemory { budget, uses_gtt, overstatement, .. } = &self.gpus[gpu];
        budget.left().min(if *uses_gtt { self.host.left() } else { u64::MAX }) + overstatement
    }

    pub fn caches(&self, gpu: usize) -> MutexGuard<'_, Caches> {
        unpoisoned(self.gpus[gpu].caches.lock())
    }

    /// Whether the CPU can reach `object`, as can peers over PCIe.
    pub fn is_public(&self, object: &Object) -> bool {
        !object.origin.has(abi::ALLOCATE_VRAM)
            || self.gpus.get(object.origin.gpu).is_some_and(|gpu| gpu.large_bar)
    }

    /// A region of `gpu`'s that holds `address`, for an access of `size` bytes. It may end sooner.
    pub fn translate(&self, gpu: usize, address: u64, size: u64, writes: bool) -> Option<Region> {
        let region = self.gpus[gpu].page_table.translate(address).or_else(|| {
            let end = address.checked_add(size.max(1))?.checked_next_multiple_of(PAGE)?;
            let pages = self.allocated.gaps(&(address / PAGE * PAGE..end)).next()?;
            self.svm.translate(gpu, Some(pages).filter(|pages| pages.start <= address)?, writes)
        })?;
        let is_uncached = region.caching == Caching::Fine && !self.gpus[gpu].caches_fine_memory;
        Some(if is_uncached { Region { caching: Caching::None, ..region } } else { region })
    }

    /// Checks that these pages could be shared virtual memory.
    pub fn check_shareable(&self, pages: &Range<u64>) -> Result<(), Errno> {
        match (system::is_mapped(pages), self.allocated.overlaps(pages)) {
            (false, _) => Err(libc::EFAULT),
            (true, true) => Err(libc::EADDRINUSE),
            (true, false) => Ok(()),
        }
    }

    /// Whether a GPU might reach any of these pages of the client's.
    pub fn is_shared(&self, pages: &Range<u64>) -> bool {
        self.svm.covers(pages) || self.pinned.overlaps(pages)
    }

    /// The client has unmapped or replaced these pages, or is about to.
    pub fn forget(&mut self, pages: Range<u64>) {
        for gpu in 0..self.gpus.len() {
            self.caches(gpu).discard(pages.start as usize..pages.end as usize);
        }
        if self.pinned.overlaps(&pages) {
            self.revoke(&pages);
        }
        self.svm.forget(pages);
    }

    /// Maps `object` from `offset` on to `addresses`, as VMM does.
    pub fn map_object(
        &mut self,
        gpu: usize,
        (object, offset): (&Arc<Object>, u64),
        addresses: Range<u64>,
        writable: bool,
    ) -> Result<(), Errno> {
        let size = addresses.end - addresses.start;
        if pages(offset, size)?.end > object.size() {
            return Err(libc::EINVAL);
        }
        let host = object.host() + offset as usize;
        let region = allocation::region(object.origin, addresses.start, size, host);
        self.map(gpu, Region { writable, ..region }, Some(object.clone()))
    }

    /// Undoes [`Self::map_object`] for `object` at `address`.
    pub fn unmap_object(&mut self, gpu: usize, object: &Object, address: u64) -> Result<(), Errno> {
        let is_it = |region: &Region| {
            region.start == address && region.host.wrapping_sub(object.host()) < object.size() as _
        };
        let region = self.gpus[gpu].page_table.translate(address).filter(is_it);
        region.map(|region| self.unmap(gpu, region)).ok_or(libc::ENOENT)
    }

    fn map(
        &mut self,
        gpu: usize,
        region: Region,
        object: Option<Arc<Object>>,
    ) -> Result<(), Errno> {
        let is_in_reach = |object: &Arc<Object>| {
            let (owner, hive) = (object.origin.gpu, self.gpus[gpu].hive);
            let shares_hive = hive != 0 && self.gpus.get(owner).is_some_and(|it| it.hive == hive);
            owner == gpu || shares_hive || self.is_public(object)
        };
        if region.start == 0 || !object.as_ref().is_none_or(is_in_reach) {
            return Err(libc::EINVAL);
        }
        self.gpus[gpu].page_table.map(region, object)
    }

    fn unmap(&mut self, gpu: usize, region: Region) {
        self.caches(gpu).evict(region.host_addresses());
        self.gpus[gpu].page_table.unmap(region.start);
    }
}
