//! Fails the work of a GPU that is lost to a memory fault or a reset.
//!
//! At a memory fault, the driver stops all of the process's queues on that GPU, those of the copy
//! engines too, before it tells us. Nothing completes their signals, so the host fails the work
//! and lowers them for the sake of other GPUs.
//!
//! A reset stops the process on every GPU, unless the driver managed to reset just one queue.
//! Its event is the same in both cases. So all work fails, but may still be running, and the
//! host lowers no signal.

use std::sync::{Arc, Weak};

use super::fault::Unfinished;
use super::{Activity, Failure, Fault, push_pruning};
use crate::Result;
use crate::hsa::lock;

impl Activity {
    /// The memory fault or the reset that stopped the GPU, if there was one.
    #[inline]
    pub(crate) fn loss(&self) -> Option<&Fault> {
        self.loss.get()
    }

    /// Fails if the GPU is lost.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.loss.check()
    }

    /// The failure state of a new queue, which is set when the GPU is lost.
    pub(crate) fn add_queue(self: &Arc<Self>) -> Arc<Failure> {
        let failure = Arc::new(Failure::new(self.name.clone(), Arc::downgrade(self)));
        let mut queues = lock(&self.queues);
        push_pruning(&mut queues, Arc::downgrade(&failure), |known| known.strong_count() > 0);
        // The lock orders this against `lose`: one of the two fails the queue.
        self.loss().inspect(|&fault| failure.set(fault.clone()));
        failure
    }

    /// Whether a fault now could have come from our work.
    pub(crate) fn may_be_working(&self) -> bool {
        let Unfinished { kernels, copies } = self.unfinished();
        !kernels.is_empty()
            || copies > 0
            || self.live_queues().iter().any(|queue| queue.is_raw() && queue.get().is_none())
    }

    /// Fails all work on the GPU, and releases whatever waits for it.
    pub(crate) fn lose(&self, fault: &Fault) {
        self.loss.set(fault.clone());
        self.live_queues().iter().for_each(|queue| queue.set(fault.clone()));
        // Polling a job makes it notice the loss.
        self.jobs().iter().for_each(|job| _ = job.is_finished());
        self.loss.log();
    }

    fn live_queues(&self) -> Vec<Arc<Failure>> {
        lock(&self.queues).iter().filter_map(Weak::upgrade).collect()
    }
}
