//! What ROCr knows about an address.

use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::{ptr, slice};

use hsa_sys::*;

use crate::agents::Agent;
use crate::hsa::{Instance, Status, call, lock, open_enum, process};
use crate::pools::allocator::listed;
use crate::pools::{BufferError, Grain};
use crate::{Error, Result};

/// Where dma-bufs were imported. From 6.1 on, ROCr never removes an import from its list of
/// allocations. The *stale entry* then hides any later allocation from that address on.
static DMA_BUF_BASES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// Notes that a dma-buf was imported at `base`.
pub(crate) fn note_dma_buf(base: *const u8) {
    lock(&DMA_BUF_BASES).insert(base.addr());
}

open_enum! {
    /// How memory came to be known to ROCr.
    PointerKind {
        /// It was allocated from a pool.
        POOL = HSA_EXT_POINTER_TYPE_HSA,
        /// It is host memory that was pinned.
        LOCKED = HSA_EXT_POINTER_TYPE_LOCKED,
        /// It was imported from a dma-buf.
        DMA_BUF = HSA_EXT_POINTER_TYPE_GRAPHICS,
        /// It was imported from another process.
        IPC = HSA_EXT_POINTER_TYPE_IPC,
        /// It is an address that was reserved, with no memory behind it.
        RESERVED = HSA_EXT_POINTER_TYPE_RESERVED_ADDR,
        /// It was mapped into reserved addresses.
        MAPPED = HSA_EXT_POINTER_TYPE_HSA_VMEM,
    }
}

/// What ROCr knows of the allocation that holds an address. For a small [`Buffer`](crate::Buffer),
/// that is the larger block which it shares with other buffers. A
/// [raw allocation](crate::Allocator::allocate_raw) has its own start and size.
#[doc(alias = "hsa_amd_pointer_info", alias = "hipPointerGetAttributes")]
#[doc(alias = "hipMemGetAddressRange")]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PointerInfo {
    /// Where it came from.
    pub kind: PointerKind,
    /// The agent that has the memory, if this process can see it.
    pub owner: Option<Agent>,
    /// The allocation's first address, for GPUs.
    pub gpu_base: *mut u8,
    /// Its first address for the CPU, or null. Even if it is not null, the CPU may lack access.
    pub host_base: *mut u8,
    /// Its size in bytes. An older ROCr does not say for a mapping, and both bases are then the
    /// address that was asked about.
    pub size: Option<usize>,
    /// Coarse or fine. ROCr reports extended fine memory as one of those.
    pub grain: Option<Grain>,
    /// The GPUs that it is mapped for.
    pub gpus: Vec<Agent>,
}

// SAFETY: its pointers are only addresses, which it never follows.
unsafe impl Send for PointerInfo {}
// SAFETY: as above.
unsafe impl Sync for PointerInfo {}

impl PointerInfo {
    /// Looks up any address. `None` means that ROCr does not know it, as for ordinary host memory.
    pub fn of<T>(instance: &Instance, pointer: *const T) -> Result<Option<Self>> {
        process::check()?;
        let pointer = pointer.cast::<u8>().cast_mut();
        if pointer.is_null() {
            return Ok(None);
        }
        if let Some(own) = listed::info_of(pointer) {
            return Ok(Some(own));
        }
        let reported = Self::reported(instance, pointer)?;
        let is_on_gpu = |info: &Self| info.owner.as_ref().is_some_and(Agent::is_gpu);
        if reported.as_ref().is_none_or(|info| info.kind != PointerKind::MAPPED && !is_on_gpu(info))
            && let Some(mapping) = Self::of_older_mapping(instance, pointer)?
        {
            return Ok(Some(mapping));
        }
        if reported.as_ref().is_some_and(|info| !info.may_be_stale()) {
            return Ok(reported);
        }
        // Pinned memory and ROCr 6's reservations have no entry in ROCr's list, so ROCr reports
        // only the stale entry for them.
        let reported = reported.filter(|info| match info.kind {
            PointerKind::LOCKED => false,
            PointerKind::POOL => is_on_gpu(info) || !info.gpus.is_empty(),
            _ => true,
        });
        Ok(Self::behind_stale_entries(instance, pointer)?.or(reported))
    }

    fn may_be_stale(&self) -> bool {
        self.gpu_base == self.host_base && lock(&DMA_BUF_BASES).contains(&self.gpu_base.addr())
    }

    /// The allocation that holds `pointer`, if it starts before a stale entry. ROCr still reports
    /// the part before the entry.
    fn behind_stale_entries(instance: &Instance, pointer: *mut u8) -> Result<Option<Self>> {
        let bases = Vec::from_iter(lock(&DMA_BUF_BASES).range(..=pointer.addr()).copied());
        for base in bases.into_iter().rev() {
            let before = Self::reported(instance, pointer.with_addr(base - 1))?;
            let Some(info) = before else { continue };
            if info.size.is_some_and(|size| info.offset_of(pointer) < size) {
                return Ok(Some(info));
            }
            if !info.may_be_stale() {
                break;
            }
        }
        Ok(None)
    }

