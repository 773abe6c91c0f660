//! The unfinished work that uses one buffer or module.
//!
//! The list of uses is behind a mutex, but a launch rarely takes it. Each tick of each queue has a
//! unique [`Stamp`], and recording a use leaves that stamp on the resource. Until the tick closes,
//! further launches see their own stamp and have nothing to add.
//!
//! A stamp cannot go stale unnoticed: any conflicting access first waits for the stamped tick,
//! waiting closes the tick, and the queue's next tick has another stamp.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::lane::LANES;
use super::{Completion, Timeline};
use crate::{Result, Wait, lock};

/// What work does with a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It only reads. The caller holds a shared borrow of the resource.
    Read,
    /// It may write. The caller holds the only borrow of the resource.
    Write,
}

/// Marks one tick of one queue.
#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    unique: u64,
    lane: usize,
}

impl Stamp {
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
    /// Nothing was recorded: this work on another timeline must finish first.
    Blocked(Completion),
}

/// A timeline's last use of the resource.
#[derive(Debug)]
struct Use {
    last: Completion,
    /// The last tick that wrote, or 0.
    written: u64,
}

impl Use {
    /// What must finish before `access`, if it has not yet.
    fn conflict(&self, access: Access) -> Option<Completion> {
        let tick = if access == Access::Write { self.last.tick } else { self.written };
        (tick != 0 && self.last.timeline.finished() < tick)
            .then(|| self.last.timeline.completion(tick))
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

    /// A single use.
    pub fn until(last: Completion) -> Self {
        Self { list: Mutex::new(vec![Use { written: last.tick, last }]), ..Self::default() }
    }

    /// Whether this access in this tick is already recorded.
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

    /// Records an access in the open tick of `timeline`, whose producer the caller is. It never
    /// waits. With a `stamp`, [`covers`](Self::covers) holds for the rest of the tick.
    pub fn record(
        &self,
        timeline: &Arc<Timeline>,
        stamp: Option<Stamp>,
        access: Access,
    ) -> Recorded {
        let mut list = lock(&self.list);
        let is_own = |entry: &Use| Arc::ptr_eq(&entry.last.timeline, timeline);
        let mut others = list.iter().filter(|entry| !is_own(entry));
        if let Some(conflict) = others.find_map(|entry| entry.conflict(access)) {
            return Recorded::Blocked(conflict);
        }
        if access == Access::Write {
            // The others have finished. Forgetting them makes their next use a first one.
            list.retain(is_own);
        }

        let tick = timeline.open_tick();
        let written = if access == Access::Write { tick } else { 0 };
        let recorded = if let Some(entry) = list.iter_mut().find(|entry| is_own(entry)) {
            entry.last.tick = tick;
            entry.written = entry.written.max(written);
            Recorded::Again
        } else {
            if list.len() == list.capacity() {
                list.retain(|entry| !entry.last.is_finished());
            }
            list.push(Use { last: timeline.completion(tick), written });
            Recorded::First
        };
        if let Some(stamp) = stamp {
            self.read_lane(stamp).store(stamp.unique, Ordering::Relaxed);
            if access == Access::Write {
                self.written.store(stamp.unique, Ordering::Relaxed);
            }
        }
        recorded
    }

    /// Waits for the work that conflicts with an access by the host or a copy engine.
    pub fn wait(&self, access: Access, wait: Wait) -> Result<()> {
        while let Some(conflict) = self.conflict(access) {
            conflict.wait(wait)?;
        }
        Ok(())
    }

    /// Waits for all work, and notes that the host is about to write.
    pub fn prepare_host_write(&mut self, wait: Wait) -> Result<()> {
        self.wait(Access::Write, wait)?;
        lock(&self.list).clear();
        Ok(())
    }

    /// The last use on each timeline.
    pub(super) fn work(&self) -> Vec<Completion> {
        lock(&self.list).iter().map(|entry| entry.last.clone()).collect()
    }

    pub(super) fn conflict(&self, access: Access) -> Option<Completion> {
        lock(&self.list).iter().find_map(|entry| entry.conflict(access))
    }
}
