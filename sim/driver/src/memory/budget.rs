//! Memory that runs out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Errno;

/// The bytes that are left of one memory.
pub struct Budget(Arc<AtomicU64>);

/// Bytes that go back to their budget when this is dropped.
pub struct Charge {
    left: Arc<AtomicU64>,
    size: u64,
    /// The same bytes in another budget.
    also: Option<Box<Charge>>,
}

impl Budget {
    pub fn new(size: u64) -> Self {
        Self(Arc::new(AtomicU64::new(size)))
    }

    pub fn left(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn charge(&self, size: u64) -> Result<Charge, Errno> {
        self.0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size))
            .or(Err(libc::ENOMEM))?;
        Ok(Charge { left: self.0.clone(), size, also: None })
    }
}

impl Charge {
    pub fn and(mut self, other: Self) -> Self {
        self.also = Some(Box::new(other));
        self
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.left.fetch_add(self.size, Relaxed);
    }
}
