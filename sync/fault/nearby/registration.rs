//! What a block tells the directory about the buffer that it holds.
//!
//! A block is entered once, however many buffers it comes to hold. Each buffer only stores its
//! size, so allocating from a cache takes no lock here.

use super::directory;
use super::entry::{Entry, Visibility};
use crate::hsa::{Label, process};

/// A block's entry in the directory. Dropping it says that the memory has been given back.
#[derive(Debug)]
pub(crate) struct Registration(&'static Entry);

impl Registration {
    /// Enters a block of `capacity` bytes, which holds no buffer yet.
    pub(crate) fn new(address: u64, capacity: usize, visibility: Visibility) -> Self {
        let visibility = if capacity == 0 { Visibility::Hidden } else { visibility };
        Self(directory::enter(address..address.saturating_add(capacity as u64), visibility))
    }

    /// Notes that the block holds a new buffer, which has no label.
    #[inline]
    pub(crate) fn occupy(&self, size: usize) {
        if self.0.is_labelled() {
            self.0.set_label("");
        }
        self.resize(size);
    }

    #[inline]
    pub(crate) fn resize(&self, size: usize) {
        self.0.set_size(size);
    }

    /// The buffer has been dropped. Its size and label stay until the block's next buffer.
    #[inline]
    pub(crate) fn vacate(&self) {
        self.0.mark_freed();
    }

    /// The size of the buffer in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.size()
    }

    pub(crate) fn label(&self) -> Option<Label> {
        self.0.label()
    }

    /// Labels the buffer. An empty text takes the label away.
    pub(crate) fn set_label(&self, text: &str) {
        self.0.set_label(text);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !process::is_forked() {
            self.vacate();
            directory::withdraw(self.0);
        }
    }
}
