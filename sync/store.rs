//! One physical memory, which all pools that draw on it share.
//!
//! Memory of a dropped buffer is always where a thread that is short of memory can find it: in a
//! cache, on the [retired](super::retired) list, or counted here as [`Releasing`]. The count begins
//! under the lock of the cache or the list, and ends once the memory is freed or retired.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, Weak};
use std::time::Duration;

use crate::hsa::{Wait, lock};

/// How long to wait for other threads to free memory. The caller may itself be freeing some.
const PATIENCE: Duration = Duration::from_secs(2);

static STORES: Mutex<Vec<&'static Store>> = Mutex::new(Vec::new());

/// The counts of one GPU's memory, or of the host's.
#[derive(Debug, Default)]
pub(crate) struct Store {
    id: u64,
    /// The bytes whose release has begun, and those whose release has ended. Both only rise.
    begun: AtomicU64,
    ended: AtomicU64,
    /// How many allocations are waiting for room.
    waiters: AtomicUsize,
    allocations: AtomicU64,
}

/// The memory that dropping a resource gives back.
#[derive(Debug, Clone)]
pub(crate) struct HeldMemory {
    pub(crate) store: &'static Store,
    pub(crate) bytes: usize,
    /// If the bytes come back only with the last of several resources, each has a count of this.
    pub(crate) sharers: Option<Weak<dyn Send + Sync>>,
}

/// Bytes that are in no cache and on no list, until this is dropped.
pub(crate) struct Releasing(&'static Store, u64);

/// While this lives, its store [is short](Store::is_short).
pub(crate) struct Shortage(&'static Store);

impl Store {
    pub(crate) fn with_id(id: u64) -> &'static Self {
        let mut stores = lock(&STORES);
        stores.iter().copied().find(|store| store.id == id).unwrap_or_else(|| {
            let store = Box::leak(Box::new(Self { id, ..Self::default() }));
            stores.push(store);
            store
        })
    }

    /// A mark for [`releasing_since`](Self::releasing_since). It changes when a release ends.
    pub(crate) fn mark(&self) -> u64 {
        self.ended.load(Ordering::SeqCst)
    }

    /// The bytes that have been [`Releasing`] at any time since `mark` was taken.
    pub(crate) fn releasing_since(&self, mark: u64) -> u64 {
        self.begun.load(Ordering::SeqCst).wrapping_sub(mark)
    }

    /// Waits for other threads to free about as much as they are releasing now, of every store.
    pub(crate) fn wait_for_releases() {
        let goal = |&store: &&'static Self| (store, store.begun.load(Ordering::SeqCst));
        let goals = Vec::from_iter(lock(&STORES).iter().map(goal));
        let is_done = || Ok(goals.iter().all(|&(store, goal)| store.mark() >= goal));
        // A timeout means only that the caller tries with what has been freed so far.
        let _ = Wait::from(PATIENCE).poll_until(&"memory to be freed", is_done);
    }

    /// Whether an allocation is waiting for room, so that caches must keep nothing.
    #[inline]
    pub(crate) fn is_short(&self) -> bool {
        // Relaxed: the waiter empties each cache under its lock, which orders later loads there.
        self.waiters.load(Ordering::Relaxed) != 0
    }

    pub(crate) fn begin_shortage(&'static self) -> Shortage {
        self.waiters.fetch_add(1, Ordering::Relaxed);
        Shortage(self)
    }

    /// How many allocations have succeeded.
    pub(crate) fn allocations(&self) -> u64 {
        self.allocations.load(Ordering::Relaxed)
    }

    pub(crate) fn count_allocation(&self) {
        self.allocations.fetch_add(1, Ordering::Relaxed);
    }
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl HeldMemory {
    pub(crate) fn releasing(&self) -> Releasing {
        self.store.begun.fetch_add(self.bytes as u64, Ordering::SeqCst);
        Releasing(self.store, self.bytes as u64)
    }
}

impl Drop for Releasing {
    fn drop(&mut self) {
        self.0.ended.fetch_add(self.1, Ordering::SeqCst);
    }
}

impl Drop for Shortage {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Ordering::Relaxed);
    }
}
