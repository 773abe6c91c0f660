//! Remembers which kernels a queue has launched, for the errors that name them.
//!
//! **Threads.** Only the queue's producer writes. Readers take no lock, so ROCr's handler thread
//! can read too. While the queue is running, a reader may see stale entries.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use super::push_pruning;
use crate::hsa::lock;

/// Two rings of as many entries as the queue has slots, which bound its launches and its epochs.
pub(super) struct Journal {
    /// The address of each launch's kernel descriptor.
    kernels: Box<[AtomicU64]>,
    added: AtomicU64,
    /// What `added` was at the end of each epoch.
    epoch_ends: Box<[AtomicU64]>,
}

impl Journal {
    /// `slots` is a power of two.
    pub(super) fn new(slots: u32) -> Self {
        let ring = || (0..slots).map(|_| AtomicU64::new(0)).collect();
        Self { kernels: ring(), added: AtomicU64::new(0), epoch_ends: ring() }
    }

    #[inline(always)]
    pub(super) fn add_kernels(&self, descriptors: &[u64]) {
        let (kernels, first) = (&*self.kernels, self.added.load(Relaxed));
        for (number, &descriptor) in (first..).zip(descriptors) {
            entry(kernels, number).inspect(|entry| entry.store(descriptor, Relaxed));
        }
        self.added.store(first + descriptors.len() as u64, Release);
    }

    pub(super) fn end_epoch(&self, epoch: u64) {
        entry(&self.epoch_ends, epoch).inspect(|end| end.store(self.added(), Release));
    }

    pub(super) fn added(&self) -> u64 {
        self.added.load(Acquire)
    }

    /// The kernels of the epochs after `epoch`, oldest first.
    pub(super) fn after(&self, epoch: u64) -> impl Iterator<Item = u64> {
        let start = entry(&self.epoch_ends, epoch).map_or(0, |end| end.load(Acquire));
        let numbers = (start..self.added()).take(self.kernels.len());
        numbers.filter_map(|number| Some(entry(&self.kernels, number)?.load(Relaxed)))
    }
}

/// The result is never `None`. Indexing instead would add panic code to every launch.
#[inline(always)]
fn entry(ring: &[AtomicU64], number: u64) -> Option<&AtomicU64> {
    ring.get(number as usize & ring.len().wrapping_sub(1))
}

type Table = Mutex<BTreeMap<u64, Arc<str>>>;

/// The names of one module's kernels, by descriptor. Errors find them for as long as this lives.
#[derive(Debug)]
pub(crate) struct KernelNames(Arc<Table>);

impl KernelNames {
    /// Names a kernel, before its first launch.
    pub(crate) fn add(&self, descriptor: u64, name: &Arc<str>) {
        lock(&self.0).entry(descriptor).or_insert_with(|| name.clone());
    }
}

/// The [`KernelNames`] of all modules on a GPU.
#[derive(Default)]
pub(crate) struct Directory(Mutex<Vec<Weak<Table>>>);

impl Directory {
    pub(crate) fn add_module(&self) -> KernelNames {
        let (table, mut tables) = (Arc::default(), lock(&self.0));
        push_pruning(&mut tables, Arc::downgrade(&table), |known| known.strong_count() > 0);
        KernelNames(table)
    }

    /// The newest module wins, since it may have the addresses of one that is being unloaded.
    pub(super) fn name_of(&self, descriptor: u64) -> Option<String> {
        let tables = lock(&self.0);
        let mut live = tables.iter().rev().filter_map(Weak::upgrade);
        live.find_map(|table| lock(&table).get(&descriptor).map(ToString::to_string))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_after_an_epoch_are_found_on_any_lap() {
        let journal = Journal::new(8);
        for epoch in 1..=20 {
            (0..3).for_each(|kernel| journal.add_kernels(&[10 * epoch + kernel]));
            journal.end_epoch(epoch);
        }
        journal.add_kernels(&[7]);
        assert_eq!(Vec::from_iter(journal.after(20)), [7]);
        assert_eq!(Vec::from_iter(journal.after(18)), [190, 191, 192, 200, 201, 202, 7]);
    }
}
