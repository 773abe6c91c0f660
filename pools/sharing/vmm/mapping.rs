//! One piece of physical memory at an address.

use std::iter;
use std::sync::Arc;

use hsa_sys::hsa_amd_memory_access_desc_t;

use super::{Address, Addresses, MemoryAccess, PhysicalMemory, is_first_release};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Status, process};
use crate::pools::Rejected;
use crate::pools::sharing::Feature;

/// Mapped memory. A drop unmaps it, so its owner must hold it until the device has finished.
pub(super) struct Mapping {
    /// First, so that the memory is unmapped before it is released.
    range: MappedRange,
    pub(super) memory: PhysicalMemory,
}

/// The part of a reservation that a mapping covers.
struct MappedRange {
    addresses: Arc<Addresses>,
    offset: usize,
    size: usize,
}

impl Mapping {
    /// Maps `memory` for `gpus`.
    pub(super) fn new(
        addresses: &Arc<Addresses>,
        offset: usize,
        memory: PhysicalMemory,
        gpus: &[Agent],
    ) -> Result<Self, Rejected<PhysicalMemory>> {
        let mapping = match MappedRange::new(addresses, offset, &memory) {
            Ok(range) => Self { range, memory },
            Err(error) => return Err(Rejected::new(memory, error)),
        };
        match mapping.grant(gpus) {
            Ok(()) => Ok(mapping),
            Err(error) => Err(Rejected::new(mapping.unmap(), error)),
        }
    }

    /// Gives access to `gpus`. Some releases replace the set, so list earlier GPUs too.
    pub(super) fn grant(&self, gpus: &[Agent]) -> Result<()> {
        self.set_access(gpus, |_| MemoryAccess::ReadWrite)
    }

    /// Like [`grant`](Self::grant), with each GPU's own access.
    pub(super) fn set_access(
        &self,
        gpus: &[Agent],
        access_of: impl Fn(&Agent) -> MemoryAccess,
    ) -> Result<()> {
        let (pool, MappedRange { addresses, size, .. }) = (self.memory.pool(), &self.range);
        let peers = gpus.iter().filter(|gpu| *gpu != pool.owner());
        peers.clone().try_for_each(|peer| pool.require_access(peer))?;
        // ROCr 6.0 maps for the owner whichever GPU is named. Naming the owner first makes a
        // peer's entry fail, where it would silently do nothing.
        let list = Vec::from_iter(iter::once(pool.owner()).chain(peers).map(|gpu| {
            let (permissions, agent_handle) = (access_of(gpu).raw(), gpu.raw());
            hsa_amd_memory_access_desc_t { permissions, agent_handle }
        }));
        let _call = process::Call::begin()?;
        let (set_access, start) = (addresses.calls.set_access, self.range.start());
        // SAFETY: this is all of one mapping, and the list has that many entries.
        Status::check(unsafe { set_access(start, *size, list.as_ptr(), list.len()) }).map_err(
            |status| match list.len() {
                2.. if is_first_release(pool.owner().instance()) => Feature::Vmm.unsupported(
                    "this ROCr maps memory only for the GPU that owns it; a peer needs ROCm 6.1",
                ),
                _ => status.in_call("hsa_amd_vmem_set_access", pool),
            },
        )
    }

    pub(super) fn unmap(self) -> PhysicalMemory {
        self.memory
    }
}

impl MappedRange {
    fn new(addresses: &Arc<Addresses>, offset: usize, memory: &PhysicalMemory) -> Result<Self> {
        let _call = process::Call::begin()?;
        let (start, size) = (addresses.at(offset).as_ptr().cast(), memory.size());
        addresses.claim(offset, size)?;
        // SAFETY: the range is reserved and free, and as large as the memory.
        match Status::check(unsafe { (addresses.calls.map)(start, size, 0, memory.raw(), 0) }) {
            Ok(()) => Ok(Self { addresses: addresses.clone(), offset, size }),
            Err(status) => {
                addresses.give_back(offset);
                Err(status.in_call("hsa_amd_vmem_map", memory.pool()))
            }
        }
    }

    fn start(&self) -> Address {
        self.addresses.at(self.offset).as_ptr().cast()
    }
}

impl Drop for MappedRange {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        // SAFETY: this is all of one mapping, which no work uses.
        if Status::check(unsafe { (self.addresses.calls.unmap)(self.start(), self.size) }).is_ok() {
            self.addresses.give_back(self.offset);
        }
    }
}
