//! Counts the launches whose `printf` buffer is unread, so that a failed kernel's output is shown.
//!
//! A queue's waiters learn of its failure as soon as its reader does, and programs often exit next.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Instant;

use crate::dispatch::service_thread::SERVICE_TIMEOUT;
use crate::hsa::{Wait, lock, process};
use crate::sync::Failure;

static ALL: Mutex<Vec<Weak<Progress>>> = Mutex::new(Vec::new());

pub(super) struct Progress {
    failure: Arc<Failure>,
    unread: AtomicUsize,
}

impl Progress {
    /// For the queue whose errors `failure` records.
    pub(super) fn new(failure: Arc<Failure>) -> Arc<Self> {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| process::at_exit(flush_all));
        let (this, mut all) = (Arc::new(Self { failure, unread: 0.into() }), lock(&ALL));
        all.retain(|known| known.strong_count() > 0);
        all.push(Arc::downgrade(&this));
        this
    }

    pub(super) fn add_launch(&self) {
        self.unread.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn end_launch(&self) {
        self.unread.fetch_sub(1, Ordering::Release);
    }

    /// Waits for the reader if the queue has failed. A sink that blocks is given up on, at the
    /// latest when `wait` ends.
    pub(super) fn flush(&self, wait: Wait) {
        let start = Instant::now();
        let _ = wait.poll_until(&"a kernel's last output", || {
            Ok(self.failure.get().is_none()
                || self.unread.load(Ordering::Acquire) == 0
                || start.elapsed() >= SERVICE_TIMEOUT)
        });
    }
}

extern "C" fn flush_all() {
    // After a `fork`, the lock's holder may not exist.
    let all = ALL.try_lock().map(|all| all.clone()).unwrap_or_default();
    let wait = Wait::from(SERVICE_TIMEOUT);
    all.iter().filter_map(Weak::upgrade).for_each(|progress| progress.flush(wait));
}
