//! The end of an epoch or of a job.

use std::any::Any;
use std::sync::Arc;
use std::task::Waker;

use super::event::EventTime;
use super::reactor::Watch;
use super::timeout::kernels_before;
use super::{Failure, Fault, Job, Timeline, reactor};
use crate::hsa::{Condition, Need, Order, Signal, Wait, process};
use crate::{Error, Result};

/// The end of some submitted work: launches, a copy or a host callback.
///
/// Any thread can wait for it, also after its queue is dropped, and any task can `.await` it.
/// Dropping it does not cancel the work.
#[derive(Debug, Clone)]
pub struct Completion(pub(super) Work, pub(super) Option<Arc<EventTime>>);

#[derive(Debug, Clone)]
pub(super) enum Work {
    Nothing,
    Epoch(Arc<Timeline>, u64),
    /// Also finishes once a failed queue has stopped, and the GPU's caches hold none of its writes.
    EpochEnd(Arc<Timeline>, u64),
    Job(Arc<Job>),
    /// Also finishes once the job has ended in failure.
    JobEnd(Arc<Job>),
}

impl Completion {
    /// A completion that has already finished.
    pub const fn finished() -> Self {
        Self(Work::Nothing, None)
    }

    /// Whether the work has finished, without blocking. Work on a failed queue never finishes, nor
    /// does a copy that depends on it, so loop on [`poll`](Self::poll) instead. A callback that has
    /// panicked counts as finished, though a wait for it fails.
    pub fn is_finished(&self) -> bool {
        match &self.0 {
            Work::Nothing => true,
            _ if process::is_forked() => false,
            Work::Epoch(timeline, epoch) => timeline.has_finished(*epoch),
            Work::EpochEnd(timeline, epoch) => timeline.has_ended(*epoch),
            Work::Job(job) => job.has_succeeded(),
            Work::JobEnd(job) => job.has_ended(),
        }
    }

