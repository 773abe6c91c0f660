//! Saying where buffers go.

use hsa::{Allocator, Placement};

use crate::agent::hsadrv_agent_t;
use crate::boundary::{self, Extensible, Failure, Outcome, create, destroy, required};
use crate::gpu::hsadrv_gpu_t;
use crate::pool::{grain_of, hsadrv_pool_t};
use crate::status::hsadrv_status_t;

/// Makes buffers for one GPU in one kind of memory. Any number of threads may use it.
pub struct hsadrv_allocator_t(pub(crate) Allocator);

/// The GPU's own memory, which is the fastest for its kernels.
pub const HSADRV_PLACE_DEVICE: u32 = 0;
/// For use by the host and kernels in turn: host-visible on an APU, and otherwise the GPU's own.
pub const HSADRV_PLACE_SHARED: u32 = 1;
/// Fine-grained memory in which the host and a running kernel see each other's atomics.
pub const HSADRV_PLACE_COHERENT: u32 = 2;
/// Pinned memory of the CPU node that is nearest to the GPU.
pub const HSADRV_PLACE_HOST: u32 = 3;

/// Where an allocator's buffers go.
#[repr(C)]
pub struct hsadrv_allocator_options_t {
    /// The size of this struct.
    pub struct_size: u32,
    /// One of HSADRV_PLACE_*. Leave it 0 if you set `pool`.
    pub placement: u32,
    /// One of HSADRV_GRAIN_*, or 0 for the placement's default.
    pub grain: u32,
    /// In bytes: a power of two, or 0. Outside debug mode, buffers are aligned to at least 256.
    pub alignment: u32,
    /// Any pool that the GPU reaches, or null to go by `placement`.
    pub pool: *const hsadrv_pool_t,
    /// Other GPUs whose kernels may use the buffers.
    pub peers: *const *mut hsadrv_agent_t,
    /// The length of `peers`.
    pub peer_count: usize,
}

// SAFETY: it starts with its size, and is integers and pointers with no padding.
unsafe impl Extensible for hsadrv_allocator_options_t {
    const FIRST_SIZE: usize = 40;
}

impl hsadrv_allocator_options_t {
    /// # Safety
    ///
    /// Its pointers are null, or lead to what they say.
    unsafe fn placement(&self) -> Outcome<Placement> {
        // SAFETY: the caller's promise.
        let mut placement = match (unsafe { self.pool.as_ref() }, self.placement) {
            (Some(pool), 0) => Placement::from(&pool.0),
            (Some(_), _) => return Err(Failure::invalid("give a pool or a placement, not both")),
            (None, HSADRV_PLACE_DEVICE) => Placement::device(),
            (None, HSADRV_PLACE_SHARED) => Placement::shared(),
            (None, HSADRV_PLACE_COHERENT) => Placement::coherent(),
            (None, HSADRV_PLACE_HOST) => Placement::host(),
            (None, other) => return Err(Failure::unknown("a placement", other)),
        };
        if self.grain != 0 {
            placement = placement.grain(grain_of(self.grain)?);
        }
        // SAFETY: the caller's promise.
        for peer in unsafe { boundary::handles(self.peers, self.peer_count, "peers") }? {
            placement = placement.granted_to(&peer.0);
        }
        Ok(placement.aligned(self.alignment.max(1) as usize))
    }
}

/// Creates an allocator, and chooses its pool from `options`. Keep it for later allocations, which
/// come from the GPU handle's memory cache.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_allocator_create(
    gpu: Option<&hsadrv_gpu_t>,
    options: *const hsadrv_allocator_options_t,
    allocator: Option<&mut *mut hsadrv_allocator_t>,
) -> hsadrv_status_t {
    create(allocator, || {
        required!(gpu);
        // SAFETY: the caller passes null or a struct of its stated size, with valid pointers.
        let placement = unsafe { boundary::options(options)?.placement() }?;
        Ok(hsadrv_allocator_t(gpu.0.memory(placement)?))
    })
}

/// Gives up the handle. Its buffers stay.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_allocator_destroy(allocator: Option<Box<hsadrv_allocator_t>>) {
    destroy(allocator)
}

/// Gives a new handle to the allocator's pool.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_allocator_pool(
    allocator: Option<&hsadrv_allocator_t>,
    pool: Option<&mut *mut hsadrv_pool_t>,
) -> hsadrv_status_t {
    create(pool, || {
        required!(allocator);
        Ok(hsadrv_pool_t(allocator.0.pool().clone()))
    })
}
