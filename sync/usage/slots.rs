//! The part of a usage record that a launch updates with no lock.
//!
//! Each queue stores its latest use in a *slot* that it owns, so no other thread's store can
//! overwrite that use. A *permit* says that the queue has nothing to wait for and nothing to
//! acquire before it reads, or before it writes. Whoever uses the resource without a permit takes
//! the record's lock, and revokes the permits that the use makes untrue.
//!
//! **Threads.** [`Slots::record`] needs only the lock of the recording queue. Every other
//! change is made under the record's lock.
//!
//! **Order.** All accesses are relaxed. Calls that conflict are ordered by their borrows, and that
//! orders these accesses too. Calls that race, as C's can, or a module's launches with a write to one
//! of its variables, can miss each other. They cannot lose a use or undo a revocation, so whatever follows
//! both calls sees both. `tests/usage_model.rs` checks this with loom.

use super::atomic::Ordering::Relaxed;
use super::atomic::{AtomicU32, AtomicU64};

/// The queues of one GPU have different slots until there are more than this.
pub(crate) const SLOTS: usize = 8;

/// In a record's flags: a bit for each slot whose owner may read, one for each whose owner may also
/// write, and whether anything has used the resource.
const READ_PERMITS: u32 = (1 << SLOTS) - 1;
const WRITE_PERMITS: u32 = READ_PERMITS << SLOTS;
const IS_USED: u32 = 1 << (2 * SLOTS);

/// What work does with a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// It only reads.
    Read,
    /// It may write.
    Write,
}

/// One epoch of one timeline, in a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Point(u64);

impl Point {
    /// At an epoch in each microsecond, they last for eight years.
    const EPOCH_BITS: u32 = 48;
    /// Comes before the epochs of every timeline.
    const NONE: Self = Self(0);

    pub(crate) fn new(timeline: u16, epoch: u64) -> Self {
        Self(u64::from(timeline) << Self::EPOCH_BITS | epoch)
    }

    #[inline(always)]
    pub(crate) fn timeline(self) -> u16 {
        (self.0 >> Self::EPOCH_BITS) as u16
    }

    #[inline(always)]
    pub(crate) fn epoch(self) -> u64 {
        self.0 & ((1 << Self::EPOCH_BITS) - 1)
    }
}

/// A queue, as the slots know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner {
    slot: usize,
    /// An epoch that had finished when the timeline began, which no other queue has. Lower points
    /// with the same id are those of an earlier timeline.
    origin: Point,
    /// How many points its timeline's id has, from `origin` on.
    points: u64,
    /// Its slot's bit in a record's flags, by [`Access`].
    permits: [u32; 2],
}

impl Owner {
    /// The epoch of `origin` is not 0.
    pub(crate) fn new(slot: usize, origin: Point) -> Self {
        let points = (1 << Point::EPOCH_BITS) - origin.epoch();
        Self { slot, origin, points, permits: [1 << slot, 1 << (SLOTS + slot)] }
    }

    pub(crate) fn slot(&self) -> usize {
        self.slot
    }

    #[inline(always)]
    pub(crate) fn point(&self, epoch: u64) -> Point {
        Point::new(self.origin.timeline(), epoch)
    }

    /// Whether `point` is on this queue's timeline.
    #[inline(always)]
    pub(crate) fn has(&self, point: Point) -> bool {
        point.0.wrapping_sub(self.origin.0) < self.points
    }

    /// The flags that let it make `access`, and any lesser one.
    fn permits_up_to(&self, access: Access) -> u32 {
        self.permits[Access::Read as usize] | self.permits[access as usize]
    }
}

#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Slots {
    flags: AtomicU32,
    last_write: AtomicU64,
    /// The last read or write of each slot's owner. It also says which queue that is, and so whose
    /// the slot's permits are.
    last_uses: [AtomicU64; SLOTS],
}

impl Slots {
    /// Records a use in the `open` epoch of `owner`. That queue has been seen to have the permit.
    ///
    /// Returns the write that another thread has recorded since then. The caller must keep it.
    #[inline(always)]
    #[must_use]
    pub(super) fn record(&self, owner: &Owner, open: Point, access: Access) -> Option<Point> {
        let last_use = self.last_use(owner);
        // Threads that only read, as of one module or of weights, then share the cache line.
        if access == Access::Write || load(last_use) != open {
            last_use.store(open.0, Relaxed);
        }
        if access == Access::Read || self.last_write() == open {
            return None;
        }
        Some(self.replace_last_write(open)).filter(|&last| !owner.has(last) && last != Point::NONE)
    }

