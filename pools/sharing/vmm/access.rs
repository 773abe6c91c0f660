//! What a GPU may do with memory.

use hsa_sys::*;

use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Status, process};
use crate::pools::{PointerInfo, PointerKind};

/// What a GPU's kernels may do with some memory.
#[doc(alias = "hsa_access_permission_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MemoryAccess {
    /// Nothing.
    None,
    /// Read it. See [`Buffer::set_read_only`](crate::Buffer::set_read_only).
    ReadOnly,
    /// Read and write it.
    ReadWrite,
}

impl MemoryAccess {
    /// The access of `gpu` to the memory at `pointer`. It has none to memory that
    /// [ROCr does not know](PointerInfo::of).
    #[doc(alias = "hsa_amd_vmem_get_access", alias = "hipMemGetAccess")]
    pub fn of<T>(gpu: &Agent, pointer: *const T) -> Result<Self> {
        gpu.require_gpu()?;
        let info = PointerInfo::of(gpu.instance(), pointer)?;
        let Some(info) = info.filter(|info| info.gpus.contains(gpu)) else { return Ok(Self::None) };
        let get_access = gpu.api().hsa_amd_vmem_get_access;
        let Some(get_access) = get_access.filter(|_| info.kind == PointerKind::MAPPED) else {
            return Ok(Self::ReadWrite);
        };
        let _call = process::Call::begin()?;
        // ROCr counts the byte after a mapping as part of it. No page starts at an odd address.
        let inside = pointer.map_addr(|address| address | 1).cast_mut().cast();
        let mut permission = HSA_ACCESS_PERMISSION_NONE;
        // SAFETY: ROCr looks the address up, and writes only `permission`.
        Status::check(unsafe { get_access(inside, &mut permission, gpu.raw()) })
            .map_err(|status| status.in_call("hsa_amd_vmem_get_access", gpu))?;
        let lesser = [Self::None, Self::ReadOnly].into_iter().find(|it| it.raw() == permission);
        Ok(lesser.unwrap_or(Self::ReadWrite))
    }

    pub(super) fn raw(self) -> hsa_access_permission_t {
        match self {
            Self::None => HSA_ACCESS_PERMISSION_NONE,
            Self::ReadOnly => HSA_ACCESS_PERMISSION_RO,
            Self::ReadWrite => HSA_ACCESS_PERMISSION_RW,
        }
    }
}
