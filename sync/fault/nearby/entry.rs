//! One block's line in the directory. Every live buffer has one, so it is kept to three words.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use crate::hsa::{Label, lock};
use crate::sync::ranges::meet;

/// No size has this bit, since none is over `isize::MAX`.
const FREED: usize = 1 << (usize::BITS - 1);

/// The labels, by the address of their entries.
static LABELS: Mutex<BTreeMap<usize, Label>> = Mutex::new(BTreeMap::new());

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

/// A block's latest buffer. Only the block's owner writes it, and a fault may see half a change.
/// An entry that no block has is hidden.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    address: AtomicU64,
    /// The size of the latest buffer, and [`FREED`].
    state: AtomicUsize,
    serial: AtomicU32,
    visibility: AtomicU8,
    is_labelled: AtomicBool,
}

/// A buffer that a report may name, as it was at some time.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) bytes: Range<u64>,
    pub(super) was_freed: bool,
    /// Whether its memory has been given back as well.
    pub(super) is_gone: bool,
    pub(super) label: Option<Label>,
    /// Later blocks have higher numbers, until those wrap. It only breaks ties.
    pub(super) serial: u32,
}

impl Entry {
    /// Has the entry stand for a block that holds no buffer yet.
    pub(super) fn reset(&self, address: u64, visibility: Visibility, serial: u32) {
        self.occupy(0);
        self.address.store(address, Relaxed);
        self.serial.store(serial, Relaxed);
        self.visibility.store(visibility as u8, Relaxed);
    }

    /// Notes that the block holds a new buffer, which has no label.
    #[inline]
    pub(crate) fn occupy(&self, size: usize) {
        if self.is_labelled() {
            self.set_label("");
        }
        self.resize(size);
    }

    #[inline]
    pub(crate) fn resize(&self, size: usize) {
        self.state.store(size, Relaxed);
    }

    /// The buffer has been dropped. Its size and label stay until the block's next buffer.
    #[inline]
    pub(crate) fn vacate(&self) {
        self.state.store(self.size() | FREED, Relaxed);
    }

    /// The size of the buffer in bytes.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.state.load(Relaxed) & !FREED
    }

    #[inline]
    fn is_labelled(&self) -> bool {
        self.is_labelled.load(Relaxed)
    }

    pub(crate) fn label(&self) -> Option<Label> {
        self.is_labelled().then(|| lock(&LABELS).get(&self.key()).cloned())?
    }

    /// Labels the buffer. An empty text takes the label away.
    #[cold]
    pub(crate) fn set_label(&self, text: &str) {
        let label = (!text.is_empty()).then(|| Label::new(text));
        let mut labels = lock(&LABELS);
        self.is_labelled.store(label.is_some(), Relaxed);
        match label {
            Some(label) => labels.insert(self.key(), label),
            None => labels.remove(&self.key()),
        };
    }

    /// The latest buffer, if a report may name it and it has bytes in `range`.
    pub(super) fn candidate(&self, range: &Range<u64>) -> Option<Candidate> {
        let (address, state) = (self.address.load(Relaxed), self.state.load(Relaxed));
        let bytes = address..address.saturating_add((state & !FREED) as u64);
        let (was_freed, serial) = (state & FREED != 0, self.serial.load(Relaxed));
        let least = if was_freed { Visibility::Owned } else { Visibility::Borrowed };
        (self.visibility.load(Relaxed) >= least as u8 && meet(&bytes, range)).then(|| Candidate {
            bytes,
            was_freed,
            is_gone: false,
            label: self.label(),
            serial,
        })
    }

    fn key(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}
