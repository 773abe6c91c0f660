//! Finds a timeline by the id that usage records know it by.
//!
//! An id is used again once its timeline's work has ended. The epochs of an id keep rising from
//! one timeline to the next, so an old point in a usage record still reads as ended. The epochs
//! that a failed queue lost are remembered, since a buffer that they wrote must give their fault.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::usage::{Owner, Point, SLOTS};
use super::{Completion, Job, Timeline};
use crate::agents::Agent;
use crate::hsa::lock;
use crate::{Error, Result};

const IDS: usize = 1 << u16::BITS;

/// For each id, the last epoch that anyone has seen to finish, or that is in `LOST`.
static FINISHED: [AtomicU64; IDS] = [const { AtomicU64::new(0) }; IDS];
/// For each id, the epoch that its live timeline started from, or `u64::MAX` if it has none.
static ORIGINS: [AtomicU64; IDS] = [const { AtomicU64::new(0) }; IDS];
static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

/// For each id, its last epoch in `LOST`, so that few points need to be looked up there.
static LAST_LOST: [AtomicU64; IDS] = [const { AtomicU64::new(0) }; IDS];
/// The epochs that each stopped queue lost: by their id and the last, the first and their error.
static LOST: Mutex<BTreeMap<(u16, u64), (u64, Completion)>> = Mutex::new(BTreeMap::new());

enum Entry {
    Free,
    /// The timeline's queue exists, on the GPU that has this handle.
    Live(Arc<Timeline>, u64),
    /// The queue is gone, and its GPU is lost, so some of its work never ends.
    Failed(Arc<Timeline>),
}

/// Enters the timeline that `make` returns, for a new queue on `gpu`. `make` is given the queue's
/// identity, and an epoch to start from as if it had finished.
pub(super) fn add(gpu: &Agent, make: impl FnOnce(Owner, u64) -> Timeline) -> Result<Arc<Timeline>> {
    let (mut entries, handle) = (lock(&ENTRIES), gpu.raw().handle);
    // For each slot, its owners on this GPU and on all. Queues of one GPU share more resources.
    let mut owners = [(0, 0); SLOTS];
    for entry in entries.iter() {
        if let Entry::Live(timeline, other) = entry {
            let (here, anywhere) = &mut owners[timeline.owner().slot()];
            (*here, *anywhere) = (*here + usize::from(*other == handle), *anywhere + 1);
        }
    }
    let slot = (0..SLOTS).min_by_key(|&slot| owners[slot]).unwrap_or_default();
    let index = entries.iter().position(|entry| matches!(entry, Entry::Free));
    let Ok(id) = u16::try_from(index.unwrap_or(entries.len())) else {
        return Err(Error::OutOfQueues {
            agent: gpu.to_string(),
            held: owners.iter().map(|it| it.0).sum(),
        });
    };
    if index.is_none() {
        entries.push(Entry::Free);
    }
    let origin = FINISHED[usize::from(id)].fetch_add(1, Ordering::Relaxed) + 1;
    ORIGINS[usize::from(id)].store(origin, Ordering::Release);
    let timeline = Arc::new(make(Owner::new(slot, Point::new(id, origin)), origin));
    entries[usize::from(id)] = Entry::Live(timeline.clone(), handle);
    Ok(timeline)
}

/// Notes that the queue of `timeline` is gone.
pub(super) fn remove(timeline: &Arc<Timeline>) {
    let last = timeline.owner().point(timeline.open_epoch() - 1);
    let (id, has_ended) = (usize::from(last.timeline()), timeline.has_ended(last.epoch()));
    if has_ended && let Err(error) = timeline.check_epoch(last.epoch()) {
        let first = timeline.finished() + 1;
        lock(&LOST).insert((last.timeline(), last.epoch()), (first, Job::lost_to(&error)));
        LAST_LOST[id].store(last.epoch(), Ordering::Relaxed);
        // This publishes the stores above.
        note_finished(last);
    }
    timeline.release_signals();
    ORIGINS[id].store(u64::MAX, Ordering::Release);
    lock(&ENTRIES)[id] = if has_ended { Entry::Free } else { Entry::Failed(timeline.clone()) };
}

/// Notes that the caller has seen `point` finish.
pub(super) fn note_finished(point: Point) {
    FINISHED[usize::from(point.timeline())].fetch_max(point.epoch(), Ordering::AcqRel);
}

/// Whether anyone has seen `point` end. If so, the work's writes are visible to the caller.
#[inline]
pub(super) fn is_known_to_have_ended(point: Point) -> bool {
    FINISHED[usize::from(point.timeline())].load(Ordering::Acquire) >= point.epoch()
}

/// The completion of `point`, or `None` if it is known to have succeeded.
pub(super) fn completion_of(point: Point) -> Option<Completion> {
    let (id, epoch) = (point.timeline(), point.epoch());
    let unfinished = unfinished(point);
    // Read after the entry, which may have gone to a later timeline meanwhile.
    if epoch == 0 || epoch > LAST_LOST[usize::from(id)].load(Ordering::Relaxed) {
        return unfinished;
    }
    let lost = lock(&LOST);
    let (_, (first, work)) = lost.range((id, epoch)..=(id, u64::MAX)).next()?;
    (*first <= epoch).then(|| work.clone())
}

/// The [end](Completion::end) of `point`, or `None` if it is known to have come.
pub(super) fn end_of(point: Point) -> Option<Completion> {
    unfinished(point).map(|work| work.end())
}

fn unfinished(point: Point) -> Option<Completion> {
    if is_known_to_have_ended(point) {
        return None;
    }
    match &lock(&ENTRIES)[usize::from(point.timeline())] {
        Entry::Live(timeline, _) | Entry::Failed(timeline) => {
            Some(timeline.completion(point.epoch()))
        }
        Entry::Free => None,
    }
}

/// Whether the queue that recorded `point` is gone, and so stores to no slot any more.
pub(super) fn is_abandoned(point: Point) -> bool {
    point.epoch() < ORIGINS[usize::from(point.timeline())].load(Ordering::Acquire)
}
