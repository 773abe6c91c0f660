//! The unfinished work that uses one buffer or module.
//!
//! The list of uses is behind a mutex, but a launch rarely takes it. Each epoch of each queue has a
//! unique [`Stamp`], and recording a use leaves that stamp on the resource. Until the epoch closes,
//! further launches see their own stamp and have nothing to add.
//!
//! A stamp cannot go stale unnoticed: any conflicting access first waits for the stamped epoch,
//! on the host or behind an event. Both close the epoch, and the queue's next has another stamp.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::completion::Work;
use super::lane::LANES;
use super::{Completion, Timeline, WorkSet};
use crate::Result;
use crate::hsa::{Wait, lock, process};

/// What work does with a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It only reads. The caller holds a shared borrow of the resource.
    Read,
    /// It may write. The caller holds the only borrow of the resource.
    Write,
}

/// Marks one epoch of one queue.
#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    unique: u64,
    lane: usize,
}

impl Stamp {
    /// That of no epoch. It covers nothing.
    pub const NONE: Self = Self { unique: u64::MAX, lane: 0 };

    /// Whether both mark the same epoch.
    #[inline(always)]
    pub fn is(self, other: Self) -> bool {
        self.unique == other.unique
    }

    pub(super) fn new(lane: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { unique: NEXT.fetch_add(1, Ordering::Relaxed), lane: lane % LANES }
    }
}

/// The outcome of [`Uses::record`].
#[derive(Debug)]
pub enum Recorded {
    /// The timeline has used the resource since anyone else last wrote it.
    Again,
    /// The timeline may have stale data in its caches, and needs a system-scope acquire.
    First,
    /// Nothing was recorded: the timeline must first wait for other queues or for copies.
    Blocked,
}

/// The use of the resource by one job, or by one timeline.
#[derive(Debug)]
struct Use {
    last: Completion,
    written: Completion,
    /// Whether another queue has written since, so that this one must acquire again.
    is_stale: bool,
}

impl Use {
    fn new(work: Completion, access: Access) -> Self {
        let written = if access == Access::Write { work.clone() } else { Completion::finished() };
        Self { last: work, written, is_stale: false }
    }

    /// What must finish before `access`, if it has not yet.
    fn conflict(&self, access: Access) -> Option<Completion> {
        let work = if access == Access::Write { &self.last } else { &self.written };
        (!work.is_finished()).then(|| work.clone())
    }
}

/// The unfinished work that uses one resource.
#[derive(Debug, Default)]
pub struct Uses {
    /// The last stamp that wrote.
    written: AtomicU64,
    /// The last stamp of each lane that read or wrote.
    read: [AtomicU64; LANES],
    list: Mutex<Vec<Use>>,
}

impl Uses {
    /// No uses, with room for the usual few so that a first launch does not allocate.
    pub fn new() -> Self {
        Self { list: Mutex::new(Vec::with_capacity(4)), ..Self::default() }
    }

    /// A resource that all of `work` may write.
    pub fn until(work: impl IntoIterator<Item = Completion>) -> Self {
        let list = work.into_iter().map(|work| Use::new(work, Access::Write)).collect();
        Self { list: Mutex::new(list), ..Self::default() }
    }

    /// Whether this access in this epoch is already recorded.
    #[inline(always)]
    pub fn covers(&self, stamp: Stamp, access: Access) -> bool {
        let last = match access {
            Access::Read => self.read_lane(stamp),
            Access::Write => &self.written,
        };
        // Relaxed: only the stamp's own queue stores it, under the lock that it holds here too.
        last.load(Ordering::Relaxed) == stamp.unique
    }

    #[inline(always)]
    fn read_lane(&self, stamp: Stamp) -> &AtomicU64 {
        // SAFETY: `Stamp::new` keeps the lane in range.
        unsafe { self.read.get_unchecked(stamp.lane) }
    }

    /// Records an access in the open epoch of `timeline`, whose producer the caller is and whose
    /// next packet follows all work in `awaited`. It never waits. Afterwards
    /// [`covers`](Self::covers) holds for the rest of the epoch.
    pub fn record(
        &self,
        timeline: &Arc<Timeline>,
        awaited: &WorkSet,
        stamp: Stamp,
        access: Access,
    ) -> Recorded {
        let mut list = lock(&self.list);
        let is_own = |entry: &Use| entry.last.is_on(timeline);
        let others = list.iter().filter(|entry| !is_own(entry));
        if others.filter_map(|entry| entry.conflict(access)).any(|work| !awaited.implies(&work)) {
            return Recorded::Blocked;
        }
        if access == Access::Write && !list.iter().all(is_own) {
            // This epoch does not stand for the others' work: its queue may fail before that ends.
            list.retain(|entry| is_own(entry) || !entry.last.is_finished());
            list.iter_mut().for_each(|entry| entry.is_stale |= !is_own(entry));
        }

        let epoch = timeline.open_epoch();
        let recorded = if let Some(entry) = list.iter_mut().find(|entry| is_own(entry)) {
            if access == Access::Write {
                entry.written.move_to(timeline, epoch);
            }
            entry.last.move_to(timeline, epoch);
            if mem::take(&mut entry.is_stale) { Recorded::First } else { Recorded::Again }
        } else {
            push(&mut list, Use::new(timeline.completion(epoch), access));
            Recorded::First
        };
        self.read_lane(stamp).store(stamp.unique, Ordering::Relaxed);
        if access == Access::Write {
            self.written.store(stamp.unique, Ordering::Relaxed);
        }
        recorded
    }

