//! Keeps the directory's entries by the page, which spares each block an allocation of its own.

use std::array;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;
use std::sync::Arc;

use super::entry::Entry;

const ENTRIES: usize = 256;

/// A page stays where it is for as long as any of its entries is taken.
pub(super) struct Pages {
    by_address: BTreeMap<usize, Page>,
    /// The addresses of the pages that have a vacant entry.
    with_room: BTreeSet<usize>,
}

struct Page {
    /// Not a box, whose moves would claim that nothing else points into it.
    entries: Arc<[Entry; ENTRIES]>,
    vacant: Vec<u8>,
}

impl Pages {
    pub(super) const fn new() -> Self {
        Self { by_address: BTreeMap::new(), with_room: BTreeSet::new() }
    }

    /// An entry that is valid until it is [given back](Self::give_back).
    pub(super) fn take(&mut self) -> NonNull<Entry> {
        let address = self.with_room.first().copied().unwrap_or_else(|| self.add_page());
        let page = self.by_address.get_mut(&address).expect("a page with room is listed");
        let index = page.vacant.pop().expect("the page has room");
        if page.vacant.is_empty() {
            self.with_room.remove(&address);
        }
        NonNull::from(&page.entries[usize::from(index)])
    }

    pub(super) fn give_back(&mut self, entry: NonNull<Entry>) {
        let found = self.by_address.range_mut(..=entry.addr().get()).next_back();
        let (&address, page) = found.expect("an entry lies in a page");
        page.vacant.push(((entry.addr().get() - address) / size_of::<Entry>()) as u8);
        self.with_room.insert(address);
        // One empty page is kept, for a loop that makes and drops a block.
        if page.vacant.len() == ENTRIES && self.with_room.len() > 1 {
            self.with_room.remove(&address);
            self.by_address.remove(&address);
        }
    }

    /// Every entry, taken or not.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.by_address.values().flat_map(|page| page.entries.iter())
    }

    fn add_page(&mut self) -> usize {
        let entries = Arc::new(array::from_fn(|_| Entry::default()));
        let address = Arc::as_ptr(&entries).addr();
        self.by_address.insert(address, Page { entries, vacant: (0..=u8::MAX).collect() });
        self.with_room.insert(address);
        address
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_is_taken_twice_and_empty_pages_are_freed() {
        let mut pages = Pages::new();
        let mut taken = Vec::from_iter((0..5 * ENTRIES).map(|_| pages.take()));
        taken.iter().step_by(3).for_each(|&entry| pages.give_back(entry));
        taken.iter_mut().step_by(3).for_each(|entry| *entry = pages.take());
        assert_eq!(BTreeSet::from_iter(&taken).len(), 5 * ENTRIES);
        assert_eq!(pages.entries().count(), 5 * ENTRIES);
        taken.into_iter().for_each(|entry| pages.give_back(entry));
        assert_eq!(pages.entries().count(), ENTRIES);
    }
}
