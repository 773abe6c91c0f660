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
use super::worker::{Worker, contain};
use crate::Result;

type Action = Box<dyn FnOnce(Result<()>) + Send>;

#[derive(Default, Clone)]
pub(crate) struct Watcher(Arc<Worker<State>>);

#[derive(Default)]
struct State {
    waiters: BTreeMap<Place, (Completion, Action)>,
    /// The sources to look at, in the order that this was asked for.
    changed: VecDeque<usize>,
    arrivals: u64,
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
        self.enter(work, action).map(drop)
    }

    /// The same for as long as the result lives.
    pub(super) fn watch(&self, work: &Completion, action: Action) -> Result<Watch> {
        Ok(Watch { place: self.enter(work, action)?, watcher: self.clone() })
    }

    pub(crate) fn settle(&self, most: Duration) {
        self.0.settle(most);
    }

    fn enter(&self, work: &Completion, action: Action) -> Result<Place> {
        let mut desk = self.0.hire("hsa-watcher", |worker| Self(worker).serve())?;
        let (state, (source, tick)) = (&mut desk.state, work.position());
        state.arrivals += 1;
        let place = Place { source, tick, arrival: state.arrivals };
        state.waiters.insert(place, (work.clone(), action));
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
            if desk.state.changed.is_empty() {
                rounds.take_due(now, &mut desk.state.changed);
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
            if let Some((_, action)) = self.remove(place) {
                // It is a waker that panicked, and nobody is left to tell.
                let _ = contain(|| action(outcome));
            }
        }
    }

    fn remove(&self, place: Place) -> Option<(Completion, Action)> {
        self.0.lock().state.waiters.remove(&place)
    }
}

impl State {
    fn first(&self, source: usize) -> Option<(Place, &Completion)> {
        let (place, (work, _)) =
            self.waiters.range(Place { source, tick: 0, arrival: 0 }..).next()?;
        (place.source == source).then_some((*place, work))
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
        self.watcher.remove(self.place);
    }
}
