//! Holds a cooperative launch back until the work before it has finished.
//!
//! Other work waits on the device, in barrier packets. That will not do here, because a packet
//! cannot be taken back. If the earlier work failed, either the kernel would run on results that
//! were never written, or its barrier would block the process's one cooperative queue for good,
//! and HIP's transfers with it. So that queue gets only launches that can start at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use hsa_aql::Packet;
use hsa_core::tracking::Job;
use hsa_core::{Completion, Error, Result, lock};

use super::Lane;
use crate::hostcall::{Caller, Epilogue};

/// A launch that lacks only its place among the lane's others.
pub(super) struct Encoded {
    pub(super) packets: Vec<Packet>,
    pub(super) epilogue: Option<Epilogue>,
    /// The queue that it was given to, if the kernel can call the host.
    pub(super) caller: Option<Caller>,
    /// The job's signal.
    pub(super) done: u64,
}

pub(super) struct Pending {
    lane: Arc<Lane>,
    job: Arc<Job>,
    /// `None` once it has been submitted.
    launch: Mutex<Option<Encoded>>,
    /// The pieces of work that have not ended, and one for [`release`](Self::release).
    holds: AtomicUsize,
    failure: Mutex<Option<Error>>,
}

impl Pending {
    /// This fails if it is known that `earlier` never finishes.
    pub(super) fn new(
        lane: Arc<Lane>,
        job: Arc<Job>,
        launch: Encoded,
        earlier: &[Completion],
    ) -> Result<Arc<Self>> {
        let (holds, launch) = (AtomicUsize::new(1), Mutex::new(Some(launch)));
        let this = Arc::new(Self { lane, job, launch, holds, failure: Mutex::default() });
        for work in earlier {
            if !forgive(work.poll(), true)? {
                this.holds.fetch_add(1, Ordering::Relaxed);
                let pending = this.clone();
                work.when_ended(this.lane.gpu().instance(), move |outcome| {
                    if let Err(error) = forgive(outcome, ()) {
                        lock(&pending.failure).get_or_insert(error);
                    }
                    // SAFETY: this gives up the hold above, which is the last only if the caller
                    // of `new` has released its own.
                    unsafe { pending.release() };
                })?;
            }
        }
        Ok(this)
    }

    /// Gives up a hold. The last submits the launch, or ends it with what kept it from running.
    ///
    /// # Safety
    ///
    /// The caller of [`new`](Self::new) calls this once at most, when the packets are fit to run
    /// after the earlier work.
    pub(super) unsafe fn release(&self) {
        if self.holds.fetch_sub(1, Ordering::AcqRel) != 1 {
            return;
        }
        let failure = lock(&self.failure).take();
        match failure {
            Some(error) => self.job.abandon(&error),
            // SAFETY: the caller's promise, and the earlier work has finished.
            None => unsafe { self.lane.submit(|| self.take_place()) },
        }
    }

    /// The packets, of which the last ends the job.
    fn take_place(&self) -> Vec<Packet> {
        let Some(launch) = lock(&self.launch).take() else { return Vec::new() };
        let Encoded { mut packets, epilogue, caller, done } = launch;
        caller.into_iter().for_each(|queue| self.lane.callers.add(self.job.clone(), queue));
        packets.extend(epilogue.into_iter().flat_map(Epilogue::commit));
        packets.last_mut().into_iter().for_each(|last| *last = last.completion(done));
        packets
    }
}

/// A queue goes on after a callback that has panicked.
fn forgive<T>(outcome: Result<T>, otherwise: T) -> Result<T> {
    match outcome {
        Err(Error::CallbackPanicked { .. }) => Ok(otherwise),
        outcome => outcome,
    }
}
