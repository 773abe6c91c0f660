//! All the work of one GPU, whichever thread or handle submitted it.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::completion::Work;
use super::fault::Unfinished;
use super::journal::Directory;
use super::trace::TraceSink;
use super::{Completion, Failure, Timeline};
use crate::hsa::{Wait, format_as, lock};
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
    /// A dropped queue's timeline lives until its work has finished.
    timelines: Mutex<Vec<Weak<Timeline>>>,
    jobs: Mutex<Jobs>,
    is_traced: AtomicBool,
    trace: Mutex<Option<Arc<TraceSink>>>,
}

#[derive(Default)]
struct Jobs {
    list: Vec<Completion>,
    left_by_last_sweep: usize,
}

impl Activity {
    /// Errors call the GPU `name`.
    pub(crate) fn new(name: Arc<str>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            loss: Arc::new(Failure::new(name.clone(), this.clone())),
            name,
            queues: Mutex::default(),
            kernels: Directory::default(),
            timelines: Mutex::default(),
            jobs: Mutex::default(),
            is_traced: AtomicBool::new(false),
            trace: Mutex::default(),
        })
    }

    /// Adds a queue's work, without keeping it alive.
    pub(crate) fn add_timeline(&self, timeline: &Arc<Timeline>) {
        let mut timelines = lock(&self.timelines);
        timelines.retain(|known| known.strong_count() > 0);
        timelines.push(Arc::downgrade(timeline));
    }

    /// Adds a copy or a callback, until it has ended.
    pub(crate) fn add_job(&self, job: &Completion) {
        let mut jobs = lock(&self.jobs);
        if jobs.list.len() > 2 * jobs.left_by_last_sweep + SLACK {
            // One failure and one panic are enough for the next waits to report.
            let mut is_kept = [false; 2];
            jobs.list.retain(|job| match job.outcome() {
                None => true,
                Some(Ok(())) => false,
                Some(Err(error)) => {
                    !mem::replace(&mut is_kept[usize::from(is_panic(&error))], true)
                }
            });
            jobs.left_by_last_sweep = jobs.list.len();
        }
        jobs.list.push(job.clone());
        drop(jobs);
        // The lock orders this against `lose`, so one of the two polls the job after the loss.
        if self.loss().is_some() {
            job.is_finished();
        }
    }

    pub(super) fn jobs(&self) -> Vec<Completion> {
        lock(&self.jobs).list.clone()
    }

    pub(super) fn timelines(&self) -> Vec<Arc<Timeline>> {
        lock(&self.timelines).iter().filter_map(Weak::upgrade).collect()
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

    /// Waits for all work so far, or until some fails.
    pub(crate) fn wait(&self, wait: Wait) -> Result<()> {
        self.check()?;
        let mut work = self.jobs();
        work.extend(self.close_queues());
        let mut outcome = Completion::wait_all(&work, wait);
        match &mut outcome {
            Err(Error::Timeout { subject, .. }) => *subject = format!("all work on {}", self.name),
            Err(error) => self.forget_like(error),
            Ok(()) => {}
        }
        outcome
    }

    /// Forgets failed work of the `reported` kind, panic or fault. Otherwise one failed queue would
    /// fail every later wait for its GPU.
    fn forget_like(&self, reported: &Error) {
        let is_news = |error: Error| is_panic(&error) != is_panic(reported);
        lock(&self.jobs).list.retain(|job| job.outcome().is_none_or(|it| it.is_err_and(is_news)));
        let stays = |timeline: Arc<Timeline>| timeline.check().err().is_none_or(is_news);
        lock(&self.timelines).retain(|timeline| timeline.upgrade().is_some_and(stays));
    }

    #[inline(always)]
    pub(super) fn is_traced(&self) -> bool {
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

fn is_panic(error: &Error) -> bool {
    matches!(error, Error::CallbackPanicked { .. })
}

format_as!(Debug for Activity, |_| "Activity");
