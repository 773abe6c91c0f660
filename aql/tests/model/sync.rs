//! Loom's types for the rings, with switches that weaken the orderings which the rings ask for.

use std::cell::Cell;
use std::sync::atomic::Ordering;

pub use loom::cell::UnsafeCell;
use loom::sync::atomic;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bug {
    /// Neither a header's store nor the fence before the write index releases.
    RelaxedHeader,
    RelaxedReadIndex,
    /// A slot counts as free while the processor still has it.
    EarlyReuse,
    /// The thread that rings does not synchronise with those that it rings for.
    RelaxedRequests,
    /// The threads of a shared ring reserve by the write index, which then precedes the bodies.
    IndexFirst,
}

thread_local! {
    /// Loom runs all of a model's threads on that of the test.
    pub static BUG: Cell<Option<Bug>> = const { Cell::new(None) };
}

impl Bug {
    pub fn is_planted(self) -> bool {
        BUG.get() == Some(self)
    }

    pub fn weaken(self, order: Ordering) -> Ordering {
        if self.is_planted() { Ordering::Relaxed } else { order }
    }
}

pub fn fence(order: Ordering) {
    if !Bug::RelaxedHeader.is_planted() {
        atomic::fence(order);
    }
}

pub struct AtomicU32(pub atomic::AtomicU32);

impl AtomicU32 {
    pub fn new(value: u32) -> Self {
        Self(atomic::AtomicU32::new(value))
    }

    pub fn load(&self, order: Ordering) -> u32 {
        self.0.load(order)
    }

    pub fn store(&self, value: u32, order: Ordering) {
        self.0.store(value, Bug::RelaxedHeader.weaken(order));
    }
}

#[derive(Debug)]
pub struct AtomicU64(atomic::AtomicU64);

impl AtomicU64 {
    pub fn new(value: u64) -> Self {
        Self(atomic::AtomicU64::new(value))
    }

    pub fn load(&self, order: Ordering) -> u64 {
        self.0.load(Bug::RelaxedRequests.weaken(order))
    }

    pub fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, order);
    }

    pub fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        self.0.compare_exchange(current, new, success, failure)
    }

    pub fn fetch_or(&self, value: u64, order: Ordering) -> u64 {
        self.0.fetch_or(value, order)
    }

    pub fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        self.0.fetch_add(value, Bug::RelaxedRequests.weaken(order))
    }

    pub fn fetch_sub(&self, value: u64, order: Ordering) -> u64 {
        self.0.fetch_sub(value, Bug::RelaxedRequests.weaken(order))
    }

    pub fn fetch_max(&self, value: u64, order: Ordering) -> u64 {
        self.0.fetch_max(value, Bug::RelaxedRequests.weaken(order))
    }
}
