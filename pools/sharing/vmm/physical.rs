//! Memory that has no address.

use std::ffi::c_int;
use std::sync::Mutex;

use hsa_sys::{MEMORY_TYPE_NONE, hsa_amd_vmem_alloc_handle_t};

use super::{Calls, check_size, require};
use crate::Result;
use crate::hsa::platform::fd::{FromRawFd, OwnedFd};
use crate::hsa::{Status, Wait, format_as, lock, process};
use crate::pools::allocator::size_of_array;
use crate::pools::sharing::Feature;
use crate::pools::{Allocator, Pool, SharingError, shortage};

/// ROCr's export searches its table of handles without the lock under which the table changes. So
/// creating, releasing and exporting all hold this lock.
static HANDLES: Mutex<()> = Mutex::new(());

/// A GPU's memory with no address. It keeps its contents from one mapping to the next.
///
/// [Mapping](super::Reservation::map) takes it and [unmapping](crate::Buffer::unmap) gives it back,
/// so it is never in two buffers.
#[doc(alias = "hsa_amd_vmem_alloc_handle_t")]
pub struct PhysicalMemory {
    calls: Calls,
    pool: Pool,
    raw: hsa_amd_vmem_alloc_handle_t,
    size: usize,
}

impl Allocator {
    /// Like [`physical_zeros`](Self::physical_zeros), without the cost of clearing it.
    ///
    /// # Safety
    ///
    /// Each byte is written before it is read.
    pub unsafe fn physical_uninit(&self, bytes: usize) -> Result<PhysicalMemory> {
        let (calls, pool) = (require(self.agent())?, self.pool());
        if pool.is_on_host() {
            let (wanted, memory) = ("a GPU's own pool", pool.to_string());
            return Err(SharingError::WrongMemory { wanted, memory }.into());
        }
        check_size("the size of physical memory", size_of_array::<u8>(bytes)?, pool.granule()?)?;
        PhysicalMemory::new(calls, pool, bytes, Some(self.wait()))
    }
}

impl PhysicalMemory {
    pub(super) fn new(calls: Calls, pool: &Pool, size: usize, wait: Option<Wait>) -> Result<Self> {
        shortage::retry(pool, wait, || Self::attempt(calls, pool, size, size))
    }

    /// One attempt to allocate `size` bytes. Errors say that `asked` were wanted.
    pub(super) fn attempt(calls: Calls, pool: &Pool, size: usize, asked: usize) -> Result<Self> {
        let mut raw = hsa_amd_vmem_alloc_handle_t::default();
        let _call = process::Call::begin()?;
        let guard = lock(&HANDLES);
        // SAFETY: the pool is valid, and the call writes only `raw`.
        let status = unsafe { (calls.create)(pool.raw(), size, MEMORY_TYPE_NONE, 0, &mut raw) };
        drop(guard);
        // ROCr 6.1 reports success with no handle.
        Status::check(status)
            .and(if raw.handle == 0 { Err(Status::OUT_OF_RESOURCES) } else { Ok(()) })
            .map_err(|status| shortage::explain(pool, asked, size, status))?;
        Ok(Self { calls, pool: pool.clone(), raw, size })
    }

    /// All of it as a dma-buf.
    pub(super) fn export(&self) -> Result<OwnedFd> {
        const CALL: &str = "hsa_amd_vmem_export_shareable_handle";
        let missing = || Feature::Vmm.unsupported(format!("ROCr lacks {CALL}"));
        let export = self.pool.owner().api().hsa_amd_vmem_export_shareable_handle;
        let (export, mut fd): (_, c_int) = (export.ok_or_else(missing)?, -1);
        let _guard = lock(&HANDLES);
        let _call = process::Call::begin()?;
        // SAFETY: the handle is live, `HANDLES` keeps ROCr's table still, and only `fd` is written.
        Status::check(unsafe { export(&mut fd, self.raw, 0) })
            .map_err(|status| status.in_call(CALL, &self.pool))?;
        // SAFETY: the descriptor is new, and ours to close.
        Ok(unsafe { OwnedFd::from_raw_fd(fd) })
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The pool that it came from.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The raw handle.
    pub fn raw(&self) -> hsa_amd_vmem_alloc_handle_t {
        self.raw
    }
}

impl Drop for PhysicalMemory {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        let _guard = lock(&HANDLES);
        // SAFETY: we created it, and no buffer has it.
        unsafe { (self.calls.release)(self.raw) };
    }
}

format_as!(Debug for PhysicalMemory, |memory|
    "PhysicalMemory({} bytes of the {})", memory.size, memory.pool);
