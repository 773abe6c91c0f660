//! The end of a tick or of a job.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::{Job, Timeline};
use crate::{Error, Result, Wait};

/// The end of some submitted work: launches, or a copy.
///
/// Any thread can wait for it, also after its queue is dropped. Dropping it changes nothing.
#[derive(Debug, Clone)]
pub struct Completion(pub(super) Work);

#[derive(Debug, Clone)]
pub(super) enum Work {
    Nothing,
    Tick(Arc<Timeline>, u64),
    Job(Arc<Job>),
    JobEnd(Arc<Job>),
}

impl Completion {
    /// The end of work that has already finished.
    pub const fn finished() -> Self {
        Self(Work::Nothing)
    }

    /// Whether the work has finished. Work on a failed queue never does, nor a copy that needs it.
    pub fn is_finished(&self) -> bool {
        match &self.0 {
            Work::Nothing => true,
            Work::Tick(timeline, tick) => timeline.finished() >= *tick,
            Work::Job(job) => job.has_succeeded(),
            Work::JobEnd(job) => job.has_ended(),
        }
    }

    /// Like [`is_finished`](Self::is_finished), but work that never will is an error.
    pub fn poll(&self) -> Result<bool> {
        match self.wait(Duration::ZERO) {
            Err(Error::Timeout { .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Waits until the work has finished and its writes are visible to every agent.
    ///
    /// Fails with [`Error::Timeout`], or with [`Error::Failed`] if a queue that it needs stops
    /// first.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        match &self.0 {
            Work::Nothing => Ok(()),
            Work::Tick(timeline, tick) => timeline.wait_for(*tick, wait.into()),
            Work::Job(job) => job.wait(wait.into()),
            Work::JobEnd(job) => job.wait_for_end(wait.into()),
        }
    }

    /// Makes sure that the device will report the work, which an open tick would not.
    #[doc(hidden)]
    pub fn close(&self) {
        if let Work::Tick(timeline, tick) = &self.0 {
            timeline.close(*tick);
        }
    }

    pub(super) fn is_on(&self, timeline: &Timeline) -> bool {
        matches!(&self.0, Work::Tick(own, _) if ptr::eq(&**own, timeline))
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Work::Tick(own, tick), Work::Tick(_, others)) => other.is_on(own) && tick == others,
            (Work::Job(own), Work::Job(others)) | (Work::JobEnd(own), Work::JobEnd(others)) => {
                Arc::ptr_eq(own, others)
            }
            _ => false,
        }
    }
}
