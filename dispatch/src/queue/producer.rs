//! Turns checked launches into packets, and closes the timeline's ticks.
//!
//! **Threads.** The producer is behind its queue's [`BiasedMutex`], and nobody waits while holding
//! that. The owner takes it to launch; any other thread takes it only to close a tick that it must
//! wait for.
//!
//! **Order.** Every packet has the barrier bit. A launch has agent-scope fences, which is enough
//! between kernels. It acquires at system scope when it starts a tick, or when someone else may
//! have written what it uses. It releases at system scope when it closes a tick.
//!
//! **Back-pressure.** A launch closes its tick when the tick holds a quarter of either ring, so
//! space comes back in quarters. Unfinished packets never outnumber the slots, since a kernel may
//! read its own packet. Two slots are always kept, for a closing barrier and a marker behind it,
//! so neither ever waits.
//!
//! **Quick and full launches.** A full launch does all of the above. It then works out how far both
//! rings can fill before any of it is needed again, and the quick launches up to there only write
//! their packets.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet, Scope};
use hsa_core::tracking::{Access, CloseTick, Recorded, Stamp, Timeline, Uses};
use hsa_core::{Completion, Result, Signal};

use super::RawQueue;
use super::biased::BiasedMutex;
use super::kernargs::{KernargLayout, KernargRing};
use crate::Arguments;
use crate::kernel::{Launch, QueueValues};

/// The barrier that may have to close a launch's tick, and a marker.
const KEPT_SLOTS: u64 = 2;
const SLOTS_PER_LAUNCH: u64 = 1 + KEPT_SLOTS;

/// A position in each ring.
#[derive(Clone, Copy)]
struct Mark {
    packets: u64,
    kernargs: usize,
}

/// What a launch must wait for.
pub(super) enum Obstacle {
    Work(Completion),
    /// No closed tick is left to give room back. Hardware may report free slots late.
    ReadIndex,
}

pub(super) struct Producer {
    /// First, so that the queue is destroyed before the memory and the signal that it uses.
    queue: RawQueue,
    kernargs: KernargRing,
    timeline: Arc<Timeline>,
    values: QueueValues,
    stamp: Stamp,
    /// How far quick launches may go.
    quick_end: Mark,
    /// The acquire fence of the next launch.
    acquire: Scope,
    /// Whether any resource is waiting for the open tick.
    tick_in_use: bool,
    /// Where the open tick began.
    tick_start: Mark,
    /// The ends of the closed ticks that are not known to have finished, oldest first.
    unfinished: VecDeque<Mark>,
    finished_packets: u64,
}

impl Producer {
    pub(super) fn new(queue: RawQueue, slots: u32) -> Result<Self> {
        let gpu = queue.agent();
        let timeline = Timeline::new(gpu.instance(), queue.to_string(), queue.shared_failure())?;
        gpu.instance().activity(gpu.raw()).add_timeline(&timeline);
        Ok(Self {
            kernargs: KernargRing::new(gpu, slots)?,
            values: queue.values(),
            stamp: timeline.stamp(gpu.raw()),
            quick_end: Mark { packets: 0, kernargs: 0 },
            acquire: Scope::System,
            tick_in_use: false,
            tick_start: Mark { packets: queue.next_id(), kernargs: 0 },
            // Each tick has a packet, so this never grows.
            unfinished: VecDeque::with_capacity(queue.capacity() as usize),
            finished_packets: queue.next_id(),
            timeline,
            queue,
        })
    }

    pub(super) fn queue(&self) -> &RawQueue {
        &self.queue
    }

    pub(super) fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    pub(super) fn max_kernarg_size(&self) -> usize {
        self.kernargs.quarter()
    }

