//! What becomes of a queue that stops for good.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::Dependency;
use crate::{Order, Signal, Status, lock};

/// The first error that stopped a queue. ROCr's thread sets it and waiters poll it.
#[derive(Debug, Default)]
pub struct Failure {
    status: AtomicU32,
    /// The last marker, and those that the queue may not have reached, each with the tick that it
    /// follows. Copy engines run in order, so one that waited for a marker for ever would hold up
    /// every later copy of the process.
    markers: Mutex<VecDeque<(u64, Arc<Signal>)>>,
    /// Where other queues wait for this one.
    dependents: Mutex<Vec<Weak<Dependency>>>,
    /// If the failure began on a queue that this one waited for: its name, and the tick that waits.
    cause: OnceLock<(String, u64)>,
}

impl Failure {
    /// Records `status`, unless an earlier one stands, and lets go whatever waits for the queue.
    pub fn set(&self, status: Status) {
        self.record(status, None);
    }

    pub(super) fn inherit(&self, cause: String, tick: u64, status: Status) {
        self.record(status, Some((cause, tick)));
    }

    fn record(&self, status: Status, cause: Option<(String, u64)>) {
        let mut dependents = lock(&self.dependents);
        if self.get().is_some() {
            return;
        }
        // The fuses come first: whoever sees the status may lower a signal that a queue waits for.
        let live = dependents.drain(..).filter_map(|dependency| dependency.upgrade());
        let doomed: Vec<_> = live.filter_map(|dependency| dependency.blow(self, status)).collect();
        let _ = cause.map(|cause| self.cause.set(cause));
        self.status.store(status.0, Ordering::Release);
        drop(dependents);
        self.release_markers_from(self.first_lost_tick());
        doomed.into_iter().for_each(|pass_on| pass_on());
    }

    pub(super) fn add_dependent(&self, dependency: &Arc<Dependency>) {
        let mut dependents = lock(&self.dependents);
        if dependents.len() == dependents.capacity() {
            dependents.retain(|known| known.strong_count() > 0);
        }
        dependents.push(Arc::downgrade(dependency));
    }

    pub(super) fn cause(&self) -> Option<&str> {
        self.cause.get().map(|(name, _)| name.as_str())
    }

    /// A queue that stops at a fuse still lowers the markers before it, and none may fall twice.
    fn first_lost_tick(&self) -> u64 {
        self.cause.get().map_or(0, |&(_, tick)| tick)
    }

    /// The error, if there was one.
    #[inline]
    pub fn get(&self) -> Option<Status> {
        let status = Status(self.status.load(Ordering::Acquire));
        (status != Status::SUCCESS).then_some(status)
    }

    /// Keeps the `marker` behind `tick` until the queue has reached it, or has stopped.
    pub fn watch(&self, tick: u64, marker: Arc<Signal>) {
        let mut markers = lock(&self.markers);
        // The lock orders this against `set`: one of the two releases the marker.
        if self.get().is_some() && tick >= self.first_lost_tick() {
            marker.store(0, Order::Release);
        }
        while markers.pop_front_if(|(_, oldest)| oldest.load(Order::Acquire) <= 0).is_some() {}
        markers.push_back((tick, marker));
    }

    /// The first marker behind `tick`, if there is one.
    pub fn marker_behind(&self, tick: u64) -> Option<Arc<Signal>> {
        let markers = lock(&self.markers);
        let first = markers.partition_point(|&(followed, _)| followed < tick);
        markers.get(first).map(|(_, marker)| marker.clone())
    }

    /// Lowers the markers of a queue that runs no more packets.
    pub fn release_markers(&self) {
        self.release_markers_from(0);
    }

    fn release_markers_from(&self, tick: u64) {
        let markers = lock(&self.markers);
        let lost = markers.iter().filter(|(followed, _)| *followed >= tick);
        lost.for_each(|(_, marker)| marker.store(0, Order::Release));
    }
}
