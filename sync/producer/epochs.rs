//! Closes the timeline's epochs, and takes back the slots of those that have finished.
//!
//! A launch closes its epoch when the epoch holds a quarter of the ring, so slots come back in
//! quarters. Unfinished packets never outnumber the slots, since a kernel may read its own packet.
//! A slot and a signal are always kept for a closing barrier, so closing never waits or fails.

use std::ops::Range;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::{Doorbell, Producer};
use crate::Result;
use crate::sync::Completion;
use crate::sync::epoch_signals::EpochSignal;

const KEPT_SLOTS: u64 = 1;

/// A queue has no room, and this will give some back.
#[derive(Clone, Copy)]
pub(crate) enum Full {
    /// The end of this epoch, which is closed.
    Until(u64),
    /// Every epoch has finished, so only the read index can free the slots for so many packets.
    /// Hardware may advance the index late. Or else ROCr has no signal to give just now.
    ReadIndex(u64),
}

impl Producer {
    /// Finds slots for up to an epoch's worth of `packets`.
    #[inline(always)]
    pub(crate) fn make_room(&mut self, packets: u64) -> Result<(), Full> {
        if self.next_id() + packets <= self.room_end { Ok(()) } else { self.reclaim(packets) }
    }

    /// The GPU writes the timeline and the read index, so each look at them is a cache miss.
    #[cold]
    fn reclaim(&mut self, packets: u64) -> Result<(), Full> {
        if self.is_halted {
            // The wait ends with the queue's fault.
            return Err(Full::Until(self.open_epoch));
        }
        let finished = self.timeline.finished();
        while self.oldest_unfinished() <= finished
            && let Some(end) = self.unfinished.pop_front()
        {
            self.finished_packets = end;
        }
        let free_end = self.next_id() + self.ring.room();
        self.room_end = free_end.min(self.finished_packets + self.ring.capacity()) - KEPT_SLOTS;
        self.keep_closing_signal();
        if self.next_id() + packets <= self.room_end {
            return Ok(());
        }
        if self.unfinished.is_empty() {
            self.close();
        }
        match self.unfinished.is_empty() {
            true => Err(Full::ReadIndex(packets)),
            false => Err(Full::Until(self.oldest_unfinished())),
        }
    }

    fn oldest_unfinished(&self) -> u64 {
        self.open_epoch() - self.unfinished.len() as u64
    }

    /// How many packets fit both the open epoch and the room that has been found.
    pub(crate) fn room_in_epoch(&self) -> u64 {
        self.room_end.min(self.epoch_start + self.slots_per_epoch()).saturating_sub(self.next_id())
    }

    pub(crate) fn slots_per_epoch(&self) -> u64 {
        self.ring.capacity() / 4
    }

    /// The ids of the open epoch's packets.
    #[inline(always)]
    pub(crate) fn epoch_packets(&self) -> Range<u64> {
        self.epoch_start..self.next_id()
    }

    fn packets_in_epoch(&self) -> u64 {
        self.next_id() - self.epoch_start
    }

    #[inline(always)]
    pub(crate) fn open_epoch(&self) -> u64 {
        self.open_epoch
    }

    /// The epoch that holds this queue's latest submission. It may still be open.
    #[inline(always)]
    pub(crate) fn last_epoch(&self) -> u64 {
        self.last_epoch
    }

    /// Whether the launch that is about to be pushed should close its epoch: the epoch is full, or
    /// the host is expected to wait for this launch alone.
    #[inline(always)]
    pub(crate) fn is_last_launch(&mut self, is_independent: bool) -> bool {
        self.next_id() >= self.may_close_at && self.decide_on_closing(is_independent)
    }

    #[cold]
    fn decide_on_closing(&mut self, is_independent: bool) -> bool {
        self.may_close_at = self.epoch_start + self.slots_per_epoch();
        match self.packets_in_epoch() {
            0 if !is_independent => {
                self.round_trips.expects_wait(self.open_epoch, self.timeline.last_awaited())
            }
            packets => packets >= self.slots_per_epoch(),
        }
    }

    pub(crate) fn close_if_full(&mut self) {
        if self.packets_in_epoch() >= self.slots_per_epoch() {
            self.close();
        }
    }

    /// Closes `epoch` if it is still open.
    pub(crate) fn close_epoch(&mut self, epoch: u64) {
        if epoch == self.open_epoch() {
            self.close();
        }
    }

    /// Closes the open epoch if it is in use, and returns the end of all work so far.
    pub(crate) fn end_of_work(&mut self) -> Completion {
        self.close();
        self.timeline.completion(self.last_epoch())
    }

    /// Closes the open epoch if it is in use.
    pub(crate) fn close(&mut self) {
        if self.last_epoch == self.open_epoch {
            if self.has_epoch_launches && self.packets_in_epoch() == 1 {
                self.round_trips.note_lone(self.open_epoch());
            }
            let barrier = Packet::from(BarrierAnd::default()).acquire(Scope::None);
            // SAFETY: the barrier refers to nothing, and a slot has been kept for it.
            unsafe { self.push(barrier, true, Doorbell::Now) };
        }
    }

    /// Closes the open epoch. If that ends `work`, this makes an event of it and returns `true`.
    pub(crate) fn close_as_event(&mut self, work: &mut Completion) -> bool {
        let is_open = self.timeline.has(work) && work.position().1 == self.open_epoch;
        if is_open {
            work.1 = self.closing_signal.as_mut().map(EpochSignal::time);
        }
        self.close();
        is_open
    }

    /// Whether the queue is healthy, all its work has finished, and it has room for a packet.
    pub(crate) fn is_idle(&mut self) -> bool {
        self.last_epoch < self.open_epoch
            && self.timeline.has_finished(self.last_epoch)
            && self.timeline.failure().is_none()
            && self.make_room(1).is_ok()
    }

    /// Takes no more packets, since the caller is about to stop the hardware queue.
    pub(crate) fn halt(&mut self) {
        self.close();
        (self.is_halted, self.room_end) = (true, 0);
    }

    /// Returns the signal for the packet that is about to close the open epoch.
    #[cold]
    pub(super) fn end_epoch(&mut self) -> u64 {
        let closing = self.closing_signal.take().expect("an epoch is used only after it had room");
        let handle = closing.signal.raw().handle;
        self.closing_signal = self.timeline.advance(closing);
        handle
    }

    fn keep_closing_signal(&mut self) {
        if self.closing_signal.is_none() {
            self.closing_signal = self.timeline.take_signal().ok();
            if self.closing_signal.is_none() {
                self.room_end = 0;
            }
        }
    }

    #[cold]
    pub(super) fn open_next_epoch(&mut self) {
        (self.epoch_start, self.may_close_at) = (self.next_id(), self.next_id());
        self.unfinished.push_back(self.epoch_start);
        (self.last_epoch, self.open_epoch) = (self.open_epoch, self.timeline.open_epoch());
        self.open = self.owner.point(self.open_epoch);
        self.has_epoch_launches = false;
        self.keep_closing_signal();
        // The host is about to write argument space that the GPU has read before. HIP fences here
        // too.
        self.acquire_at_system_scope();
        // These signals may hold some of the process's few interrupt events.
        while self.signals.pop_front_if(|(epoch, _)| self.timeline.has_finished(*epoch)).is_some() {
        }
    }
}
