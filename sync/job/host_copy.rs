//! Copies in a stream's order that a thread of the host makes.
//!
//! A download is mostly followed by a wait, and the way through the library's threads takes several
//! times as long as the waiter's own. So a thread that waits for a copy makes it, unless another has
//! begun. A short copy that follows only an epoch is *unhurried*: the reactor is woken for it only if
//! something else needs it.

use std::sync::{Arc, Mutex};
use std::{mem, slice};

use super::{Job, JobFailure, Runner, Running};
use crate::agents::Agent;
use crate::hsa::interruption::uninterrupted;
use crate::hsa::{Signal, Wait, lock, process};
use crate::sync::completion::Work;
use crate::sync::reactor::{self, LONG_COPIES, Watch, run_as_callback};
use crate::sync::{Completion, Join, Prerequisites, WorkSet, ignoring_panic};
use crate::{Error, Result};

const NAME: &str = "a copy by the host";

/// A copy that no thread has begun. `None` once one has.
pub(super) type HostCopy = Mutex<Option<Pending>>;

pub(super) struct Pending {
    /// It is given the outcome of the earlier work, and returns its own.
    copy: Box<dyn FnOnce(Result<()>) -> Result<()> + Send>,
    /// What a waiter must wait for before it makes the copy: one epoch, or work that has finished.
    /// `None` if waiters leave the copy alone, since they would recurse through a chain of jobs.
    follows: Option<Completion>,
    is_long: bool,
    /// The reactor's watch on the epoch of an unhurried copy.
    unhurried: Option<Watch>,
    has_woken_reactor: bool,
}

impl Job {
    /// Runs `copy` once all of `work` has succeeded. It must be short.
    pub(crate) fn copy_on_host(
        gpu: &Agent,
        work: &[Completion],
        copy: impl FnOnce() + Send + 'static,
    ) -> Result<Completion> {
        let unfinished = WorkSet::from_iter(work.iter().cloned());
        let epoch = unfinished.only().filter(|it| it.epoch().is_some());
        let copy = move |earlier: Result<()>| earlier.map(|()| copy());
        let job = Self::of_copy(gpu, work, Pending::new(copy, epoch, false))?;
        let own = job.clone();
        let make = move |outcome| own.make_host_copy(outcome);
        match epoch {
            Some(epoch) => {
                epoch.close();
                let watch = reactor::watch_unhurried(epoch, Box::new(make))?;
                job.with_pending(|slot| slot.as_mut().map(|it| it.unhurried = Some(watch)));
            }
            None => Join::of(&Vec::from_iter(unfinished.iter().cloned()))?.then(make),
        }
        gpu.activity().add_job(&job.completion());
        Ok(job.completion())
    }

    /// Runs `copy` once `after` has succeeded. The copy may wait for GPUs, but for no later work. If it
    /// fails, so do the queues that wait for it.
    pub(crate) fn long_copy_on_host(
        gpu: &Agent,
        after: &Completion,
        copy: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Completion> {
        // The copy's job is the host's, since a GPU's job ends as soon as the GPU is lost, when the
        // copy may still be writing. But only a GPU's job can stop a queue. So the copy's job lists a
        // second job as its prerequisite, the carrier, which ends just before it with the same error.
        let signal = Signal::for_host(gpu.instance(), 1)?.into();
        let running = Running { signal, after: Prerequisites::for_host([after]) };
        let runner = Runner::Gpu(gpu.activity().add_queue());
        let carrier = Arc::new(Self::new(NAME.into(), Some(running), runner));
        let carried = carrier.completion();
        let copy = move |earlier: Result<()>| {
            let made = || run_as_callback(|| uninterrupted(copy));
            let panicked = |message| Err(Error::CallbackPanicked { message });
            let is_due = earlier.and_then(|()| carrier.check_gpu());
            match is_due.and_then(|()| made().unwrap_or_else(panicked)) {
                Ok(()) => carrier.succeed(),
                Err(error) => carrier.abandon(&error),
            }
            carrier.outcome()
        };
        let follows = Some(after).filter(|it| it.epoch().is_some() || it.is_finished());
        let job = Self::of_copy(gpu, &[carried], Pending::new(copy, follows, true))?;
        let own = job.clone();
        LONG_COPIES.add(
            slice::from_ref(after),
            |_| false,
            move |outcome| own.make_host_copy(outcome),
        )?;
        gpu.activity().add_job(&job.completion());
        Ok(job.completion())
    }

    fn of_copy(gpu: &Agent, work: &[Completion], pending: Pending) -> Result<Arc<Self>> {
        let job = Self::on_host(gpu.instance(), NAME.into(), Prerequisites::for_host(work))?;
        Ok(Arc::new(Self { host_copy: Some(Mutex::new(Some(pending)).into()), ..job }))
    }

    /// Has the reactor see to an unhurried copy, for a caller that does not wait for the job itself.
    pub(in crate::sync) fn hurry(&self) {
        let is_first_call = self.with_pending(|slot| {
            let pending = slot.as_mut().filter(|pending| pending.unhurried.is_some())?;
            Some(!mem::replace(&mut pending.has_woken_reactor, true))
        });
        if is_first_call == Some(true) {
            reactor::hurry();
        }
    }

    /// Waits for the copy's turn, and makes it if this thread may. A fault of the earlier work is left
    /// for the job to report.
    pub(super) fn help(&self, wait: Wait) -> Result<()> {
        let has_time_for = |pending: &&Pending| !(pending.is_long && wait.has_deadline());
        let follows = self.with_pending(|slot| slot.as_ref().filter(has_time_for)?.follows.clone());
        // Once the process exits, only the library's threads may still copy.
        match follows.map(|work| work.wait(wait).and_then(|()| process::check())) {
            None => {}
            Some(
                outcome @ (Ok(()) | Err(Error::Failed { .. } | Error::CallbackPanicked { .. })),
            ) => self.make_host_copy(outcome),
            Some(Err(error)) => {
                self.hurry();
                return Err(error);
            }
        }
        Ok(())
    }

    /// Ends the job, unless another thread has come first. `earlier` is how the earlier work ended.
    fn make_host_copy(&self, earlier: Result<()>) {
        let Some(Pending { copy, .. }) = self.with_pending(Option::take) else { return };
        let outcome = copy(ignoring_panic(earlier));
        self.end_on_host(outcome.err().as_ref().and_then(JobFailure::inherited));
    }

    fn with_pending<T>(&self, access: impl FnOnce(&mut Option<Pending>) -> Option<T>) -> Option<T> {
        access(&mut lock(self.host_copy.as_deref()?))
    }
}

impl Pending {
    fn new(
        copy: impl FnOnce(Result<()>) -> Result<()> + Send + 'static,
        follows: Option<&Completion>,
        is_long: bool,
    ) -> Self {
        let (copy, follows) = (Box::new(copy), follows.cloned());
        Self { copy, follows, is_long, unhurried: None, has_woken_reactor: false }
    }
}

impl Completion {
    /// Whether the work is a copy by the host.
    pub(in crate::sync) fn is_host_copy(&self) -> bool {
        matches!(&self.0, Work::Job(job) if job.host_copy.is_some())
    }
}

impl Error {
    /// Holds a wait's fault back until some `copies` by the host have ended, because the caller may
    /// then free their memory. If time runs out first, the result is that error.
    pub(crate) fn once_ended<'a>(
        self,
        copies: impl IntoIterator<Item = &'a Completion>,
        wait: Wait,
    ) -> Self {
        let Self::Failed { .. } = self else { return self };
        copies.into_iter().try_for_each(|copy| copy.end().wait(wait)).err().unwrap_or(self)
    }
}
