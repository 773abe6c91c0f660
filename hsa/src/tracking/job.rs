//! Work that ROCr runs for us on queues of its own, such as a copy.
//!
//! A job has a signal to itself, which falls from 1 to 0. It gives that up once it is seen to end,
//! so the buffers that remember it hold none of the process's interrupt events.
//!
//! It waits on the device for other jobs' signals and for queues' markers. A queue that fails
//! lowers its markers, so the job still runs. It then counts as failed, for that queue's reason.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use hsa_sys::hsa_signal_t;

use super::completion::Work;
use super::{Completion, Prerequisites};
use crate::{Condition, Error, Instance, Order, Result, Signal, Status, Wait, lock};

/// One piece of work with a completion signal of its own.
pub struct Job {
    name: Arc<str>,
    /// `None` once `fault` is set.
    running: Mutex<Option<Arc<Running>>>,
    /// How it ended: well, or with the failure of what is named.
    fault: OnceLock<Option<(String, Status)>>,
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
        name: Arc<str>,
        after: Prerequisites,
        submit: impl FnOnce(&Prerequisites, hsa_signal_t) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let signal = Arc::new(Signal::new(instance, 1)?);
        submit(&after, signal.raw())?;
        let running = Mutex::new(Some(Arc::new(Running { signal, after })));
        Ok(Arc::new(Self { name, running, fault: OnceLock::new() }))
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
        self.wait_unless(wait, |_| Ok(()))
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.has_ended() && matches!(self.fault.get(), Some(None))
    }

    pub(super) fn wait(&self, wait: Wait) -> Result<()> {
        self.wait_unless(wait, Prerequisites::check)?;
        self.outcome()
    }

    fn wait_unless(&self, wait: Wait, check: fn(&Prerequisites) -> Result<()>) -> Result<()> {
        wait.run(&self.name, |slice| {
            if let Some(running) = self.running() {
                check(&running.after)?;
                running.signal.wait_once(Condition::Less(1), wait, slice);
            }
            Ok(self.has_ended().then_some(()))
        })
    }

    /// Looks at the signal, and settles the outcome if it has fallen.
    pub(super) fn running(&self) -> Option<Arc<Running>> {
        if self.fault.get().is_some() {
            return None;
        }
        let mut slot = lock(&self.running);
        let running = slot.as_ref()?;
        let value = running.signal.load(Order::Acquire);
        if value > 0 {
            return Some(running.clone());
        }
        // A marker follows its tick, so only a failure lowers it first.
        let fault = match running.after.unfinished_ticks().next() {
            Some((queue, _)) => Some((queue.to_string(), queue.failure().unwrap_or(Status::ERROR))),
            None => (value < 0).then(|| (self.name.to_string(), Status::ERROR)),
        };
        self.fault.get_or_init(|| fault);
        *slot = None;
        None
    }

    pub(super) fn outcome(&self) -> Result<()> {
        match self.fault.get() {
            Some(Some((subject, status))) => {
                Err(Error::Failed { subject: subject.clone(), status: *status })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("name", &self.name).finish_non_exhaustive()
    }
}
