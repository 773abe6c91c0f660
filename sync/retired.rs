//! Keeps resources that were dropped while the device still used them.
//!
//! A later call frees each one once its work has finished. If the work never does, the resource
//! leaks, which is the safe failure.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Completion, HeldMemory, Releasing, Store};
use crate::hsa::{lock, process};

/// Retiring sweeps when the resources exceed twice the count that the last sweep left, plus this.
const SLACK: usize = 16;

static RETIRED: Mutex<Retired> =
    Mutex::new(Retired { batches: Vec::new(), entries: 0, left_by_last_sweep: 0 });
/// Whether `RETIRED` may hold anything. It changes under that lock, which most sweeps skip.
static HAS_RETIRED: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_SWEEPING: Cell<bool> = const { Cell::new(false) });

struct Retired {
    batches: Vec<Batch>,
    entries: usize,
    left_by_last_sweep: usize,
}

/// Resources that wait for the same work. A sweep checks batches, whose count is bounded by the
/// work that queues and copy engines can hold, so many waiting resources do not slow it down.
struct Batch {
    work: Completion,
    entries: Vec<Entry>,
}

struct Entry {
    /// What the resource waits for after the work of its batch.
    further_work: Vec<Completion>,
    memory: Option<HeldMemory>,
    _resource: Box<dyn Send>,
    /// Set when the entry leaves the list. It is last, so that it outlasts the resource.
    releasing: Option<Releasing>,
}

impl Retired {
    /// Adds `entry` to the batch of some work that it waits for. If all its work has finished, this
    /// returns the entry. Drop it after unlocking, since a resource's drop may retire another.
    #[must_use]
    fn file(&mut self, mut entry: Entry) -> Option<Entry> {
        entry.further_work.retain(|work| !work.is_finished());
        let Some(work) = entry.further_work.pop() else {
            entry.releasing = entry.memory.as_ref().map(HeldMemory::releasing);
            return Some(entry);
        };
        self.entries += 1;
        match self.batches.iter_mut().rfind(|batch| batch.work.position() == work.position()) {
            Some(batch) => batch.entries.push(entry),
            None => self.batches.push(Batch { work, entries: vec![entry] }),
        }
        None
    }
}

pub(crate) fn release_after(work: Vec<Completion>, resource: impl Send + 'static) {
    release_memory_after(work, None, Box::new(resource));
}

/// Like [`release_after`], for a resource that an allocation may want to wait for.
pub(crate) fn release_memory_after(
    work: Vec<Completion>,
    memory: Option<HeldMemory>,
    resource: Box<dyn Send>,
) {
    // Nobody may ever wait for this work, and an open epoch does not finish by itself.
    work.iter().for_each(Completion::close);
    let mut retired = lock(&RETIRED);
    HAS_RETIRED.store(true, Ordering::Release);
    let free =
        retired.file(Entry { further_work: work, memory, _resource: resource, releasing: None });
    let is_due = retired.entries > 2 * retired.left_by_last_sweep + SLACK;
    drop(retired);
    drop(free);
    if is_due {
        sweep();
    }
}

/// Drops the resources whose work has finished.
#[inline]
pub(crate) fn release_finished() {
    if HAS_RETIRED.load(Ordering::Acquire) && !process::is_forked() {
        sweep();
    }
}

fn sweep() {
    let mut retired = lock(&RETIRED);
    let finished = retired.batches.extract_if(.., |batch| batch.work.is_finished());
    let mut entries: Vec<_> = finished.flat_map(|batch| batch.entries).collect();
    retired.entries -= entries.len();
    entries = entries.into_iter().filter_map(|entry| retired.file(entry)).collect();
    retired.left_by_last_sweep = retired.entries;
    HAS_RETIRED.store(!retired.batches.is_empty(), Ordering::Release);
    drop(retired);
    // Memory goes first, since another thread may be waiting for it and other drops can be slow.
    entries.sort_by_key(|entry| entry.memory.is_none());
    let was_sweeping = IS_SWEEPING.replace(true);
    drop(entries);
    IS_SWEEPING.set(was_sweeping);
}

/// Whether the caller is the drop of a retired resource. That runs inside some unrelated call, so
/// it must not wait, nor run a user's code.
pub(crate) fn is_sweeping() -> bool {
    IS_SWEEPING.get()
}

/// The retired memory of `store`, each piece with the work that keeps it.
pub(super) fn memory_of(store: &Store) -> Vec<(Vec<Completion>, HeldMemory)> {
    let mut all = Vec::new();
    for Batch { work, entries } in &lock(&RETIRED).batches {
        all.extend(entries.iter().filter_map(|entry| {
            let memory = entry.memory.as_ref().filter(|memory| memory.store == store)?;
            Some((entry.further_work.iter().chain([work]).cloned().collect(), memory.clone()))
        }));
    }
    all
}
