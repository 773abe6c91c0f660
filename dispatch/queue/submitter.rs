//! The state that each queue handle or stream has to itself: its latest work and its timeout.

use std::sync::Arc;
use std::time::Duration;

use crate::hsa::process;
use crate::sync::{Completion, Obstacle, Producer, Timeline};

/// Stands for all work on the hardware queue, whoever submitted it.
const EVERY_EPOCH: u64 = u64::MAX;
/// Stands for no work on the hardware queue.
const NO_EPOCH: u64 = 0;

pub(super) struct Submitter {
    /// The epoch that holds its latest submission.
    epoch: u64,
    /// Its latest copy, callback or cooperative launch. Valid only while `epoch` is [`NO_EPOCH`].
    elsewhere: Completion,
    pub(super) timeout: Option<Duration>,
}

impl Submitter {
    pub(super) fn new(timeout: Option<Duration>) -> Self {
        Self { epoch: NO_EPOCH, elsewhere: Completion::finished(), timeout }
    }

    /// A submitter whose work so far is everything on the hardware queue.
    #[inline]
    pub(super) fn of_whole_queue(timeout: Option<Duration>) -> Self {
        Self { epoch: EVERY_EPOCH, elsewhere: Completion::finished(), timeout }
    }

    /// Succeeds if the producer's next packet comes after the work so far.
    #[inline(always)]
    pub(super) fn enter(&self, producer: &mut Producer) -> Result<(), Obstacle> {
        if self.epoch < producer.open_epoch() { self.enter_epoch(producer) } else { Ok(()) }
    }

    #[cold]
    fn enter_epoch(&self, producer: &mut Producer) -> Result<(), Obstacle> {
        if self.epoch == NO_EPOCH {
            producer.require([self.elsewhere.clone()])?;
        }
        // A stream acquires at the start of its part of an epoch, as a queue does. The host may
        // have waited for the stream's last work, and then written to untracked memory.
        producer.acquire_at_system_scope();
        Ok(())
    }

    /// Notes that the work so far ends with the producer's last packet.
    #[inline(always)]
    pub(super) fn leave(&mut self, producer: &Producer) {
        self.epoch = producer.last_epoch();
    }

    /// Notes that the work so far ends with `work`, which is not on the hardware queue.
    pub(super) fn end_with(&mut self, work: Completion) {
        (self.epoch, self.elsewhere) = (NO_EPOCH, work);
    }

    /// The end of the work so far on `timeline`. The GPU is told to report it.
    pub(super) fn completion(&self, timeline: &Arc<Timeline>) -> Completion {
        let work = match self.epoch {
            _ if process::is_forked() => timeline.completion(NO_EPOCH),
            NO_EPOCH => self.elsewhere.clone(),
            EVERY_EPOCH => timeline.end_of_work(),
            epoch => timeline.completion(epoch),
        };
        work.close();
        work
    }
}
