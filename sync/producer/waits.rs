//! Makes the queue wait for other queues and copies, and tell other runtimes, by barrier packets.
//!
//! Getting the signals of other work takes other queues' locks, so the producer only reports what
//! it lacks. Its caller unlocks it, makes a [`Dependency`], and comes back with that.
//!
//! A packet waits only for work that was submitted before it. So waits form no cycle, however many
//! streams share a queue. For another runtime's work, the caller sees to that.

use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::{Doorbell, Obstacle, Producer};
use crate::hsa::Signal;
use crate::sync::{Completion, Dependency, WorkSet};

impl Producer {
    /// Succeeds if the next packet comes after all of `work`.
    pub(crate) fn require(
        &self,
        work: impl IntoIterator<Item = Completion>,
    ) -> Result<(), Obstacle> {
        let is_missing = |work: &_| !self.timeline.has(work) && !self.frontier.implies(work);
        let missing = WorkSet::from_iter(work.into_iter().filter(is_missing));
        if missing.is_empty() { Ok(()) } else { Err(Obstacle::Conflicts(missing)) }
    }

    /// Submits the packets of `dependency`, which stands for `work` and fits an epoch.
    pub(crate) fn wait_for(
        &mut self,
        dependency: Arc<Dependency>,
        work: Vec<Completion>,
    ) -> Result<(), Obstacle> {
        // Earlier launches are then reported without this wait, and do not share in its failure.
        if self.has_epoch_launches {
            self.close();
        }
        self.make_room(dependency.packets().count() as u64)?;
        dependency.arm(&self.timeline)?;
        for dependencies in dependency.packets() {
            // The launch that follows is the first of its epoch, and so acquires.
            let packet = Packet::from(BarrierAnd { dependencies });
            // SAFETY: there is room, and the signals are kept until the epoch has finished.
            unsafe {
                self.push(packet.acquire(Scope::None).release(Scope::None), false, Doorbell::Later)
            };
            self.use_epoch();
        }
        self.signals.push_back((self.last_epoch(), dependency));
        work.into_iter().for_each(|work| self.frontier.add(work));
        Ok(())
    }

    /// Lowers `signal` by 1 after the packets so far.
    pub(crate) fn signal(&mut self, signal: &Arc<Signal>) -> Result<(), Obstacle> {
        self.make_room(1)?;
        let packet =
            Packet::from(BarrierAnd::default()).acquire(Scope::None).release(Scope::System);
        // SAFETY: there is room, and the signal is kept until the epoch has finished.
        unsafe { self.push(packet.completion(signal.raw().handle), false, Doorbell::Later) };
        self.use_epoch();
        self.signals.push_back((self.last_epoch(), signal.clone()));
        self.close();
        Ok(())
    }
}
