//! Every block of the process, and the last buffers whose memory was given back.
//!
//! **Threads.** One mutex guards the directory. Nothing calls ROCr or waits while holding it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::registration::{Entry, Visibility};
use crate::hsa::lock;

/// How many buffers are remembered after their memory has been given back.
pub(crate) const REMEMBERED_BUFFERS: usize = 1024;

static DIRECTORY: Mutex<Directory> = Mutex::new(Directory {
    next_id: 0,
    blocks: BTreeMap::new(),
    gone: BTreeMap::new(),
    departures: VecDeque::new(),
});

struct Directory {
    next_id: u64,
    blocks: BTreeMap<u64, Arc<Entry>>,
    /// The buffers whose memory was given back, with their ids, by address. No two overlap.
    gone: BTreeMap<u64, (u64, Arc<Entry>)>,
    /// The address and id of each entry of `gone`, oldest first. Some are no longer in `gone`.
    departures: VecDeque<(u64, u64)>,
}

/// A buffer that is not empty, as it was when the directory was searched.
pub(super) struct Candidate {
    pub(super) bytes: Range<u64>,
    pub(super) was_freed: bool,
    /// Whether its memory has been given back as well.
    pub(super) is_gone: bool,
    pub(super) is_labelled: bool,
    /// The block's id. Later blocks have higher ids.
    pub(super) id: u64,
    pub(super) entry: Arc<Entry>,
}

pub(super) fn enter(entry: Arc<Entry>, capacity: usize) -> u64 {
    let mut directory = lock(&DIRECTORY);
    directory.forget_gone(entry.address..entry.address.saturating_add(capacity as u64));
    let id = directory.next_id;
    directory.next_id += 1;
    directory.blocks.insert(id, entry);
    id
}

/// Removes a block, and remembers its last buffer for a while.
pub(super) fn withdraw(id: u64) {
    let mut directory = lock(&DIRECTORY);
    let entry = directory.blocks.remove(&id);
    if let Some(entry) = entry.filter(|entry| entry.visibility == Visibility::Owned) {
        directory.remember(id, entry);
    }
}

/// The buffers that have bytes in `range`.
pub(super) fn within(range: Range<u64>) -> Vec<Candidate> {
    let directory = lock(&DIRECTORY);
    let blocks = directory.blocks.iter().map(|(&id, entry)| (id, entry, false));
    let gone = directory.gone.values().map(|(id, entry)| (*id, entry, true));
    let candidates = blocks.chain(gone).filter_map(|(id, entry, is_gone)| {
        let ((bytes, was_freed), is_labelled) = (entry.buffer(), entry.is_labelled());
        let overlaps = bytes.start.max(range.start) < bytes.end.min(range.end);
        (overlaps && (!was_freed || entry.visibility == Visibility::Owned)).then(|| Candidate {
            bytes,
            was_freed,
            is_gone,
            is_labelled,
            id,
            entry: entry.clone(),
        })
    });
    candidates.collect()
}

impl Directory {
    fn remember(&mut self, id: u64, entry: Arc<Entry>) {
        let (bytes, _) = entry.buffer();
        if bytes.is_empty() {
            return;
        }
        if self.departures.len() == REMEMBERED_BUFFERS
            && let Some((address, oldest)) = self.departures.pop_front()
            && self.gone.get(&address).is_some_and(|(id, _)| *id == oldest)
        {
            self.gone.remove(&address);
        }
        self.forget_gone(bytes.clone());
        self.departures.push_back((bytes.start, id));
        self.gone.insert(bytes.start, (id, entry));
    }

    /// Forgets the freed buffers in `range`, whose addresses are being reused.
    fn forget_gone(&mut self, range: Range<u64>) {
        while let Some((&address, (_, entry))) = self.gone.range(..range.end).next_back()
            && entry.buffer().0.end > range.start
        {
            self.gone.remove(&address);
        }
    }
}
