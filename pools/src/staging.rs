//! Copies between ordinary host memory and a GPU's own.
//!
//! Copy engines reach only memory that the runtime knows, so data passes through a pinned chunk.
//! The caller's slice is never lent to the device, which lets a copy time out safely. ROCr's
//! synchronous copy and fill take no deadline and hang after a fault, so they are not used.

use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use hsa_agents::Agent;
use hsa_core::tracking::{Access, Recorded, Timeline, Uses};
use hsa_core::{Result, Wait, call, lock};

use crate::{Block, Grain, Pool};

const CHUNK: usize = 2 << 20;

/// The pinned chunks of one GPU: one for each thread that has copied at the same time.
#[derive(Debug)]
pub(crate) struct Staging {
    gpu: Agent,
    idle: Mutex<Vec<Stage>>,
}

/// Device memory at one end of a transfer. Work that conflicts with the transfer has finished.
#[derive(Clone, Copy)]
pub(crate) struct Remote<'a> {
    pub(crate) block: &'a Block,
    pub(crate) uses: &'a Uses,
    pub(crate) wait: Wait,
}

/// A chunk, and the timeline of its copies. Only one is in flight, so each has the signal to
/// itself.
#[derive(Debug)]
struct Stage {
    chunk: Block,
    timeline: Arc<Timeline>,
}

/// An address, and the agent that owns the memory there.
type End<'a> = (*mut u8, &'a Agent);

impl Staging {
    pub(crate) fn new(gpu: &Agent) -> Arc<Self> {
        Arc::new(Self { gpu: gpu.clone(), idle: Mutex::default() })
    }

    pub(crate) fn gpu(&self) -> &Agent {
        &self.gpu
    }

    /// Fills `to` from `data`, which is as long. The caller has the only access to `to`.
    pub(crate) fn upload(&self, to: Remote<'_>, data: &[u8]) -> Result<()> {
        assert_eq!(data.len(), to.block.size());
        self.with_stage(|stage| {
            for (index, part) in data.chunks(CHUNK).enumerate() {
                stage.bytes()[..part.len()].copy_from_slice(part);
                // SAFETY: `part` fits both the chunk and the block at this offset.
                unsafe {
                    stage.copy(to.at(index * CHUNK), stage.end(), part.len(), to, Access::Write)?
                };
            }
            Ok(())
        })
    }

    /// Fills `data` from `from`, which is as long.
    pub(crate) fn download(&self, from: Remote<'_>, data: &mut [u8]) -> Result<()> {
        assert_eq!(data.len(), from.block.size());
        self.with_stage(|stage| {
            for (index, part) in data.chunks_mut(CHUNK).enumerate() {
                // SAFETY: `part` fits both the chunk and the block at this offset.
                unsafe {
                    stage.copy(
                        stage.end(),
                        from.at(index * CHUNK),
                        part.len(),
                        from,
                        Access::Read,
                    )?
                };
                part.copy_from_slice(&stage.bytes()[..part.len()]);
            }
            Ok(())
        })
    }

    /// Zeroes `to`. One chunk crosses the bus, and the GPU doubles it at its own memory's speed.
    pub(crate) fn zero(&self, to: Remote<'_>) -> Result<()> {
        let size = to.block.size();
        self.with_stage(|stage| {
            let mut done = size.min(CHUNK);
            stage.bytes()[..done].fill(0);
            // SAFETY: `done` fits both the chunk and the block.
            unsafe { stage.copy(to.at(0), stage.end(), done, to, Access::Write)? };
            while done < size {
                let step = done.min(size - done);
                // SAFETY: `0..step` and `done..done + step` are inside the block, and apart.
                unsafe { stage.copy(to.at(done), to.at(0), step, to, Access::Write)? };
                done += step;
            }
            Ok(())
        })
    }

    fn with_stage(&self, transfer: impl FnOnce(&mut Stage) -> Result<()>) -> Result<()> {
        let idle = lock(&self.idle).pop();
        let mut stage = idle.map_or_else(|| Stage::new(&self.gpu), Ok)?;
        let result = transfer(&mut stage);
        if result.is_ok() {
            lock(&self.idle).push(stage);
        } else {
            // The engine may still be using the chunk.
            let last_copy = stage.timeline.completion(stage.timeline.open_tick() - 1);
            self.gpu.instance().release_after(Uses::until(last_copy), stage);
        }
        result
    }
}

impl Remote<'_> {
    fn at(&self, offset: usize) -> End<'_> {
        (self.block.as_ptr().wrapping_add(offset), self.block.pool().owner())
    }
}

impl Stage {
    fn new(gpu: &Agent) -> Result<Self> {
        let chunk = Block::new(&Pool::on_host(gpu, Grain::Fine)?, CHUNK, gpu)?;
        let timeline = Timeline::new(gpu.instance(), format!("a copy on {gpu}"), Arc::default())?;
        Ok(Self { chunk, timeline })
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this is host memory, which the system hands out initialised. No copy is in
        // flight, since a stage whose copy did not finish is never used again.
        unsafe { slice::from_raw_parts_mut(self.chunk.as_ptr(), CHUNK) }
    }

    fn end(&self) -> End<'_> {
        (self.chunk.as_ptr(), self.chunk.pool().owner())
    }

    /// Copies `size` bytes, which must not be 0, and waits.
    ///
    /// # Safety
    ///
    /// Each end has `size` bytes inside the chunk or inside `remote`, and they do not overlap.
    unsafe fn copy(
        &self,
        (to, to_agent): End<'_>,
        (from, from_agent): End<'_>,
        size: usize,
        remote: Remote<'_>,
        access: Access,
    ) -> Result<()> {
        let (gpu, signal) = (remote.block.pool().owner(), self.timeline.signal());
        // SAFETY: the GPU reaches both ends. The record below keeps `remote` until the copy ends,
        // and `with_stage` keeps the chunk and the signal. No dependencies must be a null list.
        unsafe {
            call!(
                gpu,
                hsa_amd_memory_async_copy(
                    to.cast(),
                    to_agent.raw(),
                    from.cast(),
                    from_agent.raw(),
                    size,
                    0,
                    ptr::null(),
                    signal
                )
            )?;
        }
        let recorded = remote.uses.record(&self.timeline, None, access);
        debug_assert!(!matches!(recorded, Recorded::Blocked(_)), "the caller waited for conflicts");
        let copy = self.timeline.completion(self.timeline.open_tick());
        self.timeline.advance();
        copy.wait(remote.wait)
    }
}
