//! Checks that ROCr can make queues on a GPU, which every use of the GPU needs.

use std::env;

use crate::agents::Agent;
use crate::pools::{Grain, Pool, PoolAccess};
use crate::{Error, Result};

/// Fails unless `gpu` is a GPU whose queues the CPU can write to.
///
/// ROCr makes queues of its own for copies and for loading code. It crashes if it is told to put
/// their rings behind a small BAR.
pub(crate) fn require_queues(gpu: &Agent) -> Result<()> {
    gpu.require_gpu()?;
    if env::var_os("HSA_ALLOCATE_QUEUE_DEV_MEM").is_some_and(|value| value == "1") {
        let memory = Pool::with_grain(gpu, Grain::Coarse)?;
        let cpu = Agent::all(gpu.instance())?.into_iter().find(Agent::is_cpu);
        if cpu.map(|cpu| memory.access(&cpu)).transpose()? == Some(PoolAccess::NEVER) {
            return Err(Error::RingBehindSmallBar { agent: gpu.to_string() });
        }
    }
    Ok(())
}
