//! Runs the blits that belong to no stream.
//!
//! They share one hardware queue for each GPU, so none of them may wait there. A blit whose
//! prerequisites have not finished goes behind them on their own queue if it can. Otherwise the
//! caller waits for them, or the reactor does.

use std::sync::Arc;

use super::{Blit, Blits, Transfer};
use crate::agents::Agent;
use crate::dispatch::queue::{BlitQueue, submit_behind};
use crate::dispatch::{Grid, Kernel};
use crate::pools::Allocator;
use crate::pools::copy::Pace;
use crate::sync::{Completion, Job, Join, WorkSet};
use crate::{Error, Result};

/// A larger blit would hold up the later work of the queue that it follows.
const MOST_BEHIND: usize = 4 << 20;

/// A GPU's built-in kernels, with their queue.
pub(super) struct Alone<'a> {
    pub(super) blits: Arc<Blits>,
    allocator: &'a Allocator,
}

/// A blit that the reactor submits. Its job keeps its buffers.
struct Deferred {
    blits: Arc<Blits>,
    kernel: Kernel,
    grid: Grid,
    arguments: Box<[u8]>,
    transfer: Transfer,
    job: Arc<Job>,
}

impl<'a> Alone<'a> {
    /// Those of the GPU of `allocator`, unless it is lost or lacks them.
    pub(super) fn of(allocator: &'a Allocator) -> Option<Self> {
        allocator.engine().check().ok()?;
        let blits = Blits::of(allocator.agent(), allocator.timeout())?;
        blits.queue()?;
        Some(Self { blits, allocator })
    }

    pub(super) fn submit(&self, blit: &Blit<'_>, pace: Pace<'_>) -> Result<Completion> {
        let queue = queue_of(&self.blits);
        let earlier = WorkSet::from_iter(blit.conflicts().chain([pace.after.clone()]));
        earlier.iter().try_for_each(Completion::check)?;
        // A blocking call that fails or times out leaves its caller's buffer as it was.
        let may_follow =
            blit.transfer.bytes <= MOST_BEHIND && (!pace.blocks || blit.chunk().is_some());
        if let Some(producer) = earlier.only().filter(|_| may_follow)
            && let Some(submitted) = submit_behind(producer, blit)
        {
            return Ok(submitted);
        }
        if pace.blocks {
            earlier.iter().try_for_each(|work| work.wait(pace.wait))?;
        } else if !earlier.iter().all(|work| queue.has(work)) {
            return self.defer(blit, pace, earlier);
        }
        queue.submit(blit, Some(pace.wait))
    }

    fn defer(&self, blit: &Blit<'_>, pace: Pace<'_>, earlier: WorkSet) -> Result<Completion> {
        let gates = Vec::from_iter(earlier.iter().cloned());
        let engine = self.allocator.engine();
        let deferral = engine.defer(blit.blocks(), earlier, &gates, false, pace.wait)?;
        let job = deferral.job().clone();
        let transfer =
            Transfer { timer: timer(self.blits.gpu(), blit.transfer, &job), ..blit.transfer };
        let (blits, kernel, arguments) =
            (self.blits.clone(), blit.kernel.clone(), blit.arguments.into());
        let deferred = Deferred { blits, kernel, grid: blit.grid, arguments, transfer, job };
        Ok(deferral.then(move |_| deferred.submit()))
    }
}

impl Deferred {
    fn submit(self) {
        let Self { kernel, grid, arguments, transfer, .. } = &self;
        let blit = Blit { kernel, grid: *grid, arguments, uses: &[], transfer: *transfer };
        let job = self.job.clone();
        let watched = match queue_of(&self.blits).submit(&blit, None) {
            Ok(submitted) => Join::of(&[submitted]).map(|join| {
                join.then(move |outcome| match outcome {
                    Ok(()) => self.job.succeed(),
                    Err(error) => self.job.abandon(&error),
                })
            }),
            Err(Error::QueueFull { until, .. }) => {
                Join::of(&[until]).map(|join| join.then(move |_| self.submit()))
            }
            Err(error) => Err(error),
        };
        let _ = watched.inspect_err(|error| job.abandon(error));
    }
}

fn queue_of(blits: &Blits) -> &BlitQueue {
    blits.queue().expect("`Alone::of` has made the queue")
}

/// A trace waits for the work that was submitted while it ran, so it must hear of the blit now.
fn timer(gpu: &Agent, transfer: Transfer, job: &Arc<Job>) -> u64 {
    let (trace, Transfer { direction, bytes, .. }) = (gpu.activity().trace(), transfer);
    let timer = trace.and_then(|trace| trace.blit(direction, bytes, job.end()).ok());
    timer.map_or(0, |timer| timer.handle)
}
