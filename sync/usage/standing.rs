//! Records a replay's reads of many resources with one store.
//!
//! A model's replay reads hundreds of weights that nothing writes. Each of their records lists one
//! shared [`StandingRead`], which has the queue's latest use and a permit for them all. A write that
//! revokes the queue's permit for any of the resources revokes the shared permit too.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use super::{Access, Owner, Point, Usage};
use crate::sync::{Timeline, registry};

/// Fewer reads cost less than the look at one more cache line.
const LEAST_READS: usize = 8;

/// The reads of one queue.
#[derive(Debug)]
pub(super) struct StandingRead {
    owner: Owner,
    /// An epoch of `owner`.
    last_epoch: AtomicU64,
    has_permit: AtomicBool,
    /// Whether it will get no further use.
    is_retired: AtomicBool,
}

impl StandingRead {
    pub(super) fn last_use(&self) -> Point {
        self.owner.point(self.last_epoch.load(Relaxed))
    }

    /// For a write by anyone but its own queue, after the resource's own permits are revoked.
    pub(super) fn revoke_unless_of(&self, user: Option<&Owner>) {
        if user != Some(&self.owner) {
            // With the fence in `renew`: that call sees the revoked permit, or this store comes last.
            fence(SeqCst);
            self.has_permit.store(false, Relaxed);
        }
    }

    pub(super) fn is_obsolete(&self) -> bool {
        self.is_retired.load(SeqCst) && registry::is_known_to_have_ended(self.last_use())
    }
}

/// What a recording keeps for one unchanging set of resources that it only reads.
#[derive(Default)]
pub(crate) struct StandingReads {
    shared: Option<Arc<StandingRead>>,
    last_reader: Option<Owner>,
}

impl StandingReads {
    /// Whether the queue `owner` has nothing to wait for and nothing to acquire before the reads.
    #[inline]
    pub(in crate::sync) fn has_permit(&self, owner: &Owner) -> bool {
        self.shared.as_ref().is_some_and(|it| it.owner == *owner && it.has_permit.load(Relaxed))
    }

    pub(crate) fn is_readable_on(&self, timeline: &Timeline) -> bool {
        self.has_permit(timeline.owner())
    }

    /// Records the reads in the `open` epoch of the queue that has been seen to have the permit.
    #[inline]
    pub(in crate::sync) fn record_permitted(&self, open: Point) {
        self.shared.iter().for_each(|shared| shared.last_epoch.store(open.epoch(), Relaxed));
    }

    /// Tries for the permit, after `owner` has recorded each of the `reads` in its `open` epoch.
    #[cold]
    pub(in crate::sync) fn renew<'a>(
        &mut self,
        owner: &Owner,
        open: Point,
        mut reads: impl ExactSizeIterator<Item = &'a Usage> + Clone,
    ) {
        // Listing takes each record's lock, which a recording that hops between queues never repays.
        if self.last_reader.replace(*owner) != Some(*owner) || reads.len() < LEAST_READS {
            return;
        }
        self.shared.take_if(|shared| shared.owner != *owner).into_iter().for_each(retire);
        let shared = self.shared.get_or_insert_with(|| {
            let (has_permit, is_retired) = Default::default();
            let last_epoch = open.epoch().into();
            let shared =
                Arc::new(StandingRead { owner: *owner, last_epoch, has_permit, is_retired });
            reads.clone().for_each(|usage| usage.lock_own().add_standing(shared.clone()));
            shared
        });
        shared.has_permit.store(true, Relaxed);
        fence(SeqCst);
        if !reads.all(|usage| usage.has_permit(owner, Access::Read)) {
            shared.has_permit.store(false, Relaxed);
        }
    }
}

impl Drop for StandingReads {
    fn drop(&mut self) {
        self.shared.take().into_iter().for_each(retire);
    }
}

fn retire(shared: Arc<StandingRead>) {
    shared.is_retired.store(true, SeqCst);
}
