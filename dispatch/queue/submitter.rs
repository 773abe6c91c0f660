//! The state that each queue handle or stream has to itself: its latest work and its timeout.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::StreamOrder;
use super::channel::Locked;
use super::streams::StreamQueues;
use crate::hsa::{Label, lock, process};
use crate::sync::{Completion, Fault, Obstacle, Producer, Timeline};

/// Stands for all work on the hardware queue, whoever submitted it.
const EVERY_EPOCH: u64 = u64::MAX;
/// Stands for no work on the hardware queue.
const NO_EPOCH: u64 = 0;

pub(super) struct Submitter {
    /// The epoch that holds its latest submission.
    epoch: u64,
    /// The id after its latest packet. Its next packet comes after all lower ids.
    pub(super) packets_end: u64,
    /// It keeps to its hardware queue until this epoch has finished, as well as `epoch`.
    claim: u64,
    /// Whether nobody had seen `epoch` finish when the present call began.
    is_unobserved: bool,
    /// Its latest copy, callback or cooperative launch. Valid only while `epoch` is [`NO_EPOCH`].
    elsewhere: Completion,
    /// The ends of its copies by the host, oldest first.
    pub(super) host_copies: VecDeque<Completion>,
    pub(super) sharing: Sharing,
    pub(super) is_dataflow: bool,
    /// Set during a replay, whose packets were encoded for the present hardware queue.
    pub(super) must_stay: bool,
    /// The label that a stream takes from one hardware queue to the next.
    label: Mutex<Option<Label>>,
    pub(super) timeout: Option<Duration>,
}

/// Whether other submitters use the hardware queue.
pub(super) enum Sharing {
    /// None does, or this one stands for them all.
    None,
    /// Others do, and this one stays with them.
    Fixed,
    /// This one can move to another of these whenever it has no unfinished work.
    Among(Arc<StreamQueues>),
}

impl Submitter {
    #[inline]
    pub(super) fn new(sharing: Sharing, timeout: Option<Duration>) -> Self {
        Self {
            epoch: NO_EPOCH,
            packets_end: 0,
            claim: NO_EPOCH,
            is_unobserved: false,
            elsewhere: Completion::finished(),
            host_copies: VecDeque::new(),
            sharing,
            is_dataflow: false,
            must_stay: false,
            label: Mutex::new(None),
            timeout,
        }
    }

    /// A submitter whose work so far is everything on the hardware queue.
    #[inline]
    pub(super) fn of_whole_queue(timeout: Option<Duration>) -> Self {
        Self { epoch: EVERY_EPOCH, packets_end: u64::MAX, ..Self::new(Sharing::None, timeout) }
    }

    #[inline(always)]
    pub(super) fn order(&self) -> StreamOrder {
        StreamOrder { after: self.packets_end, is_dataflow: self.is_dataflow }
    }

    pub(super) fn set_label(&self, label: &Label) {
        *lock(&self.label) = Some(label.clone());
    }

