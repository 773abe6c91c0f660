//! Work that is on none of our queues: a ROCr copy, a host callback, or another runtime's work.
//!
//! A job has its own signal, which falls from 1 to 0. The job drops the signal once it is seen to
//! end, so usage records that still refer to the job hold none of the process's interrupt events.

mod ending;
mod host_copy;
mod outside;

use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

pub(super) use self::ending::JobFailure;
use self::host_copy::HostCopy;
use super::completion::Work;
use super::reactor::add_callback;
use super::{Activity, Completion, Failure, InFlight, Prerequisites};
use crate::agents::Agent;
use crate::hsa::{Condition, Instance, Signal, Wait, format_as};
use crate::{Error, Result};

pub(crate) struct Job {
    name: Arc<str>,
    /// `None` once `failure` is set.
    running: Mutex<Option<Running>>,
    /// Set when the job ends. The inner `None` means success.
    failure: OnceLock<Option<JobFailure>>,
    runner: Runner,
    /// What errors list it as, if it is a launch.
    launch: Option<Box<InFlight>>,
    /// For a copy by an engine: finishes once ROCr has the copy, or never will have.
    handover: Option<Completion>,
    host_copy: Option<Box<HostCopy>>,
}

enum Runner {
    /// With the failure state of that GPU, or with its own if the job can fail alone. Such a job is
    /// submitted only once its prerequisites can fail no more but by the loss of a GPU.
    Gpu(Arc<Failure>),
    Host,
    Outside,
}

pub(super) struct Running {
    pub(super) signal: Arc<Signal>,
    pub(super) after: Prerequisites,
}

impl Job {
    /// Has `submit` give the work to ROCr, with its prerequisites and its completion `signal`,
    /// which is at 1.
    ///
    /// The device uses those signals, so the caller keeps the job until it
    /// [has ended](Self::has_ended). Errors call it `name`.
    pub(crate) fn start(
        signal: Arc<Signal>,
        gpu: &Activity,
        name: Arc<str>,
        after: Prerequisites,
        is_copy: bool,
        submit: impl FnOnce(&Prerequisites, &Arc<Signal>) -> Result<()>,
    ) -> Result<Arc<Self>> {
        gpu.check()?;
        submit(&after, &signal)?;
        let job = Self::new(name, Some(Running { signal, after }), Runner::Gpu(gpu.loss.clone()));
        Ok(Arc::new(Self { handover: is_copy.then(Completion::finished), ..job }))
    }

    /// A launch that the caller submits later, and that can [fail](Self::fail) alone. Also returns
    /// its completion signal.
    pub(crate) fn of_launch(
        gpu: &Agent,
        name: Arc<str>,
        launch: InFlight,
        after: Prerequisites,
    ) -> Result<(Arc<Self>, Arc<Signal>)> {
        let (job, signal) = Self::failing_alone(gpu, name, after)?;
        Ok((Arc::new(Self { launch: Some(launch.into()), ..job }), signal))
    }

    /// The same for a copy. If it is for an engine, [say](Self::note_handover) when ROCr has it.
    pub(crate) fn deferred(
        gpu: &Agent,
        name: Arc<str>,
        after: Prerequisites,
        is_for_engine: bool,
    ) -> Result<(Arc<Self>, Arc<Signal>)> {
        let handover = || Self::on_host(gpu.instance(), name.clone(), Prerequisites::default());
        let handover =
            is_for_engine.then(handover).transpose()?.map(|job| Arc::new(job).completion());
        let (job, signal) = Self::failing_alone(gpu, name, after)?;
        Ok((Arc::new(Self { handover, ..job }), signal))
    }

    fn failing_alone(
        gpu: &Agent,
        name: Arc<str>,
        after: Prerequisites,
    ) -> Result<(Self, Arc<Signal>)> {
        let (signal, activity) = (Arc::new(Signal::new(gpu.instance(), 1)?), gpu.activity());
        activity.check()?;
        let running = Running { signal: signal.clone(), after };
        Ok((Self::new(name, Some(running), Runner::Gpu(activity.add_queue())), signal))
    }

    fn on_host(instance: &Instance, name: Arc<str>, after: Prerequisites) -> Result<Self> {
        let running = Running { signal: Arc::new(Signal::for_host(instance, 1)?), after };
        Ok(Self::new(name, Some(running), Runner::Host))
    }

    /// Lets the copies that follow this one be given to ROCr.
    pub(crate) fn note_handover(&self) {
        if let Some(Completion(Work::Job(handover), _)) = &self.handover {
            handover.succeed();
        }
    }

    /// Work that has ended with `error`, a fault or a panic. It holds no signal.
    pub(super) fn lost_to(error: &Error) -> Completion {
        let job = Arc::new(Self::new("lost work".into(), None, Runner::Host));
        job.failure.get_or_init(|| match error {
            Error::CallbackPanicked { message } => Some(JobFailure::Panicked(message.clone())),
            error => JobFailure::inherited(error),
        });
        job.completion()
    }

