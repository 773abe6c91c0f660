//! Work that is on none of our queues: a copy, which ROCr runs, or a callback on the host.
//!
//! A job has a signal to itself, which falls from 1 to 0. It gives that up once it is seen to end,
//! so the buffers that remember it hold none of the process's interrupt events.
//!
//! A copy waits on the device for other jobs' signals and for queues' markers. A queue that fails
//! lowers its markers, so the job still runs. It then counts as failed, for that queue's reason. A job
//! whose GPU has a memory fault fails in the same way: the host lowers its signal, to free other GPUs' engines.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::{fmt, mem};

use super::completion::Work;
use super::{Activity, Completion, Failure, Prerequisites};
use crate::fault::Cause;
use crate::{
    Condition, Error, Fault, FaultKind, InFlight, Instance, Order, Result, Signal, Wait, lock,
};

static FAILURES_ON_HOST: AtomicU64 = AtomicU64::new(0);

/// One piece of work with a completion signal of its own.
pub struct Job {
    name: Arc<str>,
    /// `None` once `mishap` is set.
    running: Mutex<Option<Arc<Running>>>,
    /// How it ended.
    mishap: OnceLock<Option<Mishap>>,
    /// The loss of the GPU that runs it. `None` if the host does.
    gpu: Option<Arc<Failure>>,
    launch: OnceLock<InFlight>,
}

/// Why a job failed. Unlike an [`Error`], it can be reported many times.
pub(super) enum Mishap {
    Failed(String, Fault),
    Panicked(String),
}

impl Mishap {
    /// That of a job that needed some work which ended with `error`. A panic spoils nothing.
    pub(super) fn inherited(error: &Error) -> Option<Self> {
        match error {
            Error::Failed { subject, fault } => Some(Self::Failed(subject.clone(), fault.clone())),
            _ => None,
        }
    }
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
        Ok(Self::new(name, Running { signal, after }, Some(gpu.loss.clone())))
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
        let job = Self::new("a host callback".into(), running, None);
        instance.callbacks().add(instance, job.clone(), after, Box::new(callback))?;
        Ok(job.completion())
    }

    fn new(name: Arc<str>, running: Running, gpu: Option<Arc<Failure>>) -> Arc<Self> {
        let running = Mutex::new(Some(Arc::new(running)));
        Arc::new(Self { name, running, mishap: OnceLock::new(), gpu, launch: OnceLock::new() })
    }

    /// Says that the job is no copy, but a launch of `kernel` on `queue`.
    pub fn set_launch(&self, kernel: &str, queue: &Failure) {
        let launch = InFlight { kernel: kernel.into(), queue: queue.name(), launches: 1 };
        let _ = self.launch.set(launch);
    }

    pub(super) fn launch(&self) -> Option<&InFlight> {
        self.launch.get()
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn gpu(&self) -> Option<&Failure> {
        self.gpu.as_deref()
    }

    pub(super) fn is_on_host(&self) -> bool {
        self.gpu.is_none()
    }

    /// Ends a job whose work was never submitted, because what it needed ended with `error`.
    pub fn abandon(&self, error: &Error) {
        self.end_on_host(Mishap::inherited(error).or_else(|| self.own_failure(error.to_string())));
    }

    fn own_failure(&self, reason: String) -> Option<Mishap> {
        let fault = self.gpu()?.describe(Cause::new(FaultKind::Other, reason));
        Some(Mishap::Failed(self.name.to_string(), fault))
    }

    /// How many callbacks have failed or panicked. While it stays, none needs a look.
    pub(super) fn failures_on_host() -> u64 {
        FAILURES_ON_HOST.load(Ordering::Acquire)
    }

    pub(super) fn end_on_host(&self, mishap: Option<Mishap>) {
        let mishap = self.mishap.get_or_init(|| mishap);
        if mishap.is_some() {
            FAILURES_ON_HOST.fetch_add(1, Ordering::Release);
        }
        let Some(running) = lock(&self.running).take() else { return };
        match mishap {
            // A queue that waits for it may have no fuse, and may be running still.
            Some(Mishap::Failed(_, fault)) if !fault.proves_a_stop() => running.signal.wake(),
            _ => running.signal.announce(0),
        }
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

    /// Fails if a copy needs a queue that has failed. A callback is told of that, and is waited
    /// for.
    pub(super) fn check(&self, running: &Running) -> Result<()> {
        if self.is_on_host() {
            return Ok(());
        }
        self.check_not_stranded().and_then(|()| running.after.check())
    }

    /// Fails after a reset, which leaves it unknown whether the job still runs.
    pub(super) fn check_not_stranded(&self) -> Result<()> {
        let Some(fault) = self.loss().filter(|fault| !fault.proves_a_stop()) else { return Ok(()) };
        Err(Error::Failed { subject: self.name.to_string(), fault: fault.clone() })
    }

    fn loss(&self) -> Option<&Fault> {
        self.gpu()?.get()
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

    /// Looks at the signal, and settles the outcome if it has fallen.
    pub(super) fn running(&self) -> Option<Arc<Running>> {
        if self.mishap.get().is_some() {
            return None;
        }
        let mut slot = lock(&self.running);
        let running = slot.as_ref()?;
        let value = running.signal.load(Order::Acquire);
        if value > 0 {
            let Some(loss) = self.loss().filter(|fault| fault.proves_a_stop()) else {
                return Some(running.clone());
            };
            self.mishap.get_or_init(|| Some(Mishap::Failed(self.name.to_string(), loss.clone())));
            running.signal.announce(0);
            // The stopped engine's ring still refers to the signals.
            mem::forget(slot.take());
            return None;
        }
        let own = || (value < 0).then(|| self.own_failure("the copy engine refused it".into()))?;
        let earlier = self.check_not_stranded().and_then(|()| running.after.check_passed());
        let inherited = earlier.err().as_ref().and_then(Mishap::inherited);
        self.mishap.get_or_init(|| inherited.or_else(own));
        *slot = None;
        None
    }

    /// Fails if the job is known to have. It does not look at the signal.
    pub(super) fn outcome(&self) -> Result<()> {
        match self.mishap.get() {
            Some(Some(Mishap::Failed(subject, fault))) => {
                Err(Error::Failed { subject: subject.clone(), fault: fault.clone() })
            }
            _ => Ok(()),
        }
    }

    /// Fails if the job has, or if its GPU was lost before it ended.
    pub(super) fn check_gpu(&self) -> Result<()> {
        if self.loss().is_some() && !self.has_ended() {
            return self.check_not_stranded();
        }
        self.outcome()
    }

    pub(super) fn outcome_for_host(&self) -> Result<()> {
        match self.mishap.get() {
            Some(Some(Mishap::Panicked(message))) => {
                Err(Error::CallbackPanicked { message: message.clone() })
            }
            _ => self.outcome(),
        }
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
