//! Resources that were dropped while the device still used them.

use std::sync::Mutex;

use super::{Access, Completion, Uses};
use crate::lock;

/// The most memory that dropping a resource gives back.
#[derive(Debug, Clone, Copy, Default)]
pub struct HeldMemory {
    /// The same number for all pools that draw on one memory.
    pub store: u64,
    /// How much.
    pub bytes: usize,
}

/// Keeps resources until their work finishes. If it never does, they leak: that is the safe
/// failure.
#[derive(Default)]
pub(crate) struct Retired(Mutex<Vec<Batch>>);

/// Resources that wait for the same work. A sweep looks at each batch, and queues and copy engines
/// take only so much work, so it costs no more when many resources wait.
struct Batch {
    work: Completion,
    entries: Vec<Entry>,
}

struct Entry {
    uses: Uses,
    memory: HeldMemory,
    _resource: Box<dyn Send>,
}

impl Retired {
    pub(crate) fn add(&self, uses: Uses, memory: HeldMemory, resource: Box<dyn Send>) {
        // Nobody may ever wait for this work, and an open tick does not finish by itself.
        uses.conflicts(Access::Write).iter().for_each(Completion::close);
        self.file(Entry { uses, memory, _resource: resource });
    }

    /// Puts `entry` behind some work that it waits for. If there is none, it is dropped.
    fn file(&self, entry: Entry) {
        let Some(work) = entry.uses.conflict(Access::Write) else { return };
        let mut batches = lock(&self.0);
        match batches.iter_mut().rfind(|batch| batch.work.is_same(&work)) {
            Some(batch) => batch.entries.push(entry),
            None => batches.push(Batch { work, entries: vec![entry] }),
        }
    }

    /// The work that holds memory of `store` back, oldest first, and how much each holds.
    pub(crate) fn work_holding(&self, store: u64) -> Vec<(Completion, usize)> {
        let held = |entry: &Entry| if entry.memory.store == store { entry.memory.bytes } else { 0 };
        (lock(&self.0).iter())
            .map(|batch| (batch.work.clone(), batch.entries.iter().map(held).sum()))
            .filter(|&(_, bytes)| bytes > 0)
            .collect()
    }

    pub(crate) fn sweep(&self) {
        let finished: Vec<_> =
            lock(&self.0).extract_if(.., |batch| batch.work.is_finished()).collect();
        // After the lock is released, since a resource's drop may retire another.
        finished.into_iter().flat_map(|batch| batch.entries).for_each(|entry| self.file(entry));
    }
}
