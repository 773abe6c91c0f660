//! All the work of one GPU, whichever thread or handle submitted it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::completion::Work;
use super::fault::Unfinished;
use super::journal::Directory;
use super::trace::TraceSink;
use super::unreported::Unreported;
use super::{Completion, Failure, Timeline};
use crate::hsa::{ThreadNumber, Wait, format_as, lock};
use crate::{Error, Result};

/// The job list is swept when it exceeds twice the length that the last sweep left, plus this.
const SLACK: usize = 16;

/// The queues, copies and callbacks of one GPU, and the trace that records them.
pub(crate) struct Activity {
    pub(crate) name: Arc<str>,
    pub(super) loss: Arc<Failure>,
    /// The failure state of every queue, raw queues included.
    pub(super) queues: Mutex<Vec<Weak<Failure>>>,
    pub(crate) kernels: Directory,
    work: Mutex<Submitted>,
    is_traced: AtomicBool,
    trace: Mutex<Option<Arc<TraceSink>>>,
}

#[derive(Default)]
struct Submitted {
    /// A dropped queue's timeline stays until its work has ended.
    timelines: Vec<Arc<Timeline>>,
    /// Each with the thread that submitted it.
    jobs: VecDeque<(Completion, ThreadNumber)>,
    jobs_left_by_last_sweep: usize,
    unreported: Unreported,
}

impl Submitted {
    /// Forgets the jobs that have ended, and moves those that have failed to `unreported`.
    fn sweep_jobs(&mut self) {
        self.jobs.retain(|(job, thread)| match job.outcome() {
            None => true,
            Some(outcome) => {
                let _ = outcome.inspect_err(|error| self.unreported.add(error, &[*thread]));
                false
            }
        });
        self.jobs_left_by_last_sweep = self.jobs.len();
    }

    /// Moves the queues that have failed to `unreported`.
    fn sweep_timelines(&mut self) {
        self.timelines.retain(|timeline| {
            let report = |error: &_| self.unreported.add(error, &timeline.submitters());
            timeline.check().inspect_err(report).is_ok()
        });
    }
}

impl Activity {
    /// Errors call the GPU `name`.
    pub(crate) fn new(name: Arc<str>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            loss: Arc::new(Failure::new(name.clone(), this.clone())),
            name,
            queues: Mutex::default(),
            kernels: Directory::default(),
            work: Mutex::default(),
            is_traced: AtomicBool::new(false),
            trace: Mutex::default(),
        })
    }

    pub(super) fn add_timeline(&self, timeline: Arc<Timeline>) {
        lock(&self.work).timelines.push(timeline);
    }

    /// Forgets a queue that is gone, but not its failure.
    pub(super) fn remove_timeline(&self, timeline: &Arc<Timeline>) {
        let mut work = lock(&self.work);
        work.sweep_timelines();
        work.timelines.retain(|known| !Arc::ptr_eq(known, timeline));
    }

    /// Adds a copy or a callback of this thread's, until it has ended.
    pub(crate) fn add_job(&self, job: &Completion) {
        let mut work = lock(&self.work);
        // This makes sweeps rare. A sweep reads the signal of every unfinished job.
        while work
            .jobs
            .pop_front_if(|(oldest, _)| oldest.is_job_known_to_have_succeeded())
            .is_some()
        {}
        if work.jobs.len() > 2 * work.jobs_left_by_last_sweep + SLACK {
            work.sweep_jobs();
        }
        work.jobs.push_back((job.clone(), ThreadNumber::current()));
        drop(work);
        // The lock orders this against `lose`, so one of the two polls the job after the loss.
        if self.loss().is_some() {
            job.is_finished();
        }
    }

    pub(super) fn jobs(&self) -> Vec<Completion> {
        lock(&self.work).jobs.iter().map(|(job, _)| job.clone()).collect()
    }

    pub(super) fn timelines(&self) -> Vec<Arc<Timeline>> {
        lock(&self.work).timelines.clone()
    }

    /// The launches and copies that have neither failed nor been seen to finish.
    pub(crate) fn unfinished(&self) -> Unfinished {
        let mut work = Unfinished::default();
        for timeline in self.timelines().iter().filter(|timeline| timeline.failure().is_none()) {
            work.kernels.extend(timeline.in_flight());
        }
        for job in self.jobs() {
            let Work::Job(job) = &job.0 else { continue };
            if job.is_on_host() || job.has_ended() {
                continue;
            }
            match job.launch() {
                None => work.copies += 1,
                Some(launch) if work.kernels.contains(launch) => {}
                Some(launch) => work.kernels.push(launch.clone()),
            }
        }
        work
    }

    /// Its jobs, and the end of each queue's work. This closes the open epochs.
    pub(crate) fn work_so_far(&self) -> Vec<Completion> {
        let mut work = self.jobs();
        work.extend(self.close_queues());
        work
    }

    /// Waits for all work so far, or until there is a failure that this thread must
    /// [hear of](super::unreported).
    pub(crate) fn wait(&self, wait: Wait) -> Result<()> {
        self.wait_or_report(wait).map_err(|error| match self.loss() {
            Some(_) => error.once_ended(self.jobs().iter().filter(|job| job.is_host_copy()), wait),
            None => error,
        })
    }

    fn wait_or_report(&self, wait: Wait) -> Result<()> {
        self.check()?;
        let mut awaited = self.work_so_far();
        loop {
            // Before the sweep, so that the sweep sees each failure that is left out here.
            awaited.retain(|work| work.outcome().is_none());
            self.check()?;
            self.report_failure()?;
            match Completion::wait_all(&awaited, wait) {
                Err(Error::Failed { .. } | Error::CallbackPanicked { .. }) => {}
                Err(Error::Timeout { waited, in_flight, after_fault, .. }) => {
                    let subject = format!("all work on {}", self.name);
                    return Err(Error::Timeout { subject, waited, in_flight, after_fault });
                }
                outcome => return outcome,
            }
        }
    }

    fn report_failure(&self) -> Result<()> {
        let mut work = lock(&self.work);
        work.sweep_jobs();
        work.sweep_timelines();
        work.unreported.report()
    }

    #[inline(always)]
    pub(crate) fn is_traced(&self) -> bool {
        // Relaxed: `switch_trace` takes each queue's lock after its store, which orders the two.
        self.is_traced.load(Ordering::Relaxed)
    }

    pub(crate) fn trace(&self) -> Option<Arc<TraceSink>> {
        if self.is_traced() { lock(&self.trace).clone() } else { None }
    }

    /// Sends later work to `sink`. Returns `false` if another trace is running.
    pub(crate) fn start_trace(&self, sink: Arc<TraceSink>) -> bool {
        self.switch_trace(|trace| trace.is_none() && trace.replace(sink).is_none())
    }

    pub(crate) fn end_trace(&self) {
        self.switch_trace(Option::take);
    }

    fn switch_trace<T>(&self, change: impl FnOnce(&mut Option<Arc<TraceSink>>) -> T) -> T {
        let mut trace = lock(&self.trace);
        let outcome = change(&mut trace);
        self.is_traced.store(trace.is_some(), Ordering::Relaxed);
        drop(trace);
        self.close_queues();
        outcome
    }

    /// Closes every queue's open epoch, and returns the completion of each queue's work.
    fn close_queues(&self) -> Vec<Completion> {
        self.timelines().iter().map(Timeline::end_of_work).collect()
    }
}

format_as!(Debug for Activity, |_| "Activity");
