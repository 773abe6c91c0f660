//! The end of an epoch or of a job.

use std::ptr;
use std::sync::Arc;
use std::task::Waker;

use super::{Failure, Job, Timeline, reactor};
use crate::Result;
use crate::hsa::{Condition, Need, Signal, Wait, process};
use crate::sync::reactor::Watch;
use crate::sync::timeout::kernels_before;

/// The end of some submitted work: launches, a copy or a host callback.
///
/// Any thread can wait for it, also after its queue is dropped, and any task can `.await` it.
/// Dropping it changes nothing.
#[derive(Debug, Clone)]
pub struct Completion(pub(super) Work);

#[derive(Debug, Clone)]
pub(super) enum Work {
    Nothing,
    Epoch(Arc<Timeline>, u64),
    Job(Arc<Job>),
    JobEnd(Arc<Job>),
}

impl Completion {
    /// The end of work that has already finished.
    pub const fn finished() -> Self {
        Self(Work::Nothing)
    }

    /// Whether the work has finished. Work on a failed queue never does, nor a copy that needs it.
    /// A callback that has panicked has, although a wait for it fails.
    pub fn is_finished(&self) -> bool {
        match &self.0 {
            Work::Nothing => true,
            _ if process::is_forked() => false,
            Work::Epoch(timeline, epoch) => timeline.finished() >= *epoch,
            Work::Job(job) => job.has_succeeded(),
            Work::JobEnd(job) => job.has_ended(),
        }
    }

    /// Like [`is_finished`](Self::is_finished), but work that never will is an error.
    pub fn poll(&self) -> Result<bool> {
        self.close();
        self.outcome().transpose().map(|finished| finished.is_some())
    }

    /// Waits until the work has finished and its writes are visible to every agent.
    ///
    /// Fails with [`Timeout`](crate::Error::Timeout), or with [`Failed`](crate::Error::Failed) if a
    /// queue that it needs stops first.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        process::check()?;
        let outcome = match &self.0 {
            Work::Nothing => Ok(()),
            Work::Epoch(timeline, epoch) => timeline.wait_for(*epoch, wait.into()),
            Work::Job(job) => job.wait(wait.into()),
            Work::JobEnd(job) => job.wait_for_end(wait.into()),
        };
        outcome.map_err(|error| error.behind(|| kernels_before([self])))
    }

    /// What errors call the work.
    pub(super) fn name(&self) -> String {
        match &self.0 {
            Work::Nothing => "nothing".into(),
            Work::Epoch(timeline, _) => timeline.to_string(),
            Work::Job(job) | Work::JobEnd(job) => job.name().into(),
        }
    }

    /// Makes sure that the device will report the work, which an open epoch would not.
    pub(crate) fn close(&self) {
        if let Work::Epoch(timeline, epoch) = &self.0
            && !process::is_forked()
        {
            timeline.close(*epoch);
        }
    }

    /// Runs `action` on the reactor when the work, which is closed, has ended, unless the result has
    /// been dropped. If the result is `None`, the work has ended and `action` is not run.
    pub(super) fn watch(
        &self,
        action: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Option<Watch>> {
        self.with_signal(|_, _| reactor::watch(self, Box::new(action))).transpose()
    }

    /// What a wait would return at once, if anything. It does not close an epoch.
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        match &self.0 {
            _ if process::is_forked() => Some(process::check()),
            Work::Epoch(timeline, _) => {
                // In this order, since a queue can finish the epoch and then fail.
                let health = timeline.check();
                if self.is_finished() { Some(Ok(())) } else { health.err().map(Err) }
            }
            Work::Job(job) => match job.running() {
                Some(running) => job.check(&running).err().map(Err),
                None => Some(job.outcome_for_host()),
            },
            Work::JobEnd(job) if !job.has_ended() => job.check_not_stranded().err().map(Err),
            Work::Nothing | Work::JobEnd(_) => Some(Ok(())),
        }
    }

    /// A number for the timeline or job, and the work's place there. Of two with the same number,
    /// the one with the lower place ends first.
    pub(super) fn position(&self) -> (usize, u64) {
        match &self.0 {
            Work::Nothing => (0, 0),
            Work::Epoch(timeline, epoch) => (Arc::as_ptr(timeline).addr(), *epoch),
            Work::Job(job) => (Arc::as_ptr(job).addr(), 0),
            Work::JobEnd(job) => (Arc::as_ptr(job).addr() + 1, 0),
        }
    }

    /// Has `waker` woken when the work's signal changes, or returns `false` if it cannot.
    pub(super) fn listen(&self, key: usize, waker: &Waker) -> bool {
        let need = if matches!(self.0, Work::Epoch(..)) { Need::Certain } else { Need::Optional };
        self.with_signal(|signal, _| signal.listen(key, waker, need)).unwrap_or(true)
    }

    /// Whether it is a callback, which can end in no way that its signal does not show.
    pub(super) fn is_on_host(&self) -> bool {
        matches!(&self.0, Work::Job(job) | Work::JobEnd(job) if job.is_on_host())
    }

    /// Calls `visit` with the signal that reports the work's end, and how. A job that has ended has
    /// none.
    pub(super) fn with_signal<T>(&self, visit: impl FnOnce(&Signal, Condition) -> T) -> Option<T> {
        match &self.0 {
            Work::Nothing => None,
            Work::Epoch(timeline, epoch) => {
                let (signal, reached) = timeline.goal(*epoch);
                Some(visit(signal, reached))
            }
            Work::Job(job) | Work::JobEnd(job) => {
                job.running().map(|running| visit(&running.signal, Condition::Less(1)))
            }
        }
    }

    pub(super) fn shares_gpu_with(&self, other: &Self) -> bool {
        self.failure_state()
            .zip(other.failure_state())
            .is_some_and(|(own, others)| own.shares_gpu_with(others))
    }

    fn failure_state(&self) -> Option<&Failure> {
        match &self.0 {
            Work::Nothing => None,
            Work::Epoch(timeline, _) => Some(timeline.failure_state()),
            Work::Job(job) | Work::JobEnd(job) => job.gpu(),
        }
    }

    pub(super) fn is_on(&self, timeline: &Timeline) -> bool {
        matches!(&self.0, Work::Epoch(own, _) if ptr::eq(&**own, timeline))
    }
}
