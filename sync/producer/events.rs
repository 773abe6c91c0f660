//! Leaves events behind epochs, for copies and other queues to wait for.
//!
//! An event's packet can go only behind the latest work. For an earlier epoch the host must lower
//! the event, which takes a thread's wake-up. A pipeline would pay that in each round, so a queue
//! whose earlier epochs are in demand leaves events as it closes its epochs.

use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::{Doorbell, Producer};
use crate::Result;
use crate::hsa::Signal;
use crate::sync::Completion;

/// How many events a queue leaves unasked, after one that follows an earlier epoch was asked for.
const EVENTS_ON_TRUST: u8 = 4;

#[derive(Default)]
pub(super) struct Events {
    /// The epoch that the latest event follows.
    last_followed: u64,
    expected: u8,
}

impl Producer {
    /// A signal that the GPU lowers from 1 to 0 right after `epoch`. `None` if there is none, and
    /// it is too late for one.
    pub(crate) fn event_behind(&mut self, epoch: u64) -> Result<Option<Arc<Signal>>> {
        if epoch < self.last_epoch {
            self.events.expected = EVENTS_ON_TRUST;
        } else if !self.is_halted {
            self.close();
            self.leave_event()?;
        }
        Ok(self.timeline.failure_state().event_behind(epoch))
    }

    /// Closes the open epoch, and leaves an event if `work` is the unfinished end of this queue.
    pub(crate) fn mark(&mut self, work: &Completion) {
        let last = self.close();
        if work.position() == last.position() && !last.is_finished() && !self.is_halted {
            // Without the event, the host does its work.
            let _ = self.leave_event();
        }
    }

    /// Call this right after a barrier packet has closed an epoch.
    pub(super) fn leave_event_if_expected(&mut self) {
        if self.events.expected > 0 {
            self.events.expected -= 1;
            // Without the event, the host does its work.
            let _ = self.leave_event();
        }
    }

    /// The last epoch is closed.
    fn leave_event(&mut self) -> Result<()> {
        if self.events.last_followed == self.last_epoch {
            return Ok(());
        }
        let event = Arc::new(Signal::gpu_only(self.timeline.instance(), 1)?);
        self.events.last_followed = self.last_epoch;
        self.timeline.failure_state().watch(self.last_epoch, event.clone());
        // The packet that closed the epoch has done the fencing.
        let packet = Packet::from(BarrierAnd::default()).acquire(Scope::None).release(Scope::None);
        // SAFETY: this is the one event behind the last epoch, which kept a slot for it. The queue
        // keeps the signal until it has fallen.
        unsafe { self.push(packet.completion(event.raw().handle), false, Doorbell::Now) };
        Ok(())
    }
}
