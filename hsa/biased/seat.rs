//! Where a thread says which lock it is inside.
//!
//! Other threads read that, maybe after this one has ended. So seats are static, and belong to an
//! address of thread-local storage. The C library gives those of ended threads to new ones, which
//! thus inherit the seat with no destructor.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Further threads use ordinary mutexes.
const SEATS: usize = 512;

const OUTSIDE: usize = 0;

/// A cache line to itself.
#[repr(align(64))]
pub(super) struct Seat {
    /// The address of the lock, or [`OUTSIDE`]. Only the seat's thread writes it.
    inside: AtomicUsize,
    thread: AtomicUsize,
}

static ALL: [Seat; SEATS] = [const { Seat::new(OUTSIDE) }; SEATS];
/// That of every thread which has none. It is never outside, so it never enters a lock.
static NONE: Seat = Seat::new(usize::MAX);
/// The same for one that has looked in vain, so that it does not look at every unlock.
static REFUSED: Seat = Seat::new(usize::MAX);

thread_local!(static OWN: Cell<&'static Seat> = const { Cell::new(&NONE) });

impl Seat {
    const fn new(inside: usize) -> Self {
        Self { inside: AtomicUsize::new(inside), thread: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub(super) fn own() -> &'static Self {
        OWN.get()
    }

    /// This thread's, unless all are others'.
    pub(super) fn claim() -> Option<&'static Self> {
        Self::claim_among(&ALL)
    }

    fn claim_among(seats: &'static [Self]) -> Option<&'static Self> {
        if ptr::eq(Self::own(), &NONE) {
            // Seats fill in order and never empty, so an inherited one comes before any free one.
            OWN.set(seats.iter().find(|seat| seat.is_given_to(this_thread())).unwrap_or(&REFUSED));
        }
        Some(Self::own()).filter(|&own| !ptr::eq(own, &REFUSED))
    }

    pub(super) fn is_inside(&self, lock: usize) -> bool {
        // Acquire pairs with the release with which its thread leaves.
        self.inside.load(Ordering::Acquire) == lock
    }

    fn is_given_to(&self, thread: usize) -> bool {
        let take_if_free = |holder| (holder == 0).then_some(thread);
        let outcome = self.thread.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_if_free);
        outcome.is_ok() || outcome == Err(thread)
    }
}

/// While it lives, this thread's seat names a lock.
pub(super) struct Inside(&'static Seat);

impl Inside {
    /// Fails if the thread has no seat, or that names a lock already.
    #[inline(always)]
    pub(super) fn enter(lock: usize) -> Option<Self> {
        let seat = Seat::own();
        (seat.inside.load(Ordering::Relaxed) == OUTSIDE).then(|| {
            // Release, since this also says that the thread has left any other lock.
            seat.inside.store(lock, Ordering::Release);
            Self(seat)
        })
    }

    #[inline(always)]
    pub(super) fn seat(&self) -> &'static Seat {
        self.0
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.inside.store(OUTSIDE, Ordering::Release);
    }
}

/// A number that no other living thread has, and that is not 0.
pub(super) fn this_thread() -> usize {
    OWN.with(|own| ptr::from_ref(own).addr())
}

/// Takes every bias from this thread, which is the only one in a child of `fork`.
pub(crate) fn leave_seat() {
    OWN.set(&NONE);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_finds_no_seat_looks_no_more_and_enters_nothing() {
        let refused = || {
            assert!(Seat::claim_among(&[]).is_none());
            assert!(Seat::claim().is_none());
            assert!(Inside::enter(1).is_none());
        };
        std::thread::spawn(refused).join().unwrap();
    }
}