    /// Submits a launch if that takes nothing but writing it, and says whether it did.
    ///
    /// # Safety
    ///
    /// The kernel keeps to its module and its buffers.
    #[inline(always)]
    pub(super) unsafe fn submit_quickly(&mut self, launch: &Launch<'_, impl Arguments>) -> bool {
        let (size, stamp) = (launch.kernel().quick_size(), self.stamp);
        let is_quick = self.queue.next_id() < self.quick_end.packets
            && self.kernargs.head() + size <= self.quick_end.kernargs
            && launch
                .try_each_resource(
                    #[inline(always)]
                    |used| used.uses.covers(stamp, used.access).then_some(()).ok_or(()),
                )
                .is_ok();
        if is_quick {
            // SAFETY: both rings have room up to `quick_end`. The open tick keeps the code, the
            // buffers and the arguments until it finishes.
            unsafe {
                let dispatch = launch.write(self.kernargs.take(size), &self.values);
                self.queue.submit_unchecked(
                    Packet::from(dispatch).acquire(Scope::Agent).release(Scope::Agent),
                );
            }
        }
        is_quick
    }

    /// Submits a launch, or says what it must wait for.
    ///
    /// # Safety
    ///
    /// The kernel keeps to its module and its buffers, which this GPU reaches. Its arguments are
    /// supported, and within [`max_kernarg_size`](Self::max_kernarg_size).
    pub(super) unsafe fn submit(
        &mut self,
        launch: &Launch<'_, impl Arguments>,
    ) -> Result<(), Obstacle> {
        // If this fails half way, what it has recorded may still need its acquire.
        self.quick_end.packets = 0;
        let layout = launch.kernel().kernarg_layout();
        let padding = self.make_room(layout)?;
        launch
            .try_each_resource(|used| self.record(used.uses, used.access))
            .map_err(Obstacle::Work)?;

        self.kernargs.skip(padding);
        // SAFETY: `make_room` found the block free.
        let dispatch = unsafe { launch.write(self.kernargs.take(layout.size), &self.values) };
        let packet = Packet::from(dispatch).acquire(mem::replace(&mut self.acquire, Scope::Agent));
        let full = self.end_of_full_tick();
        // SAFETY: the open tick keeps the code, the buffers and the arguments until it finishes.
        unsafe {
            if self.queue.next_id() >= full.packets || self.kernargs.head() >= full.kernargs {
                self.close_with(packet);
            } else {
                self.queue.submit_unchecked(packet.release(Scope::Agent));
                self.allow_quick_launches(full);
            }
        }
        Ok(())
    }

    /// Finds room in both rings for a launch and the slots kept behind it. Returns the padding
    /// before its arguments.
    pub(super) fn make_room(&mut self, layout: KernargLayout) -> Result<usize, Obstacle> {
        // The GPU writes the timeline and the read index, so each look is a cache miss. They are
        // read only when what is known would not last to the end of the tick.
        let for_tick = self.end_of_full_tick().packets - self.queue.next_id() + SLOTS_PER_LAUNCH;
        self.queue.has_room(for_tick as u32);
        if self.free_slots() < for_tick || self.kernargs.padding_for(layout).is_none() {
            self.reclaim();
        }
        match self.kernargs.padding_for(layout) {
            Some(padding) if self.free_slots() >= SLOTS_PER_LAUNCH => Ok(padding),
            _ if self.unfinished.is_empty() => Err(Obstacle::ReadIndex),
            _ => Err(Obstacle::Work(self.timeline.completion(self.oldest_unfinished()))),
        }
    }

    fn free_slots(&self) -> u64 {
        self.slots_free_of_work().min(self.queue.known_room())
    }

    fn slots_free_of_work(&self) -> u64 {
        self.finished_packets + self.queue.capacity() - self.queue.next_id()
    }

    fn end_of_full_tick(&self) -> Mark {
        let Mark { packets, kernargs } = self.tick_start;
        Mark {
            packets: packets + self.queue.capacity() / 4,
            kernargs: kernargs + self.kernargs.quarter(),
        }
    }

    fn allow_quick_launches(&mut self, full: Mark) {
        let slots = self.free_slots() - KEPT_SLOTS;
        self.quick_end = Mark {
            packets: full.packets.min(self.queue.next_id() + slots),
            kernargs: full.kernargs.min(self.kernargs.end_of_room()),
        };
    }

