//! Holds a cooperative launch back until the work before it has finished.
//!
//! Other work waits on the device, in barrier packets. That will not do here, because a packet
//! cannot be taken back. If the earlier work failed, either the kernel would run on results that
//! were never written, or its barrier would block the process's one cooperative queue for good,
//! and HIP's transfers with it. So the cooperative queue gets only launches that can start at once.

use std::sync::Arc;

use hsa_aql::Packet;

use super::CooperativeQueue;
use crate::dispatch::hostcall::{Caller, Epilogue};
use crate::sync::{Job, Join, WorkSet};
use crate::{Error, Result};

/// An encoded launch that waits only for earlier work.
pub(super) struct Pending {
    pub(super) cooperative: Arc<CooperativeQueue>,
    pub(super) job: Arc<Job>,
    pub(super) packets: Vec<Packet>,
    pub(super) epilogue: Option<Epilogue>,
    /// The queue that the launch was given to, if the kernel can call the host.
    pub(super) caller: Option<Caller>,
    /// The job's signal.
    pub(super) done: u64,
}

/// Watches the part of `earlier` that has not finished. Fails if some is known to have failed.
pub(super) fn join(earlier: &WorkSet) -> Result<Join> {
    let mut unfinished = Vec::new();
    for work in earlier.iter() {
        match work.poll() {
            Ok(false) => unfinished.push(work.clone()),
            Ok(true) | Err(Error::CallbackPanicked { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Join::of(&unfinished)
}

impl Pending {
    /// Submits the launch when the `earlier` work has finished, or ends it with that work's error.
    ///
    /// # Safety
    ///
    /// The packets are valid to run after that work, and all that they refer to outlives the job.
    pub(super) unsafe fn submit_after(self, earlier: Join) {
        earlier.then(move |outcome| match outcome {
            // SAFETY: the caller's promise. A callback that has panicked has finished all the same.
            Ok(()) | Err(Error::CallbackPanicked { .. }) => unsafe {
                self.cooperative.clone().submit(|| self.into_packets())
            },
            Err(error) => self.job.abandon(&error),
        });
    }

    /// The packets, of which the last ends the job.
    fn into_packets(self) -> Vec<Packet> {
        let Self { cooperative, job, mut packets, epilogue, caller, done } = self;
        caller.into_iter().for_each(|queue| cooperative.callers.add(job.clone(), queue));
        packets.extend(epilogue.into_iter().flat_map(Epilogue::commit));
        packets.last_mut().into_iter().for_each(|last| *last = last.completion(done));
        packets
    }
}
