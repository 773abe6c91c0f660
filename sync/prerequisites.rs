//! Turns completions into signals that a device can wait for.

use std::sync::Arc;
use std::{fmt, ptr};

use hsa_sys::hsa_signal_t;
use smallvec::SmallVec;

use super::completion::Work;
use super::lists::add_distinct;
use super::{Completion, Failure, Fault, Job, Timeline};
use crate::hsa::Signal;
use crate::{Error, Result};

/// Most work follows one other, whose lists then take no allocation.
type List<T> = SmallVec<[T; 1]>;

/// What some work must wait for.
#[derive(Debug, Default)]
pub(crate) struct Prerequisites {
    signals: List<Arc<Signal>>,
    handles: List<hsa_signal_t>,
    /// The last epoch that is needed of each queue, directly or through other jobs.
    epochs: List<(Arc<Timeline>, u64)>,
    /// The GPU jobs that are needed. A job's own prerequisites are listed only if they can
    /// fail while that job's own failure state stays clear.
    jobs: List<Arc<Job>>,
    /// A job given to `add_for_host` that had already failed: its name and its fault.
    failure: Option<Box<(String, Fault)>>,
}

impl Prerequisites {
    /// All of `work`, which the host will wait for. It takes no signal, and only passes failure on.
    pub(crate) fn for_host<'a>(work: impl IntoIterator<Item = &'a Completion>) -> Self {
        let mut this = Self::default();
        work.into_iter().for_each(|work| this.add_for_host(work));
        this
    }

    /// Adds `work`, without waiting. Fails if it is known that it will never finish.
    pub(crate) fn add(&mut self, work: &Completion) -> Result<()> {
        match &work.0 {
            Work::Nothing => {}
            Work::Epoch(..) | Work::EpochEnd(..) if work.is_finished() => {}
            Work::Epoch(timeline, epoch) | Work::EpochEnd(timeline, epoch) => {
                work.check()?;
                timeline.close(*epoch);
                timeline.signal_of(*epoch).into_iter().for_each(|signal| self.add_signal(signal));
                self.add_for_host(work);
            }
            Work::Job(job) => {
                job.hurry();
                let added = job.while_running(|running| {
                    running.after.check()?;
                    self.add_signal(running.signal.clone());
                    self.inherit(job, &running.after);
                    Ok(())
                });
                added.unwrap_or_else(|| job.outcome())?;
            }
            Work::JobEnd(job) => {
                job.hurry();
                job.while_running(|running| self.add_signal(running.signal.clone()));
            }
        }
        Ok(())
    }

    fn add_for_host(&mut self, work: &Completion) {
        match &work.0 {
            Work::Epoch(timeline, epoch) => self.add_epoch(timeline, *epoch),
            Work::Job(job) => {
                if job.while_running(|running| self.inherit(job, &running.after)).is_none()
                    && let Err(Error::Failed { subject, fault }) = job.outcome()
                {
                    self.failure = Some(Box::new((subject, fault)));
                }
            }
            Work::Nothing | Work::EpochEnd(..) | Work::JobEnd(_) => {}
        }
    }

    pub(crate) fn count(&self) -> u32 {
        self.handles.len() as u32
    }

    /// The array of signals, or null if there are none: ROCr refuses a non-null empty array.
    pub(crate) fn as_ptr(&self) -> *const hsa_signal_t {
        if self.handles.is_empty() { ptr::null() } else { self.handles.as_ptr() }
    }

    pub(super) fn handles(&self) -> &[hsa_signal_t] {
        &self.handles
    }

    fn add_signal(&mut self, signal: Arc<Signal>) {
        if !self.signals.iter().any(|known| Arc::ptr_eq(known, &signal)) {
            self.handles.push(signal.raw());
            self.signals.push(signal);
        }
    }

    /// Adds `job`, and `its` prerequisites.
    fn inherit(&mut self, job: &Arc<Job>, its: &Self) {
        self.failure = self.failure.take().or_else(|| its.failure.clone());
        its.unfinished_epochs().for_each(|(timeline, epoch)| self.add_epoch(timeline, *epoch));
        let fails_apart = |earlier: &&Arc<Job>| match earlier.gpu().zip(job.gpu()) {
            Some((one, other)) if job.can_fail_alone() => !one.shares_gpu_with(other),
            Some((one, other)) => !ptr::eq(one, other),
            None => true,
        };
        let own = job.gpu().map(|_| job);
        for job in its.jobs.iter().filter(fails_apart).filter(|it| !it.has_succeeded()).chain(own) {
            add_distinct(&mut self.jobs, job.clone());
        }
    }

    fn add_epoch(&mut self, timeline: &Arc<Timeline>, epoch: u64) {
        match self.epochs.iter_mut().find(|(known, _)| Arc::ptr_eq(known, timeline)) {
            Some((_, last)) => *last = epoch.max(*last),
            None => self.epochs.push((timeline.clone(), epoch)),
        }
    }

    pub(super) fn unfinished_epochs(&self) -> impl Iterator<Item = &(Arc<Timeline>, u64)> {
        self.epochs.iter().filter(|(timeline, epoch)| !timeline.has_finished(*epoch))
    }

    /// The queues and GPUs whose failure would keep the work from finishing, each with that work's
    /// name.
    pub(super) fn risks(&self) -> impl Iterator<Item = (&Failure, &dyn fmt::Display)> {
        let epochs =
            self.unfinished_epochs().map(|(queue, _)| (&**queue.failure_state(), queue as _));
        let jobs = self.jobs.iter().filter(|job| !job.has_succeeded());
        epochs.chain(jobs.filter_map(|job| Some((job.gpu()?, job as _))))
    }

    /// Fails if it is known that some of the work will never finish.
    pub(super) fn check(&self) -> Result<()> {
        if let Some((subject, fault)) = self.failure.as_deref().cloned() {
            return Err(Error::Failed { subject, fault });
        }
        self.epochs.iter().try_for_each(|(timeline, epoch)| timeline.check_epoch(*epoch))?;
        self.jobs.iter().try_for_each(|job| job.check_gpu())
    }

    /// Like [`check`](Self::check), for use once the signals have fallen. Only a failure lowers a
    /// signal before its work has finished, and the failure is recorded first.
    pub(super) fn check_passed(&self) -> Result<()> {
        self.epochs.iter().try_for_each(|(timeline, epoch)| timeline.check_epoch(*epoch))?;
        self.jobs.iter().try_for_each(|job| job.outcome())
    }
}
