//! The thread that watches signals, and runs what waited for them.
//!
//! Whatever follows some work without blocking a thread goes through here. A future [`watch`]es one
//! completion. Callbacks, cooperative launches and copies with many prerequisites [`Join`] a set.
//!
//! Waiters are sorted by their *source*, a timeline or a job, and then by epoch. Only the first
//! waiter of each source matters, and only a source whose signal has changed is looked at. So each
//! waiter costs logarithmic time, and needs no signal of its own.
//!
//! No action is run or dropped, and ROCr is not called, under the reactor's lock.

mod callbacks;
mod drops;
mod future;
mod join;
mod polling;
mod serial;
mod worker;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

pub(super) use self::callbacks::add_callback;
pub(crate) use self::callbacks::{is_in_callback, run_as_callback};
pub(crate) use self::drops::{drop_after, settle_drops};
pub use self::future::CompletionFuture;
pub(crate) use self::join::Join;
use self::polling::Polling;
use self::serial::CALLBACKS;
pub(super) use self::serial::LONG_COPIES;
use self::worker::Worker;
pub(super) use self::worker::catch_panic;
use super::Completion;
use super::timeout::kernels_before;
use crate::hsa::{deadline, process};
use crate::{Error, Result};

static REACTOR: Worker<Tasks> = Worker::new(
    "hsa-reactor",
    |_| run(),
    |tasks| tasks.waiters.is_empty(),
    Tasks { waiters: BTreeMap::new(), changed: VecDeque::new(), arrivals: 0 },
);

/// An action runs on the reactor, so it must be short and must not wait.
type Action = Box<dyn FnOnce(Result<()>) + Send>;

struct Tasks {
    waiters: BTreeMap<Key, Waiter>,
    /// The sources to check, in order of request.
    changed: VecDeque<usize>,
    arrivals: u64,
}

struct Waiter {
    work: Completion,
    action: Action,
    /// When the waiter was added. `None` exempts it from the deadline that follows a fault.
    since: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    source: usize,
    epoch: u64,
    arrival: u64,
}

/// Removes its waiter when dropped. An action that has already begun runs to its end.
pub(super) struct Watch(Key);

/// Runs `action` when `work` has ended, unless the [`Watch`] is dropped first. The work's epoch
/// must be closed. Once a GPU is lost, the action may be given a timeout error instead.
pub(super) fn watch(work: &Completion, action: Action) -> Result<Watch> {
    add(Waiter { work: work.clone(), action, since: Some(Instant::now()) }).map(Watch)
}

/// Like [`watch`], with no timeout, and without waking the reactor. It sees the work when it next
/// wakes, which is within 100 ms.
pub(super) fn watch_unhurried(work: &Completion, action: Action) -> Result<Watch> {
    let waiter = Waiter { work: work.clone(), action, since: None };
    Ok(Watch(REACTOR.start()?.tasks.insert(waiter)))
}

/// Wakes the reactor for the [unhurried](watch_unhurried) watches.
pub(super) fn hurry() {
    REACTOR.notify(REACTOR.lock());
}

/// Waits briefly for the library's threads to drop the work that has ended.
pub(crate) fn settle_threads() {
    const MOST: Duration = Duration::from_secs(1);
    super::recovery::settle(MOST);
    CALLBACKS.settle(MOST);
    hurry();
    REACTOR.settle(MOST);
    // The reactor may only now have passed on a copy that its waiter has made.
    LONG_COPIES.settle(MOST);
}

fn add(waiter: Waiter) -> Result<Key> {
    let mut state = REACTOR.start()?;
    let key = state.tasks.insert(waiter);
    if !state.tasks.changed.is_empty() {
        REACTOR.notify(state);
    }
    Ok(key)
}

fn remove(key: Key) -> Option<Waiter> {
    REACTOR.lock().tasks.waiters.remove(&key)
}

fn run() {
    let mut polling = Polling::new();
    let mut state = REACTOR.lock();
    loop {
        let now = Instant::now();
        let changed = &mut state.tasks.changed;
        let is_new_slice = changed.is_empty() && polling.take_due(now, changed);
        if is_new_slice && deadline::is_in_force() {
            let overdue = state.tasks.take_overdue(now);
            drop(state);
            overdue.into_iter().for_each(Waiter::time_out);
            state = REACTOR.lock();
        }
        if let Some(source) = state.tasks.changed.pop_front() {
            drop(state);
            look_at(source, &mut polling);
            state = REACTOR.lock();
        } else {
            let Some(woken) = REACTOR.sleep(state, polling.next_due() - now) else { return };
            state = woken;
        }
    }
}

/// Runs the actions of `source` whose work has ended, and arranges to notice the next end.
fn look_at(source: usize, polling: &mut Polling) {
    let first = || REACTOR.lock().tasks.first(source).map(|(key, work)| (key, work.clone()));
    while let Some((key, work)) = first() {
        let mut will_wake = true;
        let outcome = work.outcome().or_else(|| {
            will_wake = work.listen(source, &Waker::from(Arc::new(SourceWaker(source))));
            work.outcome()
        });
        let Some(outcome) = outcome else {
            match will_wake {
                true if work.is_on_host() => {}
                true => polling.check_for_failure(source),
                false => polling.poll(key.arrival, source),
            }
            return;
        };
        // Only so many signals can wake the reactor at once. The ended work may have freed a place,
        // so let the oldest polled source try again.
        REACTOR.lock().tasks.changed.extend(polling.oldest_polled());
        if let Some(Waiter { action, .. }) = remove(key) {
            // Only a user's waker can panic here, and nobody is left to tell.
            let _ = catch_panic(|| action(outcome));
        }
    }
}

impl Tasks {
    fn insert(&mut self, waiter: Waiter) -> Key {
        let (source, epoch) = waiter.work.position();
        self.arrivals += 1;
        let key = Key { source, epoch, arrival: self.arrivals };
        self.waiters.insert(key, waiter);
        if self.first(source).is_some_and(|(first, _)| first == key) {
            self.changed.push_back(source);
        }
        key
    }

    fn first(&self, source: usize) -> Option<(Key, &Completion)> {
        let (key, waiter) = self.waiters.range(Key { source, epoch: 0, arrival: 0 }..).next()?;
        (key.source == source).then_some((*key, &waiter.work))
    }

    fn take_overdue(&mut self, now: Instant) -> Vec<Waiter> {
        let is_overdue = |_: &Key, waiter: &mut Waiter| {
            waiter.since.and_then(deadline::of_wait_from).is_some_and(|end| end <= now)
        };
        let (keys, waiters): (Vec<_>, _) = self.waiters.extract_if(.., is_overdue).unzip();
        // The next waiter of each source may wait for another value of the signal.
        self.changed.extend(keys.iter().map(|key| key.source));
        waiters
    }
}

impl Waiter {
    fn time_out(self) {
        let waited = self.since.map_or(Duration::ZERO, |since| since.elapsed());
        let (subject, in_flight) = (self.work.name(), kernels_before([&self.work]));
        let timeout = Error::Timeout { subject, waited, in_flight, after_fault: true };
        let _ = catch_panic(|| (self.action)(Err(timeout)));
    }
}

/// Tells the reactor that the signal of a source has changed.
struct SourceWaker(usize);

impl Wake for SourceWaker {
    fn wake(self: Arc<Self>) {
        let mut state = REACTOR.lock();
        if state.tasks.first(self.0).is_some() {
            state.tasks.changed.push_back(self.0);
            REACTOR.notify(state);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !process::is_forked() {
            remove(self.0);
        }
    }
}
