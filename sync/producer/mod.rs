//! Turns checked launches into packets.
//!
//! **Threads.** The producer is behind its queue's lock, and nobody waits while holding that.
//! Submitters take it to launch; any other thread takes it only to close an epoch that it must wait
//! for.
//!
//! **Order.** A launch has the barrier bit and agent-scope fences, which is enough between kernels.
//! It acquires at system scope when it starts an epoch, or when someone else may have written what it
//! uses. It releases at system scope when it closes an epoch.
//!
//! **Back-pressure** is in [`epochs`], waiting for other queues and for copies in [`waits`], and
//! what follows a launch that prints in [`printing`].
//!
//! A *full* launch does all of the above, and most launches are [`quick`] ones that need not.

mod encoded;
mod epochs;
mod noted;
mod printing;
mod quick;
mod round_trips;
mod waits;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use hsa_aql::{Packet, Scope};

use self::epochs::Mark;
use self::noted::Noted;
pub(crate) use self::quick::NotQuick;
use self::round_trips::RoundTrips;
use super::kernargs::KernargRing;
use super::overlap::Overlap;
use super::{LaunchOptions, RawQueue};
use crate::dispatch::Arguments;
use crate::dispatch::hostcall::{Epilogue, Provided, Services};
use crate::dispatch::kernel::{Launch, QueueValues};
use crate::sync::{Activity, Completion, Stamp, Timeline, WorkSet};
use crate::{Error, Result};

/// Why nothing was submitted.
pub(super) enum Obstacle {
    /// The queue must first be made to wait for this work.
    Conflicts(WorkSet),
    Full(Full),
    Error(Box<Error>),
}

/// What will give room back.
pub(super) enum Full {
    /// The end of this epoch.
    Until(Completion),
    /// No epoch is left to. Hardware may report free slots late.
    ReadIndex,
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Error(Box::new(error))
    }
}

/// When the GPU is told of a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doorbell {
    Now,
    /// At the next ring. Closing an epoch always rings, so no wait can miss the packet.
    Later,
}

pub(super) struct Producer {
    /// First, so that the queue is destroyed before the memory and the signals that it uses.
    queue: RawQueue,
    kernargs: KernargRing,
    timeline: Arc<Timeline>,
    activity: Arc<Activity>,
    values: QueueValues,
    stamp: Stamp,
    /// How far quick launches may go.
    quick_end: Mark,
    /// The least acquire fence of the next launch.
    acquire: Scope,
    /// Whether anything is waiting for the open epoch.
    epoch_in_use: bool,
    epoch_has_launches: bool,
    /// Where the open epoch began.
    epoch_start: Mark,
    /// The ends of the closed epochs that are not known to have finished, oldest first.
    unfinished: VecDeque<Mark>,
    finished_packets: u64,
    /// The work elsewhere that the packets so far wait for.
    awaited: WorkSet,
    /// What keeps the signals of barrier packets, each with its epoch, oldest first.
    signals: VecDeque<(u64, Arc<dyn Send + Sync>)>,
    overlap: Overlap,
    noted: Noted,
    round_trips: RoundTrips,
    /// Kept for as long as the queue can run, which may be longer than its channel lives.
    _services: Arc<Services>,
}

impl Producer {
    pub(super) fn new(queue: RawQueue, slots: u32, services: Arc<Services>) -> Result<Self> {
        let gpu = queue.agent();
        let timeline = Timeline::new(gpu.instance(), slots, queue.shared_failure())?;
        let activity = gpu.activity();
        activity.add_timeline(&timeline);
        Ok(Self {
            kernargs: KernargRing::new(gpu, slots)?,
            values: queue.values(),
            stamp: timeline.stamp(gpu.raw()),
            quick_end: Mark { packets: 0, kernargs: 0 },
            acquire: Scope::System,
            epoch_in_use: false,
            epoch_has_launches: false,
            epoch_start: Mark { packets: queue.next_id(), kernargs: 0 },
            // Each epoch has a packet, so this never grows.
            unfinished: VecDeque::with_capacity(queue.capacity() as usize),
            finished_packets: queue.next_id(),
            awaited: WorkSet::default(),
            signals: VecDeque::new(),
            overlap: Overlap::default(),
            noted: Noted::NONE,
            round_trips: RoundTrips::default(),
            _services: services,
            timeline,
            activity,
            queue,
        })
    }

