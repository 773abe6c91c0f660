//! Usage records: the unfinished work that reads or writes a buffer or a module.
//!
//! A launch whose queue has a permit stores a word or two in the record's [`slots`]. Everything
//! else takes the [`record`]'s lock, and also visits the records of the [`parts`] that overlap.
//!
//! A write that has failed stays on record, and gives its fault to whatever would read its results,
//! until they are [overwritten](Usage::overwrite). A read that has failed only needs to end.

mod handle;
mod parts;
mod record;
mod slots;
mod standing;

use std::ops::Range;
use std::sync::{Arc, atomic};

pub(crate) use self::handle::Usage;
pub(crate) use self::record::Cut;
use self::record::Order;
pub(crate) use self::slots::Access;
pub(super) use self::slots::{Owner, Point, SLOTS};
pub(crate) use self::standing::StandingReads;
use super::completion::Work;
use super::{Completion, Timeline, WorkSet, registry};
use crate::Result;
use crate::hsa::{Wait, process};

impl Usage {
    fn counted(&self, access: Access) -> Access {
        if self.is_shared() { Access::Write } else { access }
    }

    /// Whether the queue `owner` has nothing to wait for and nothing to acquire before `access`.
    #[inline(always)]
    pub(super) fn has_permit(&self, owner: &Owner, access: Access) -> bool {
        self.slots().has_permit(owner, access)
    }

    /// Records a use in the `open` epoch of `owner`, which has been seen to have the permit.
    #[inline(always)]
    pub(super) fn record_permitted(&self, owner: &Owner, open: Point, access: Access) {
        if let Some(raced) = self.slots().record(owner, open, access) {
            self.keep_raced_write(raced);
        }
    }

    #[cold]
    fn keep_raced_write(&self, write: Point) {
        let mut records = self.lock();
        records.own().keep_write(write);
        records.for_each(|record| record.revoke(Access::Write, None));
    }

    /// Whether the queue of `timeline` must wait for work outside its `frontier` before `access`.
    #[cold]
    pub(super) fn blocks(&self, timeline: &Timeline, frontier: &WorkSet, access: Access) -> bool {
        !self.has_permit(timeline.owner(), access)
            && !self.is_unused()
            && self.lock().has_conflict(self.counted(access), Some(timeline), frontier)
    }

    /// Records a use in the open epoch of `timeline`, whose producer the caller is. Returns whether
    /// the queue has used the resource since anyone else last wrote it. If not, its caches may hold
    /// stale data.
    #[cold]
    pub(super) fn record(
        &self,
        timeline: &Arc<Timeline>,
        frontier: &WorkSet,
        access: Access,
    ) -> bool {
        let (access, mut records) = (self.counted(access), self.lock());
        let seen = self.slots().last_write();
        let order = match records.has_conflict(access, Some(timeline), frontier) {
            true => Order::Raced,
            false if self.is_shared() => Order::Once,
            false => Order::Lasting,
        };
        records.for_each(|record| record.revoke(access, Some(timeline)));
        records.own().add_epoch(timeline, access, order, seen)
    }

    /// Records work that no launch records: a job, a loan, or work that a caller names. It has been
    /// made to wait for `awaited`, whose epochs are closed. A job's failure spoils only what it
    /// writes.
    pub(crate) fn record_job(&self, job: &Completion, access: Access, awaited: &WorkSet) {
        let mut records = self.lock();
        let work = if access == Access::Read { job.end() } else { job.clone() };
        if !awaited.is_empty() {
            records.own().erase(job, access, awaited);
        }
        let access = self.counted(access);
        records.for_each(|record| record.revoke(access, None));
        records.own().push(work, access);
    }

    /// All unfinished work that must finish before `access`.
    pub(crate) fn conflicts(&self, access: Access) -> Vec<Completion> {
        self.conflicts_at(access, &self.extent().addresses)
    }

    /// Like [`conflicts`](Self::conflicts), but without the failed writes that have been
    /// overwritten at these `addresses`.
    pub(crate) fn conflicts_at(&self, access: Access, addresses: &Range<u64>) -> Vec<Completion> {
        let mut all = Vec::new();
        self.visit_conflicts(access, addresses, |work| {
            all.extend((!work.is_finished()).then_some(work))
        });
        all
    }

    /// Adds what [`conflicts_at`](Self::conflicts_at) finds to `earlier`.
    pub(crate) fn add_conflicts(&self, access: Access, at: &Range<u64>, earlier: &mut WorkSet) {
        self.visit_conflicts(access, at, |work| earlier.add(work));
    }

