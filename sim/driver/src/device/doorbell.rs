//! A queue's doorbell. Ringing it is a plain store, so the device polls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::memory::Object;

/// No client stores this: a packet's id starts at 0, and so does a copy engine's position.
const NEVER_RUNG: u64 = u64::MAX;

pub struct Doorbell {
    page: Arc<Object>,
    index: u32,
    last_seen: u64,
}

impl Doorbell {
    /// Doorbell `index` of a GPU's page, which must have so many.
    pub fn new(page: Arc<Object>, index: u32) -> Self {
        let doorbell = Self { page, index, last_seen: NEVER_RUNG };
        doorbell.register().store(NEVER_RUNG, Ordering::Relaxed);
        doorbell
    }

    /// Whether [`Self::poll`] would give a value.
    pub fn has_rung(&self) -> bool {
        self.register().load(Ordering::Relaxed) != self.last_seen
    }

    /// The value, if it has changed since the last call.
    pub fn poll(&mut self) -> Option<u64> {
        let value = self.register().load(Ordering::Acquire);
        (std::mem::replace(&mut self.last_seen, value) != value).then_some(value)
    }

    fn register(&self) -> &AtomicU64 {
        // SAFETY: `self` keeps the page mapped, and the slot is aligned and inside it.
        unsafe { AtomicU64::from_ptr((self.page.host() as *mut u64).add(self.index as usize)) }
    }
}