    pub(super) fn queue(&self) -> &RawQueue {
        &self.queue
    }

    pub(super) fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    pub(super) fn values(&self) -> QueueValues {
        self.values
    }

    pub(super) fn max_kernarg_size(&self) -> usize {
        self.kernargs.quarter()
    }

    pub(super) fn ring_doorbell(&mut self) {
        self.queue.ring_doorbell();
    }

    /// Submits a launch, or says what it must wait for.
    ///
    /// # Safety
    ///
    /// The kernel keeps to its module and its buffers, which this GPU reaches, and `options` suit
    /// it. Its arguments are supported, and within [`max_kernarg_size`](Self::max_kernarg_size).
    /// This queue's services have `provided` for it.
    pub(super) unsafe fn submit(
        &mut self,
        launch: &Launch<'_, impl Arguments>,
        provided: &Provided,
        options: LaunchOptions,
        doorbell: Doorbell,
    ) -> Result<(), Obstacle> {
        // If this fails half way, what it has recorded may still need its acquire.
        self.quick_end.packets = 0;
        let layout = launch.kernel().kernarg_layout();
        let epilogue = provided.epilogue(launch.kernel());
        let padding = self.make_room_for_launch(layout, epilogue.as_ref())?;
        self.record(launch)?;
        let timer = self.timer(&launch.kernel().info().name)?;

        self.note_kernel(launch.kernel().raw());
        self.kernargs.skip(padding);
        let values = provided.values(self.values);
        // SAFETY: `make_room` found the block free.
        let dispatch = unsafe { launch.write(self.kernargs.take(layout.size), &values) };
        let overlaps = options.is_independent && self.overlap.join(self.queue.next_id(), launch);
        let acquire = options.acquire.max(self.begin_launch(epilogue.as_ref()));
        let packet = options.packet(dispatch).acquire(acquire).barrier(!overlaps);
        // SAFETY: the open epoch keeps the code, the buffers and the arguments until it finishes.
        unsafe {
            if timer.is_some() || epilogue.is_some() {
                self.push(packet.completion(timer.unwrap_or(0)), doorbell);
                self.end_launch(epilogue, doorbell);
                self.close_if_full();
            } else if self.is_round_trip(options) || self.epoch_is_full() {
                self.close_with(packet);
            } else {
                self.push(packet, doorbell);
                self.allow_quick_launches();
            }
        }
        Ok(())
    }

    /// Notes that a launch is about to be pushed, and returns the least acquire fence that it
    /// needs.
    fn begin_launch(&mut self, epilogue: Option<&Epilogue>) -> Scope {
        self.epoch_has_launches = true;
        let least = mem::replace(&mut self.acquire, Scope::None);
        if epilogue.is_some() { Scope::System } else { least }
    }

    /// The signal that times the next packet, if the GPU is being traced.
    #[inline]
    fn timer(&self, kernel: &str) -> Result<Option<u64>> {
        let Some(trace) = self.activity.trace() else { return Ok(None) };
        let epoch = self.timeline.completion(self.timeline.open_epoch());
        Ok(Some(trace.dispatch(kernel, &self.timeline.to_string(), epoch)?.handle))
    }

    /// # Safety
    ///
    /// As for [`RawQueue::submit_unchecked`].
    #[inline(always)]
    unsafe fn push(&mut self, packet: Packet, doorbell: Doorbell) {
        // SAFETY: the caller's promise.
        unsafe {
            match doorbell {
                Doorbell::Now => self.queue.submit_unchecked(packet),
                Doorbell::Later => self.queue.publish_unchecked(packet),
            }
        }
    }
}
