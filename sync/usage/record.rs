//! The uses of one range of memory: its slots, and a locked list for what has no slot.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use super::parts::Parts;
use super::slots::{Access, Owner, Point, Slots};
use super::standing::StandingRead;
use crate::hsa::lock;
use crate::sync::ranges::{intersection, meet};
use crate::sync::{Completion, Timeline, WorkSet, push_pruning, registry};

#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Record {
    pub(super) slots: Slots,
    /// Made when first needed, since a buffer that only launches use needs none.
    lists: Mutex<Option<Box<Lists>>>,
}

#[derive(Debug, Default)]
struct Lists {
    spill: Vec<Spilled>,
    /// The latest blit of each queue, if the host can use the memory as atomics.
    blits: WorkSet,
    standing: Vec<Arc<StandingRead>>,
    /// Only the record of a whole resource has any.
    parts: Parts,
}

/// What a record stands for.
#[derive(Debug, Clone)]
pub(super) struct Extent {
    pub(super) addresses: Range<u64>,
    /// See [`Usage::shared`](super::Usage::shared).
    pub(super) is_shared: bool,
}

impl Extent {
    /// That of a resource which is no part of another.
    pub(super) const WHOLE: Self = Self { addresses: 0..u64::MAX / 2, is_shared: false };
}

/// A use by a job, the last use by a queue whose slot another queue has, or a failed write.
#[derive(Debug)]
struct Spilled {
    /// Only the [end](Completion::end) of work whose results nobody can read.
    work: Completion,
    /// What a job does. A queue counts as a reader here, since the slots have the last write.
    access: Access,
    /// For a queue: whether nobody else has written since.
    is_current: bool,
    /// For a failed write that has been overwritten in part: the addresses that are left.
    spoils: Option<Box<Range<u64>>>,
}

/// A write that no longer needs to succeed at some addresses.
pub(crate) struct Cut {
    /// The addresses of the record that has the write.
    record: Range<u64>,
    work: Completion,
    spoils: Range<u64>,
}

impl Spilled {
    fn is_of(&self, queue: Option<&Timeline>) -> bool {
        queue.is_some_and(|queue| queue.has(&self.work))
    }
}

pub(super) struct Locked<'a> {
    slots: &'a Slots,
    extent: &'a Extent,
    lists: MutexGuard<'a, Option<Box<Lists>>>,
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
    pub(super) fn lock<'a>(&'a self, extent: &'a Extent) -> Locked<'a> {
        Locked { slots: &self.slots, extent, lists: lock(&self.lists) }
    }
}