    /// Succeeds if the producer's next packet comes after the work so far. If the call `can_move`,
    /// a stream with no work on a busy hardware queue fails.
    #[inline(always)]
    pub(super) fn enter(&mut self, locked: &mut Locked, can_move: bool) -> Result<(), Obstacle> {
        if self.epoch < locked.producer.open_epoch() {
            self.enter_epoch(locked, can_move)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn enter_epoch(&mut self, locked: &mut Locked, can_move: bool) -> Result<(), Obstacle> {
        if can_move {
            self.is_unobserved = !locked.producer.timeline().is_known_finished(self.epoch);
        }
        // Asking the GPU how far it is would be a cache miss.
        let may_share = !self.is_alone(locked) && !matches!(self.sharing, Sharing::None);
        if may_share && !self.has_work_on(locked.producer.timeline()) && !self.claim(locked) {
            if can_move && !self.must_stay && matches!(self.sharing, Sharing::Among(_)) {
                return Err(Obstacle::Occupied);
            }
            // What the hardware queue held before it was shared must not wait for later work.
            if !std::mem::replace(&mut locked.queue.is_shared, true) {
                locked.producer.close();
            }
            self.claim = locked.producer.last_epoch();
        }
        if self.epoch == NO_EPOCH {
            locked.producer.require([self.elsewhere.clone()])?;
        }
        // The host may have waited for the stream's last work, and then written to untracked memory.
        if !std::mem::take(&mut self.is_unobserved) {
            locked.producer.acquire_at_system_scope();
        }
        Ok(())
    }

    /// Whether the hardware queue's latest work is this submitter's, and nobody else has work there.
    pub(super) fn is_alone(&self, locked: &Locked) -> bool {
        self.epoch == locked.producer.last_epoch() && !locked.queue.is_shared
    }

    /// Takes the hardware queue if it is idle, so that other streams find it busy. The submitter
    /// has no unfinished work on any hardware queue. Returns whether it did.
    pub(super) fn claim(&mut self, locked: &mut Locked) -> bool {
        let Locked { producer, queue } = locked;
        if !producer.is_idle() {
            return false;
        }
        producer.use_epoch();
        self.forget_hardware_queue();
        (self.claim, queue.is_shared) = (producer.open_epoch(), false);
        if let Sharing::Among(queues) = &self.sharing {
            queue.set_label(self.label.get_mut().unwrap_or_else(PoisonError::into_inner).as_ref());
            queues.note_open_epoch();
        }
        true
    }

    /// Forgets its epochs, which have finished, and may be another timeline's from now on.
    pub(super) fn forget_hardware_queue(&mut self) {
        if self.epoch != NO_EPOCH {
            self.end_with(Completion::finished());
        }
        (self.claim, self.packets_end, self.is_unobserved) = (NO_EPOCH, 0, false);
    }

    /// Lets a stream whose submission was refused look for another hardware queue.
    pub(super) fn give_up_claim(&mut self) {
        (self.claim, self.is_unobserved) = (NO_EPOCH, false);
    }

    /// Whether it must keep to the hardware queue of `timeline`, its present one.
    #[inline]
    pub(super) fn has_work_on(&self, timeline: &Timeline) -> bool {
        // A claim on a failed queue is void. If work was lost there, its fault comes by `elsewhere`.
        let last =
            if timeline.failure().is_some() { self.epoch } else { self.epoch.max(self.claim) };
        !timeline.has_finished(last)
    }

    /// Whether its latest work is in the open epoch of `timeline`, its present one.
    #[inline]
    pub(super) fn is_in_open_epoch(&self, timeline: &Timeline) -> bool {
        self.epoch == timeline.open_epoch()
    }

    /// Notes that the work so far ends with the producer's last packet.
    #[inline(always)]
    pub(super) fn leave(&mut self, producer: &mut Producer) {
        self.packets_end = producer.next_id();
        producer.note_submitter();
        if self.epoch != producer.last_epoch() {
            self.note_epoch(producer.last_epoch());
        }
    }

    #[cold]
    fn note_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
        if let Sharing::Among(queues) = &self.sharing {
            queues.note_open_epoch();
        }
    }

    /// Notes that the work so far ends with `work`, which is not on the hardware queue.
    pub(super) fn end_with(&mut self, work: Completion) {
        self.is_unobserved = false;
        (self.claim, self.epoch, self.elsewhere) = (self.claim.max(self.epoch), NO_EPOCH, work);
    }

    pub(super) fn add_host_copy(&mut self, copy: &Completion) {
        while self.host_copies.pop_front_if(|end| end.is_finished()).is_some() {}
        self.host_copies.push_back(copy.end());
    }

    /// The fault that has ended its latest work, if that work ran elsewhere.
    pub(super) fn fault_elsewhere(&self) -> Option<&Fault> {
        (self.epoch == NO_EPOCH).then(|| self.elsewhere.fault_of_job())?
    }

    /// The end of the work so far on `timeline`. The GPU is told to report it.
    pub(super) fn completion(&self, timeline: &Arc<Timeline>) -> Completion {
        let work = self.work_so_far(timeline);
        work.close();
        work
    }

    /// Like [`completion`](Self::completion), but the work's epoch may be left open.
    pub(super) fn work_so_far(&self, timeline: &Arc<Timeline>) -> Completion {
        match self.epoch {
            _ if process::is_forked() => timeline.completion(NO_EPOCH),
            NO_EPOCH => self.elsewhere.clone(),
            EVERY_EPOCH => timeline.end_of_work(),
            epoch => timeline.completion(epoch),
        }
    }
}