    #[inline(always)]
    pub(super) fn has_permit(&self, owner: &Owner, access: Access) -> bool {
        self.flags.load(Relaxed) & owner.permits[access as usize] != 0
            && owner.has(load(self.last_use(owner)))
    }

    /// Whether nothing has used the resource, or one that overlaps it.
    #[inline(always)]
    pub(super) fn is_unused(&self) -> bool {
        self.flags.load(Relaxed) == 0
    }

    pub(super) fn mark_used(&self) {
        self.change_flags(0, IS_USED);
    }

    #[inline(always)]
    pub(super) fn last_write(&self) -> Point {
        load(&self.last_write)
    }

    /// Returns the write before, so that two threads which write at once cannot lose one.
    #[inline(always)]
    #[must_use]
    pub(super) fn replace_last_write(&self, point: Point) -> Point {
        Point(self.last_write.swap(point.0, Relaxed))
    }

    /// Forgets the last write, unless a later one has replaced `last`.
    pub(super) fn forget_last_write(&self, last: Point) {
        let _ = self.last_write.compare_exchange(last.0, Point::NONE.0, Relaxed, Relaxed);
    }

    /// The uses that must finish before `access`, and others that have finished.
    pub(super) fn conflicts(&self, access: Access) -> impl Iterator<Item = Point> {
        let (last_write, slots) = match access {
            Access::Read => (Some(self.last_write()), &[][..]),
            Access::Write => (None, &self.last_uses[..]),
        };
        slots.iter().map(load).chain(last_write).filter(|&point| point != Point::NONE)
    }

    /// Revokes the permits that `access` makes untrue. The `user`, if it is a queue, keeps its own.
    pub(super) fn revoke(&self, access: Access, user: Option<&Owner>) {
        let untrue = WRITE_PERMITS | if access == Access::Write { READ_PERMITS } else { 0 };
        let holder = user.filter(|user| user.has(load(self.last_use(user))));
        let kept = holder.map_or(0, |user| user.permits_up_to(Access::Write));
        self.change_flags(untrue & !kept, IS_USED);
    }

    /// Stores a use in the slot of `owner`, and grants the permit for `access`. Returns `false` if
    /// another queue has that slot.
    ///
    /// `evict` is shown the other queue's last use. If that queue can record no more, it keeps the
    /// use elsewhere and returns `true`.
    pub(super) fn claim(
        &self,
        owner: &Owner,
        open: Point,
        access: Access,
        evict: impl FnOnce(Point) -> bool,
    ) -> bool {
        let last_use = self.last_use(owner);
        let last = load(last_use);
        let is_free = owner.has(last) || last == Point::NONE || evict(last);
        if is_free {
            last_use.store(open.0, Relaxed);
            self.change_flags(owner.permits_up_to(Access::Write), owner.permits_up_to(access));
        }
        is_free
    }

    /// Forgets the uses of `owner` up to `closed`, an epoch in which it can record no more. A use
    /// that the queue is recording at this moment stays.
    pub(super) fn erase(&self, owner: &Owner, closed: Point) {
        for word in [&self.last_write, self.last_use(owner)] {
            let last = load(word);
            if owner.has(last) && last.0 <= closed.0 {
                // The origin keeps the slot the owner's.
                let _ = word.compare_exchange(last.0, owner.origin.0, Relaxed, Relaxed);
            }
        }
    }

    /// Forgets every use and every owner. Nobody else may be using the resource.
    pub(super) fn clear(&self) {
        self.flags.store(0, Relaxed);
        self.last_write.store(Point::NONE.0, Relaxed);
        self.last_uses.iter().for_each(|last_use| last_use.store(Point::NONE.0, Relaxed));
    }

    /// The flags change only under the record's lock, so a load and a store lose no change.
    fn change_flags(&self, cleared: u32, set: u32) {
        self.flags.store(self.flags.load(Relaxed) & !cleared | set, Relaxed);
    }

    #[inline(always)]
    fn last_use(&self, owner: &Owner) -> &AtomicU64 {
        &self.last_uses[owner.slot % SLOTS]
    }
}

#[inline(always)]
fn load(word: &AtomicU64) -> Point {
    Point(word.load(Relaxed))
}
