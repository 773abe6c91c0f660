//! Whether and how an agent reaches a pool.

use hsa::{LinkKind, PoolAccess};

use crate::agent::hsadrv_agent_t;
use crate::boundary::{Failure, answer, element, required};
use crate::pool::hsadrv_pool_t;
use crate::status::hsadrv_status_t;

/// The agent can never use the pool's memory.
pub const HSADRV_REACH_NEVER: u32 = 0;
/// The agent can always use the pool's memory.
pub const HSADRV_REACH_ALWAYS: u32 = 1;
/// The agent can use only the buffers that it has been granted.
pub const HSADRV_REACH_WHEN_GRANTED: u32 = 2;

/// Number: one of HSADRV_BUS_*, or another of ROCr's `hsa_amd_link_info_type_t`.
pub const HSADRV_LINK_BUS: u32 = 1400;
/// Number: the link's relative distance. Less is nearer.
pub const HSADRV_LINK_DISTANCE: u32 = 1401;
/// Number: the link's highest bandwidth in MB/s, or 0 if the driver does not know.
pub const HSADRV_LINK_MAX_BANDWIDTH: u32 = 1402;
/// Number, of a pool's link: its lowest bandwidth in MB/s, or 0 if unknown.
pub const HSADRV_LINK_MIN_BANDWIDTH: u32 = 1403;
/// Number, of a pool's link: its lowest latency in nanoseconds, or 0 if unknown.
pub const HSADRV_LINK_MIN_LATENCY: u32 = 1404;
/// Number, of a pool's link: its highest latency in nanoseconds, or 0 if unknown.
pub const HSADRV_LINK_MAX_LATENCY: u32 = 1405;
/// Number, of a pool's link: 1 if it carries 32-bit atomics, and otherwise 0.
pub const HSADRV_LINK_HAS_ATOMICS_32: u32 = 1406;
/// Number, of a pool's link: 1 if it carries 64-bit atomics, and otherwise 0.
pub const HSADRV_LINK_HAS_ATOMICS_64: u32 = 1407;
/// Number, of a pool's link: 1 if it keeps caches coherent, and otherwise 0.
pub const HSADRV_LINK_IS_COHERENT: u32 = 1408;
/// Number, of a node's link: HSADRV_NODE_NUMBER of the node that it leads to.
pub const HSADRV_LINK_TO_NODE: u32 = 1409;
/// Number, of a node's link: 1 if it passes through no other node, and otherwise 0.
pub const HSADRV_LINK_IS_DIRECT: u32 = 1410;

/// PCI Express.
pub const HSADRV_BUS_PCIE: u64 = 2;
/// XGMI, also called Infinity Fabric.
pub const HSADRV_BUS_XGMI: u64 = 4;

const _: () = assert!(
    PoolAccess::NEVER.0 == HSADRV_REACH_NEVER
        && PoolAccess::BY_DEFAULT.0 == HSADRV_REACH_ALWAYS
        && PoolAccess::WHEN_GRANTED.0 == HSADRV_REACH_WHEN_GRANTED
        && LinkKind::PCIE.0 as u64 == HSADRV_BUS_PCIE
        && LinkKind::XGMI.0 as u64 == HSADRV_BUS_XGMI
);

/// Sets `reach` to one of HSADRV_REACH_*: whether `agent` can use the pool's memory. `links`, which
/// may be null, gets the number of hops between them: 0 if the agent owns or cannot reach the pool.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_pool_reach(
    pool: Option<&hsadrv_pool_t>,
    agent: Option<&hsadrv_agent_t>,
    reach: Option<&mut u32>,
    links: Option<&mut usize>,
) -> hsadrv_status_t {
    answer(reach, || {
        required!(pool, agent);
        if let Some(links) = links {
            *links = pool.0.links(&agent.0)?.len();
        }
        Ok(pool.0.access(&agent.0)?.0)
    })
}

/// Gets a number of the hop at index `link` from `agent` to the pool, by one of HSADRV_LINK_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_pool_link_get(
    pool: Option<&hsadrv_pool_t>,
    agent: Option<&hsadrv_agent_t>,
    link: usize,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(pool, agent);
        let links = pool.0.links(&agent.0)?;
        let link = element(&links, link, "link")?;
        Ok(match key {
            HSADRV_LINK_BUS => link.kind.0.into(),
            HSADRV_LINK_DISTANCE => link.distance.into(),
            HSADRV_LINK_MIN_BANDWIDTH => link.bandwidth_mb_per_s[0].into(),
            HSADRV_LINK_MAX_BANDWIDTH => link.bandwidth_mb_per_s[1].into(),
            HSADRV_LINK_MIN_LATENCY => link.latency_ns[0].into(),
            HSADRV_LINK_MAX_LATENCY => link.latency_ns[1].into(),
            HSADRV_LINK_HAS_ATOMICS_32 => link.atomics_32.into(),
            HSADRV_LINK_HAS_ATOMICS_64 => link.atomics_64.into(),
            HSADRV_LINK_IS_COHERENT => link.coherent.into(),
            _ => return Err(Failure::unknown("a number of a pool's link", key)),
        })
    })
}