    /// This reads no signal, so some of the work may have finished.
    fn visit_conflicts(&self, access: Access, at: &Range<u64>, mut visit: impl FnMut(Completion)) {
        if !self.is_unused() {
            let access = self.counted(access);
            self.lock().for_each(|it| it.visit_conflicts(access, at, None, &mut visit));
        }
    }

    /// The writes on a [shared](Self::shared) record that have not succeeded, failed ones included.
    pub(crate) fn unfinished_writes(&self) -> Vec<Completion> {
        self.lock_own().writes().collect()
    }

    /// The [ends](Completion::end) of all work that still uses the memory.
    pub(crate) fn ends(&self) -> Vec<Completion> {
        let mut all = Vec::new();
        if !self.is_unused() {
            self.lock().for_each(|record| all.extend(record.ends()));
        }
        all
    }

    /// Notes that the caller is about to replace every byte at the addresses `written`, in a buffer
    /// whose addresses are `extent`. The earlier writes there then need only end, but for the work
    /// that the caller's comes `after`.
    pub(crate) fn overwrite(
        &self,
        written: &Range<u64>,
        extent: &Range<u64>,
        after: &Completion,
    ) -> Vec<Cut> {
        let mut cuts = Vec::new();
        if !self.is_unused() && !self.is_shared() {
            self.lock().for_each(|record| record.overwrite(written, extent, after, &mut cuts));
        }
        cuts
    }

    /// Takes an [`overwrite`](Self::overwrite) back.
    pub(crate) fn restore(&self, cuts: &[Cut]) {
        self.lock().for_each(|record| record.restore(cuts));
    }

    /// Waits for the work so far that conflicts with `access`.
    pub(crate) fn wait(&self, access: Access, wait: Wait) -> Result<()> {
        process::check()?;
        self.conflicts(access).iter().try_for_each(|work| work.wait(wait))
    }

    /// Notes that the closed epoch `work`, which is on the record, ends with a copy or a fill.
    pub(crate) fn note_blit(&self, work: &Completion) {
        self.lock_own().add_blit(work.clone());
    }

    /// Waits for the library's own jobs and for the [noted](Self::note_blit) blits, and for no
    /// launch but those that they need.
    pub(crate) fn wait_for_copies(&self, wait: Wait) -> Result<()> {
        process::check()?;
        let conflicts = self.conflicts(Access::Write);
        let is_job = |work: &&Completion| matches!(&work.0, Work::Job(job) | Work::JobEnd(job) if job.gpu().is_some());
        conflicts.iter().filter(is_job).try_for_each(|job| job.wait(wait))?;
        let mut blits = Vec::new();
        self.lock().for_each(|record| blits.extend(record.blits()));
        blits.iter().try_for_each(|blit| blit.end().wait(wait))?;
        // A blit that has failed spoils what it was to write, unless that has been overwritten.
        match blits.iter().all(Completion::is_finished) {
            true => Ok(()),
            false => self.conflicts(Access::Read).iter().try_for_each(Completion::check),
        }
    }

    /// Notes that the host is about to write, after it has waited for all work.
    pub(crate) fn note_host_write(&self) {
        self.lock().for_each(|record| record.revoke(Access::Write, None));
    }

    /// Whether the last write has not been seen to finish. This reads no signal.
    #[inline]
    pub(crate) fn seems_busy(&self) -> bool {
        !registry::is_known_to_have_ended(self.slots().last_write())
    }

    /// Says whether all work has ended, and forgets it if so. The caller is the last owner of
    /// the whole resource.
    #[inline]
    pub(crate) fn settle(&mut self) -> bool {
        self.is_unused() || self.settle_used()
    }

    fn settle_used(&mut self) -> bool {
        let (mut records, mut is_busy) = (self.lock(), false);
        records.for_each(|record| is_busy = is_busy || record.ends().next().is_some());
        if is_busy {
            return false;
        }
        records.own().clear();
        true
    }

    /// Whether the queue of `timeline` is known to have nothing to wait for before it reads.
    #[inline]
    pub(crate) fn is_readable_on(&self, timeline: &Timeline) -> bool {
        self.has_permit(timeline.owner(), Access::Read)
    }

    /// Whether a failed write would keep a launch on `timeline` from reading.
    #[inline]
    pub(crate) fn is_spoiled(&self, timeline: &Timeline) -> bool {
        !self.is_readable_on(timeline)
            && self.conflicts(Access::Read).iter().any(|work| work.check().is_err())
    }

    /// Whether a launch on `timeline` could write without waiting for other work.
    #[inline]
    pub(crate) fn is_only_on(&self, timeline: &Timeline) -> bool {
        self.has_permit(timeline.owner(), Access::Write)
            || !self.blocks(timeline, &WorkSet::default(), Access::Write)
    }
}
