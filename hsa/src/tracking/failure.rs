//! What becomes of a queue that stops for good.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use crate::{Order, Signal, Status, lock};

/// The first error that stopped a queue. ROCr's thread sets it and waiters poll it.
#[derive(Debug, Default)]
pub struct Failure {
    status: AtomicU32,
    /// The last marker, and those that the queue may not have reached, each with the tick that it
    /// follows. Copy engines run in order, so one that waited for a marker for ever would hold up
    /// every later copy of the process.
    markers: Mutex<VecDeque<(u64, Arc<Signal>)>>,
}

impl Failure {
    /// Records `status`, unless an earlier one stands, and lets go whatever waits for the queue.
    pub fn set(&self, status: Status) {
        let _ = self.status.compare_exchange(0, status.0, Ordering::Relaxed, Ordering::Relaxed);
        self.release_markers();
    }

    /// The error, if there was one.
    #[inline]
    pub fn get(&self) -> Option<Status> {
        let status = Status(self.status.load(Ordering::Relaxed));
        (status != Status::SUCCESS).then_some(status)
    }

    /// Keeps the `marker` behind `tick` until the queue has reached it, or has stopped.
    pub fn watch(&self, tick: u64, marker: Arc<Signal>) {
        let mut markers = lock(&self.markers);
        // The lock orders this against `set`: one of the two releases the marker.
        if self.get().is_some() {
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
        lock(&self.markers).iter().for_each(|(_, marker)| marker.store(0, Order::Release));
    }
}
