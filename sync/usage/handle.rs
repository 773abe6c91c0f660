//! Where a resource's usage record lies, and how it is locked with the records that overlap it.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::parts::PartRecord;
use super::record::{Extent, Locked, Record};
use super::slots::{Access, Slots};
use crate::sync::{Completion, Timeline, WorkSet};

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
pub(super) struct Overlapping<'a> {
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
    pub(super) fn slots(&self) -> &Slots {
        match &self.0 {
            Kind::Whole(record) => &record.slots,
            Kind::Part(part) => &part.own.record.slots,
        }
    }

    pub(super) fn extent(&self) -> &Extent {
        match &self.0 {
            Kind::Whole(_) => &Extent::WHOLE,
            Kind::Part(part) => &part.own.extent,
        }
    }

    /// Whether no work is on record.
    #[inline]
    pub(crate) fn is_unused(&self) -> bool {
        matches!(&self.0, Kind::Whole(record) if record.slots.is_unused())
    }

    /// Whether this is the [shared](Self::shared) record of a module's variables.
    #[inline(always)]
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.0, Kind::Part(Part { is_shared: true, .. }))
    }

    pub(super) fn lock(&self) -> Overlapping<'_> {
        let whole = self.whole().lock(&Extent::WHOLE);
        let part = match &self.0 {
            Kind::Whole(_) => None,
            Kind::Part(part) => Some((&*part.own, part.own.lock())),
        };
        Overlapping { part, whole, addresses: &self.extent().addresses }
    }

    pub(super) fn lock_own(&self) -> Locked<'_> {
        match &self.0 {
            Kind::Whole(record) => record.lock(&Extent::WHOLE),
            Kind::Part(part) => part.own.lock(),
        }
    }
}

impl<'a> Overlapping<'a> {
    pub(super) fn own(&mut self) -> &mut Locked<'a> {
        self.part.as_mut().map_or(&mut self.whole, |(_, locked)| locked)
    }

    pub(super) fn for_each(&mut self, mut visit: impl FnMut(&mut Locked<'_>)) {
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
    pub(super) fn has_conflict(
        &mut self,
        access: Access,
        user: Option<&Timeline>,
        frontier: &WorkSet,
    ) -> bool {
        let (mut is_found, addresses) = (false, self.addresses);
        let is_unmet = |work: Completion| !frontier.implies(&work) && !work.is_finished();
        self.for_each(|record| {
            if !is_found {
                record.visit_conflicts(access, addresses, user, |work| {
                    is_found = is_found || is_unmet(work)
                });
            }
        });
        is_found
    }
}
