//! The part of a usage record that a launch updates with no lock and no read-modify-write.
//!
//! Each queue stores its latest use in a *slot* that it owns, so no other thread's store can
//! overwrite that use. A *permit* says that the queue has nothing to wait for and nothing to
//! acquire before it reads, or before it writes. Whoever uses the resource without a permit takes
//! the record's lock, and revokes the permits that the use makes untrue.
//!
//! **Threads.** [`Slots::try_record`] needs only the lock of the recording queue. Every other
//! change is made under the record's lock.
//!
//! **Order.** All accesses are relaxed. Calls that conflict are ordered by their borrows, and that
//! orders these accesses too. Calls that race, as a module's launches do with a write to one of its
//! variables, can miss each other. They cannot lose a use or undo a revocation, so whatever follows
//! both calls sees both. `tests/usage_model.rs` checks this with loom.

use super::atomic::Ordering::Relaxed;
use super::atomic::{AtomicU32, AtomicU64};

/// The queues of one GPU have different slots until there are more than this.
pub(crate) const SLOTS: usize = 8;

const READ_PERMITS: u32 = (1 << SLOTS) - 1;
const WRITE_PERMITS: u32 = READ_PERMITS << SLOTS;
/// Set by the first use, so that one load shows that there has been none.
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
    /// At an epoch in each microsecond, they last for nine years.
    const EPOCH_BITS: u32 = 48;
    /// Comes before the epochs of every timeline.
    const NONE: Self = Self(0);

    pub(crate) fn new(timeline: u16, epoch: u64) -> Self {
        Self(u64::from(timeline) << Self::EPOCH_BITS | epoch)
    }

    /// The id of the timeline.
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
#[derive(Debug, Clone, Copy)]
pub(crate) struct Owner {
    slot: usize,
    read_permit: u32,
    /// An epoch that had finished when the timeline began. Lower points with the same id are those
    /// of an earlier timeline.
    origin: Point,
    /// How many points the timeline has from its origin on.
    points: u64,
}

impl Owner {
    /// The epoch of `origin` is not 0.
    pub(crate) fn new(slot: usize, origin: Point) -> Self {
        let points = (1 << Point::EPOCH_BITS) - origin.epoch();
        Self { slot, read_permit: 1 << slot, origin, points }
    }

    pub(crate) fn slot(&self) -> usize {
        self.slot
    }

    /// The timeline's point for `epoch`.
    pub(crate) fn point(&self, epoch: u64) -> Point {
        Point::new(self.origin.timeline(), epoch)
    }

    /// Whether `point` is on this queue's timeline.
    #[inline(always)]
    pub(crate) fn has(&self, point: Point) -> bool {
        point.0.wrapping_sub(self.origin.0) < self.points
    }

    #[inline(always)]
    fn permit(&self, access: Access) -> u32 {
        self.read_permit << (access as usize * SLOTS)
    }
}

#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Slots {
    permits: AtomicU32,
    last_write: AtomicU64,
    /// For each slot, its owner's last read or write.
    last_uses: [AtomicU64; SLOTS],
}

impl Slots {
    /// Records a use in the `open` epoch of `owner`, if that queue has the permit for it.
    #[inline(always)]
    pub(super) fn try_record(&self, owner: &Owner, open: Point, access: Access) -> bool {
        if !self.has_permit(owner, access) {
            return false;
        }
        // Threads that only read, as of one module or of weights, then share the cache line.
        if load(self.slot(owner)) != open {
            self.slot(owner).store(open.0, Relaxed);
        }
        if access == Access::Write {
            self.set_last_write(open);
        }
        true
    }

    #[inline(always)]
    pub(super) fn has_permit(&self, owner: &Owner, access: Access) -> bool {
        self.permits.load(Relaxed) & owner.permit(access) != 0 && owner.has(load(self.slot(owner)))
    }

    #[inline(always)]
    pub(super) fn is_unused(&self) -> bool {
        self.permits.load(Relaxed) == 0
    }

    #[inline(always)]
    pub(super) fn last_write(&self) -> Point {
        load(&self.last_write)
    }

    #[inline(always)]
    pub(super) fn set_last_write(&self, point: Point) {
        self.last_write.store(point.0, Relaxed);
    }

    /// The uses that must finish before `access`, and others that have finished.
    pub(super) fn conflicts(&self, access: Access) -> impl Iterator<Item = Point> {
        let words = match access {
            Access::Read => std::slice::from_ref(&self.last_write),
            Access::Write => &self.last_uses,
        };
        words.iter().map(load).filter(|&point| point != Point::NONE)
    }

    /// Revokes the permits that `access` makes untrue. The `user`, if it is a queue, keeps its own.
    pub(super) fn revoke(&self, access: Access, user: Option<&Owner>) {
        let untrue = match access {
            Access::Read => WRITE_PERMITS,
            Access::Write => WRITE_PERMITS | READ_PERMITS,
        };
        let holder = user.filter(|user| user.has(load(self.slot(user))));
        let kept = holder.map_or(0, |it| it.permit(Access::Read) | it.permit(Access::Write));
        self.permits.store(self.permits.load(Relaxed) & (!untrue | kept) | IS_USED, Relaxed);
    }

    /// Stores a use in the slot of `owner`, and grants the permits up to `access`. Returns `false`
    /// if another queue has that slot.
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
        let last = load(self.slot(owner));
        let is_free = owner.has(last) || last == Point::NONE || evict(last);
        if is_free {
            self.slot(owner).store(open.0, Relaxed);
            let granted = owner.permit(Access::Read) | owner.permit(access);
            self.permits.store(self.permits.load(Relaxed) | granted, Relaxed);
        }
        is_free
    }

    /// Forgets the uses of `owner` up to `closed`, an epoch in which it can record no more. A use
    /// that the queue is recording at this moment stays.
    pub(super) fn erase(&self, owner: &Owner, closed: Point) {
        for word in [&self.last_write, self.slot(owner)] {
            let last = load(word);
            if owner.has(last) && last.0 <= closed.0 {
                // The origin keeps the slot the owner's.
                let _ = word.compare_exchange(last.0, owner.origin.0, Relaxed, Relaxed);
            }
        }
    }

    /// Forgets every use and every owner. Nobody else may be using the resource.
    pub(super) fn clear(&self) {
        self.permits.store(0, Relaxed);
        self.set_last_write(Point::NONE);
        self.last_uses.iter().for_each(|slot| slot.store(Point::NONE.0, Relaxed));
    }

    #[inline(always)]
    fn slot(&self, owner: &Owner) -> &AtomicU64 {
        &self.last_uses[owner.slot % SLOTS]
    }
}

#[inline(always)]
fn load(word: &AtomicU64) -> Point {
    Point(word.load(Relaxed))
}
