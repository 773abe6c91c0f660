//! What a block tells the directory about the buffer that it holds.
//!
//! A block is entered once, however many buffers it comes to hold. Each buffer only stores its
//! size, so allocating from a cache takes no lock here.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::directory;
use crate::hsa::{Label, lock, process};

/// No size has this bit, since none is over `isize::MAX`.
const FREED: usize = 1 << (usize::BITS - 1);

/// When a report may name the buffer of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// Never, because the block is internal to the library.
    Hidden,
    /// Only while the buffer lives, because dropping it frees no memory.
    Borrowed,
    /// While the buffer lives, and after it is freed.
    Owned,
}

/// A block's entry in the directory. Dropping it says that the memory has been given back.
#[derive(Debug)]
pub(crate) struct Registration {
    entry: Arc<Entry>,
    /// The id in the directory, or `None` if the block is hidden.
    id: Option<u64>,
}

/// A block's latest buffer. Only the block's owner writes it, and a fault may see half a change.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) address: u64,
    pub(super) visibility: Visibility,
    /// The size of the latest buffer, and [`FREED`].
    state: AtomicUsize,
    is_labelled: AtomicBool,
    label: Mutex<Option<Label>>,
}

impl Registration {
    /// Enters a block of `capacity` bytes, which holds no buffer yet.
    pub(crate) fn new(address: u64, capacity: usize, visibility: Visibility) -> Self {
        let (state, is_labelled, label) = Default::default();
        let entry = Arc::new(Entry { address, visibility, state, is_labelled, label });
        let is_listed = visibility != Visibility::Hidden && capacity > 0;
        Self { id: is_listed.then(|| directory::enter(entry.clone(), capacity)), entry }
    }

    /// Notes that the block holds a new buffer, which has no label.
    #[inline]
    pub(crate) fn occupy(&self, size: usize) {
        if self.entry.is_labelled() {
            self.set_label("");
        }
        self.resize(size);
    }

    #[inline]
    pub(crate) fn resize(&self, size: usize) {
        self.entry.state.store(size, Ordering::Relaxed);
    }

    /// The buffer has been dropped. Its size and label stay until the block's next buffer.
    #[inline]
    pub(crate) fn vacate(&self) {
        self.entry.state.store(self.size() | FREED, Ordering::Relaxed);
    }

    /// The size of the buffer in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.entry.state.load(Ordering::Relaxed) & !FREED
    }

    pub(crate) fn label(&self) -> Option<Label> {
        self.entry.label()
    }

    /// Labels the buffer. An empty text takes the label away.
    #[cold]
    pub(crate) fn set_label(&self, text: &str) {
        let label = (!text.is_empty()).then(|| Label::new(text));
        self.entry.is_labelled.store(label.is_some(), Ordering::Relaxed);
        *lock(&self.entry.label) = label;
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if process::is_forked() {
            return;
        }
        self.vacate();
        self.id.into_iter().for_each(directory::withdraw);
    }
}

impl Entry {
    /// The addresses of the latest buffer, and whether it has been freed.
    pub(super) fn buffer(&self) -> (Range<u64>, bool) {
        let state = self.state.load(Ordering::Relaxed);
        (self.address..self.address.saturating_add((state & !FREED) as u64), state & FREED != 0)
    }

    #[inline]
    pub(super) fn is_labelled(&self) -> bool {
        self.is_labelled.load(Ordering::Relaxed)
    }

    pub(super) fn label(&self) -> Option<Label> {
        lock(&self.label).clone()
    }
}
