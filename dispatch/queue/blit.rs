//! Puts blits on hardware queues: a stream's own, the one of their prerequisite, or the GPU's.

use std::sync::Arc;
use std::time::Duration;

use super::channel::{Channel, Locked};
use super::submitter::Submitter;
use super::{Launch, Queue, QueueOptions, StreamOrder};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::copy::{Blit, Transfer};
use crate::hsa::{Label, Wait};
use crate::sync::{Completion, Doorbell, Obstacle, WorkSet};

/// Each of its blits has a signal, and most of those take an interrupt event.
const BLIT_QUEUE_SLOTS: u32 = 256;

impl Channel {
    /// `earlier` is as for [`Producer::record_all`](crate::sync::Producer::record_all).
    #[inline(always)]
    fn attempt_blit(
        &self,
        locked: &mut Locked,
        blit: &Blit<'_>,
        (transfer, doorbell): (&Transfer, Doorbell),
        order: StreamOrder,
        earlier: &mut Option<WorkSet>,
    ) -> Result<(), Obstacle> {
        let (kernel, grid, options) = (blit.kernel, blit.grid, transfer.options());
        assert!(kernel.ready_on() == self.gpu.raw().handle);
        let launch = Launch { kernel, grid, options, doorbell, transfer: Some(transfer) };
        // SAFETY: the kernel suits this queue and needs no service. A blit touches only the bytes
        // that it was checked for, which its buffers or its job keep.
        unsafe { self.attempt_launch(locked, launch, order, blit, None, earlier) }?;
        if transfer.closes {
            let work = locked.producer.end_of_work();
            let with_atomics = blit.blocks().filter(|(block, _)| block.has_atomics());
            with_atomics.for_each(|(block, _)| block.usage.note_blit(&work));
        }
        Ok(())
    }

    /// Submits a blit that need not wait for other queues, as the last packet of its epoch.
    fn attempt_alone(&self, locked: &mut Locked, blit: &Blit<'_>) -> Result<Completion, Obstacle> {
        let transfer = &Transfer { closes: true, ..blit.transfer };
        let nothing = &mut Some(WorkSet::default());
        if let Some(chunk) = blit.chunk() {
            locked.producer.make_room(1)?;
            locked.producer.record_blind_write(&chunk.usage);
        }
        let order = StreamOrder { after: u64::MAX, is_dataflow: false };
        self.attempt_blit(locked, blit, (transfer, Doorbell::Now), order, nothing)?;
        Ok(self.timeline.completion(locked.producer.last_epoch()))
    }
}

impl Queue {
    /// Submits a blit of this queue's GPU, as a launch. Debug mode does not wait for it. It is
    /// compiled into each kind of blit, for that kind's arguments and grid.
    #[inline(always)]
    pub(super) fn submit_blit(&mut self, blit: &Blit<'_>, doorbell: Doorbell) -> Result<()> {
        let (Self { channel, submitter, .. }, how) = (&mut *self, (&blit.transfer, doorbell));
        let order = submitter.order();
        let at_once = channel.try_submit(
            submitter,
            true,
            #[inline(always)]
            |locked| channel.attempt_blit(locked, blit, how, order, &mut None),
        );
        match at_once.is_ok() {
            true => Ok(()),
            false => self.choose_and_submit_blit(blit, doorbell),
        }
    }

    #[cold]
    fn choose_and_submit_blit(&mut self, blit: &Blit<'_>, doorbell: Doorbell) -> Result<()> {
        let how = (&blit.transfer, doorbell);
        self.on_best_hardware_queue(|Self { channel, submitter, .. }| {
            let (order, mut earlier) = (submitter.order(), Some(blit.conflicts().collect()));
            channel.submit(submitter, true, |locked| {
                channel.attempt_blit(locked, blit, how, order, &mut earlier)
            })
        })
    }
}

/// Submits `blit` right behind `producer`, whose results are all that it waits for. Returns `None`
/// unless that is the latest epoch of a queue which can take the blit at once.
pub(crate) fn submit_behind(producer: &Completion, blit: &Blit<'_>) -> Option<Completion> {
    let (channel, epoch) = producer.queue::<Channel>()?;
    if blit.kernel.module().agent() != &channel.gpu {
        return None;
    }
    let attempt = |locked: &mut Locked| match locked.producer.last_epoch() == epoch {
        true => channel.attempt_alone(locked, blit),
        false => Err(Obstacle::Occupied),
    };
    channel.try_submit(&mut Submitter::of_whole_queue(None), false, attempt).ok()
}

/// A hardware queue that takes only blits which can start at once.
pub(crate) struct BlitQueue(Arc<Channel>);

impl BlitQueue {
    pub(crate) fn new(gpu: &Agent) -> Result<Self> {
        let options = QueueOptions::new().slots(BLIT_QUEUE_SLOTS).never_in_debug_mode();
        let channel = Channel::new(gpu, &options, Some(Duration::ZERO))?;
        channel.locked.lock().queue.set_label(Some(&Label::new("copies")));
        Ok(Self(channel))
    }

    pub(crate) fn has(&self, work: &Completion) -> bool {
        self.0.timeline.has(work)
    }

    /// Without a `wait`, a full queue is an error.
    pub(crate) fn submit(&self, blit: &Blit<'_>, wait: Option<Wait>) -> Result<Completion> {
        let (channel, submitter) = (&self.0, &mut Submitter::of_whole_queue(None));
        channel.submit_by(submitter, wait.is_some(), wait, |it| channel.attempt_alone(it, blit))
    }
}
