//! A buffer over adjacent mappings.

use std::sync::Arc;
use std::{any, mem};

use bytemuck::Pod;

use super::{Addresses, Mapping, MemoryAccess, PhysicalMemory, Reservation};
use crate::Result;
use crate::agents::Agent;
use crate::pools::block::{Backing, Foreign};
use crate::pools::site::Site;
use crate::pools::{Block, Buffer, BufferError, Grain, Rejected};
use crate::sync::{HeldMemory, Visibility};

/// Mappings that follow one another from `offset` on.
struct Mapped {
    addresses: Arc<Addresses>,
    offset: usize,
    pieces: Vec<Mapping>,
    /// The GPUs that may not write.
    readers: Vec<Agent>,
}

impl Mapped {
    fn size(&self) -> usize {
        self.pieces.iter().map(|piece| piece.memory.size()).sum()
    }

    fn access_of(&self, gpu: &Agent) -> MemoryAccess {
        if self.readers.contains(gpu) { MemoryAccess::ReadOnly } else { MemoryAccess::ReadWrite }
    }

    /// Gives `changed` this `access`. The rest of `gpus` keep theirs.
    fn change(&mut self, gpus: &[Agent], changed: &Agent, access: MemoryAccess) -> Result<()> {
        let access_of = |gpu: &Agent| if gpu == changed { access } else { self.access_of(gpu) };
        self.pieces.iter().try_for_each(|piece| piece.set_access(gpus, access_of))?;
        self.readers.retain(|gpu| gpu != changed);
        self.readers.extend((access == MemoryAccess::ReadOnly).then(|| changed.clone()));
        Ok(())
    }
}

impl Foreign for Mapped {
    fn grant(&self, gpus: &[Agent]) -> Result<()> {
        self.pieces.iter().try_for_each(|piece| piece.set_access(gpus, |gpu| self.access_of(gpu)))
    }

    fn revoke(&mut self, gpus: &[Agent], peer: &Agent) -> Result<()> {
        self.change(gpus, peer, MemoryAccess::None)
    }

    fn held(&self) -> Option<HeldMemory> {
        let store = self.pieces.first()?.memory.pool().store();
        Some(HeldMemory { store, bytes: self.size(), sharers: None })
    }
}

impl Reservation {
    /// Maps `memory` at `offset` bytes, a multiple of the [granule](crate::Pool::granule). The
    /// buffer has as many elements as fit the memory, and is not host-visible.
    ///
    /// Dropping it unmaps and frees the memory once its work has finished.
    #[doc(alias = "hsa_amd_vmem_map", alias = "hipMemMap")]
    pub fn map<T: Pod>(
        &self,
        offset: usize,
        memory: PhysicalMemory,
    ) -> Result<Buffer<T>, Rejected<PhysicalMemory>> {
        let (start, bytes, pool) = (self.addresses.at(offset), memory.size(), memory.pool());
        let (gpus, grain) = (self.allocator.gpus(), pool.grain().unwrap_or(Grain::Coarse));
        let site = Site::foreign(pool.owner().clone(), grain, gpus.to_vec());
        let mapping = Mapping::new(&self.addresses, offset, memory, gpus)?;
        if !start.cast::<T>().is_aligned() {
            let (address, element) = (start.addr().get(), any::type_name::<T>());
            let (size, alignment) = (size_of::<T>(), align_of::<T>());
            let error = BufferError::Cast { address, bytes, element, size, alignment };
            return Err(Rejected::new(mapping.unmap(), error));
        }
        let (addresses, pieces) = (self.addresses.clone(), vec![mapping]);
        let mapped = Mapped { addresses, offset, pieces, readers: Vec::new() };
        let backing = Backing::Foreign(Box::new(mapped));
        let block = Block::new(start, bytes, site.into(), backing, Visibility::Owned);
        // SAFETY: the block keeps these aligned bytes, and physical memory is initialised.
        Ok(unsafe { Buffer::from_block(block, &self.allocator, fitting::<T>(bytes)) })
    }
}