impl Locked<'_> {
    fn spill(&self) -> &[Spilled] {
        self.lists.as_ref().map_or(&[], |lists| &lists.spill)
    }

    fn lists_mut(&mut self) -> &mut Lists {
        self.lists.get_or_insert_default()
    }

    /// `None` if it has none.
    pub(super) fn parts(&self) -> Option<&Parts> {
        self.lists.as_ref().map(|lists| &lists.parts).filter(|parts| !parts.is_empty())
    }

    /// The parts of a whole resource, which from now on counts as used.
    pub(super) fn parts_mut(&mut self) -> &mut Parts {
        self.slots.mark_used();
        &mut self.lists_mut().parts
    }

    /// Visits the work that must finish before `access` to `addresses`, but for that of the queue
    /// `user`. Writes must succeed, and reads need only end. This reads no signal, so some of the work
    /// may have finished.
    pub(super) fn visit_conflicts(
        &self,
        access: Access,
        addresses: &Range<u64>,
        user: Option<&Timeline>,
        mut visit: impl FnMut(Completion),
    ) {
        // One chain of iterators would take several times as long as these loops.
        let mut visit =
            |work: Completion| visit(if self.extent.is_shared { work.end() } else { work });
        let is_others = |point: &_| !user.is_some_and(|user| user.owner().has(*point));
        for write in self.slots.conflicts(Access::Read).filter(is_others) {
            registry::completion_of(write).into_iter().for_each(&mut visit);
        }
        if access == Access::Write {
            self.last_uses().filter(is_others).filter_map(registry::end_of).for_each(&mut visit);
        }
        for it in self.spill() {
            if it.access.max(access) == Access::Write
                && !it.is_of(user)
                && it.spoils.as_ref().is_none_or(|spoils| meet(spoils, addresses))
            {
                visit(it.work.clone());
            }
        }
    }

    /// Each queue's last read or write.
    fn last_uses(&self) -> impl Iterator<Item = Point> {
        self.slots.conflicts(Access::Write).chain(self.standing().map(|it| it.last_use()))
    }

    fn standing(&self) -> impl Iterator<Item = &Arc<StandingRead>> {
        self.lists.iter().flat_map(|lists| &lists.standing)
    }

    pub(super) fn add_standing(&mut self, read: Arc<StandingRead>) {
        let standing = &mut self.lists_mut().standing;
        push_pruning(standing, read, |it| !it.is_obsolete());
    }

    pub(super) fn add_blit(&mut self, work: Completion) {
        self.lists_mut().blits.add(work);
    }

    pub(super) fn blits(&self) -> Vec<Completion> {
        self.lists.iter().flat_map(|lists| lists.blits.iter()).cloned().collect()
    }

    /// The writes that have not succeeded.
    pub(super) fn writes(&self) -> impl Iterator<Item = Completion> {
        let spilled = self.spill().iter().filter(|it| it.access == Access::Write);
        (registry::completion_of(self.slots.last_write()).into_iter())
            .chain(spilled.map(|it| it.work.clone()))
            .filter(|work| !work.is_finished())
    }

    /// The work that still uses the memory, whether or not it has failed.
    pub(super) fn ends(&self) -> impl Iterator<Item = Completion> {
        let in_slots = self.last_uses().filter_map(registry::end_of);
        // A lost GPU's copies end at once, but its caches may still hold what they wrote.
        let end =
            |it: &Spilled| if it.work.is_on_lost_gpu() { it.work.clone() } else { it.work.end() };
        in_slots.chain(self.spill().iter().map(end)).filter(|work| !work.is_finished())
    }

    /// Notes that the results at the addresses `written` are about to be replaced, so that nothing
    /// needs the work that wrote them to succeed. The memory that can be read is `extent`. The
    /// overwriting work needs `after` to succeed in any case.
    pub(super) fn overwrite(
        &mut self,
        written: &Range<u64>,
        extent: &Range<u64>,
        after: &Completion,
        cuts: &mut Vec<Cut>,
    ) {
        let (slots, own) = (self.slots, intersection(&self.extent.addresses, extent));
        // Work that may yet succeed stays in one piece, for the overwriting job to stand for.
        let is_covered = intersection(&own, written) == own;
        let is_cut = |work: &Completion| {
            let can_end = || !work.is_end() && work.end().is_end() && !work.is_on_lost_gpu();
            work.position() != after.position()
                && can_end()
                && (is_covered || work.check().is_err())
        };
        let last_write = slots.last_write();
        if let Some(last) = registry::completion_of(last_write).filter(is_cut) {
            slots.forget_last_write(last_write);
            self.push(last, Access::Write);
        }
        let Some(lists) = self.lists.as_mut() else { return };
        let mut left = Vec::new();
        let meets = |it: &Spilled| meet(it.spoils.as_deref().unwrap_or(&own), written);
        for write in lists.spill.iter_mut().filter(|it| is_cut(&it.work) && meets(it)) {
            let spoils = write.spoils.take().map_or(own.clone(), |spoils| *spoils);
            let outside = [0..written.start, written.end..u64::MAX];
            let pieces = outside.map(|side| intersection(&spoils, &side));
            left.extend(pieces.into_iter().filter(|piece| !piece.is_empty()).map(|piece| {
                Spilled { work: write.work.clone(), spoils: Some(piece.into()), ..*write }
            }));
            let (end, record) = (write.work.end(), self.extent.addresses.clone());
            let work = mem::replace(&mut write.work, end);
            cuts.push(Cut { record, work, spoils: intersection(&spoils, written) });
        }
        lists.spill.extend(left);
    }

    /// Takes back those of the `cuts` that [`overwrite`](Self::overwrite) made in this record.
    pub(super) fn restore(&mut self, cuts: &[Cut]) {
        self.revoke_permits(Access::Write, None);
        for Cut { work, spoils, .. } in cuts.iter().filter(|it| it.record == self.extent.addresses)
        {
            let end = work.end().position();
            let is_stump = |it: &Spilled| it.access == Access::Write && it.work.position() == end;
            let place = self.spill().iter().position(is_stump);
            let place = place.unwrap_or_else(|| self.push(work.clone(), Access::Write));
            let restored = &mut self.lists_mut().spill[place];
            (restored.work, restored.spoils) = (work.clone(), Some(spoils.clone().into()));
        }
    }

    /// Makes the queues that `access` conflicts with look again before their next use. `user` is
    /// the queue that makes the access, if a queue does.
    pub(super) fn revoke(&mut self, access: Access, user: Option<&Timeline>) {
        self.revoke_permits(access, user.map(Timeline::owner));
        if let Some(lists) = self.lists.as_mut().filter(|_| access == Access::Write) {
            lists.spill.retain(|it| it.is_of(user) || !it.work.is_finished());
            lists.spill.iter_mut().for_each(|it| it.is_current &= it.is_of(user));
        }
    }

    fn revoke_permits(&self, access: Access, user: Option<&Owner>) {
        self.slots.revoke(access, user);
        if access == Access::Write {
            self.standing().for_each(|read| read.revoke_unless_of(user));
        }
    }

    /// Adds a use in the open epoch of `timeline`. Returns whether the queue has used the resource
    /// since anyone else last wrote it. `order` was found when the last write was `seen`.
    pub(super) fn add_epoch(
        &mut self,
        timeline: &Arc<Timeline>,
        access: Access,
        mut order: Order,
        seen: Point,
    ) -> bool {
        let (slots, owner, epoch) = (self.slots, timeline.owner(), timeline.open_epoch());
        let had_permit = slots.has_permit(owner, Access::Read);
        if access == Access::Write {
            let last = slots.replace_last_write(owner.point(epoch));
            if last != seen {
                order = Order::Raced;
            }
            // A write stands for the last write only if it comes after that.
            if order == Order::Raced {
                self.keep_write(last);
            }
        }
        let evict = |last| {
            let is_abandoned = registry::is_abandoned(last);
            if is_abandoned && let Some(work) = registry::end_of(last) {
                self.push(work, Access::Read);
            }
            is_abandoned
        };
        if order == Order::Lasting && slots.claim(owner, owner.point(epoch), access, evict) {
            return had_permit;
        }
        let is_own = |it: &Spilled| it.access == Access::Read && timeline.has(&it.work);
        let place = self.spill().iter().position(is_own);
        let place = place.unwrap_or_else(|| self.push(Completion::finished(), Access::Read));
        let own = &mut self.lists_mut().spill[place];
        own.work = timeline.completion(epoch).end();
        mem::replace(&mut own.is_current, order != Order::Raced)
    }

    /// Keeps a write that the slots no longer have.
    pub(super) fn keep_write(&mut self, write: Point) {
        if let Some(work) = registry::completion_of(write) {
            self.push(work, Access::Write);
        }
    }

    /// Adds a use by other work. Returns its index in the list.
    pub(super) fn push(&mut self, work: Completion, access: Access) -> usize {
        let spill = &mut self.lists_mut().spill;
        let new = Spilled { work, access, is_current: false, spoils: None };
        push_pruning(spill, new, |it| !it.work.is_finished());
        spill.len() - 1
    }

    /// Forgets the uses that `job` has waited for and now stands for: all of them if it writes, and
    /// else other jobs' reads. Work on other GPUs stays, because the job ends early if its own GPU
    /// is lost.
    pub(super) fn erase(&mut self, job: &Completion, access: Access, awaited: &WorkSet) {
        let is_covered = |it: &Spilled| {
            (access == Access::Write || it.access == Access::Read && it.work.epoch().is_none())
                && awaited.implies(&it.work)
                && it.work.shares_gpu_with(job)
        };
        self.lists.iter_mut().for_each(|lists| lists.spill.retain(|it| !is_covered(it)));
        if access == Access::Read {
            return;
        }
        for work in awaited.iter().filter(|work| work.shares_gpu_with(job)) {
            if let Some((timeline, epoch)) = work.epoch() {
                let owner = timeline.owner();
                self.slots.erase(owner, owner.point(epoch));
            }
        }
    }

    /// Forgets every use. Nobody else may be using the resource.
    pub(super) fn clear(&mut self) {
        self.slots.clear();
        if let Some(lists) = self.lists.as_mut() {
            lists.spill.clear();
            lists.blits.clear();
            lists.standing.clear();
            lists.parts = Parts::default();
        }
    }
}
