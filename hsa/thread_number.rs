//! Tells threads apart, at the cost of one load.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

// It is 0 until the thread has asked for its number.
thread_local!(static CURRENT: Cell<u64> = const { Cell::new(0) });

/// Identifies a thread, for the whole life of the process. Asking for a `ThreadId` takes two atomic
/// instructions, which a launch and an allocation cannot afford.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ThreadNumber(u64);

impl ThreadNumber {
    /// The number of no thread.
    pub(crate) const NOBODY: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if CURRENT.get() == 0 {
            CURRENT.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        Self(CURRENT.get())
    }

    #[inline(always)]
    pub(crate) fn is_current(self) -> bool {
        CURRENT.get() == self.0
    }
}
