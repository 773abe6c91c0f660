//! The uses of one range of memory: its slots, and a locked list for what has no slot.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use super::slots::{Access, Slots};
use crate::hsa::lock;
use crate::sync::completion::Work;
use crate::sync::{Completion, Timeline, WorkSet, registry};

#[derive(Debug)]
#[repr(C)]
pub(super) struct Record {
    pub(super) slots: Slots,
    spill: Mutex<Vec<Spilled>>,
}

/// A use by a job, or the last use by a queue whose slot another queue has.
#[derive(Debug)]
struct Spilled {
    work: Completion,
    /// What a job does. A queue counts as a reader here, since the slots have the last write.
    access: Access,
    /// For a queue: whether nobody else has written since.
    is_current: bool,
}

impl Spilled {
    fn is_of(&self, queue: Option<&Timeline>) -> bool {
        queue.is_some_and(|queue| queue.has(&self.work))
    }
}

pub(super) struct Locked<'a> {
    slots: &'a Slots,
    spill: MutexGuard<'a, Vec<Spilled>>,
}

/// How a queue's use relates to the uses that conflict with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// It comes after them all, and the queue gets a permit.
    Lasting,
    /// It comes after them all, but the queue must look again at its next use.
    Once,
    /// Another thread has recorded one during this call. The two calls have no order.
    Raced,
}

impl Record {
    /// It has room for a job and a queue, so that a launch does not allocate.
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { slots: Slots::default(), spill: Mutex::new(Vec::with_capacity(2)) })
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { slots: &self.slots, spill: lock(&self.spill) }
    }
}

impl Locked<'_> {
    /// The unfinished work that must finish before `access`, but for that of the queue `user`.
    pub(super) fn conflicts(
        &self,
        access: Access,
        user: Option<&Timeline>,
    ) -> impl Iterator<Item = Completion> {
        let in_slots = (self.slots.conflicts(access))
            .filter(move |&point| !user.is_some_and(|user| user.owner().has(point)))
            .filter_map(registry::completion_of);
        let spilled = self
            .spill
            .iter()
            .filter(move |it| it.access.max(access) == Access::Write && !it.is_of(user));
        in_slots.chain(spilled.map(|it| it.work.clone())).filter(|work| !work.is_finished())
    }

    /// Makes the queues that `access` conflicts with look again before their next use. `user` is
    /// the queue that makes the access, if a queue does.
    pub(super) fn revoke(&mut self, access: Access, user: Option<&Timeline>) {
        self.slots.revoke(access, user.map(Timeline::owner));
        if access == Access::Write {
            self.spill.retain(|it| it.is_of(user) || !it.work.is_finished());
            self.spill.iter_mut().for_each(|it| it.is_current &= it.is_of(user));
        }
    }

    /// Adds a use in the open epoch of `timeline`. Returns whether the queue has used the resource
    /// since anyone else last wrote it.
    pub(super) fn add_epoch(
        &mut self,
        timeline: &Arc<Timeline>,
        access: Access,
        order: Order,
    ) -> bool {
        let (slots, owner, epoch) = (self.slots, timeline.owner(), timeline.open_epoch());
        let had_permit = slots.has_permit(owner, Access::Read);
        if access == Access::Write {
            // A write stands for the last write only if it comes after that.
            if order == Order::Raced
                && let Some(last) = registry::completion_of(slots.last_write())
            {
                self.push(last, Access::Write);
            }
            slots.set_last_write(owner.point(epoch));
        }
        let evict = |last| {
            let is_abandoned = registry::is_abandoned(last);
            if is_abandoned && let Some(work) = registry::completion_of(last) {
                self.push(work, Access::Read);
            }
            is_abandoned
        };
        if order == Order::Lasting && slots.claim(owner, owner.point(epoch), access, evict) {
            return had_permit;
        }
        let own = self.spill.iter().position(|it| timeline.has(&it.work));
        let own = own.unwrap_or_else(|| self.push(Completion::finished(), Access::Read));
        self.spill[own].work = timeline.completion(epoch);
        mem::replace(&mut self.spill[own].is_current, order != Order::Raced)
    }

    /// Adds a use by other work. Returns its index in the list.
    pub(super) fn push(&mut self, work: Completion, access: Access) -> usize {
        if self.spill.len() == self.spill.capacity() {
            self.spill.retain(|it| !it.work.is_finished());
        }
        self.spill.push(Spilled { work, access, is_current: false });
        self.spill.len() - 1
    }

    /// Forgets the uses that `job`, a write, has waited for and now stands for. Work on other GPUs
    /// stays, because the job ends early if its own GPU is lost.
    pub(super) fn erase(&mut self, job: &Completion, awaited: &WorkSet) {
        self.spill.retain(|it| !(awaited.implies(&it.work) && it.work.shares_gpu_with(job)));
        for work in awaited.iter().filter(|work| work.shares_gpu_with(job)) {
            if let Work::Epoch(timeline, epoch) = &work.0 {
                let owner = timeline.owner();
                self.slots.erase(owner, owner.point(*epoch));
            }
        }
    }

    /// Forgets every use. Nobody else may be using the resource.
    pub(super) fn clear(&mut self) {
        self.slots.clear();
        self.spill.clear();
    }
}