    /// Records an access in the open tick, or returns the work that must finish first.
    fn record(&mut self, uses: &Uses, access: Access) -> Result<(), Completion> {
        if uses.covers(self.stamp, access) {
            return Ok(());
        }
        match uses.record(&self.timeline, self.stamp, access) {
            Recorded::Blocked(conflict) => return Err(conflict),
            Recorded::First => self.acquire = Scope::System,
            Recorded::Again => {}
        }
        self.tick_in_use = true;
        Ok(())
    }

    /// Closes the open tick if it is in use, and returns the end of all work so far.
    pub(super) fn close(&mut self) -> Completion {
        if self.tick_in_use {
            // SAFETY: the barrier refers to nothing, and there was room for it when the tick was
            // used.
            unsafe { self.close_with(Packet::from(BarrierAnd::default()).acquire(Scope::None)) };
        }
        self.timeline.completion(self.timeline.open_tick() - 1)
    }

    /// Like [`close`](Self::close), and lets copies wait for that work without any that follows.
    pub(super) fn close_and_mark(&mut self) -> Completion {
        let work = self.close();
        if !work.is_finished() {
            // Without it, a copy only waits for longer.
            let _ = self.marker(self.timeline.open_tick() - 1);
        }
        work
    }

    /// A signal that falls to 0 after `tick` has finished. A new one goes behind all work so far.
    fn marker(&mut self, tick: u64) -> Result<Arc<Signal>> {
        let failure = self.queue.shared_failure();
        if let Some(marker) = failure.marker_behind(tick) {
            return Ok(marker);
        }
        self.close();
        let marker = Arc::new(Signal::gpu_only(self.queue.agent().instance(), 1)?);
        failure.watch(self.timeline.open_tick() - 1, marker.clone());
        // The packet that closed the tick has done the fencing.
        let packet = Packet::from(BarrierAnd::default()).acquire(Scope::None).release(Scope::None);
        // SAFETY: this is the one marker behind the last tick, which kept a slot for it. The queue
        // keeps the signal until it has fallen.
        unsafe { self.queue.submit_unchecked(packet.completion(marker.raw().handle)) };
        Ok(marker)
    }

    fn oldest_unfinished(&self) -> u64 {
        self.timeline.open_tick() - self.unfinished.len() as u64
    }

    /// Takes back the space of finished ticks.
    fn reclaim(&mut self) {
        let finished = self.timeline.finished();
        while self.oldest_unfinished() <= finished
            && let Some(end) = self.unfinished.pop_front()
        {
            self.finished_packets = end.packets;
            self.kernargs.release(end.kernargs);
        }
    }

    /// # Safety
    ///
    /// As for [`RawQueue::submit_unchecked`].
    unsafe fn close_with(&mut self, packet: Packet) {
        let signal = self.timeline.signal().handle;
        // SAFETY: the caller's promise. The signal outlives the queue.
        unsafe {
            self.queue
                .submit_unchecked(packet.barrier(true).release(Scope::System).completion(signal))
        };
        self.quick_end.packets = 0;
        self.tick_start = Mark { packets: self.queue.next_id(), kernargs: self.kernargs.head() };
        self.unfinished.push_back(self.tick_start);
        self.timeline.advance();
        self.stamp = self.timeline.stamp(self.queue.agent().raw());
        self.tick_in_use = false;
        // The host is about to write argument space that the GPU has read before. HIP fences here
        // too.
        self.acquire = Scope::System;
    }
}

impl CloseTick for BiasedMutex<Producer> {
    fn close(&self, tick: u64) {
        // SAFETY: a quick launch neither waits nor drops a resource, so it does not lead here.
        let mut producer = unsafe { self.lock() };
        if tick == producer.timeline.open_tick() {
            producer.close();
        }
    }

    fn marker(&self, tick: u64) -> Result<Arc<Signal>> {
        // SAFETY: a quick launch starts no copy, so it does not lead here.
        unsafe { self.lock() }.marker(tick)
    }
}
