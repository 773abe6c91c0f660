//! Counts that follow the life of a value.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A count of bytes that changes outside the cache's lock.
#[derive(Debug, Default, Clone)]
pub(super) struct Tally(Arc<AtomicUsize>);

/// Bytes that a tally includes until this is dropped.
#[derive(Debug)]
pub(crate) struct Counted(Tally, usize);

impl Tally {
    #[inline]
    pub(super) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub(super) fn count(&self, bytes: usize) -> Counted {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        Counted(self.clone(), bytes)
    }
}

impl Counted {
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.1
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