    fn reported(instance: &Instance, pointer: *mut u8) -> Result<Option<Self>> {
        let size = size_of::<hsa_amd_pointer_info_t>() as u32;
        let mut raw = hsa_amd_pointer_info_t { size, ..Default::default() };
        let (mut count, mut list) = (0, ptr::null_mut());
        // SAFETY: any address may be asked about. ROCr leaves the list null, or has `malloc` make
        // one of `count` valid agents, which is then ours.
        let agents: Vec<Agent> = unsafe {
            let (address, malloc) = (pointer.cast(), Some(libc::malloc as _));
            call!(
                instance,
                hsa_amd_pointer_info(address, &mut raw, malloc, &mut count, &mut list)
            )?;
            let handles =
                if list.is_null() { &[] } else { slice::from_raw_parts(list, count as _) };
            let agents = handles.iter().map(|&raw| Agent::borrow_raw(instance, raw)).collect();
            libc::free(list.cast());
            agents
        };
        let kind = PointerKind(raw.type_.0);
        if raw.type_ == HSA_EXT_POINTER_TYPE_UNKNOWN {
            return Ok(None);
        }
        let has = |flag: hsa_amd_memory_pool_global_flag_t| raw.global_flags & flag.0 != 0;
        let owner = raw.agentOwner;
        Ok(Some(Self {
            kind,
            // SAFETY: the runtime gave this handle.
            owner: (owner.handle != 0).then(|| unsafe { Agent::borrow_raw(instance, owner) }),
            gpu_base: raw.agentBaseAddress.cast(),
            host_base: raw.hostBaseAddress.cast(),
            size: Some(raw.sizeInBytes),
            grain: (has(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED).then_some(Grain::Fine))
                .or(has(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED).then_some(Grain::Coarse)),
            gpus: agents.into_iter().filter(Agent::is_gpu).collect(),
        }))
    }

    /// Finds a VMM mapping on ROCr 6, which calls it unknown but does say which GPUs may use it.
    fn of_older_mapping(instance: &Instance, pointer: *mut u8) -> Result<Option<Self>> {
        let Some(get_access) = instance.api().hsa_amd_vmem_get_access else { return Ok(None) };
        let _call = process::Call::begin()?;
        // ROCr counts the byte after a mapping as part of it. No page starts at an odd address.
        let inside = pointer.map_addr(|address| address | 1).cast();
        let (mut is_mapped, mut gpus) = (false, Vec::new());
        for gpu in Agent::all(instance)?.into_iter().filter(Agent::is_gpu) {
            let mut access = HSA_ACCESS_PERMISSION_NONE;
            // SAFETY: ROCr looks the address up, and writes only `access`.
            let status = unsafe { get_access(inside, &mut access, gpu.raw()) };
            // ROCr 6.0 also refuses for a GPU that has no access.
            if Status::check(status).is_ok() {
                is_mapped = true;
                gpus.extend((access != HSA_ACCESS_PERMISSION_NONE).then_some(gpu));
            }
        }
        if !is_mapped {
            return Ok(None);
        }
        let (kind, gpu_base, host_base) = (PointerKind::MAPPED, pointer, pointer);
        Ok(Some(Self { kind, owner: None, gpu_base, host_base, size: None, grain: None, gpus }))
    }

    /// How many bytes follow `pointer`, if ROCr says. Adjacent mappings for the same GPUs count
    /// too, until the total reaches `wanted`.
    pub(crate) fn room(
        &self,
        instance: &Instance,
        pointer: *const u8,
        wanted: usize,
    ) -> Result<Option<usize>> {
        let Some(size) = self.size else { return Ok(None) };
        let mut room = size.saturating_sub(self.offset_of(pointer));
        while self.kind == PointerKind::MAPPED
            && room < wanted
            && let Some(next) = Self::of(instance, pointer.wrapping_add(room))?
            && (next.kind == self.kind && self.gpus.iter().all(|gpu| next.gpus.contains(gpu)))
            && let Some(size @ 1..) = next.size
        {
            room += size;
        }
        Ok(Some(room))
    }

    /// How far `pointer` is from the start. Pinned memory has two addresses, and it may be either.
    pub(crate) fn offset_of(&self, pointer: *const u8) -> usize {
        let from = |base: *mut u8| pointer.addr().wrapping_sub(base.addr());
        from(self.gpu_base).min(from(self.host_base))
    }
}

pub(crate) fn require_aligned<T>(pointer: *mut T) -> Result<NonNull<T>> {
    let start = NonNull::new(pointer).filter(|start| start.is_aligned());
    start.ok_or_else(|| bad_pointer(pointer.cast(), "is null or misaligned"))
}

pub(crate) fn bad_pointer(pointer: *const u8, reason: impl Into<String>) -> Error {
    BufferError::Pointer { address: pointer.addr(), reason: reason.into() }.into()
}
