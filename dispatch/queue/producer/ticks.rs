//! Closes the timeline's ticks, and takes back the room of those that have finished.
//!
//! A launch closes its tick when the tick holds a quarter of either ring, so space comes back in
//! quarters. Unfinished packets never outnumber the slots, since a kernel may read its own packet.
//! Two slots are always kept, for a closing barrier and a marker behind it, so neither ever waits.

use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::{Full, Noted, Obstacle, Producer};
use crate::Result;
use crate::dispatch::LaunchOptions;
use crate::dispatch::queue::kernargs::KernargLayout;
use crate::hsa::Signal;
use crate::sync::{CloseTick, Completion, Stamp};

const KEPT_SLOTS: u64 = 2;

/// A position in each ring.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) packets: u64,
    pub(super) kernargs: usize,
}

impl Producer {
    /// Finds room for up to a tick's worth of `packets`, the slots kept behind them, and a block of
    /// arguments. Returns the padding before the block.
    #[inline]
    pub(super) fn make_room(
        &mut self,
        packets: u64,
        layout: KernargLayout,
    ) -> Result<usize, Obstacle> {
        // The GPU writes the timeline and the read index, so each look is a cache miss. They are
        // read only when what is known would not last to the end of the tick.
        let wanted = self.slots_left_in_tick() + packets;
        self.queue.has_room((wanted + KEPT_SLOTS) as u32);
        if self.usable_slots() < wanted || self.kernargs.padding_for(layout).is_none() {
            self.reclaim();
        }
        match self.kernargs.padding_for(layout) {
            Some(padding) if self.usable_slots() >= packets => return Ok(padding),
            _ if self.unfinished.is_empty() => drop(self.close()),
            _ => {}
        }
        Err(Obstacle::Full(match self.unfinished.is_empty() {
            true => Full::ReadIndex,
            false => Full::Until(self.timeline.completion(self.oldest_unfinished())),
        }))
    }

    /// The free slots, less those that are kept.
    #[inline]
    pub(super) fn usable_slots(&self) -> u64 {
        let free_of_work = self.finished_packets + self.queue.capacity() - self.queue.next_id();
        free_of_work.min(self.queue.known_room()).saturating_sub(KEPT_SLOTS)
    }

    #[inline]
    pub(in crate::dispatch::queue) fn slots_per_tick(&self) -> u64 {
        self.queue.capacity() / 4
    }

    #[inline]
    pub(super) fn slots_left_in_tick(&self) -> u64 {
        self.end_of_full_tick().packets.saturating_sub(self.queue.next_id())
    }

    #[inline]
    pub(super) fn tick_is_full(&self) -> bool {
        self.slots_left_in_tick() == 0 || self.kernargs.head() >= self.end_of_full_tick().kernargs
    }

    fn packets_in_tick(&self) -> u64 {
        self.queue.next_id() - self.tick_start.packets
    }

    /// Whether the launch that is about to be pushed should have its tick to itself.
    pub(super) fn is_round_trip(&mut self, options: LaunchOptions) -> bool {
        let tick = self.timeline.open_tick();
        let is_alone = self.packets_in_tick() == 0
            && !options.is_independent
            && self.round_trips.expects_wait(tick, self.timeline.last_awaited());
        if is_alone {
            self.round_trips.note_lone(tick);
        }
        is_alone
    }

    fn end_of_full_tick(&self) -> Mark {
        let Mark { packets, kernargs } = self.tick_start;
        Mark {
            packets: packets + self.slots_per_tick(),
            kernargs: kernargs + self.kernargs.quarter(),
        }
    }

    #[inline]
    pub(super) fn allow_quick_launches(&mut self) {
        let full = self.end_of_full_tick();
        self.quick_end = Mark {
            packets: full.packets.min(self.queue.next_id() + self.usable_slots()),
            kernargs: full.kernargs.min(self.kernargs.end_of_room()),
        };
    }

    /// The tick that has the last work so far. It may still be open.
    #[inline]
    pub(in crate::dispatch::queue) fn last_tick(&self) -> u64 {
        self.timeline.open_tick() - u64::from(!self.tick_in_use)
    }

    /// The stamp of the open tick, if that has the last work so far.
    pub(in crate::dispatch::queue) fn stamp_if_in_use(&self) -> Stamp {
        if self.tick_in_use { self.stamp } else { Stamp::NONE }
    }

    pub(super) fn close_if_full(&mut self) {
        if self.tick_is_full() {
            self.close();
        }
    }

    /// Closes the open tick if it is in use, and returns the end of all work so far.
    pub(in crate::dispatch::queue) fn close(&mut self) -> Completion {
        if self.tick_in_use {
            if self.tick_has_launches && self.packets_in_tick() == 1 {
                self.round_trips.note_lone(self.timeline.open_tick());
            }
            // SAFETY: the barrier refers to nothing, and there was room for it when the tick was
            // used.
            unsafe { self.close_with(Packet::from(BarrierAnd::default()).acquire(Scope::None)) };
        }
        self.timeline.completion(self.last_tick())
    }

    /// # Safety
    ///
    /// As for [`RawQueue::submit_unchecked`](crate::RawQueue::submit_unchecked).
    pub(super) unsafe fn close_with(&mut self, packet: Packet) {
        let signal = self.timeline.signal().handle;
        self.timeline.end_launches();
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
        (self.tick_in_use, self.tick_has_launches) = (false, false);
        self.noted = Noted::NONE;
        // The host is about to write argument space that the GPU has read before. HIP fences here
        // too.
        self.acquire = Scope::System;
        // Whoever has been told to wait for this tick may launch next.
        self.overlap.end();
        self.forget_passed_signals();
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
}

impl CloseTick for Producer {
    fn close_tick(&mut self, tick: u64) {
        if tick == self.timeline.open_tick() {
            self.close();
        }
    }

    /// A new one goes behind all work so far.
    fn marker(&mut self, tick: u64) -> Result<Arc<Signal>> {
        let failure = self.queue.shared_failure();
        if let Some(marker) = failure.marker_behind(tick) {
            return Ok(marker);
        }
        self.close();
        let marker = Arc::new(Signal::gpu_only(self.queue.agent().instance(), 1)?);
        failure.watch(self.last_tick(), marker.clone());
        // The packet that closed the tick has done the fencing.
        let packet = Packet::from(BarrierAnd::default()).acquire(Scope::None).release(Scope::None);
        // SAFETY: this is the one marker behind the last tick, which kept a slot for it. The queue
        // keeps the signal until it has fallen.
        unsafe { self.queue.submit_unchecked(packet.completion(marker.raw().handle)) };
        Ok(marker)
    }
}
