//! Allocations: the handles with which a client names memory to KFD.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::budget::Charge;
use super::object::Origin;
use super::{Caching, Memory, Object, PAGE, Region, system};
use crate::kfd::abi;
use crate::{Errno, unpoisoned};

/// Room for 1,024 doorbells.
pub const DOORBELL_PAGE: u64 = 8192;

pub(super) struct Allocation {
    /// It starts at 0 if it has no address, as memory for VMM does.
    region: Region,
    backing: Backing,
    mapped_on: BTreeSet<usize>,
}

enum Backing {
    Driver(Arc<Object>),
    Client { _charge: Charge },
}

impl Allocation {
    /// The client's own pages, if it has those.
    fn client_pages(&self) -> Option<Range<u64>> {
        let host = self.region.host_addresses();
        matches!(self.backing, Backing::Client { .. }).then_some(host.start as u64..host.end as u64)
    }
}

fn overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start < second.end && second.start < first.end
}

impl Memory {
    pub fn allocate(&mut self, gpu: usize, request: &mut abi::Allocate) -> Result<(), Errno> {
        let size = request.size.checked_next_multiple_of(PAGE).filter(|&size| size != 0);
        let (size, origin) = (size.ok_or(libc::EINVAL)?, Origin { gpu, flags: request.flags });
        if !origin.has(abi::ALLOCATE_USERPTR) {
            let object = self.provide(origin, size)?;
            request.mmap_offset = object.offset();
            request.handle = self.name(object, request.address)?;
            return Ok(());
        }
        // This request has the pages' address in place of an offset.
        request.handle = self.pin(origin, request.address, pages(request.mmap_offset, size)?)?;
        Ok(())
    }

    /// Gives the client's own pages, at `host`, an address for GPUs.
    fn pin(&mut self, origin: Origin, address: u64, host: Range<u64>) -> Result<u64, Errno> {
        // To try every page would take them all from the real machine.
        let first_page = host.start..host.start + PAGE;
        let writes = origin.has(abi::ALLOCATE_WRITABLE);
        if !system::is_mapped(&host) || !system::is_accessible(&first_page, writes) {
            return Err(libc::EFAULT);
        }
        let mut region = region(origin, address, host.end - host.start, host.start as usize);
        // ROCr's pools keep their addresses. Anything else is locked, and may be from `malloc`.
        if region.caching == Caching::All && address != host.start {
            region.caching = Caching::Reads;
        }
        let handle =
            self.insert(region, Backing::Client { _charge: self.host.charge(region.size)? })?;
        self.pinned.insert(host);
        Ok(handle)
    }

    /// Takes every allocation that has any of the client's `pages` from the GPUs.
    pub(super) fn revoke(&mut self, pages: &Range<u64>) {
        for allocation in self.allocations.values() {
            let Allocation { region, mapped_on, .. } = allocation;
            if allocation.client_pages().is_some_and(|own| overlap(&own, pages)) {
                for &gpu in mapped_on {
                    self.gpus[gpu].page_table.unmap(region.start);
                    unpoisoned(self.gpus[gpu].caches.get_mut()).discard(region.host_addresses());
                }
            }
        }
    }

    /// A new handle for `object`, at `address`.
    pub fn name(&mut self, object: Arc<Object>, address: u64) -> Result<u64, Errno> {
        let region = region(object.origin, address, object.size(), object.host());
        self.insert(region, Backing::Driver(object))
    }

