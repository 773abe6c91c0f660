//! Holds a copy back on the host until the work before it has finished.
//!
//! An engine runs its copies in turn, and the whole process shares it. So a copy that waited there
//! for a kernel would hold up unrelated copies. A deferred copy is a job from the start, which
//! later work can wait for, and the reactor submits it.

use std::sync::Arc;

use super::Engine;
use crate::hsa::{Signal, Wait, lock};
use crate::pools::Block;
use crate::sync::{Access, Completion, Job, Join, Prerequisites, WorkSet, ignoring_panic};
use crate::{Error, Result};

/// Each takes one of the process's 4,096 interrupt events.
const MOST_DEFERRED: usize = 512;

/// A job that is on the usage records of its buffers, and has yet to be told how to start.
#[must_use]
pub(crate) struct Deferral {
    job: Arc<Job>,
    done: Arc<Signal>,
    earlier: WorkSet,
    gates: Join,
}

impl Engine {
    /// Makes a job that `uses` some blocks after the `earlier` work, and can start when the `gates`
    /// have finished. It waits only while too many jobs are deferred.
    pub(crate) fn defer<'a>(
        &self,
        uses: impl Iterator<Item = (&'a Block, Access)>,
        earlier: WorkSet,
        gates: &[Completion],
        is_for_engine: bool,
        wait: Wait,
    ) -> Result<Deferral> {
        self.wait_for_fewer_deferred(wait)?;
        let after = Prerequisites::for_host(earlier.iter());
        let gates = Join::of(gates)?;
        let (job, done) = Job::deferred(self.gpu(), self.name.clone(), after, is_for_engine)?;
        lock(&self.deferred).push(job.end());
        self.activity.add_job(&job.completion());
        uses.for_each(|(block, access)| {
            block.usage.record_job(&job.completion(), access, &earlier)
        });
        Ok(Deferral { job, done, earlier, gates })
    }

    fn wait_for_fewer_deferred(&self, wait: Wait) -> Result<()> {
        loop {
            let mut deferred = lock(&self.deferred);
            if deferred.len() >= MOST_DEFERRED {
                deferred.retain(|end| !end.is_finished());
            }
            if deferred.len() < MOST_DEFERRED {
                return Ok(());
            }
            let oldest = deferred[0].clone();
            drop(deferred);
            oldest.wait(wait)?;
        }
    }
}

impl Deferral {
    pub(crate) fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub(super) fn signal(&self) -> &Arc<Signal> {
        &self.done
    }

    /// Has the reactor call `start` with the earlier work, unless that has failed. `start` must see
    /// to it that the job ends.
    pub(crate) fn then(self, start: impl FnOnce(WorkSet) + Send + 'static) -> Completion {
        let Self { job, earlier, gates, .. } = self;
        let work = job.completion();
        gates.then(move |outcome| match ignoring_panic(outcome) {
            Ok(()) => start(earlier),
            Err(error) => abandon_after(&earlier, job, error),
        });
        work
    }
}

/// Fails `job` once the `earlier` work has ended, since usage records let the job stand for it.
pub(super) fn abandon_after(earlier: &WorkSet, job: Arc<Job>, error: Error) {
    let ends = Vec::from_iter(earlier.iter().map(Completion::end));
    // The reactor is running, since it has come this far, so it takes the join.
    let _ = Join::of(&ends).map(|ends| ends.then(move |_| job.abandon(&error)));
}
