//! Closes the timeline's epochs, and takes back the room of those that have finished.
//!
//! A launch closes its epoch when the epoch holds a quarter of either ring, so space comes back in
//! quarters. Unfinished packets never outnumber the slots, since a kernel may read its own packet.
//! Two slots are always kept, for a closing barrier and an event behind it, so neither ever waits.

use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::{Full, Noted, Obstacle, Producer};
use crate::Result;
use crate::dispatch::LaunchOptions;
use crate::dispatch::queue::kernargs::KernargLayout;
use crate::hsa::Signal;
use crate::sync::{CloseEpoch, Completion, Stamp};

const KEPT_SLOTS: u64 = 2;

/// A position in each ring.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) packets: u64,
    pub(super) kernargs: usize,
}

impl Producer {
    /// Finds room for up to an epoch's worth of `packets`, the slots kept behind them, and a block of
    /// arguments. Returns the padding before the block.
    #[inline]
    pub(super) fn make_room(
        &mut self,
        packets: u64,
        layout: KernargLayout,
    ) -> Result<usize, Obstacle> {
        // The GPU writes the timeline and the read index, so each look is a cache miss. They are
        // read only when what is known would not last to the end of the epoch.
        let wanted = self.slots_left_in_epoch() + packets;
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
    pub(in crate::dispatch::queue) fn slots_per_epoch(&self) -> u64 {
        self.queue.capacity() / 4
    }

    #[inline]
    pub(super) fn slots_left_in_epoch(&self) -> u64 {
        self.end_of_full_epoch().packets.saturating_sub(self.queue.next_id())
    }

    #[inline]
    pub(super) fn epoch_is_full(&self) -> bool {
        self.slots_left_in_epoch() == 0 || self.kernargs.head() >= self.end_of_full_epoch().kernargs
    }

    fn packets_in_epoch(&self) -> u64 {
        self.queue.next_id() - self.epoch_start.packets
    }

    /// Whether the launch that is about to be pushed should have its epoch to itself.
    pub(super) fn is_round_trip(&mut self, options: LaunchOptions) -> bool {
        let epoch = self.timeline.open_epoch();
        let is_alone = self.packets_in_epoch() == 0
            && !options.is_independent
            && self.round_trips.expects_wait(epoch, self.timeline.last_awaited());
        if is_alone {
            self.round_trips.note_lone(epoch);
        }
        is_alone
    }

    fn end_of_full_epoch(&self) -> Mark {
        let Mark { packets, kernargs } = self.epoch_start;
        Mark {
            packets: packets + self.slots_per_epoch(),
            kernargs: kernargs + self.kernargs.quarter(),
        }
    }

    #[inline]
    pub(super) fn allow_quick_launches(&mut self) {
        let full = self.end_of_full_epoch();
        self.quick_end = Mark {
            packets: full.packets.min(self.queue.next_id() + self.usable_slots()),
            kernargs: full.kernargs.min(self.kernargs.end_of_room()),
        };
    }

    /// The epoch that has the last work so far. It may still be open.
    #[inline]
    pub(in crate::dispatch::queue) fn last_epoch(&self) -> u64 {
        self.timeline.open_epoch() - u64::from(!self.epoch_in_use)
    }

    /// The stamp of the open epoch, if that has the last work so far.
    pub(in crate::dispatch::queue) fn stamp_if_in_use(&self) -> Stamp {
        if self.epoch_in_use { self.stamp } else { Stamp::NONE }
    }

    pub(super) fn close_if_full(&mut self) {
        if self.epoch_is_full() {
            self.close();
        }
    }

    /// Closes the open epoch if it is in use, and returns the end of all work so far.
    pub(in crate::dispatch::queue) fn close(&mut self) -> Completion {
        if self.epoch_in_use {
            if self.epoch_has_launches && self.packets_in_epoch() == 1 {
                self.round_trips.note_lone(self.timeline.open_epoch());
            }
            // SAFETY: the barrier refers to nothing, and there was room for it when the epoch was
            // used.
            unsafe { self.close_with(Packet::from(BarrierAnd::default()).acquire(Scope::None)) };
        }
        self.timeline.completion(self.last_epoch())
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
        self.epoch_start = Mark { packets: self.queue.next_id(), kernargs: self.kernargs.head() };
        self.unfinished.push_back(self.epoch_start);
        self.timeline.advance();
        self.stamp = self.timeline.stamp(self.queue.agent().raw());
        (self.epoch_in_use, self.epoch_has_launches) = (false, false);
        self.noted = Noted::NONE;
        // The host is about to write argument space that the GPU has read before. HIP fences here
        // too.
        self.acquire = Scope::System;
        // Whoever has been told to wait for this epoch may launch next.
        self.overlap.end();
        self.forget_passed_signals();
    }

    fn oldest_unfinished(&self) -> u64 {
        self.timeline.open_epoch() - self.unfinished.len() as u64
    }

    /// Takes back the space of finished epochs.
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

impl CloseEpoch for Producer {
    fn close_epoch(&mut self, epoch: u64) {
        if epoch == self.timeline.open_epoch() {
            self.close();
        }
    }

    /// A new one goes behind all work so far.
    fn event(&mut self, epoch: u64) -> Result<Arc<Signal>> {
        let failure = self.queue.shared_failure();
        if let Some(event) = failure.event_behind(epoch) {
            return Ok(event);
        }
        self.close();
        let event = Arc::new(Signal::gpu_only(self.queue.agent().instance(), 1)?);
        failure.watch(self.last_epoch(), event.clone());
        // The packet that closed the epoch has done the fencing.
        let packet = Packet::from(BarrierAnd::default()).acquire(Scope::None).release(Scope::None);
        // SAFETY: this is the one event behind the last epoch, which kept a slot for it. The queue
        // keeps the signal until it has fallen.
        unsafe { self.queue.submit_unchecked(packet.completion(event.raw().handle)) };
        Ok(event)
    }
}
