//! Puts packets on a hardware queue, and divides them into the epochs of its timeline.
//!
//! **Threads.** The producer is behind its queue's lock, and nobody waits while holding that lock.
//! Submitters take it to launch. Any other thread takes it only to close an epoch.
//!
//! **Order.** A launch has the barrier bit and agent-scope fences, which is enough between kernels.
//! It acquires at system scope when it starts an epoch, or when someone else may have written what
//! it uses. It releases at system scope when it closes an epoch.
//!
//! Closing and back-pressure are in [`epochs`], and waiting for other work is in [`waits`].

mod epochs;
mod round_trips;
mod waits;

use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;

use hsa_aql::{Packet, Ring, Scope};
use hsa_sys::hsa_signal_t;

pub(crate) use self::epochs::Full;
use self::round_trips::RoundTrips;
use super::epoch_signals::EpochSignal;
use super::trace::TraceSink;
use super::usage::{Owner, Point};
use super::{
    Access, Activity, Completion, Failure, StandingReads, Timeline, Usage, WorkSet, registry,
};
use crate::agents::Agent;
use crate::hsa::{QueueRegisters, SpinLock, ThreadNumber, process};
use crate::{Error, Result};

/// Why nothing was submitted.
pub(crate) enum Obstacle {
    /// The queue must first be made to wait for this work, which may have finished meanwhile.
    Conflicts(WorkSet),
    Full(Full),
    /// The stream has no work here, and should look for an idle hardware queue.
    Occupied,
    Error(Box<Error>),
}

/// When the GPU is told of a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doorbell {
    Now,
    /// At the next ring. Closing an epoch always rings, so no wait can miss the packet.
    Later,
}

/// What a queue's lock guards: the producer, and the `queue` whose ring it fills.
pub(crate) struct ProducerWith<Q: ?Sized> {
    pub(crate) producer: Producer,
    pub(crate) queue: ManuallyDrop<Q>,
}

pub(crate) struct Producer {
    ring: Ring<QueueRegisters>,
    timeline: Arc<Timeline>,
    activity: Arc<Activity>,
    /// Copies of the timeline's identity and open epoch, which a launch needs for every buffer.
    owner: Owner,
    open: Point,
    /// The least acquire fence of the next launch.
    acquire: Scope,
    /// The least acquire fence of any launch on this GPU.
    least_acquire: Scope,
    open_epoch: u64,
    /// The last epoch that has a packet, or that a usage record names.
    last_epoch: u64,
    has_epoch_launches: bool,
    /// The id of the open epoch's first packet.
    epoch_start: u64,
    /// The first packet that may have to close the open epoch.
    may_close_at: u64,
    /// Packets with lower ids are known to have a slot.
    room_end: u64,
    /// The id after each closed epoch that is not known to have finished, oldest first.
    unfinished: VecDeque<u64>,
    /// Packets with lower ids are known to have finished.
    finished_packets: u64,
    /// The work elsewhere that the next packet already comes after.
    frontier: WorkSet,
    /// What keeps the signals of barrier packets alive, each with its epoch, oldest first.
    signals: VecDeque<(u64, Arc<dyn Send + Sync>)>,
    round_trips: RoundTrips,
    /// The signal for the packet that will close the open epoch. Without it there is no room.
    closing_signal: Option<EpochSignal>,
    /// The thread that submitted last, and the epoch of that submission.
    submitter: (ThreadNumber, u64),
    /// Whether the hardware queue has been stopped. Its doorbell may be another queue's by now.
    is_halted: bool,
}

impl<Q: Send + 'static> ProducerWith<Q> {
    /// `queue` keeps `ring` alive. It is a queue of `gpu`, whose errors go to `failure`.
    pub(crate) fn new(
        gpu: &Agent,
        ring: Ring<QueueRegisters>,
        failure: Arc<Failure>,
        queue: Q,
    ) -> Result<Arc<SpinLock<Self>>> {
        let (slots, start) = (ring.capacity() as u32 + 1, ring.next_id());
        let (timeline, activity) = (Timeline::new(gpu, slots, failure)?, gpu.activity());
        let producer = Producer {
            ring,
            owner: *timeline.owner(),
            open: timeline.owner().point(timeline.open_epoch()),
            timeline: timeline.clone(),
            activity: activity.clone(),
            acquire: Scope::System,
            least_acquire: if gpu.needs_system_acquire() { Scope::System } else { Scope::None },
            open_epoch: timeline.open_epoch(),
            last_epoch: timeline.open_epoch() - 1,
            has_epoch_launches: false,
            epoch_start: start,
            may_close_at: start,
            room_end: start,
            // Each epoch has a packet, so this never grows.
            unfinished: VecDeque::with_capacity(slots as usize),
            finished_packets: start,
            frontier: WorkSet::default(),
            signals: VecDeque::new(),
            round_trips: RoundTrips::default(),
            closing_signal: None,
            submitter: (ThreadNumber::NOBODY, 0),
            is_halted: false,
        };
        let this = Arc::new(SpinLock::new(Self { producer, queue: ManuallyDrop::new(queue) }));
        timeline.producer.get_or_init(|| Arc::<SpinLock<Self>>::downgrade(&this));
        activity.add_timeline(timeline);
        Ok(this)
    }
}