    pub fn free(&mut self, handle: u64) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(libc::EINVAL)?;
        if !allocation.mapped_on.is_empty() {
            return Err(libc::EBUSY);
        }
        if allocation.region.start != 0 {
            self.allocated.remove(allocation.region.addresses());
        }
        if let Some(pages) = self.allocations.remove(&handle).and_then(|freed| freed.client_pages())
        {
            self.pinned.remove(pages.clone());
            // Two locks can share a page.
            let others = self.allocations.values().filter_map(Allocation::client_pages);
            self.pinned.extend(others.filter(|other| overlap(other, &pages)));
        }
        Ok(())
    }

    pub fn set_mapped(&mut self, handle: u64, gpu: usize, mapped: bool) -> Result<(), Errno> {
        let allocation = self.allocations.get_mut(&handle).ok_or(libc::ENOMEM)?;
        let region = allocation.region;
        match (allocation.mapped_on.contains(&gpu), mapped) {
            (true, true) => return Ok(()),
            (true, false) => self.unmap(gpu, region),
            (false, true) => self.map(gpu, region, self.object(handle).cloned())?,
            (false, false) => return Err(libc::EINVAL),
        }
        let mapped_on = &mut self.allocations.get_mut(&handle).ok_or(libc::ENOMEM)?.mapped_on;
        _ = if mapped { mapped_on.insert(gpu) } else { mapped_on.remove(&gpu) };
        Ok(())
    }

    /// The driver's own memory behind a handle.
    pub fn object(&self, handle: u64) -> Option<&Arc<Object>> {
        match &self.allocations.get(&handle)?.backing {
            Backing::Driver(object) => Some(object),
            Backing::Client { .. } => None,
        }
    }

    pub fn doorbells(&mut self, gpu: usize) -> Result<Arc<Object>, Errno> {
        let flags = abi::ALLOCATE_DOORBELL | abi::ALLOCATE_WRITABLE | abi::ALLOCATE_UNCACHED;
        Ok(match &mut self.gpus[gpu].doorbells {
            Some(page) => page.clone(),
            none => none
                .insert(self.objects.create(Origin { gpu, flags }, DOORBELL_PAGE, None)?)
                .clone(),
        })
    }

    fn provide(&mut self, origin: Origin, size: u64) -> Result<Arc<Object>, Errno> {
        let gpu = &mut self.gpus[origin.gpu];
        let charge = if origin.has(abi::ALLOCATE_DOORBELL) {
            return if size == DOORBELL_PAGE {
                self.doorbells(origin.gpu)
            } else {
                Err(libc::EINVAL)
            };
        } else if !origin.has(abi::ALLOCATE_VRAM) {
            self.host.charge(size)?
        } else if origin.has(abi::ALLOCATE_PUBLIC) && !gpu.large_bar {
            return Err(libc::EINVAL);
        } else {
            gpu.allocations_left = gpu.allocations_left.checked_sub(1).ok_or(libc::ENOMEM)?;
            let own = gpu.budget.charge(size)?;
            if gpu.uses_gtt { own.and(self.host.charge(size)?) } else { own }
        };
        self.objects.create(origin, size, Some(charge))
    }

    fn insert(&mut self, region: Region, backing: Backing) -> Result<u64, Errno> {
        let addresses = pages(region.start, region.size)?;
        if region.start != 0 {
            self.allocated.insert(addresses);
        }
        self.last_handle += 1;
        let allocation = Allocation { region, backing, mapped_on: BTreeSet::new() };
        self.allocations.insert(self.last_handle, allocation);
        Ok(self.last_handle)
    }
}

/// A range of whole pages that is not empty.
pub fn pages(start: u64, size: u64) -> Result<Range<u64>, Errno> {
    let end = start.checked_add(size).filter(|_| size != 0 && (start | size).is_multiple_of(PAGE));
    Ok(start..end.ok_or(libc::EINVAL)?)
}

pub(super) fn region(origin: Origin, start: u64, size: u64, host: usize) -> Region {
    Region {
        start,
        size,
        host,
        writable: origin.has(abi::ALLOCATE_WRITABLE),
        caching: match origin.has(abi::ALLOCATE_FINE_GRAINED) {
            _ if origin.has(abi::ALLOCATE_UNCACHED) => Caching::None,
            true => Caching::Fine,
            false => Caching::All,
        },
        is_device_memory: origin.has(abi::ALLOCATE_VRAM),
    }
}
