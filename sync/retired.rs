//! Resources that were dropped while the device still used them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::{Access, Completion, Uses};
use crate::{Wait, lock};

/// A drop sweeps once there are this many more resources than twice what the last sweep left.
const SLACK: usize = 16;
/// How long to wait for other threads to free memory. They may go on for ever, or be our caller.
const PATIENCE: Duration = Duration::from_secs(2);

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
pub(crate) struct Retired {
    waiting: Mutex<Waiting>,
    /// Whether `waiting` may hold anything. It changes under that lock, which most sweeps skip.
    is_in_use: AtomicBool,
    /// The threads that hold memory which is on no list and is not freed yet.
    releasing: AtomicUsize,
}

#[derive(Default)]
struct Waiting {
    batches: Vec<Batch>,
    /// Each with the end of its work. One that has failed can go too.
    queues: Vec<(Completion, Box<dyn Send>)>,
    entries: usize,
    left_by_last_sweep: usize,
}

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

/// Tells threads that are short of memory that some is about to be freed.
#[derive(Debug)]
pub struct Releasing<'a>(&'a AtomicUsize);

impl Drop for Releasing<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

impl Waiting {
    /// Puts `entry` behind some work that it waits for. If there is none, it comes back, to be
    /// dropped after the lock is released: a resource's drop may retire another.
    #[must_use]
    fn file(&mut self, entry: Entry) -> Option<Entry> {
        let Some(work) = entry.uses.conflict(Access::Write) else { return Some(entry) };
        self.entries += 1;
        match self.batches.iter_mut().rfind(|batch| batch.work.is_same(&work)) {
            Some(batch) => batch.entries.push(entry),
            None => self.batches.push(Batch { work, entries: vec![entry] }),
        }
        None
    }
}

impl Retired {
    pub(crate) fn add(&self, uses: Uses, memory: HeldMemory, resource: Box<dyn Send>) {
        // Nobody may ever wait for this work, and an open tick does not finish by itself.
        uses.conflicts(Access::Write).iter().for_each(Completion::close);
        let mut waiting = lock(&self.waiting);
        self.is_in_use.store(true, Ordering::Release);
        let free = waiting.file(Entry { uses, memory, _resource: resource });
        let is_due = waiting.entries > 2 * waiting.left_by_last_sweep + SLACK;
        drop(waiting);
        drop(free);
        if is_due {
            self.sweep();
        }
    }

    pub(crate) fn add_queue(&self, work: Completion, queue: Box<dyn Send>) {
        if work.outcome().is_none() {
            let mut waiting = lock(&self.waiting);
            self.is_in_use.store(true, Ordering::Release);
            waiting.queues.push((work, queue));
        }
    }

    /// The work that holds memory of `store` back, oldest first, and how much each holds.
    pub(crate) fn work_holding(&self, store: u64) -> Vec<(Completion, usize)> {
        let held = |entry: &Entry| if entry.memory.store == store { entry.memory.bytes } else { 0 };
        (lock(&self.waiting).batches.iter())
            .map(|batch| (batch.work.clone(), batch.entries.iter().map(held).sum()))
            .filter(|&(_, bytes)| bytes > 0)
            .collect()
    }

    #[inline]
    pub(crate) fn sweep(&self) {
        if self.is_in_use.load(Ordering::Acquire) {
            self.release_finished();
        }
    }

    fn release_finished(&self) {
        let mut waiting = lock(&self.waiting);
        let finished = waiting.batches.extract_if(.., |batch| batch.work.is_finished());
        let mut entries: Vec<_> = finished.flat_map(|batch| batch.entries).collect();
        waiting.entries -= entries.len();
        entries = entries.into_iter().filter_map(|entry| waiting.file(entry)).collect();
        waiting.left_by_last_sweep = waiting.entries;
        let has_ended = |(work, _): &mut (Completion, _)| work.outcome().is_some();
        let queues: Vec<_> = waiting.queues.extract_if(.., has_ended).collect();
        let _releasing = (!entries.is_empty() || !queues.is_empty()).then(|| self.releasing());
        // After `releasing`, so that a thread which skips its sweep still waits for this one.
        let is_in_use = !waiting.batches.is_empty() || !waiting.queues.is_empty();
        self.is_in_use.store(is_in_use, Ordering::Release);
        drop(waiting);
        drop((entries, queues));
    }

    pub(crate) fn releasing(&self) -> Releasing<'_> {
        self.releasing.fetch_add(1, Ordering::Relaxed);
        Releasing(&self.releasing)
    }

    pub(crate) fn wait_for_releases(&self) {
        let wait = Wait::from(PATIENCE);
        // A timeout means only that the caller tries with what has been freed so far.
        let _ = wait.run(&"memory to be freed", |slice| {
            let is_done = self.releasing.load(Ordering::Acquire) == 0;
            if !is_done {
                wait.pause(slice);
            }
            Ok(is_done.then_some(()))
        });
    }
}