/// These are for a buffer from [`Reservation::map`]. Each first waits for all work on it.
impl<T: Pod> Buffer<T> {
    /// Maps `memory` at the end of the buffer, for the same GPUs. The address and the earlier
    /// elements stay as they are.
    pub fn grow(&mut self, memory: PhysicalMemory) -> Result<(), Rejected<PhysicalMemory>> {
        let (gpus, grain) = (self.gpus().to_vec(), memory.pool().grain());
        let mapped = match self.idle_mappings() {
            Ok(mapped) => mapped,
            Err(error) => return Err(Rejected::new(memory, error)),
        };
        let end = mapped.offset + mapped.size();
        let piece = Mapping::new(&mapped.addresses, end, memory, &gpus)?;
        if !mapped.readers.is_empty()
            && let Err(error) = piece.set_access(&gpus, |gpu| mapped.access_of(gpu))
        {
            return Err(Rejected::new(piece.unmap(), error));
        }
        mapped.pieces.push(piece);
        if grain != Some(self.grain()) {
            Arc::make_mut(&mut self.block_mut().site).grain = Grain::Coarse;
        }
        self.fit_mappings();
        Ok(())
    }

    /// Unmaps the memory at the end of the buffer, and gives it back. `None` if none is left.
    pub fn shrink(&mut self) -> Result<Option<PhysicalMemory>> {
        let memory = self.idle_mappings()?.pieces.pop().map(Mapping::unmap);
        self.fit_mappings();
        Ok(memory)
    }

    /// Unmaps all memory of the buffer, and gives it back in the order of its addresses.
    #[doc(alias = "hsa_amd_vmem_unmap", alias = "hipMemUnmap")]
    pub fn unmap(mut self) -> Result<Vec<PhysicalMemory>, Rejected<Self>> {
        match self.idle_mappings() {
            Ok(mapped) => {
                Ok(mem::take(&mut mapped.pieces).into_iter().map(Mapping::unmap).collect())
            }
            Err(error) => Err(Rejected::new(self, error)),
        }
    }

    /// Makes the buffer read-only for `gpu`, or writable again. `gpu` is [granted](Self::grant) the
    /// buffer if need be. ROCr records the setting, but may not enforce it where it maps memory
    /// through libdrm.
    ///
    /// # Safety
    ///
    /// While the buffer is read-only for it, `gpu` runs no kernel, copy or fill that writes the
    /// buffer.
    #[doc(alias = "hsa_amd_vmem_set_access", alias = "hipMemSetAccess")]
    pub unsafe fn set_read_only(&mut self, gpu: &Agent, is_read_only: bool) -> Result<()> {
        self.idle_mappings()?;
        self.grant(gpu)?;
        let access = if is_read_only { MemoryAccess::ReadOnly } else { MemoryAccess::ReadWrite };
        let site = self.block().site.clone();
        self.mappings().change(&site.gpus, gpu, access)
    }

    /// Waits for the buffer's work, and returns its mappings. The next launch then acquires at
    /// system scope, because its GPU may have stale cache lines of newly mapped memory.
    fn idle_mappings(&mut self) -> Result<&mut Mapped> {
        if self.block().keeper::<Mapped>().is_none() {
            return Err(self.block().is_not("a buffer that is mapped in a reservation"));
        }
        self.require_unheld()?;
        self.hand_over()?;
        Ok(self.mappings())
    }

    /// For a buffer that has passed [`idle_mappings`](Self::idle_mappings).
    fn mappings(&mut self) -> &mut Mapped {
        self.block_mut().keeper_mut().expect("the buffer was checked to be a mapping")
    }

    fn fit_mappings(&mut self) {
        let bytes = self.block().keeper().map_or(0, Mapped::size);
        self.block_mut().capacity = bytes;
        // SAFETY: that much is mapped, and physical memory is initialised.
        unsafe { self.set_len(fitting::<T>(bytes)) };
    }
}

fn fitting<T>(bytes: usize) -> usize {
    bytes.checked_div(size_of::<T>()).unwrap_or(0)
}
