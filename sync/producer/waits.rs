//! Makes the queue wait for other queues and copies, and tell other runtimes, by barrier packets.
//!
//! Getting their signals takes other queues' locks, so the producer only reports what it lacks. Its
//! caller unlocks it, makes a [`Dependency`], and comes back with that.
//!
//! A packet waits only for work that was submitted before it. So waits form no cycle, however many
//! streams share a queue. For another runtime's work, the caller sees to that.

use std::slice;
use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::{Doorbell, Obstacle, Producer};
use crate::dispatch::footprint::Footprint;
use crate::dispatch::kernel::Resource;
use crate::dispatch::queue::kernargs::KernargLayout;
use crate::hsa::Signal;
use crate::sync::{Completion, Dependency, Recorded, WorkSet};

impl Producer {
    /// Succeeds if the next packet follows all of `work`.
    pub(in crate::dispatch::queue) fn require(&self, work: &[Completion]) -> Result<(), Obstacle> {
        let mut missing = WorkSet::default();
        missing.extend(work.iter().filter(|work| !self.follows(work)).cloned());
        if missing.is_empty() { Ok(()) } else { Err(Obstacle::Conflicts(missing)) }
    }

    /// Makes the next launch see what has been written elsewhere, also to untracked memory.
    pub(in crate::dispatch::queue) fn acquire_widely(&mut self) {
        (self.acquire, self.quick_end.packets) = (Scope::System, 0);
    }

    fn follows(&self, work: &Completion) -> bool {
        self.timeline.has(work) || self.awaited.implies(work)
    }

    /// Makes the open epoch end after `job`, and records there what the job uses. So the failure of
    /// this queue spoils what the job writes.
    pub(in crate::dispatch::queue) fn stand_for(
        &mut self,
        job: &Completion,
        uses: &impl Footprint,
    ) -> Result<(), Obstacle> {
        self.require(slice::from_ref(job))?;
        self.acquire_widely();
        self.make_room(1, KernargLayout::NONE)?;
        self.record(uses)
    }

    /// Records all uses in the open epoch. There must be room for a packet.
    pub(super) fn record(&mut self, work: &impl Footprint) -> Result<(), Obstacle> {
        work.try_each_resource(|used| self.record_one(used)).map_err(|()| {
            let mut missing = WorkSet::default();
            work.for_each_resource(|Resource { uses, access, .. }| {
                missing.extend(uses.conflicts(access).into_iter().filter(|it| !self.follows(it)));
            });
            Obstacle::Conflicts(missing)
        })
    }

    fn record_one(&mut self, Resource { uses, access, .. }: Resource<'_>) -> Result<(), ()> {
        if !uses.covers(self.stamp, access) {
            match uses.record(&self.timeline, &self.awaited, self.stamp, access) {
                Recorded::Blocked => return Err(()),
                Recorded::First => self.acquire = Scope::System,
                Recorded::Again => {}
            }
            self.epoch_in_use = true;
        }
        Ok(())
    }

    /// Submits the packets of `dependency`, which stands for `work` and fits an epoch.
    pub(in crate::dispatch::queue) fn wait_for(
        &mut self,
        dependency: Arc<Dependency>,
        work: Vec<Completion>,
    ) -> Result<(), Obstacle> {
        // Earlier launches are then reported without this wait, and do not share in its failure.
        if self.epoch_has_launches {
            self.close();
        }
        self.make_room(dependency.packets().count() as u64, KernargLayout::NONE)?;
        dependency.arm(&self.timeline)?;
        for dependencies in dependency.packets() {
            // The launch that follows starts an epoch, and so acquires.
            let packet = Packet::from(BarrierAnd { dependencies });
            // SAFETY: there is room, and the signals are kept until the epoch has finished.
            unsafe { self.push(packet.acquire(Scope::None).release(Scope::None), Doorbell::Later) };
            self.epoch_in_use = true;
        }
        self.signals.push_back((self.last_epoch(), dependency));
        self.awaited.extend(work);
        Ok(())
    }

    /// Lowers `signal` by 1 after the packets so far.
    pub(in crate::dispatch::queue) fn signal(
        &mut self,
        signal: &Arc<Signal>,
    ) -> Result<(), Obstacle> {
        self.make_room(1, KernargLayout::NONE)?;
        let packet =
            Packet::from(BarrierAnd::default()).acquire(Scope::None).release(Scope::System);
        // SAFETY: there is room, and the signal is kept until the epoch has finished.
        unsafe { self.push(packet.completion(signal.raw().handle), Doorbell::Later) };
        self.epoch_in_use = true;
        self.signals.push_back((self.last_epoch(), signal.clone()));
        self.close();
        Ok(())
    }

    /// They may hold some of the process's few interrupt events.
    pub(super) fn forget_passed_signals(&mut self) {
        while self.signals.pop_front_if(|(epoch, _)| *epoch <= self.timeline.finished()).is_some() {
        }
    }
}
