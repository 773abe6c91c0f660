//! Chooses the memory for arguments, as HIP does.
//!
//! | GPU | A queue's ring | A block that is written once |
//! |---|---|---|
//! | gfx942 and gfx950, if the CPU can map their memory | Device memory | Device memory |
//! | Any other whose memory the CPU can map | Cached host memory | Device memory |
//! | One behind a small BAR | Cached host memory | Cached host memory |

use crate::agents::{Agent, LinkKind};
use crate::pools::{Grain, Pool, PoolAccess};
use crate::{Error, Result};

/// A GPU's own memory, which the CPU can write.
pub(super) struct MappedMemory {
    pub(super) pool: Pool,
    pub(super) cpu: Agent,
    /// Whether the CPU's writes are combined and sent over PCIe, where they can trail a packet.
    pub(super) is_over_pcie: bool,
}

impl MappedMemory {
    /// `None` behind a small BAR.
    pub(super) fn of(gpu: &Agent) -> Result<Option<Self>> {
        let pool = Pool::with_grain(gpu, Grain::Coarse)?;
        let mut cpus = Agent::all(gpu.instance())?;
        cpus.retain(|cpu| cpu.is_cpu() && pool.access(cpu).is_ok_and(|it| it != PoolAccess::NEVER));
        let is_on_xgmi = |cpu: &Agent| {
            let hops = pool.links(cpu).unwrap_or_default();
            !hops.is_empty() && hops.iter().all(|hop| hop.kind == LinkKind::XGMI)
        };
        let is_over_pcie = !cpus.iter().any(is_on_xgmi);
        Ok(cpus.into_iter().next().map(|cpu| Self { pool, cpu, is_over_pcie }))
    }

    /// `None` also on a GPU for which HIP keeps the arguments of single launches in host memory.
    pub(super) fn for_ring(gpu: &Agent) -> Result<Option<Self>> {
        match gpu.name()?.as_bytes() {
            [b'g', b'f', b'x', b'9', b'4' | b'5', _] => Self::of(gpu),
            _ => Ok(None),
        }
    }
}

/// Host memory that `gpu` keeps in its L2 cache, or uncached memory if the host has no other.
pub(super) fn host_pool(gpu: &Agent) -> Result<Pool> {
    Pool::on_host(gpu, Grain::Coarse).or_else(|_| Pool::for_kernargs(gpu))
}

/// Whether host memory should stand in for device memory that was refused with `error`. A program
/// that has filled its GPU can then still launch kernels.
pub(super) fn is_shortage(error: &Error) -> bool {
    matches!(error, Error::OutOfMemory { .. } | Error::Allocation { .. })
}
