//! Work that is on none of our queues: a copy, which ROCr runs, a callback on the host, or
//! another runtime's.
//!
//! A job has a signal to itself, which falls from 1 to 0. It gives that up once it is seen to end,
//! so the buffers that remember it hold none of the process's interrupt events.

mod ending;
mod outside;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

pub(super) use self::ending::Mishap;
use super::completion::Work;
use super::{Activity, Completion, Failure, Prerequisites};
use crate::{Condition, InFlight, Instance, Result, Signal, Wait};

/// One piece of work with a completion signal of its own.
pub struct Job {
    name: Arc<str>,
    /// `None` once `mishap` is set.
    running: Mutex<Option<Arc<Running>>>,
    /// How it ended.
    mishap: OnceLock<Option<Mishap>>,
    runner: Runner,
    launch: OnceLock<InFlight>,
}

enum Runner {
    /// With the GPU's loss.
    Gpu(Arc<Failure>),
    Host,
    Outside,
}

pub(super) struct Running {
    pub(super) signal: Arc<Signal>,
    pub(super) after: Prerequisites,
}

impl Job {
    /// Has `submit` give the work to ROCr, with its prerequisites and its completion signal.
    ///
    /// The device uses those signals, so the caller keeps the job until it
    /// [has ended](Self::has_ended). Errors call it `name`.
    pub fn start(
        instance: &Instance,
        gpu: &Activity,
        name: Arc<str>,
        after: Prerequisites,
        submit: impl FnOnce(&Prerequisites, &Arc<Signal>) -> Result<()>,
    ) -> Result<Arc<Self>> {
        gpu.check()?;
        let signal = Arc::new(Signal::new(instance, 1)?);
        submit(&after, &signal)?;
        Ok(Self::new(name, Running { signal, after }, Runner::Gpu(gpu.loss.clone())))
    }

    /// Runs `callback` on the callback thread once all of `after` has ended, with the first failure
    /// among it. Callbacks that are ready run in the order of these calls.
    ///
    /// The job ends when the callback has returned, and keeps itself alive until then. It fails if
    /// `after` did, but its signal falls to 0 all the same. A panic is an error for the host's
    /// waiters only.
    ///
    /// This closes the ticks in `after`, so the caller must not hold their queue's lock.
    pub fn on_host(
        instance: &Instance,
        after: Vec<Completion>,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Completion> {
        let signal = Arc::new(Signal::for_host(instance, 1)?);
        let mut running = Running { signal, after: Prerequisites::default() };
        after.iter().for_each(|work| running.after.add_for_host(work));
        let job = Self::new("a host callback".into(), running, Runner::Host);
        instance.callbacks().add(instance, job.clone(), after, Box::new(callback))?;
        Ok(job.completion())
    }

    fn new(name: Arc<str>, running: Running, runner: Runner) -> Arc<Self> {
        let running = Mutex::new(Some(Arc::new(running)));
        Arc::new(Self { name, running, mishap: OnceLock::new(), runner, launch: OnceLock::new() })
    }

    /// Says that the job is no copy, but a launch of `kernel` on `queue`.
    pub fn set_launch(&self, kernel: &str, queue: &Failure) {
        let launch = InFlight { kernel: kernel.into(), queue: queue.name() };
        let _ = self.launch.set(launch);
    }

    pub(super) fn launch(&self) -> Option<&InFlight> {
        self.launch.get()
    }

    pub(super) fn name(&self) -> &str {
        &self.name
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

    /// Its success, which is what those need who use its results.
    pub fn completion(self: &Arc<Self>) -> Completion {
        Completion(Work::Job(self.clone()))
    }

    /// Its end for better or worse, which is enough for what it only reads.
    pub fn end(self: &Arc<Self>) -> Completion {
        Completion(Work::JobEnd(self.clone()))
    }

    /// Whether the device is done with it, for better or worse.
    pub fn has_ended(&self) -> bool {
        self.running().is_none()
    }

    pub(super) fn wait_for_end(&self, wait: Wait) -> Result<()> {
        self.wait_unless(wait, |_| self.check_not_stranded())
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.has_ended() && !matches!(self.mishap.get(), Some(Some(Mishap::Failed(..))))
    }

    pub(super) fn wait(&self, wait: Wait) -> Result<()> {
        self.wait_unless(wait, |running| self.check(running))?;
        self.outcome_for_host()
    }

    fn wait_unless(&self, wait: Wait, check: impl Fn(&Running) -> Result<()>) -> Result<()> {
        wait.run(&self.name, |slice| {
            if let Some(running) = self.running() {
                check(&running)?;
                running.signal.wait_once(Condition::Less(1), wait, slice);
            }
            Ok(self.has_ended().then_some(()))
        })
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("name", &self.name).finish_non_exhaustive()
    }
}