impl<Q: ?Sized> Drop for ProducerWith<Q> {
    fn drop(&mut self) {
        // SAFETY: nothing uses it again. It goes first, since its packets name the signals.
        unsafe { ManuallyDrop::drop(&mut self.queue) };
        if !process::leaks_on_drop() {
            self.producer.activity.remove_timeline(&self.producer.timeline);
            registry::remove(&self.producer.timeline);
        }
    }
}

impl Producer {
    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    #[inline(always)]
    pub(crate) fn next_id(&self) -> u64 {
        self.ring.next_id()
    }

    /// Notes that the calling thread has just submitted, so that it hears of the work's failure.
    #[inline(always)]
    pub(crate) fn note_submitter(&mut self) {
        if !self.submitter.0.is_current() {
            self.change_submitter();
        }
        self.submitter.1 = self.last_epoch;
    }

    #[cold]
    fn change_submitter(&mut self) {
        self.submitter.0 = ThreadNumber::current();
        self.timeline.change_submitter(self.submitter.0, self.submitter.1);
    }

    /// Whether this queue has nothing to wait for and nothing to acquire before `access`.
    #[inline(always)]
    pub(crate) fn has_permit(&self, usage: &Usage, access: Access) -> bool {
        usage.has_permit(&self.owner, access)
    }

    /// Notes that the open epoch makes a use for which this queue [has the
    /// permit](Self::has_permit). There must be room for a packet.
    #[inline(always)]
    pub(crate) fn record_permitted(&self, usage: &Usage, access: Access) {
        usage.record_permitted(&self.owner, self.open, access);
    }

    /// Call this before a use is recorded. Whoever finds the epoch in a usage record may wait for
    /// it, so it must be closed even if it gets no packet.
    #[inline(always)]
    pub(crate) fn use_epoch(&mut self) {
        self.last_epoch = self.open_epoch;
    }

    /// Records all of `uses`, or none if the queue must first wait for other work.
    ///
    /// That work is kept in `earlier`, for the call's next attempt. If each attempt looked anew, a
    /// thread that keeps launching a module would starve a call that writes the module's variable.
    pub(crate) fn record_all<'a>(
        &mut self,
        uses: impl Iterator<Item = (&'a Usage, Access)> + Clone,
        earlier: &mut Option<WorkSet>,
    ) -> Result<(), Obstacle> {
        let (owner, open) = (self.owner, self.open);
        if earlier.is_none() && uses.clone().all(|(usage, access)| usage.has_permit(&owner, access))
        {
            self.use_epoch();
            uses.for_each(|(usage, access)| usage.record_permitted(&owner, open, access));
            return Ok(());
        }
        let blocks =
            |(usage, access): (&Usage, _)| usage.blocks(&self.timeline, &self.frontier, access);
        if earlier.is_none() && uses.clone().any(blocks) {
            *earlier =
                Some(uses.clone().flat_map(|(usage, access)| usage.conflicts(access)).collect());
        }
        earlier.iter().try_for_each(|work| self.require(work.iter().cloned()))?;
        self.use_epoch();
        for (usage, access) in uses {
            if self.has_permit(usage, access) {
                self.record_permitted(usage, access);
            } else if !usage.record(&self.timeline, &self.frontier, access) {
                self.acquire_at_system_scope();
            }
        }
        Ok(())
    }

