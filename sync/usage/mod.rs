//! Usage records: the unfinished work that reads or writes a buffer or a module.
//!
//! A launch whose queue has a permit stores a word or two in the record's [`slots`]. Everything
//! else takes the [`record`]'s lock, and also visits the records of the [`parts`] that overlap.
//!
//! A write that has failed stays on record, and gives its fault to whatever would read its results,
//! until they are [overwritten](Usage::overwrite). A read that has failed only needs to end.

mod parts;
mod record;
mod slots;
mod standing;

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, atomic};

use self::parts::PartRecord;
pub(crate) use self::record::Cut;
use self::record::{Extent, Locked, Order, Record};
pub(crate) use self::slots::Access;
use self::slots::Slots;
pub(super) use self::slots::{Owner, Point, SLOTS};
pub(crate) use self::standing::StandingReads;
use super::completion::Work;
use super::{Completion, Timeline, WorkSet, registry};
use crate::Result;
use crate::hsa::{Wait, process};

/// The usage record of one resource.
///
/// Threads may record at once. Their uses then have no order, and both stay on record.
#[derive(Debug)]
pub(crate) struct Usage(Kind);

#[derive(Debug)]
#[repr(u8)]
enum Kind {
    /// In place, so that a launch finds a buffer and its record in one cache line or two.
    Whole(Record),
    Part(Part),
}

#[derive(Debug, Clone)]
struct Part {
    own: Arc<PartRecord>,
    /// A copy of the record's flag, which would cost a launch a cache miss.
    is_shared: bool,
    /// The record of the whole resource, which lists the records of all parts.
    whole: NonNull<Record>,
}

// SAFETY: `whole` stands for a shared reference to a record, which threads can share.
unsafe impl Send for Part {}
// SAFETY: as above.
unsafe impl Sync for Part {}

/// A usage record, and those that overlap it, while nobody else can look at them.
struct Overlapping<'a> {
    part: Option<(&'a PartRecord, Locked<'a>)>,
    whole: Locked<'a>,
    addresses: &'a Range<u64>,
}

impl Usage {
    pub(crate) fn new() -> Self {
        Self(Kind::Whole(Record::default()))
    }

    /// A record for the same resource, on which threads may record at once. Each use counts as a
    /// write, takes the lock, and spoils nothing if it fails. A module's variables have such a
    /// record.
    ///
    /// # Safety
    ///
    /// As for [`part`](Self::part).
    pub(crate) unsafe fn shared(&self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { self.new_part(Extent { is_shared: true, ..Extent::WHOLE }) }
    }

    /// A record for the `addresses` of this resource. It is ordered with this record and with the
    /// parts that overlap it, and with no others. All parts of a shared record are that record.
    ///
    /// # Safety
    ///
    /// While the result is used, the record of the whole resource stays where it is, and is not
    /// borrowed mutably.
    pub(crate) unsafe fn part(&self, addresses: Range<u64>) -> Self {
        match &self.0 {
            Kind::Part(part) if part.is_shared => Self(Kind::Part(part.clone())),
            // SAFETY: the caller's promise.
            _ => unsafe { self.new_part(Extent { addresses, is_shared: false }) },
        }
    }

    /// # Safety
    ///
    /// As for [`part`](Self::part).
    unsafe fn new_part(&self, extent: Extent) -> Self {
        let (whole, is_shared) = (self.whole(), extent.is_shared);
        let own = whole.lock(&Extent::WHOLE).parts_mut().record(extent);
        Self(Kind::Part(Part { own, is_shared, whole: whole.into() }))
    }

    fn whole(&self) -> &Record {
        match &self.0 {
            Kind::Whole(record) => record,
            // SAFETY: whoever made the part has promised that this record stays.
            Kind::Part(part) => unsafe { part.whole.as_ref() },
        }
    }

    #[inline(always)]
    fn slots(&self) -> &Slots {
        match &self.0 {
            Kind::Whole(record) => &record.slots,
            Kind::Part(part) => &part.own.record.slots,
        }
    }

    fn extent(&self) -> &Extent {
        match &self.0 {
            Kind::Whole(_) => &Extent::WHOLE,
            Kind::Part(part) => &part.own.extent,
        }
    }

    /// Whether this is the [shared](Self::shared) record of a module's variables.
    #[inline(always)]
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.0, Kind::Part(Part { is_shared: true, .. }))
    }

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

    /// Whether no work is on record.
    #[inline]
    pub(crate) fn is_unused(&self) -> bool {
        matches!(&self.0, Kind::Whole(record) if record.slots.is_unused())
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
        let (access, mut all) = (self.counted(access), Vec::new());
        if !self.is_unused() {
            self.lock().for_each(|record| all.extend(record.conflicts(access, addresses, None)));
        }
        all
    }

    /// Adds what [`conflicts_at`](Self::conflicts_at) finds to `earlier`.
    pub(crate) fn add_conflicts(&self, access: Access, at: &Range<u64>, earlier: &mut WorkSet) {
        if !self.is_unused() {
            let access = self.counted(access);
            self.lock().for_each(|it| earlier.extend(it.possible_conflicts(access, at, None)));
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

    fn lock(&self) -> Overlapping<'_> {
        let whole = self.whole().lock(&Extent::WHOLE);
        let part = match &self.0 {
            Kind::Whole(_) => None,
            Kind::Part(part) => Some((&*part.own, part.own.lock())),
        };
        Overlapping { part, whole, addresses: &self.extent().addresses }
    }

    fn lock_own(&self) -> Locked<'_> {
        match &self.0 {
            Kind::Whole(record) => record.lock(&Extent::WHOLE),
            Kind::Part(part) => part.own.lock(),
        }
    }
}

impl<'a> Overlapping<'a> {
    fn own(&mut self) -> &mut Locked<'a> {
        self.part.as_mut().map_or(&mut self.whole, |(_, locked)| locked)
    }

    fn for_each(&mut self, mut visit: impl FnMut(&mut Locked<'_>)) {
        self.part.iter_mut().for_each(|(_, locked)| visit(locked));
        visit(&mut self.whole);
        let Some(parts) = self.whole.parts() else { return };
        for (_, other) in parts.overlapping(self.addresses.clone()) {
            if !self.part.as_ref().is_some_and(|(own, _)| ptr::eq(*own, &**other)) {
                visit(&mut other.lock());
            }
        }
    }

    /// Whether `access` must wait for work that is neither the queue `user`'s nor in its
    /// `frontier`.
    fn has_conflict(
        &mut self,
        access: Access,
        user: Option<&Timeline>,
        frontier: &WorkSet,
    ) -> bool {
        let (mut is_found, addresses) = (false, self.addresses);
        let is_unmet = |work: Completion| !frontier.implies(&work) && !work.is_finished();
        self.for_each(|record| {
            is_found = is_found || record.possible_conflicts(access, addresses, user).any(is_unmet);
        });
        is_found
    }
}
