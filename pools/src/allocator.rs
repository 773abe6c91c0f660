//! Where a GPU's buffers come from.

use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use hsa_agents::Agent;
use hsa_core::{Error, Result};

use crate::staging::Staging;
use crate::{Block, Buffer, Pool, RawBuffer};

/// Makes buffers that one GPU can use, from any pool that it reaches. Clones share their staging.
#[derive(Debug, Clone)]
pub struct Allocator {
    gpu: Agent,
    staging: Arc<Staging>,
    timeout: Option<Duration>,
}

impl Allocator {
    /// An allocator for `gpu`. It takes no memory until it is used.
    pub fn new(gpu: &Agent) -> Self {
        Self { gpu: gpu.clone(), staging: Staging::new(gpu), timeout: None }
    }

    /// Limits how long each call on this allocator, and on the buffers that it makes from now on,
    /// waits for the device. By default there is no limit.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// A buffer of `len` zeros in `pool`.
    pub fn zeros<T: Pod>(&self, pool: &Pool, len: usize) -> Result<Buffer<T>> {
        let mut raw = self.allocate::<T>(pool, len)?;
        raw.zero()?;
        Ok(Buffer::from_raw(raw, len))
    }

    /// A buffer in `pool` that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, pool: &Pool, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::from_raw(self.allocate::<T>(pool, data.len())?, data.len());
        buffer.copy_from(data)?;
        Ok(buffer)
    }

    fn allocate<T>(&self, pool: &Pool, len: usize) -> Result<RawBuffer> {
        const { assert!(align_of::<T>() <= Block::ALIGNMENT, "pools align to 4096 bytes at most") };
        let size = (len.checked_mul(size_of::<T>()).filter(|&size| isize::try_from(size).is_ok()))
            .ok_or(Error::SizeOverflow { len, element_size: size_of::<T>() })?;
        let block = Block::new(pool, size, &self.gpu)?;
        // A peer's memory is copied by that peer's engines.
        let staging = (!pool.is_on_host()).then(|| match pool.owner() {
            owner if *owner == self.gpu => self.staging.clone(),
            peer => Staging::new(peer),
        });
        Ok(RawBuffer::new(block, &self.gpu, staging, self.timeout))
    }
}