    /// Like [`record_all`](Self::record_all), for `uses` and also `reads`. `standing` is always given
    /// the same reads, and spares the look at each of them.
    pub(crate) fn record_replay<'a>(
        &mut self,
        uses: impl Iterator<Item = (&'a Usage, Access)> + Clone,
        (reads, standing): (impl ExactSizeIterator<Item = &'a Usage> + Clone, &mut StandingReads),
        earlier: &mut Option<WorkSet>,
    ) -> Result<(), Obstacle> {
        if standing.has_permit(&self.owner) {
            self.record_all(uses, earlier)?;
            standing.record_permitted(self.open);
        } else {
            self.record_all(uses.chain(reads.clone().map(|usage| (usage, Access::Read))), earlier)?;
            standing.renew(&self.owner, self.open, reads);
        }
        Ok(())
    }

    /// Records a write to memory that this queue will not read, and that needs no order with
    /// other work. The next launch needs no acquire for it. There must be room for a packet.
    pub(crate) fn record_blind_write(&mut self, usage: &Usage) {
        self.use_epoch();
        match self.has_permit(usage, Access::Write) {
            true => self.record_permitted(usage, Access::Write),
            false => _ = usage.record(&self.timeline, &self.frontier, Access::Write),
        }
    }

    /// Makes the next launch see what has been written elsewhere, also to untracked memory.
    #[inline(always)]
    pub(crate) fn acquire_at_system_scope(&mut self) {
        self.acquire = Scope::System;
    }

    #[inline(always)]
    pub(crate) fn is_traced(&self) -> bool {
        self.activity.is_traced()
    }

    /// The completion signal that times the next launch, or 0 unless the GPU is being traced. `take`
    /// gets it from the trace, given this queue and its open epoch.
    #[inline(always)]
    pub(crate) fn timer(
        &self,
        take: impl FnOnce(&TraceSink, &Timeline, Completion) -> Result<hsa_signal_t>,
    ) -> Result<u64, Obstacle> {
        if self.is_traced() { self.take_timer(take) } else { Ok(0) }
    }

    #[cold]
    fn take_timer(
        &self,
        take: impl FnOnce(&TraceSink, &Timeline, Completion) -> Result<hsa_signal_t>,
    ) -> Result<u64, Obstacle> {
        let Some(trace) = self.activity.trace() else { return Ok(0) };
        Ok(take(&trace, &self.timeline, self.timeline.completion(self.open_epoch()))?.handle)
    }

    /// Notes that the kernels with these `descriptors` are about to be pushed. Returns the least
    /// acquire fence that the first of them needs.
    #[inline(always)]
    pub(crate) fn begin_launches(&mut self, descriptors: &[u64]) -> Scope {
        self.timeline.journal.add_kernels(descriptors);
        self.has_epoch_launches = true;
        mem::replace(&mut self.acquire, self.least_acquire)
    }

    /// Adds `packet`, which the next doorbell publishes. If it `closes` the open epoch, it gets that
    /// epoch's signal.
    ///
    /// # Safety
    ///
    /// As for [`Ring::push`], and [`make_room`](Self::make_room) has found a slot for it.
    #[inline(always)]
    pub(crate) unsafe fn push(&mut self, mut packet: Packet, closes: bool, doorbell: Doorbell) {
        if closes {
            packet = packet.barrier(true).release(Scope::System).completion(self.end_epoch());
        }
        // SAFETY: the caller's promise. The timeline keeps the signal until it has fallen.
        unsafe { self.ring.stage_unchecked(packet) };
        if closes || doorbell == Doorbell::Now {
            self.ring.ring_doorbell();
        }
        if closes {
            self.open_next_epoch();
        }
    }

    /// Adds `packets`, and leaves the doorbell to the caller.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), for each of them.
    pub(crate) unsafe fn push_all(&mut self, packets: &[Packet]) {
        // SAFETY: the caller's promise.
        packets.iter().for_each(|&packet| _ = unsafe { self.ring.stage_unchecked(packet) });
    }

    /// # Safety
    ///
    /// As for [`Ring::read_back_before_publishing`].
    #[inline(always)]
    pub(crate) unsafe fn read_back_at_doorbell(&mut self, address: *mut u8, value: u8) {
        // SAFETY: the caller's promise.
        unsafe { self.ring.read_back_before_publishing(address, value) };
    }

    pub(crate) fn ring_doorbell(&mut self) {
        self.ring.ring_doorbell();
    }
}

impl From<Error> for Obstacle {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Error(Box::new(error))
    }
}

impl From<Full> for Obstacle {
    #[inline]
    fn from(full: Full) -> Self {
        Self::Full(full)
    }
}
