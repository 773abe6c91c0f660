//! Pools and their attributes.

use hsa::{Grain, Pool};

use crate::agent::hsadrv_agent_t;
use crate::boundary::{Failure, Outcome, answer, create, destroy, element, required};
use crate::status::hsadrv_status_t;

/// A kind of memory that an agent owns. Any number of threads may use it.
pub struct hsadrv_pool_t(pub(crate) Pool);

/// Number: its `hsa_amd_memory_pool_t`'s handle.
pub const HSADRV_POOL_RAW: u32 = 300;
/// Number: the pool's size in bytes. An agent's pools share one memory, so do not add their sizes.
pub const HSADRV_POOL_SIZE: u32 = 301;
/// Number: one of HSADRV_GRAIN_*. Group memory has none.
pub const HSADRV_POOL_GRAIN: u32 = 302;
/// Number: 1 if memory can be allocated from it, and otherwise 0.
pub const HSADRV_POOL_IS_ALLOCATABLE: u32 = 303;
/// Number: 1 if a CPU node owns it, and otherwise 0.
pub const HSADRV_POOL_IS_ON_HOST: u32 = 304;
/// Number: 1 if it is meant for kernel arguments, and otherwise 0.
pub const HSADRV_POOL_IS_KERNARG: u32 = 305;
/// Number: 1 if it is a workgroup's memory, the LDS, and otherwise 0.
pub const HSADRV_POOL_IS_GROUP: u32 = 306;
/// Number: the granule in bytes. Sizes and offsets of mapped memory must be multiples of it.
pub const HSADRV_POOL_GRANULE: u32 = 307;
/// Number: the granule that wastes the least memory, in bytes. Needs ROCm 6.0.
pub const HSADRV_POOL_RECOMMENDED_GRANULE: u32 = 308;
/// Number: the most bytes in one allocation.
pub const HSADRV_POOL_MAX_ALLOCATION: u32 = 309;
/// Number: the alignment of ROCr's allocations, in bytes.
pub const HSADRV_POOL_ALIGNMENT: u32 = 310;
/// Number: 1 if every agent can be granted access, and otherwise 0.
pub const HSADRV_POOL_IS_ACCESSIBLE_BY_ALL: u32 = 311;

/// Coarse-grained: other agents see writes only between launches. It is the fastest for a GPU.
pub const HSADRV_GRAIN_COARSE: u32 = 1;
/// Fine-grained: other agents also see writes while kernels run, through system-scope atomics.
pub const HSADRV_GRAIN_FINE: u32 = 2;
/// Like HSADRV_GRAIN_FINE, and a kernel's device-scope atomics act at system scope too.
pub const HSADRV_GRAIN_EXTENDED_FINE: u32 = 3;

const GRAINS: [(u32, Grain); 3] = [
    (HSADRV_GRAIN_COARSE, Grain::Coarse),
    (HSADRV_GRAIN_FINE, Grain::Fine),
    (HSADRV_GRAIN_EXTENDED_FINE, Grain::ExtendedFine),
];

pub(crate) fn grain_of(number: impl Into<u64>) -> Outcome<Grain> {
    let number = number.into();
    let known = GRAINS.iter().find(|(known, _)| u64::from(*known) == number);
    Ok(known.ok_or_else(|| Failure::unknown("a grain", number))?.1)
}

pub(crate) fn number_of(grain: Option<Grain>) -> Outcome<u64> {
    let known = GRAINS.iter().find(|(_, known)| Some(*known) == grain);
    Ok(known.ok_or_else(|| Failure::absent("the memory has no grain"))?.0.into())
}

/// The pool at `index`, which is below HSADRV_AGENT_POOL_COUNT. Their order means nothing.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_agent_pool(
    agent: Option<&hsadrv_agent_t>,
    index: usize,
    pool: Option<&mut *mut hsadrv_pool_t>,
) -> hsadrv_status_t {
    create(pool, || {
        required!(agent);
        Ok(hsadrv_pool_t(element(&Pool::all(&agent.0)?, index, "pool")?.clone()))
    })
}

/// Gives up the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_pool_destroy(pool: Option<Box<hsadrv_pool_t>>) {
    destroy(pool)
}

/// Gets a number, by one of HSADRV_POOL_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_pool_get(
    pool: Option<&hsadrv_pool_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(pool);
        let pool = &pool.0;
        Ok(match key {
            HSADRV_POOL_RAW => pool.raw().handle,
            HSADRV_POOL_SIZE => pool.size()? as u64,
            HSADRV_POOL_GRAIN => number_of(pool.grain())?,
            HSADRV_POOL_IS_ALLOCATABLE => pool.is_allocatable()?.into(),
            HSADRV_POOL_IS_ON_HOST => pool.is_on_host().into(),
            HSADRV_POOL_IS_KERNARG => pool.is_kernarg().into(),
            HSADRV_POOL_IS_GROUP => pool.is_group().into(),
            HSADRV_POOL_GRANULE => pool.granule()? as u64,
            HSADRV_POOL_RECOMMENDED_GRANULE => pool.recommended_granule()? as u64,
            HSADRV_POOL_MAX_ALLOCATION => pool.max_allocation()? as u64,
            HSADRV_POOL_ALIGNMENT => pool.alignment()? as u64,
            HSADRV_POOL_IS_ACCESSIBLE_BY_ALL => pool.is_accessible_by_all()?.into(),
            _ => return Err(Failure::unknown("a pool's number", key)),
        })
    })
}
