//! Where a GPU's buffers come from.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytemuck::Pod;
use hsa_agents::Agent;
use hsa_core::{Error, Result, Status, Wait, lock};

use crate::staging::Staging;
use crate::{Block, Buffer, Pool, RawBuffer};

/// Makes buffers that one GPU can use, from any pool that it reaches. Clones share their staging.
#[derive(Debug, Clone)]
pub struct Allocator {
    gpu: Agent,
    /// One for each GPU whose memory has been allocated: its own engines do its copies.
    staging: Arc<Mutex<Vec<Arc<Staging>>>>,
    timeout: Option<Duration>,
}

impl Allocator {
    /// An allocator for `gpu`. It takes no memory until it is used.
    pub fn new(gpu: &Agent) -> Self {
        Self { gpu: gpu.clone(), staging: Arc::default(), timeout: None }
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
        let block = self.block(pool, size)?;
        let staging = (!pool.is_on_host()).then(|| self.staging_of(pool.owner()));
        Ok(RawBuffer::new(block, &self.gpu, staging, self.timeout))
    }

    /// Memory is not out while dropped buffers are only waiting for their launches to finish.
    fn block(&self, pool: &Pool, size: usize) -> Result<Block> {
        let attempt = || Block::new(pool, size, &self.gpu);
        let ran_out = |outcome: &Result<Block>| {
            matches!(outcome, Err(Error::Allocation { status: Status::OUT_OF_RESOURCES, .. }))
        };
        let mut outcome = attempt();
        if ran_out(&outcome) {
            let (wait, pending) =
                (Wait::from(self.timeout), self.gpu.instance().work_holding_resources());
            // Some may have finished in the meantime.
            outcome = attempt();
            for work in pending {
                if !ran_out(&outcome) {
                    break;
                }
                outcome = match work.wait(wait) {
                    Err(timeout @ Error::Timeout { .. }) => Err(timeout),
                    _ => attempt(),
                };
            }
        }
        outcome
    }

    fn staging_of(&self, owner: &Agent) -> Arc<Staging> {
        let mut all = lock(&self.staging);
        let known = all.iter().find(|staging| staging.gpu() == owner).cloned();
        known.unwrap_or_else(|| {
            let staging = Staging::new(owner);
            all.push(staging.clone());
            staging
        })
    }
}