    /// Records a job that waits for all its [`conflicts`](Self::conflicts). Its failure spoils only
    /// what it writes.
    pub fn record_job(&self, job: Completion, access: Access) {
        let job = match job.0 {
            Work::Job(job) if access == Access::Read => job.end(),
            work => Completion(work),
        };
        let mut list = lock(&self.list);
        if access == Access::Write {
            // It stands for the earlier work of its GPU, whose next use is then a first one. If
            // that GPU is lost, it ends before the work of others.
            list.retain(|entry| !entry.last.shares_gpu_with(&job) && !entry.last.is_finished());
            list.iter_mut().for_each(|entry| entry.is_stale = true);
        }
        push(&mut list, Use::new(job, access));
    }

    /// Waits for the work that conflicts with `access`.
    pub fn wait(&self, access: Access, wait: Wait) -> Result<()> {
        process::check()?;
        while let Some(conflict) = self.conflict(access) {
            conflict.wait(wait)?;
        }
        Ok(())
    }

    /// Waits for our own jobs, and for no launch but those that they need.
    pub fn wait_for_jobs(&self, wait: Wait) -> Result<()> {
        process::check()?;
        self.conflicts(Access::Write).into_iter().filter(is_job).try_for_each(|job| job.wait(wait))
    }

    /// Waits for all work, and notes that the host is about to write. The caller holds the only
    /// borrow of the resource.
    pub fn prepare_host_write(&self, wait: Wait) -> Result<()> {
        self.wait(Access::Write, wait)?;
        lock(&self.list).clear();
        Ok(())
    }

    /// Notes an access that was not recorded here, of which `unfinished` is left to do. Each
    /// timeline acquires before its next use. No use is lost, so a shared borrow is enough.
    pub fn note_outside(&self, unfinished: Vec<Completion>, access: Access) {
        let mut list = lock(&self.list);
        // Their next use is a first one.
        list.retain(|entry| !entry.last.is_finished());
        list.iter_mut().for_each(|entry| entry.is_stale |= access == Access::Write);
        let in_use: Vec<_> = list.iter().map(|entry| entry.last.clone()).collect();
        list.extend(unfinished.into_iter().map(|work| Use::new(work, access)));
        drop(list);
        // The others start an epoch, which acquires and has a new stamp.
        for work in in_use {
            if let Work::Epoch(timeline, _) = work.0 {
                timeline.close(timeline.open_epoch());
            }
        }
    }

    /// Forgets the work that has finished, and says whether that was all.
    #[inline]
    pub fn settle(&mut self) -> bool {
        let list = self.list.get_mut().unwrap_or_else(PoisonError::into_inner);
        if !list.is_empty() {
            list.retain(|entry| !entry.last.is_finished());
        }
        list.is_empty()
    }

    /// Whether a launch on `timeline` could write without waiting.
    pub fn is_only_on(&mut self, timeline: &Timeline) -> bool {
        let list = self.list.get_mut().unwrap_or_else(PoisonError::into_inner);
        list.iter().all(|entry| entry.last.is_on(timeline) || entry.last.is_finished())
    }

    /// All work that must finish before `access`.
    pub fn conflicts(&self, access: Access) -> Vec<Completion> {
        lock(&self.list).iter().filter_map(|entry| entry.conflict(access)).collect()
    }

    /// Some work that must finish before `access`, if there is any.
    pub fn conflict(&self, access: Access) -> Option<Completion> {
        lock(&self.list).iter().find_map(|entry| entry.conflict(access))
    }
}

fn is_job(work: &Completion) -> bool {
    matches!(&work.0, Work::Job(job) | Work::JobEnd(job) if !job.is_outside())
}

/// Adds `entry`, and grows the list only if no finished use can make way.
fn push(list: &mut Vec<Use>, entry: Use) {
    if list.len() == list.capacity() {
        list.retain(|entry| !entry.last.is_finished());
    }
    list.push(entry);
}
