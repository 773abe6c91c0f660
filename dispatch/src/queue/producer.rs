//! Turns checked launches into packets, and closes the timeline's ticks.
//!
//! **Threads.** The producer is behind its queue's mutex, and never waits while that is held. The
//! owner takes it to launch; any other thread takes it only to close a tick that it must wait for.
//!
//! **Order.** Every packet has the barrier bit. A launch has agent-scope fences, which is enough between
//! kernels. It acquires at system scope when someone else may have written what it uses, and releases
//! at system scope when it closes a tick.
//!
//! **Back-pressure.** A launch closes its tick when the tick holds a quarter of either ring, so space
//! comes back in quarters. Unfinished packets never outnumber the slots, since a kernel may read its own
//! packet. One slot is always kept for a closing barrier, so closing never waits or fails.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use hsa_aql::{BarrierAnd, Packet, Scope};
use hsa_core::tracking::{Access, CloseTick, Recorded, Stamp, Timeline, Uses};
use hsa_core::{Completion, Result, lock};

use super::RawQueue;
use super::kernargs::{KernargRing, Place};
use crate::Kernel;
use crate::kernel::{Launch, QueueValues};

/// A launch, and the barrier that may have to close its tick.
const SLOTS_PER_LAUNCH: u32 = 2;

/// How far both rings had been filled when a tick closed.
#[derive(Clone, Copy)]
struct Mark {
    packets: u64,
    kernargs: usize,
}

pub(super) struct Producer {
    /// First, so that the queue is destroyed before the memory and the signal that it uses.
    queue: RawQueue,
    kernargs: KernargRing,
    timeline: Arc<Timeline>,
    values: QueueValues,
    stamp: Stamp,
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
        Ok(Self {
            kernargs: KernargRing::new(gpu, slots)?,
            values: queue.values(),
            stamp: timeline.stamp(gpu.raw()),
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

    /// A place for `kernel`'s arguments, if both rings are known to have room and the queue is well.
    #[inline(always)]
    pub(super) fn room_for(&mut self, kernel: &Kernel) -> Option<Place> {
        let unfinished = self.queue.next_id() - self.finished_packets;
        let has_slots = unfinished + u64::from(SLOTS_PER_LAUNCH) <= self.queue.capacity()
            && self.queue.has_room(SLOTS_PER_LAUNCH);
        (has_slots && self.queue.failure().is_none())
            .then(|| self.kernargs.find(kernel.kernarg_layout()))?
    }

    /// Whether this access is already recorded in the open tick.
    #[inline(always)]
    pub(super) fn covers(&self, uses: &Uses, access: Access) -> bool {
        uses.covers(self.stamp, access)
    }

    /// Records an access in the open tick, or returns the work that must finish first.
    /// [`room_for`](Self::room_for) must just have succeeded, so that the tick can be closed.
    pub(super) fn record(&mut self, uses: &Uses, access: Access) -> Result<(), Completion> {
        if self.covers(uses, access) {
            return Ok(());
        }
        match uses.record(&self.timeline, Some(self.stamp), access) {
            Recorded::Blocked(conflict) => return Err(conflict),
            Recorded::First => self.acquire = Scope::System,
            Recorded::Again => {}
        }
        self.tick_in_use = true;
        Ok(())
    }

    /// Submits a launch.
    ///
    /// # Safety
    ///
    /// Since the mutex was taken, `place` has come from [`room_for`](Self::room_for) this kernel, and
    /// the open tick covers the launch's module and buffers. The kernel keeps to those.
    #[inline(always)]
    pub(super) unsafe fn submit(&mut self, launch: &Launch<'_>, place: Place) {
        // SAFETY: the place is free, and has the kernel's layout.
        let dispatch = unsafe { launch.write(self.kernargs.take(place), &self.values) };
        let packet = Packet::from(dispatch).acquire(self.acquire);
        self.acquire = Scope::Agent;
        let tick_is_full = self.queue.next_id() - self.tick_start.packets
            >= self.queue.capacity() / 4
            || self.kernargs.head() - self.tick_start.kernargs >= self.kernargs.quarter();
        // SAFETY: the tick keeps the code, the buffers and the arguments until it finishes.
        unsafe {
            if tick_is_full {
                self.close_with(packet)
            } else {
                self.push(packet.release(Scope::Agent))
            }
        }
    }

    /// Closes the open tick if it is in use, and returns the end of all work so far.
    pub(super) fn close(&mut self) -> Completion {
        if self.tick_in_use {
            // SAFETY: this barrier refers to nothing, and there was room for it when the tick was used.
            unsafe { self.close_with(Packet::from(BarrierAnd::default()).acquire(Scope::None)) };
        }
        self.timeline.completion(self.timeline.open_tick() - 1)
    }

    /// Takes back the space of finished ticks. Returns the next tick that will give some, if any.
    pub(super) fn reclaim(&mut self) -> Option<Completion> {
        let finished = self.timeline.finished();
        loop {
            let oldest = self.timeline.open_tick() - self.unfinished.len() as u64;
            let end = *self.unfinished.front()?;
            if oldest > finished {
                return Some(self.timeline.completion(oldest));
            }
            self.unfinished.pop_front();
            self.finished_packets = end.packets;
            self.kernargs.release(end.kernargs);
        }
    }

    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[inline(never)]
    unsafe fn close_with(&mut self, packet: Packet) {
        let packet =
            packet.barrier(true).release(Scope::System).completion(self.timeline.signal().handle);
        // SAFETY: the caller's promise. The signal outlives the queue.
        unsafe { self.push(packet) };
        self.tick_start = Mark { packets: self.queue.next_id(), kernargs: self.kernargs.head() };
        self.unfinished.push_back(self.tick_start);
        self.timeline.advance();
        self.stamp = self.timeline.stamp(self.queue.agent().raw());
        self.tick_in_use = false;
    }

    /// # Safety
    ///
    /// As for [`RawQueue::push`], and the ring has room.
    #[inline(always)]
    unsafe fn push(&mut self, packet: Packet) {
        // SAFETY: the caller's promise.
        let pushed = unsafe { self.queue.push(packet) };
        debug_assert!(pushed.is_ok(), "`room_for` keeps a slot for this packet");
        self.queue.ring_doorbell();
    }
}

/// A producer that other threads can reach.
pub(super) struct Shared(pub(super) Mutex<Producer>);

impl CloseTick for Shared {
    fn close(&self, tick: u64) {
        let mut producer = lock(&self.0);
        if tick == producer.timeline.open_tick() {
            producer.close();
        }
    }
}
