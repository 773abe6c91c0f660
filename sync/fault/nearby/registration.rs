//! What a block tells the directory about the buffer that it holds.
//!
//! A block is entered once, however many buffers it comes to hold. Each buffer only stores its
//! size, so allocating from a cache takes no lock here.

use std::ops::Deref;
use std::ptr::NonNull;

use super::directory;
use super::entry::{Entry, Visibility};
use crate::hsa::process;

/// A block's entry in the directory. Dropping it says that the memory has been given back.
#[derive(Debug)]
pub(crate) struct Registration(NonNull<Entry>);

// SAFETY: it stands for a shared reference to an entry, which is all atomics.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

impl Registration {
    /// Enters a block of `capacity` bytes, which holds no buffer yet.
    pub(crate) fn new(address: u64, capacity: usize, visibility: Visibility) -> Self {
        let visibility = if capacity == 0 { Visibility::Hidden } else { visibility };
        Self(directory::enter(address..address.saturating_add(capacity as u64), visibility))
    }
}

impl Deref for Registration {
    type Target = Entry;

    #[inline(always)]
    fn deref(&self) -> &Entry {
        // SAFETY: only the drop of `self` withdraws the entry.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !process::is_forked() {
            self.vacate();
            // SAFETY: the entry is from `enter`, and this is its last use.
            unsafe { directory::withdraw(self.0) };
        }
    }
}
