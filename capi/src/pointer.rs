//! What is known of any address.

use std::ffi::c_void;

use hsa::sharing::MemoryAccess;
use hsa::{PointerInfo, PointerKind};

use crate::agent::hsadrv_agent_t;
use crate::boundary::{Failure, answer, present, required};
use crate::pool::number_of;
use crate::runtime::hsadrv_runtime_t;
use crate::status::hsadrv_status_t;

/// Number: one of HSADRV_MEMORY_*. No other key is available for HSADRV_MEMORY_ORDINARY.
pub const HSADRV_POINTER_KIND: u32 = 1300;
/// Number: the device address of the ROCr allocation that holds the pointer. Small buffers share
/// one allocation, so this may lie before the buffer's start.
pub const HSADRV_POINTER_BASE: u32 = 1301;
/// Number: the host address of the allocation, or 0. The CPU may still be unable to access it.
pub const HSADRV_POINTER_HOST_BASE: u32 = 1302;
/// Number: the bytes of its allocation. ROCr 6 gives none for mapped memory.
pub const HSADRV_POINTER_SIZE: u32 = 1303;
/// Number: one of HSADRV_GRAIN_*.
pub const HSADRV_POINTER_GRAIN: u32 = 1304;
/// Number: HSADRV_AGENT_RAW of the agent that has the memory.
pub const HSADRV_POINTER_OWNER: u32 = 1305;
/// Number: 1 if that agent is a CPU node, and otherwise 0.
pub const HSADRV_POINTER_IS_ON_HOST: u32 = 1306;

/// Memory that ROCr does not know, such as the heap's, or shared virtual memory.
pub const HSADRV_MEMORY_ORDINARY: u64 = 0;
/// Allocated from a pool.
pub const HSADRV_MEMORY_POOL: u64 = 1;
/// Host memory that was pinned.
pub const HSADRV_MEMORY_PINNED: u64 = 2;
/// Imported from a dma-buf.
pub const HSADRV_MEMORY_DMA_BUF: u64 = 3;
/// Imported from another process.
pub const HSADRV_MEMORY_IPC: u64 = 4;
/// A reserved address with no memory behind it.
pub const HSADRV_MEMORY_RESERVED: u64 = 5;
/// Mapped into reserved addresses.
pub const HSADRV_MEMORY_MAPPED: u64 = 6;

const _: () = assert!(
    PointerKind::POOL.0 as u64 == HSADRV_MEMORY_POOL
        && PointerKind::LOCKED.0 as u64 == HSADRV_MEMORY_PINNED
        && PointerKind::DMA_BUF.0 as u64 == HSADRV_MEMORY_DMA_BUF
        && PointerKind::IPC.0 as u64 == HSADRV_MEMORY_IPC
        && PointerKind::RESERVED.0 as u64 == HSADRV_MEMORY_RESERVED
        && PointerKind::MAPPED.0 as u64 == HSADRV_MEMORY_MAPPED
);

/// The GPU's kernels cannot use the memory.
pub const HSADRV_ACCESS_NONE: u32 = 0;
/// The GPU's kernels can only read the memory.
pub const HSADRV_ACCESS_READ: u32 = 1;
/// The GPU's kernels can read and write the memory.
pub const HSADRV_ACCESS_READ_WRITE: u32 = 3;

/// Gets a number about any address, even null, by one of HSADRV_POINTER_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_pointer_get(
    runtime: Option<&hsadrv_runtime_t>,
    pointer: *const c_void,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(runtime);
        let found = PointerInfo::of(&runtime.0, pointer)?;
        let info = || present(found.as_ref(), "ordinary memory", "allocation of ROCr's");
        let owner = || present(info()?.owner.as_ref(), "the memory", "known owner");
        Ok(match key {
            HSADRV_POINTER_KIND => {
                found.as_ref().map_or(HSADRV_MEMORY_ORDINARY, |it| it.kind.0.into())
            }
            HSADRV_POINTER_BASE => info()?.gpu_base.expose_provenance() as u64,
            HSADRV_POINTER_HOST_BASE => info()?.host_base.expose_provenance() as u64,
            HSADRV_POINTER_SIZE => present(info()?.size, "the memory", "known size")? as u64,
            HSADRV_POINTER_GRAIN => number_of(info()?.grain)?,
            HSADRV_POINTER_OWNER => owner()?.raw().handle,
            HSADRV_POINTER_IS_ON_HOST => owner()?.is_cpu().into(),
            _ => return Err(Failure::unknown("a pointer's number", key)),
        })
    })
}

/// Gets the access of the GPU `agent` to any address, as one of HSADRV_ACCESS_*. For
/// HSADRV_MEMORY_ORDINARY that is none: for shared virtual memory, call hsadrv_svm_get_access.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_pointer_access(
    agent: Option<&hsadrv_agent_t>,
    pointer: *const c_void,
    access: Option<&mut u32>,
) -> hsadrv_status_t {
    answer(access, || {
        required!(agent);
        Ok(match MemoryAccess::of(&agent.0, pointer)? {
            MemoryAccess::None => HSADRV_ACCESS_NONE,
            MemoryAccess::ReadOnly => HSADRV_ACCESS_READ,
            MemoryAccess::ReadWrite => HSADRV_ACCESS_READ_WRITE,
        })
    })
}
