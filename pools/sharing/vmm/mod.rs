//! Virtual memory management: addresses and memory are allocated apart, and mapped explicitly.
//!
//! A `Mapping` owns its physical memory and shares its reservation. So memory is never at two
//! addresses, and things can be dropped in any order.

mod access;
mod buffer;
mod fenced;
mod mapping;
mod physical;
mod reservation;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use hsa_sys::*;

pub use self::access::MemoryAccess;
pub(crate) use self::fenced::Fenced;
use self::mapping::Mapping;
pub use self::physical::PhysicalMemory;
use self::reservation::Addresses;
pub use self::reservation::Reservation;
use super::Feature;
use crate::agents::Agent;
use crate::hsa::{Instance, process};
use crate::pools::{Grain, Pool, SharingError};
use crate::{Error, Result};

type Address = *mut c_void;
type Handle = hsa_amd_vmem_alloc_handle_t;

/// ROCr's functions, of which an older release has none.
#[derive(Debug, Clone, Copy)]
pub(super) struct Calls {
    reserve: unsafe extern "C" fn(*mut Address, usize, u64, u64) -> hsa_status_t,
    free: unsafe extern "C" fn(Address, usize) -> hsa_status_t,
    create: unsafe extern "C" fn(
        hsa_amd_memory_pool_t,
        usize,
        hsa_amd_memory_type_t,
        u64,
        *mut Handle,
    ) -> hsa_status_t,
    release: unsafe extern "C" fn(Handle) -> hsa_status_t,
    map: unsafe extern "C" fn(Address, usize, usize, Handle, u64) -> hsa_status_t,
    unmap: unsafe extern "C" fn(Address, usize) -> hsa_status_t,
    set_access: unsafe extern "C" fn(
        Address,
        usize,
        *const hsa_amd_memory_access_desc_t,
        usize,
    ) -> hsa_status_t,
}

impl Calls {
    fn find(api: &Api) -> Option<Self> {
        Some(Self {
            reserve: api.hsa_amd_vmem_address_reserve?,
            free: api.hsa_amd_vmem_address_free?,
            create: api.hsa_amd_vmem_handle_create?,
            release: api.hsa_amd_vmem_handle_release?,
            map: api.hsa_amd_vmem_map?,
            unmap: api.hsa_amd_vmem_unmap?,
            set_access: api.hsa_amd_vmem_set_access?,
        })
    }
}

pub(super) fn require(gpu: &Agent) -> Result<Calls> {
    process::check()?;
    const NEEDS: &str = "It needs a kernel driver with KFD 1.15, and a recent libdrm";
    static HAS_WORKED: AtomicBool = AtomicBool::new(false);
    let instance = gpu.instance();
    let Some(calls) = Calls::find(instance.api()) else {
        return Err(Feature::Vmm.unsupported(format!("{instance} is older than ROCm 6.0")));
    };
    if !instance.supports_vmm()? {
        return Err(Feature::Vmm.unsupported(format!("the runtime does not offer it. {NEEDS}")));
    }
    // ROCr 6.0 offers it on drivers that cannot map the memory.
    if !HAS_WORKED.load(Ordering::Relaxed) && is_first_release(instance) {
        try_one_granule(calls, gpu).map_err(|error| match error {
            Error::Call { .. } => Feature::Vmm.unsupported(format!("in a trial, {error}. {NEEDS}")),
            error => error,
        })?;
        HAS_WORKED.store(true, Ordering::Relaxed);
    }
    Ok(calls)
}

/// Whether this ROCr, which has VMM, is 6.0. Only later releases report an extension version.
fn is_first_release(instance: &Instance) -> bool {
    instance.extension_version_minor().is_err()
}

fn try_one_granule(calls: Calls, gpu: &Agent) -> Result<()> {
    let pool = Pool::with_grain(gpu, Grain::Coarse)?;
    let granule = pool.granule()?;
    let addresses = Addresses::new(calls, gpu.instance(), granule, granule, granule)?;
    let memory = PhysicalMemory::new(calls, &pool, granule, None)?;
    Mapping::new(&addresses, 0, memory, &[])?;
    Ok(())
}

fn check_size(what: &'static str, value: usize, granule: usize) -> Result<()> {
    if value == 0 || !value.is_multiple_of(granule) {
        return Err(SharingError::Granule { what, value, granule }.into());
    }
    Ok(())
}
