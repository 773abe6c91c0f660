//! What IPC and dma-bufs have in common: preparing an export, and making a buffer of an import.

use std::ffi::c_void;
use std::fmt::Display;
use std::ptr::NonNull;

use bytemuck::Pod;
use hsa_sys::{Api, hsa_status_t};

use crate::agents::Agent;
use crate::hsa::process;
use crate::pools::block::{Backing, Foreign};
use crate::pools::site::Site;
use crate::pools::{
    Allocation, Allocator, Block, Buffer, Elements, Grain, PointerInfo, SharingError,
};
use crate::sync::Visibility;
use crate::{Error, Result};

impl<T> Elements<T> {
    /// Ends this process's turn with a buffer that it has exported or imported.
    ///
    /// This waits for all work on the buffer, so that the other users see its writes. This
    /// process's next launch on the buffer invalidates the GPU's caches, and so sees the other
    /// users' writes.
    pub fn hand_over(&mut self) -> Result<()> {
        self.prepare_host_write(self.allocator().wait())
    }
}

impl<T: Pod> Buffer<T> {
    /// Hands the buffer over in an allocation of its own. Returns it, with the buffer's offset.
    pub(super) fn prepare_export(&mut self) -> Result<(&Allocation, usize)> {
        process::check()?;
        const WANTED: &str = "a buffer that this process allocated in a GPU's own pool";
        if self.pool().is_none_or(|pool| pool.is_on_host()) {
            return Err(self.block().is_not(WANTED));
        }
        self.isolate()?;
        self.hand_over()?;
        let block = self.block();
        let allocation = block.own_allocation().ok_or_else(|| block.is_not(WANTED))?;
        Ok((allocation, self.as_ptr().addr() - allocation.as_ptr().addr()))
    }

    pub(super) fn export_error(&self, reason: impl Display) -> Error {
        let (bytes, memory) = (self.size(), self.block().site.to_string());
        SharingError::Export { bytes, memory, reason: reason.to_string() }.into()
    }
}

/// Memory from elsewhere that ROCr has mapped for an allocator's GPUs.
pub(super) struct Import {
    gpu: Agent,
    base: NonNull<u8>,
    end: End,
}

/// The call that ends one kind of import.
type End = unsafe fn(&Api, *mut c_void) -> hsa_status_t;

// SAFETY: it only owns the mapping, and ROCr ends that from any thread.
unsafe impl Send for Import {}
// SAFETY: a shared reference gives no access to the memory.
unsafe impl Sync for Import {}

impl Foreign for Import {}

impl Import {
    /// # Safety
    ///
    /// `base` came from a ROCr import. `end` ends that import, and nothing else will.
    pub(super) unsafe fn new(gpu: &Agent, base: NonNull<u8>, end: End) -> Self {
        Self { gpu: gpu.clone(), base, end }
    }

    /// # Safety
    ///
    /// The import was for the GPUs of `allocator`, and has `bytes` initialised bytes at `offset`.
    pub(super) unsafe fn into_buffer<T: Pod>(
        self,
        allocator: &Allocator,
        offset: usize,
        bytes: usize,
        grain: Grain,
    ) -> Result<Buffer<T>> {
        let info = PointerInfo::of(self.gpu.instance(), self.base.as_ptr())?;
        // The GPU that has the memory may be hidden from this process.
        let owner = info.and_then(|info| info.owner).filter(Agent::is_gpu);
        let owner = owner.unwrap_or_else(|| self.gpu.clone());
        let site = Site::foreign(owner, grain, allocator.gpus().to_vec());
        let address = self.base.map_addr(|base| base.saturating_add(offset));
        let backing = Backing::Foreign(Box::new(self));
        let block = Block::new(address, bytes, site.into(), backing, Visibility::Owned);
        // SAFETY: the block is those bytes, and keeps them.
        Ok(unsafe { Buffer::<u8>::from_block(block, allocator, bytes) }.into_cast()?)
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        // SAFETY: the import is ours, `end` is for its kind, and no work uses it.
        unsafe { (self.end)(self.gpu.api(), self.base.as_ptr().cast()) };
    }
}

pub(super) fn import_error(subject: impl Display, gpu: &Agent, reason: impl Display) -> Error {
    let (subject, agent, reason) = (subject.to_string(), gpu.to_string(), reason.to_string());
    SharingError::Import { subject, agent, reason }.into()
}
