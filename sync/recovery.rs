//! Takes a failed queue off the GPU before anyone hears of its failure.
//!
//! A kernel that has trapped leaves its writes in the GPU's caches. Any later fence would write them
//! over what the host or a copy engine has put there since. So the queue is stopped and the caches
//! are written back first. Whoever then sees the fault can use the memory at once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use super::{Failure, Fault};
use crate::hsa::{Wait, pin_own_module};

static THREADS: AtomicUsize = AtomicUsize::new(0);

/// How a queue is stopped, and whether that has worked. A raw queue's user sees to it instead.
#[derive(Default)]
pub(super) struct Recovery {
    stop: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
    has_worked: AtomicBool,
}

impl Failure {
    /// Has `stop` called before an error of this queue is recorded. It returns whether the queue
    /// has stopped and the GPU's caches hold none of its writes.
    pub(crate) fn stop_by(&self, stop: impl Fn() -> bool + Send + Sync + 'static) {
        self.recovery.stop.get_or_init(|| Box::new(stop));
    }

    /// Whether the queue has failed, and its work uses no memory any more.
    pub(super) fn has_stopped(&self) -> bool {
        // The fault is set after the flag, and publishes it.
        self.get().is_some() && self.recovery.has_worked.load(Ordering::Relaxed)
    }

    /// Stops the queue, and then records `fault`. `cause` names the work that it came from.
    pub(super) fn recover(&self, fault: Fault, cause: Option<String>) {
        if self.get().is_none() && self.recovery.stop.get().is_some_and(|stop| stop()) {
            self.recovery.has_worked.store(true, Ordering::Relaxed);
        }
        let is_news = cause.is_none();
        self.record(fault, cause);
        if is_news {
            self.log();
        }
    }

    /// Calls [`recover`](Self::recover) on a thread of its own, since neither ROCr's handler thread
    /// nor the reactor may wait for the GPU.
    pub(super) fn start_recovery(self: &Arc<Self>, fault: Fault, cause: Option<String>) {
        if self.recovery.stop.get().is_none() {
            return self.recover(fault, cause);
        }
        pin_own_module();
        THREADS.fetch_add(1, Ordering::Relaxed);
        let (this, report) = (self.clone(), (fault.clone(), cause.clone()));
        let spawned = thread::Builder::new().name("hsa-recovery".into()).spawn(move || {
            this.recover(report.0, report.1);
            drop(this);
            THREADS.fetch_sub(1, Ordering::Release);
        });
        if spawned.is_err() {
            THREADS.fetch_sub(1, Ordering::Relaxed);
            self.recover(fault, cause);
        }
    }
}

/// Waits up to `most` for the recoveries under way to drop what they hold.
pub(super) fn settle(most: Duration) {
    let _ = Wait::from(most).poll_until(&"a recovery", || Ok(THREADS.load(Ordering::Acquire) == 0));
}
