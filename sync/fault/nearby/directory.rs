//! Every block of the process, and the last buffers whose memory was given back.
//!
//! **Threads.** One mutex guards the directory. Nothing calls ROCr or waits while holding it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;

use super::entry::{Candidate, Entry, Visibility};
use super::pages::Pages;
use crate::hsa::lock;
use crate::sync::ranges::meet;

/// How many buffers are remembered after their memory has been given back.
pub(crate) const REMEMBERED_BUFFERS: usize = 1024;

static DIRECTORY: Mutex<Directory> = Mutex::new(Directory {
    serial: 0,
    pages: Pages::new(),
    gone: BTreeMap::new(),
    departures: VecDeque::new(),
});

struct Directory {
    /// That of the latest block.
    serial: u32,
    pages: Pages,
    /// The buffers whose memory was given back, by address. No two overlap.
    gone: BTreeMap<u64, Candidate>,
    /// The address and serial number of each of `gone`, oldest first. Some are no longer in `gone`.
    departures: VecDeque<(u64, u32)>,
}

/// An entry for a new block at `addresses`. It is valid until it is withdrawn.
pub(super) fn enter(addresses: Range<u64>, visibility: Visibility) -> NonNull<Entry> {
    let mut directory = lock(&DIRECTORY);
    let entry = directory.pages.take();
    directory.serial = directory.serial.wrapping_add(1);
    // SAFETY: it has just been taken.
    unsafe { entry.as_ref() }.reset(addresses.start, visibility, directory.serial);
    if visibility != Visibility::Hidden {
        directory.forget_gone(&addresses);
    }
    entry
}

/// Removes a block, and remembers its last buffer for a while.
///
/// # Safety
///
/// `taken` is from [`enter`], and is not used again.
pub(super) unsafe fn withdraw(taken: NonNull<Entry>) {
    // SAFETY: the caller's promise.
    let (mut directory, entry) = (lock(&DIRECTORY), unsafe { taken.as_ref() });
    if let Some(buffer) = entry.candidate(&(0..u64::MAX)) {
        directory.remember(Candidate { is_gone: true, ..buffer });
    }
    entry.reset(0, Visibility::Hidden, 0);
    directory.pages.give_back(taken);
}

/// The buffers that have bytes in `range`.
pub(super) fn within(range: Range<u64>) -> Vec<Candidate> {
    let directory = lock(&DIRECTORY);
    let blocks = directory.pages.entries().filter_map(|it| it.candidate(&range));
    let gone = directory.gone.values().filter(|buffer| meet(&buffer.bytes, &range));
    blocks.chain(gone.cloned()).collect()
}

impl Directory {
    fn remember(&mut self, buffer: Candidate) {
        if self.departures.len() == REMEMBERED_BUFFERS
            && let Some((address, oldest)) = self.departures.pop_front()
            && self.gone.get(&address).is_some_and(|gone| gone.serial == oldest)
        {
            self.gone.remove(&address);
        }
        self.forget_gone(&buffer.bytes);
        self.departures.push_back((buffer.bytes.start, buffer.serial));
        self.gone.insert(buffer.bytes.start, buffer);
    }

    /// Forgets the freed buffers in `range`, whose addresses are being reused.
    fn forget_gone(&mut self, range: &Range<u64>) {
        while let Some((&address, gone)) = self.gone.range(..range.end).next_back()
            && gone.bytes.end > range.start
        {
            self.gone.remove(&address);
        }
    }
}
