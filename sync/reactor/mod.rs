//! The thread that runs an action when some work has ended.
//!
//! Waiters are sorted by their *source*, a timeline or a job, and then by tick. Only the first of
//! each source matters, and only a source whose signal has changed is looked at. So the cost is
//! logarithmic for each waiter, and a waiter needs no signal of its own.
//!
//! Nothing reports that a queue has failed, so the sources that depend on one are also looked at
//! once in every slice. Those whose signal has no sentry are polled, and take turns at getting one.
//!
//! No action is run or dropped, and ROCr is not called, under the lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::Completion;
use super::rounds::Rounds;
use super::suspects::kernels_before;
use super::worker::{Worker, contain};
use crate::fault::deadline;
use crate::{Error, Result, process};

type Action = Box<dyn FnOnce(Result<()>) + Send>;

#[derive(Default, Clone)]
pub(crate) struct Watcher(Arc<Worker<State>>);

#[derive(Default)]
struct State {
    waiters: BTreeMap<Place, Waiter>,
    /// The sources to look at, in the order that this was asked for.
    changed: VecDeque<usize>,
    arrivals: u64,
}

struct Waiter {
    work: Completion,
    action: Action,
    /// When it came, if it gives up at the deadline that follows a fault.
    since: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    source: usize,
    tick: u64,
    arrival: u64,
}

/// Withdraws a waiter when it is dropped. An action that has begun still ends.
pub(super) struct Watch {
    watcher: Watcher,
    place: Place,
}

impl Watcher {
    /// Runs `action` when `work`, which is closed, has ended.
    pub(super) fn add(&self, work: &Completion, action: Action) -> Result<()> {
        self.enter(Waiter { work: work.clone(), action, since: None }).map(drop)
    }

    /// The same for as long as the result lives. Once a GPU is lost, this can time out.
    pub(super) fn watch(&self, work: &Completion, action: Action) -> Result<Watch> {
        let waiter = Waiter { work: work.clone(), action, since: Some(Instant::now()) };
        Ok(Watch { place: self.enter(waiter)?, watcher: self.clone() })
    }

    pub(crate) fn settle(&self, most: Duration) {
        self.0.settle(most);
    }

    fn enter(&self, waiter: Waiter) -> Result<Place> {
        let mut desk = self.0.hire("hsa-watcher", |worker| Self(worker).serve())?;
        let (state, (source, tick)) = (&mut desk.state, waiter.work.position());
        state.arrivals += 1;
        let place = Place { source, tick, arrival: state.arrivals };
        state.waiters.insert(place, waiter);
        if state.first(source).is_some_and(|(first, _)| first == place) {
            state.changed.push_back(source);
            self.0.call(desk);
        }
        Ok(place)
    }

    fn serve(&self) {
        let mut rounds = Rounds::new();
        let mut desk = self.0.lock();
        loop {
            let now = Instant::now();
            let is_new_slice =
                desk.state.changed.is_empty() && rounds.take_due(now, &mut desk.state.changed);
            if is_new_slice && deadline::is_in_force() {
                let overdue = desk.state.take_overdue(now);
                drop(desk);
                Waiter::time_out(overdue);
                desk = self.0.lock();
            }
            desk = if let Some(source) = desk.state.changed.pop_front() {
                drop(desk);
                self.look_at(source, &mut rounds);
                self.0.lock()
            } else if !desk.state.waiters.is_empty() {
                self.0.rest(desk, rounds.next_due() - now)
            } else if let Some(desk) = self.0.linger(desk, |state| state.waiters.is_empty()) {
                desk
            } else {
                return;
            };
        }
    }

    /// Runs the actions of `source` whose work has ended, and sees to it that the next is not
    /// missed.
    fn look_at(&self, source: usize, rounds: &mut Rounds) {
        let first = || self.0.lock().state.first(source).map(|(place, work)| (place, work.clone()));
        while let Some((place, work)) = first() {
            let mut is_heard = true;
            let outcome = work.outcome().or_else(|| {
                let waker = Waker::from(Arc::new(Change { watcher: self.clone(), source }));
                is_heard = work.listen(source, &waker);
                work.outcome()
            });
            let Some(outcome) = outcome else {
                match is_heard {
                    true if work.is_on_host() => {}
                    true => rounds.check(source),
                    false => rounds.poll(place.arrival, source),
                }
                return;
            };
            // The work may have left a sentry free.
            self.0.lock().state.changed.extend(rounds.oldest_polled());
            if let Some(Waiter { action, .. }) = self.remove(place) {
                // It is a waker that panicked, and nobody is left to tell.
                let _ = contain(|| action(outcome));
            }
        }
    }

    fn remove(&self, place: Place) -> Option<Waiter> {
        self.0.lock().state.waiters.remove(&place)
    }
}

impl State {
    fn first(&self, source: usize) -> Option<(Place, &Completion)> {
        let (place, waiter) = self.waiters.range(Place { source, tick: 0, arrival: 0 }..).next()?;
        (place.source == source).then_some((*place, &waiter.work))
    }

    fn take_overdue(&mut self, now: Instant) -> Vec<Waiter> {
        let is_overdue = |_: &Place, waiter: &mut Waiter| {
            waiter.since.and_then(deadline::of_wait_from).is_some_and(|end| end <= now)
        };
        let (places, waiters): (Vec<_>, _) = self.waiters.extract_if(.., is_overdue).unzip();
        // The next waiter of each may need the signal to tell of another value.
        self.changed.extend(places.iter().map(|place| place.source));
        waiters
    }
}

impl Waiter {
    fn time_out(waiters: Vec<Self>) {
        for Self { work, action, since } in waiters {
            let waited = since.map_or(Duration::ZERO, |since| since.elapsed());
            let (subject, in_flight) = (work.name(), kernels_before([&work]));
            let timeout = Error::Timeout { subject, waited, in_flight, after_fault: true };
            let _ = contain(|| action(Err(timeout)));
        }
    }
}

/// Tells the watcher that a source's signal has changed.
struct Change {
    watcher: Watcher,
    source: usize,
}

impl Wake for Change {
    fn wake(self: Arc<Self>) {
        let mut desk = self.watcher.0.lock();
        if desk.state.first(self.source).is_some() {
            desk.state.changed.push_back(self.source);
            self.watcher.0.call(desk);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if process::is_forked() {
            return;
        }
        self.watcher.remove(self.place);
    }
}
