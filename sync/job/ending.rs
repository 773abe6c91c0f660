//! How a job ends, in success or failure.
//!
//! A job that waits on the device for work that fails still runs, since the failure lowers that
//! work's signal. It then counts as failed with that fault. A job also fails if its GPU has a memory
//! fault. The host then lowers the job's signal, to free other GPUs' engines.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Job, Runner, Running};
use crate::hsa::{Order, lock};
use crate::sync::fault::Cause;
use crate::sync::{Fault, FaultKind};
use crate::{Error, Result};

static FAILURES_ON_HOST: AtomicU64 = AtomicU64::new(0);

/// Why a job failed. Unlike an [`Error`], it can be reported many times.
pub(in crate::sync) enum JobFailure {
    Failed(String, Fault),
    Panicked(String),
    Captured,
}

impl JobFailure {
    /// The failure of a job whose prerequisite ended with `error`. A panic is not inherited.
    pub(in crate::sync) fn inherited(error: &Error) -> Option<Self> {
        match error {
            Error::Failed { subject, fault } => Some(Self::Failed(subject.clone(), fault.clone())),
            _ => None,
        }
    }
}

impl Job {
    /// Ends a job that can fail alone and was never submitted, because of `error`. This stops the
    /// queues that wait for it.
    pub(crate) fn abandon(&self, error: &Error) {
        let failure = JobFailure::inherited(error).or_else(|| self.own_failure(error.to_string()));
        if let (Some(own), Some(JobFailure::Failed(_, fault))) = (self.gpu(), &failure) {
            own.set(fault.clone());
        }
        self.end_on_host(failure);
        self.note_handover();
    }

    /// Ends a [launch](Self::of_launch) that the GPU no longer runs, and stops the queues that wait
    /// for it.
    pub(crate) fn fail(&self, error: &Error) {
        let Some(own) = self.gpu() else { return };
        let other = || own.describe(Cause::new(FaultKind::Other, error.to_string()));
        let fault = error.fault().cloned().unwrap_or_else(other);
        own.set(fault.clone());
        self.end_on_host(Some(JobFailure::Failed(self.name.to_string(), fault)));
    }

    /// Ends a job whose signal no packet has.
    pub(crate) fn succeed(&self) {
        self.end_on_host(None);
    }

    /// The fault that the job has ended with.
    pub(in crate::sync) fn fault(&self) -> Option<&Fault> {
        match self.has_ended().then(|| self.failure.get())?? {
            Some(JobFailure::Failed(_, fault)) => Some(fault),
            _ => None,
        }
    }

    fn own_failure(&self, reason: String) -> Option<JobFailure> {
        let fault = match &self.runner {
            Runner::Gpu(loss) => loss.describe(Cause::new(FaultKind::Other, reason)),
            Runner::Host => return None,
            Runner::Outside => {
                let cause = Cause::new(FaultKind::Foreign, reason);
                Fault::new("another runtime".into(), cause, Default::default(), None)
            }
        };
        Some(JobFailure::Failed(self.name.to_string(), fault))
    }

    /// How many jobs the host has ended with a failure or a panic. While the count is unchanged, a
    /// waiter need not check its callbacks again.
    pub(in crate::sync) fn failures_on_host() -> u64 {
        FAILURES_ON_HOST.load(Ordering::Acquire)
    }

    pub(in crate::sync) fn end_on_host(&self, failure: Option<JobFailure>) {
        let failure = self.failure.get_or_init(|| failure);
        if failure.is_some() {
            FAILURES_ON_HOST.fetch_add(1, Ordering::Release);
        }
        let Some(running) = lock(&self.running).take() else { return };
        match failure {
            // Leave the signal up: a waiting queue may have no poison signal, and may still run.
            Some(JobFailure::Failed(_, fault)) if !fault.proves_a_stop() => running.signal.wake(),
            _ => running.signal.announce(0),
        }
    }

    /// Fails if the job is on a GPU and depends on a failed queue. A callback runs anyway and is
    /// given the error, so a wait for it goes on.
    pub(in crate::sync) fn check(&self, running: &Running) -> Result<()> {
        if self.is_on_host() {
            return Ok(());
        }
        self.check_not_stranded().and_then(|()| running.after.check())
    }

    /// Fails after a reset, which leaves it unknown whether the job still runs.
    pub(in crate::sync) fn check_not_stranded(&self) -> Result<()> {
        let Some(fault) = self.loss().filter(|fault| !fault.proves_a_stop()) else { return Ok(()) };
        Err(Error::Failed { subject: self.name.to_string(), fault: fault.clone() })
    }

    fn loss(&self) -> Option<&Fault> {
        self.gpu()?.get().filter(|fault| fault.kind().loses_gpu())
    }

    /// Shows `read` the job's state, under its lock, or returns `None` once it has ended. If the signal
    /// has fallen, this records the outcome. `read` may look at earlier jobs.
    pub(in crate::sync) fn while_running<T>(&self, read: impl FnOnce(&Running) -> T) -> Option<T> {
        if self.failure.get().is_some() {
            return None;
        }
        let mut slot = lock(&self.running);
        let running = slot.as_ref()?;
        let value = running.signal.load(Order::Acquire);
        if value > 0 {
            let Some(loss) = self.loss().filter(|fault| fault.proves_a_stop()) else {
                return Some(read(running));
            };
            self.failure
                .get_or_init(|| Some(JobFailure::Failed(self.name.to_string(), loss.clone())));
            running.signal.announce(0);
            // The stopped engine's ring still refers to the signals.
            mem::forget(slot.take());
            return None;
        }
        let reason = || match self.runner {
            Runner::Outside => format!("its signal fell to {value}"),
            _ => "the copy engine refused it".into(),
        };
        let own = || (value < 0).then(|| self.own_failure(reason()))?;
        let earlier = self.check_not_stranded().and_then(|()| running.after.check_passed());
        let inherited = earlier.err().as_ref().and_then(JobFailure::inherited);
        self.failure.get_or_init(|| inherited.or_else(own));
        *slot = None;
        None
    }

    /// Fails if the job is known to have failed. This does not read the signal.
    pub(in crate::sync) fn outcome(&self) -> Result<()> {
        match self.failure.get() {
            Some(Some(JobFailure::Failed(subject, fault))) => {
                Err(Error::Failed { subject: subject.clone(), fault: fault.clone() })
            }
            Some(Some(JobFailure::Captured)) => {
                Err(Error::Capturing { call: "a wait for its event" })
            }
            _ => Ok(()),
        }
    }

    /// Fails if the job has failed, or if its GPU was lost before it ended.
    pub(in crate::sync) fn check_gpu(&self) -> Result<()> {
        if self.loss().is_some() && !self.has_ended() {
            return self.check_not_stranded();
        }
        // `fail` raises the poison signals before it ends the job.
        match self.gpu().and_then(|own| own.get()).filter(|fault| !fault.kind().loses_gpu()) {
            Some(fault) => {
                Err(Error::Failed { subject: self.name.to_string(), fault: fault.clone() })
            }
            None => self.outcome(),
        }
    }

    pub(in crate::sync) fn outcome_for_host(&self) -> Result<()> {
        match self.failure.get() {
            Some(Some(JobFailure::Panicked(message))) => {
                Err(Error::CallbackPanicked { message: message.clone() })
            }
            _ => self.outcome(),
        }
    }
}