    /// Like [`is_finished`](Self::is_finished), but returns an error if the work will never finish.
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
            Work::EpochEnd(timeline, epoch) => timeline.wait_for_end(*epoch, wait.into()),
            Work::Job(job) => job.wait(wait.into()),
            Work::JobEnd(job) => job.wait_for_end(wait.into()),
        };
        outcome.map_err(|error| error.behind(|| kernels_before([self])))
    }

    /// Finishes when the work no longer uses its memory, even after a failure. Whoever needs the
    /// memory, and not the work's results, waits for this. Another runtime's work must succeed.
    pub(crate) fn end(&self) -> Self {
        match &self.0 {
            Work::Epoch(timeline, epoch) => Self(Work::EpochEnd(timeline.clone(), *epoch), None),
            Work::Job(job) if !job.is_outside() => job.end(),
            _ => self.clone(),
        }
    }

    /// Whether this is [`finished`](Self::finished) itself, and stands for no work.
    pub(crate) fn is_nothing(&self) -> bool {
        matches!(self.0, Work::Nothing)
    }

    /// Whether this is the [`end`](Self::end) of some work.
    pub(super) fn is_end(&self) -> bool {
        matches!(self.0, Work::EpochEnd(..) | Work::JobEnd(_))
    }

    /// The timeline and the epoch, unless the work is a job.
    pub(super) fn epoch(&self) -> Option<(&Arc<Timeline>, u64)> {
        match &self.0 {
            Work::Epoch(timeline, epoch) | Work::EpochEnd(timeline, epoch) => {
                Some((timeline, *epoch))
            }
            _ => None,
        }
    }

    /// The `Q` that [submits](Timeline::set_queue) to the work's timeline, and the work's epoch.
    /// `None` for a job, and for the mere end of an epoch.
    pub(crate) fn queue<Q: Any + Send + Sync>(&self) -> Option<(Arc<Q>, u64)> {
        let Work::Epoch(timeline, epoch) = &self.0 else { return None };
        Some((timeline.queue()?.downcast().ok()?, *epoch))
    }

    /// Whether the work's signal has fallen, which a reset does not bring about.
    pub(crate) fn has_fallen(&self) -> bool {
        self.signal().is_none_or(|signal| signal.load(Order::Acquire) <= 0)
    }

    /// Fails if it is known that the work will never finish. A callback's panic is no failure.
    pub(crate) fn check(&self) -> Result<()> {
        self.outcome().map_or(Ok(()), ignoring_panic)
    }

    /// The fault of a job that has ended in failure.
    pub(crate) fn fault_of_job(&self) -> Option<&Fault> {
        if let Work::Job(job) = &self.0 { job.fault() } else { None }
    }

    /// What errors call the work.
    pub(super) fn name(&self) -> String {
        match &self.0 {
            Work::Nothing => "nothing".into(),
            Work::Epoch(timeline, _) | Work::EpochEnd(timeline, _) => timeline.to_string(),
            Work::Job(job) | Work::JobEnd(job) => job.to_string(),
        }
    }

    /// Sees to it that the work's end is reported: it closes an epoch, and hurries a job.
    pub(crate) fn close(&self) {
        match &self.0 {
            Work::Job(job) | Work::JobEnd(job) if !process::is_forked() => job.hurry(),
            _ => self.close_epoch(),
        }
    }

    /// Closes the work's epoch if it is still open, since the device reports only closed epochs.
    pub(crate) fn close_epoch(&self) {
        if let Some((timeline, epoch)) = self.epoch()
            && !process::is_forked()
        {
            timeline.close(epoch);
        }
    }

    /// Runs `action` on the reactor when the work has ended, unless the [`Watch`] is dropped first.
    /// The work's epoch must be closed. `None` means that it has ended, and `action` is not run.
    pub(super) fn watch(
        &self,
        action: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Option<Watch>> {
        self.signal().map(|_| reactor::watch(self, Box::new(action))).transpose()
    }

    /// What a wait would return at once, if anything. It does not close an epoch.
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        match &self.0 {
            _ if process::is_forked() => Some(process::check()),
            Work::Epoch(timeline, _) | Work::EpochEnd(timeline, _) => {
                // In this order, since a queue can finish the epoch and then fail.
                let health = timeline.check();
                if self.is_finished() { Some(Ok(())) } else { health.err().map(Err) }
            }
            Work::Job(job) => match job.while_running(|running| job.check(running)) {
                Some(health) => health.err().map(Err),
                None => Some(job.outcome_for_host()),
            },
            Work::JobEnd(job) if !job.has_ended() => job.check_not_stranded().err().map(Err),
            Work::Nothing | Work::JobEnd(_) => Some(Ok(())),
        }
    }

    /// An id of the timeline or job, and the epoch (0 for a job). Of two completions with the same
    /// id, the lower epoch ends first. The id of an [`end`](Self::end) is 1 more than its work's.
    pub(super) fn position(&self) -> (usize, u64) {
        match &self.0 {
            Work::Nothing => (0, 0),
            Work::Epoch(timeline, epoch) => (Arc::as_ptr(timeline).addr(), *epoch),
            Work::EpochEnd(timeline, epoch) => (Arc::as_ptr(timeline).addr() + 1, *epoch),
            Work::Job(job) => (Arc::as_ptr(job).addr(), 0),
            Work::JobEnd(job) => (Arc::as_ptr(job).addr() + 1, 0),
        }
    }

    /// Has `waker` woken when the work's signal changes, or returns `false` if it cannot.
    pub(super) fn listen(&self, key: usize, waker: &Waker) -> bool {
        let need = self.epoch().map_or(Need::Optional, |(timeline, epoch)| timeline.need_of(epoch));
        self.signal().is_none_or(|it| it.listen(key, waker, Some(Condition::Less(1)), need))
    }

    /// Whether the host runs the work. Its signal then reports every end, even a failure.
    pub(super) fn is_on_host(&self) -> bool {
        matches!(&self.0, Work::Job(job) | Work::JobEnd(job) if job.is_on_host())
    }

    /// A signal that falls from 1 when the work ends. Its epoch must be closed. Work that has been
    /// seen to end may have no signal.
    pub(super) fn signal(&self) -> Option<Arc<Signal>> {
        match &self.0 {
            Work::Nothing => None,
            Work::Epoch(timeline, epoch) | Work::EpochEnd(timeline, epoch) => {
                timeline.signal_of(*epoch)
            }
            Work::Job(job) | Work::JobEnd(job) => job.while_running(|it| it.signal.clone()),
        }
    }

    pub(super) fn shares_gpu_with(&self, other: &Self) -> bool {
        self.failure_state()
            .zip(other.failure_state())
            .is_some_and(|(own, others)| own.shares_gpu_with(others))
    }

    pub(super) fn is_on_lost_gpu(&self) -> bool {
        self.failure_state().and_then(Failure::activity).is_some_and(|gpu| gpu.loss().is_some())
    }

    fn failure_state(&self) -> Option<&Failure> {
        match &self.0 {
            Work::Nothing => None,
            Work::Epoch(timeline, _) | Work::EpochEnd(timeline, _) => {
                Some(timeline.failure_state())
            }
            Work::Job(job) | Work::JobEnd(job) => job.gpu(),
        }
    }
}

/// The `outcome` of some work, as the work behind it sees it: a callback that has panicked has
/// finished all the same.
pub(crate) fn ignoring_panic(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::CallbackPanicked { .. }) => Ok(()),
        outcome => outcome,
    }
}
