//! Allocations, and the GPUs that each is mapped to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hsa_sim_machine::Machine;

use super::{DeviceFile, PAGE, View, abi};
use crate::Errno;

/// Room for 1,024 doorbells.
pub const DOORBELL_PAGE: u64 = 8192;

/// Fresh device memory is not zero. Larger allocations are spared, so that they take no host
/// memory.
const JUNK: u8 = 0xcd;
const LARGEST_JUNK: u64 = 32 << 20;

/// Addresses of the GPU's, and where this process really keeps their bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Region {
    pub start: u64,
    pub size: u64,
    pub host: usize,
    pub writable: bool,
}

struct Allocation {
    region: Region,
    /// `None` for the client's own pages.
    view: Option<Arc<View>>,
    /// The GPU whose memory it uses up.
    owner: Option<usize>,
    mapped_on: usize,
}

struct GpuMemory {
    free: u64,
    /// The handle that is mapped at each address.
    page_table: BTreeMap<u64, (u64, Region)>,
    doorbells: Option<Arc<View>>,
}

pub struct Memory {
    allocations: HashMap<u64, Allocation>,
    next_handle: u64,
    gpus: Vec<GpuMemory>,
}

impl Memory {
    pub fn new(machine: &Machine) -> Self {
        let gpu = |gpu: &hsa_sim_machine::Gpu| GpuMemory {
            free: gpu.model.memory,
            page_table: BTreeMap::new(),
            doorbells: None,
        };
        Self {
            allocations: HashMap::new(),
            next_handle: 1,
            gpus: machine.gpus.iter().map(gpu).collect(),
        }
    }

    pub fn allocate(
        &mut self,
        file: &DeviceFile,
        gpu: usize,
        request: &mut abi::Allocate,
    ) -> Result<(), Errno> {
        let size = request
            .size
            .checked_next_multiple_of(PAGE)
            .filter(|&size| size != 0)
            .ok_or(libc::EINVAL)?;
        let has = |flag| request.flags & flag != 0;
        let owner = has(abi::ALLOCATE_VRAM).then_some(gpu);
        if owner.is_some() && size > self.gpus[gpu].free {
            return Err(libc::ENOMEM);
        }
        let view = if has(abi::ALLOCATE_USERPTR) {
            None
        } else if has(abi::ALLOCATE_DOORBELL) {
            Some(
                self.doorbells(file, gpu)
                    .ok()
                    .filter(|_| size == DOORBELL_PAGE)
                    .ok_or(libc::EINVAL)?,
            )
        } else {
            let mut view = file.allocate(size)?;
            if owner.is_some() && size <= LARGEST_JUNK {
                view.fill(JUNK);
            }
            Some(Arc::new(view))
        };
        // A request for the client's own pages has their address in place of an offset.
        let host = view.as_ref().map_or(request.mmap_offset as usize, |view| view.address);
        let region =
            Region { start: request.address, size, host, writable: has(abi::ALLOCATE_WRITABLE) };
        if owner.is_some() {
            self.gpus[gpu].free -= size;
        }
        request.mmap_offset = view.as_ref().map_or(0, |view| view.offset);
        request.handle = self.next_handle;
        self.next_handle += 1;
        self.allocations.insert(request.handle, Allocation { region, view, owner, mapped_on: 0 });
        Ok(())
    }

    pub fn free(&mut self, handle: u64) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(libc::EINVAL)?;
        if allocation.mapped_on != 0 {
            return Err(libc::EBUSY);
        }
        if let Some(gpu) = allocation.owner {
            self.gpus[gpu].free += allocation.region.size;
        }
        self.allocations.remove(&handle);
        Ok(())
    }

    pub fn set_mapped(&mut self, handle: u64, gpu: usize, mapped: bool) -> Result<(), Errno> {
        let allocation = self.allocations.get_mut(&handle).ok_or(libc::ENOMEM)?;
        let (region, table) = (allocation.region, &mut self.gpus[gpu].page_table);
        let last_below_end = table.range(..region.start + region.size).next_back();
        let overlap =
            last_below_end.filter(|(_, (_, other))| other.start + other.size > region.start);
        match (overlap.map(|(_, &(other, _))| other == handle), mapped) {
            (None, true) => {
                table.insert(region.start, (handle, region));
                allocation.mapped_on += 1;
            }
            (Some(true), false) => {
                table.remove(&region.start);
                allocation.mapped_on -= 1;
            }
            (Some(true), true) => {}
            (Some(false), true) | (_, false) => return Err(libc::EINVAL),
        }
        Ok(())
    }

    /// The region of `gpu`'s that holds `address`.
    pub fn translate(&self, gpu: usize, address: u64) -> Option<Region> {
        let (_, &(_, region)) = self.gpus[gpu].page_table.range(..=address).next_back()?;
        (address - region.start < region.size).then_some(region)
    }

    pub fn available(&self, gpu: usize) -> u64 {
        self.gpus[gpu].free
    }

    /// The driver's own memory behind a handle, if it has at least `size` bytes.
    pub fn view(&self, handle: u64, size: u64) -> Option<Arc<View>> {
        self.allocations
            .get(&handle)
            .filter(|allocation| allocation.region.size >= size)?
            .view
            .clone()
    }

    pub fn doorbells(&mut self, file: &DeviceFile, gpu: usize) -> Result<Arc<View>, Errno> {
        Ok(match &mut self.gpus[gpu].doorbells {
            Some(page) => page.clone(),
            none => none.insert(Arc::new(file.doorbells(gpu, DOORBELL_PAGE)?)).clone(),
        })
    }
}