    /// Stands for work that a stream has captured, and so never runs as such.
    pub(crate) fn captured() -> Completion {
        let job = Arc::new(Self::new("captured work".into(), None, Runner::Host));
        job.failure.get_or_init(|| Some(JobFailure::Captured));
        job.completion()
    }

    fn new(name: Arc<str>, running: Option<Running>, runner: Runner) -> Self {
        let running = Mutex::new(running);
        let (failure, launch, handover, host_copy) = Default::default();
        Self { name, running, failure, runner, launch, handover, host_copy }
    }

    /// Whether it has a failure state of its own.
    pub(super) fn can_fail_alone(&self) -> bool {
        self.gpu().is_some_and(|own| own.activity().is_some_and(|gpu| !ptr::eq(own, &*gpu.loss)))
    }

    pub(super) fn launch(&self) -> Option<&InFlight> {
        self.launch.as_deref()
    }

    pub(super) fn gpu(&self) -> Option<&Failure> {
        if let Runner::Gpu(loss) = &self.runner { Some(loss) } else { None }
    }

    pub(super) fn is_on_host(&self) -> bool {
        matches!(self.runner, Runner::Host)
    }

    pub(super) fn is_outside(&self) -> bool {
        matches!(self.runner, Runner::Outside)
    }

    /// Finishes only if the job succeeds. Work that uses the job's results waits for this.
    pub(crate) fn completion(self: &Arc<Self>) -> Completion {
        Completion(Work::Job(self.clone()), None)
    }

    /// Finishes when the job ends, even in failure. Work that overwrites its source waits for this.
    pub(crate) fn end(self: &Arc<Self>) -> Completion {
        Completion(Work::JobEnd(self.clone()), None)
    }

    /// Whether the job has ended, in success or failure.
    pub(crate) fn has_ended(&self) -> bool {
        self.while_running(|_| ()).is_none()
    }

    pub(super) fn wait_for_end(&self, wait: Wait) -> Result<()> {
        self.wait_unless(wait, |_| self.check_not_stranded())
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.has_ended()
            && !matches!(
                self.failure.get(),
                Some(Some(JobFailure::Failed(..) | JobFailure::Captured))
            )
    }

    pub(super) fn wait(&self, wait: Wait) -> Result<()> {
        self.wait_unless(wait, |running| self.check(running))?;
        self.outcome_for_host()
    }

    fn wait_unless(&self, wait: Wait, check: impl Fn(&Running) -> Result<()>) -> Result<()> {
        self.help(wait)?;
        wait.run(&self.name, |slice| {
            if let Some(signal) = self.while_running(|it| check(it).map(|()| it.signal.clone())) {
                signal?.wait_once(Condition::Less(1), wait, slice);
            }
            Ok(self.has_ended().then_some(()))
        })
    }
}

format_as!(Display for Job, |job| "{}", job.name);
format_as!(Debug for Job, |job| "Job({job})");

impl Completion {
    /// For a copy by an engine: finishes once ROCr has the copy, which from then on waits for nothing
    /// but other such copies. Only then may a further copy wait for it on the device.
    pub(crate) fn handover(&self) -> Option<&Self> {
        let (Work::Job(job) | Work::JobEnd(job)) = &self.0 else { return None };
        job.handover.as_ref()
    }

    /// Whether the work is a job that someone has seen end with no fault or panic.
    pub(super) fn is_job_known_to_have_succeeded(&self) -> bool {
        matches!(&self.0, Work::Job(job) if matches!(job.failure.get(), Some(None)))
    }

    /// Whether the work is a [launch](Job::of_launch) on the GPU that runs `other`.
    pub(crate) fn is_launch_on_gpu_of(&self, other: &Self) -> bool {
        matches!(&self.0, Work::Job(job) | Work::JobEnd(job) if job.launch.is_some())
            && self.shares_gpu_with(other)
    }

    /// Whether the work is a user's callback.
    pub(super) fn is_callback(&self) -> bool {
        matches!(&self.0, Work::Job(job) if job.is_on_host() && job.host_copy.is_none())
    }
}

impl Instance {
    /// Runs `callback` on a library thread once all of `work` has finished or failed, and passes it
    /// the outcome. Returns the callback's own completion. Other work waits for the callback only
    /// if it is given that completion.
    ///
    /// Callbacks that are ready run in the order of their submission, under the rules of
    /// [`Queue::call`](crate::Queue::call).
    pub fn call_after(
        &self,
        work: &[Completion],
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Completion> {
        let after = Prerequisites::for_host(work);
        let job = Arc::new(Job::on_host(self, "a host callback".into(), after)?);
        add_callback(job.clone(), work, callback)?;
        Ok(job.completion())
    }
}
