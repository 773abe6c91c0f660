//! A block with the work that uses it, and the host's access to both.

use std::mem::{self, ManuallyDrop};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use hsa_agents::Agent;
use hsa_core::tracking::{Access, Uses};
use hsa_core::{Result, Wait};

use crate::Block;
use crate::staging::{Remote, Staging};

/// A buffer without its element type.
#[derive(Debug)]
pub struct RawBuffer {
    pub(crate) block: ManuallyDrop<Block>,
    uses: Uses,
    gpu: Agent,
    /// `None` for host memory, which the CPU copies itself.
    staging: Option<Arc<Staging>>,
    timeout: Option<Duration>,
}

impl RawBuffer {
    pub(crate) fn new(
        block: Block,
        gpu: &Agent,
        staging: Option<Arc<Staging>>,
        timeout: Option<Duration>,
    ) -> Self {
        Self {
            block: ManuallyDrop::new(block),
            uses: Uses::new(),
            gpu: gpu.clone(),
            staging,
            timeout,
        }
    }

    /// The address that a kernel is given.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.block.as_ptr().expose_provenance() as u64
    }

    /// The work that uses the buffer.
    #[inline(always)]
    pub fn uses(&self) -> &Uses {
        &self.uses
    }

    /// The GPU that the buffer was made for.
    pub fn gpu(&self) -> &Agent {
        &self.gpu
    }

    /// Whether the memory is mapped for `gpu`.
    pub fn is_reached_by(&self, gpu: &Agent) -> bool {
        *gpu == self.gpu || gpu == self.block.pool().owner()
    }

    pub(crate) fn zero(&mut self) -> Result<()> {
        self.overwrite(Staging::zero, |bytes| bytes.fill(0))
    }

    pub(crate) fn write(&mut self, data: &[u8]) -> Result<()> {
        self.overwrite(|staging, to| staging.upload(to, data), |bytes| bytes.copy_from_slice(data))
    }

    fn overwrite(
        &mut self,
        on_device: impl FnOnce(&Staging, Remote<'_>) -> Result<()>,
        on_host: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let wait = self.timeout.into();
        self.uses.prepare_host_write(wait)?;
        match &self.staging {
            _ if self.block.size() == 0 => {}
            Some(staging) => on_device(staging, self.remote(wait))?,
            // SAFETY: this is host memory, which the system hands out initialised. No work uses it,
            // and none can start while `self` is borrowed.
            None => on_host(unsafe {
                slice::from_raw_parts_mut(self.block.as_ptr(), self.block.size())
            }),
        }
        Ok(())
    }

    pub(crate) fn read(&self, data: &mut [u8]) -> Result<()> {
        let wait = self.timeout.into();
        self.uses.wait(Access::Read, wait)?;
        self.gpu.instance().release_finished();
        match &self.staging {
            _ if self.block.size() == 0 => {}
            Some(staging) => staging.download(self.remote(wait), data)?,
            // SAFETY: this is initialised host memory. No work writes it, and a write needs `&mut`.
            None => data.copy_from_slice(unsafe {
                slice::from_raw_parts(self.block.as_ptr(), self.block.size())
            }),
        }
        Ok(())
    }

    fn remote(&self, wait: Wait) -> Remote<'_> {
        Remote { block: &self.block, uses: &self.uses, wait }
    }
}

impl Drop for RawBuffer {
    fn drop(&mut self) {
        // SAFETY: the field is not touched again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        self.gpu.instance().release_after(mem::take(&mut self.uses), block);
    }
}
