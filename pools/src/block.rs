//! One allocation from a pool.

use std::ptr::{self, NonNull};

use hsa_agents::Agent;
use hsa_core::{Error, Result, Status, call};

use crate::Pool;

/// Uninitialised, page-aligned memory that one GPU has been granted.
///
/// It is freed on drop, so its owner must hold it until the device has finished with it.
#[derive(Debug)]
pub struct Block {
    pool: Pool,
    address: NonNull<u8>,
    size: usize,
}

// SAFETY: a block only owns the memory, and ROCr frees from any thread.
unsafe impl Send for Block {}
// SAFETY: a shared block gives out nothing but a raw pointer.
unsafe impl Sync for Block {}

impl Block {
    /// The alignment that every pool promises.
    pub const ALIGNMENT: usize = 4096;

    /// Allocates `size` bytes that `gpu` can reach.
    pub fn new(pool: &Pool, size: usize, gpu: &Agent) -> Result<Self> {
        crate::require_queues(gpu)?;
        pool.require_access(gpu)?;
        if size == 0 {
            // ROCr refuses empty allocations. An aligned address that is never used serves as well.
            let address = NonNull::dangling().with_addr(Self::ALIGNMENT.try_into().expect("not 0"));
            return Ok(Self { pool: pool.clone(), address, size });
        }
        gpu.instance().release_finished();
        let mut address = ptr::null_mut();
        // SAFETY: the pool is valid, and flags of 0 suit every runtime.
        let status =
            unsafe { gpu.api().hsa_amd_memory_pool_allocate(pool.raw(), size, 0, &mut address) };
        let address = Status::check(status)
            .and_then(|()| NonNull::new(address.cast()).ok_or(Status::INVALID_ALLOCATION))
            .map_err(|status| {
                let free = pool.owner().free_memory().ok();
                Error::Allocation { pool: pool.to_string(), bytes: size, free, status }
            })?;
        let block = Self { pool: pool.clone(), address, size };
        // No GPU maps host memory or a peer's until told to, whatever `ACCESSIBLE_BY_ALL` suggests.
        if pool.owner() != gpu {
            let base = block.as_ptr().cast();
            // SAFETY: `base` starts an allocation, and the list holds one agent.
            unsafe { call!(gpu, hsa_amd_agents_allow_access(1, &gpu.raw(), ptr::null(), base))? };
        }
        Ok(block)
    }

    /// The address, which is the same for every agent that reaches the memory.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.address.as_ptr()
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The pool that it came from.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.size != 0 {
            // SAFETY: we allocated it, and its owner has seen the device finish with it.
            unsafe { self.pool.owner().api().hsa_amd_memory_pool_free(self.as_ptr().cast()) };
        }
    }
}
