//! The CPU's half of a copy in a stream's order.
//!
//! The reactor makes the copy when its turn comes. But a download is mostly followed by a wait, and
//! the way through the reactor's threads takes several times as long as the waiter's own. So a copy
//! that follows only an epoch is *unhurried*: a thread that waits for it makes it, and the reactor
//! is woken only if something else needs it.

use std::mem;
use std::sync::{Arc, Mutex};

use super::{Job, JobFailure};
use crate::agents::Agent;
use crate::hsa::{Wait, lock};
use crate::sync::reactor::{self, Watch};
use crate::sync::{Completion, Join, Prerequisites, WorkSet};
use crate::{Error, Result};

/// A copy that no thread has begun. `None` once one has.
pub(super) type HostCopy = Mutex<Option<Pending>>;

pub(super) struct Pending {
    copy: Box<dyn FnOnce() + Send>,
    /// For an unhurried copy: the epoch that it follows, and the reactor's watch on that epoch.
    unhurried: Option<(Completion, Watch)>,
    has_woken_reactor: bool,
}

impl Job {
    /// Runs `copy` once all of `work` has succeeded. It must be short.
    pub(crate) fn copy_on_host(
        gpu: &Agent,
        work: &[Completion],
        copy: impl FnOnce() + Send + 'static,
    ) -> Result<Completion> {
        let mut after = Prerequisites::default();
        work.iter().for_each(|work| after.add_for_host(work));
        let pending = Pending { copy: Box::new(copy), unhurried: None, has_woken_reactor: false };
        let job = Arc::new(Self {
            host_copy: Some(Mutex::new(Some(pending)).into()),
            ..Self::on_host(gpu.instance(), "a copy by the host".into(), after)?
        });
        let own = job.clone();
        let make = move |outcome| own.make_host_copy(outcome);
        let unfinished = WorkSet::from_iter(work.iter().cloned());
        match unfinished.only().filter(|it| it.epoch().is_some()) {
            Some(epoch) => {
                epoch.close();
                let watch = reactor::watch_unhurried(epoch, Box::new(make))?;
                job.with_pending(|slot| {
                    slot.as_mut().map(|pending| pending.unhurried = Some((epoch.clone(), watch)))
                });
            }
            None => Join::of(&Vec::from_iter(unfinished.iter().cloned()))?.then(make),
        }
        gpu.activity().add_job(&job.completion());
        Ok(job.completion())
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

    /// Waits for the turn of an unhurried copy, and makes it. A fault of the earlier work is left
    /// for the job to report.
    pub(super) fn help(&self, wait: Wait) -> Result<()> {
        let epoch = self.with_pending(|slot| Some(slot.as_ref()?.unhurried.as_ref()?.0.clone()));
        match epoch.map(|epoch| epoch.wait(wait)) {
            None => {}
            Some(outcome @ (Ok(()) | Err(Error::Failed { .. }))) => self.make_host_copy(outcome),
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
        let failure = earlier.as_ref().err().and_then(JobFailure::inherited);
        if failure.is_none() {
            copy();
        }
        self.end_on_host(failure);
    }

    fn with_pending<T>(&self, access: impl FnOnce(&mut Option<Pending>) -> Option<T>) -> Option<T> {
        access(&mut lock(self.host_copy.as_deref()?))
    }
}
