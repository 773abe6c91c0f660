//! Holds a cooperative launch back until the work before it has finished.
//!
//! Other work waits on the device, in barrier packets. That will not do here, because a packet
//! cannot be taken back. If the earlier work failed, either the kernel would run on results that
//! were never written, or its barrier would block the process's one cooperative queue for good,
//! and HIP's transfers with it. So the cooperative queue gets only launches that can start at once.

use std::sync::Arc;

use hsa_aql::Packet;
use hsa_sys::hsa_signal_t;

use crate::dispatch::Kernel;
use crate::hsa::Signal;
use crate::pools::Buffer;
use crate::sync::{Job, Join, WorkSet};
use crate::{Error, Result};

/// A launch that waits only for earlier work, and for its turn.
pub(super) struct Pending {
    pub(super) job: Arc<Job>,
    /// The job's signal.
    pub(super) done: Arc<Signal>,
    pub(super) encoded: Encoded,
}

/// The packets of a launch, and what they refer to. They fence at system scope, since the work
/// before and after them is on other queues.
pub(super) struct Encoded {
    pub(super) kernel: Kernel,
    /// The kernel's dispatch comes last.
    pub(super) packets: Vec<Packet>,
    /// It starts with the grid's record, and is written when the launch's queue is known.
    pub(super) memory: Buffer<u8>,
    /// What `memory` is to hold.
    pub(super) bytes: Vec<u8>,
    /// Where the kernel's arguments start in `bytes`. They lack the values of their queue.
    pub(super) arguments: usize,
}

impl Pending {
    /// Ends the launch with `error`. It never runs.
    pub(super) fn abandon(self, error: &Error) {
        let job = self.job.clone();
        // Whoever sees the job end may expect its kernel and its memory to have been dropped.
        drop(self);
        job.abandon(error);
    }
}

impl Encoded {
    /// Has the kernel's times written to `timer`.
    pub(super) fn time_by(&mut self, timer: hsa_signal_t) {
        self.packets.last_mut().into_iter().for_each(|last| *last = last.completion(timer.handle));
    }
}

pub(super) fn join(earlier: &WorkSet) -> Result<Join> {
    // The launch stands for this work, so it must outlast even a copy that is bound to fail.
    Join::of(&Vec::from_iter(earlier.iter().flat_map(|work| [work.clone(), work.end()])))
}
