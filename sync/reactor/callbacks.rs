//! The thread that runs host callbacks.
//!
//! It is not the [watcher](super::watcher), so a slow callback delays only other callbacks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::job::Mishap;
use super::worker::{Worker, contain};
use super::{Completion, Job};
use crate::{Error, Instance, Result};

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// Whether the caller runs inside a user's code that a queue is waiting for.
pub fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// Runs such code, and returns the message of its panic.
pub fn run_as_callback<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let outcome = contain(code);
    IS_IN_CALLBACK.set(was_in_callback);
    outcome
}

#[derive(Default, Clone)]
pub(crate) struct Callbacks(Arc<Worker<State>>);

/// Callbacks by the number of their submission.
#[derive(Default)]
struct State {
    waiting: BTreeMap<u64, Call>,
    ready: BTreeMap<u64, Call>,
    submitted: u64,
}

struct Call {
    job: Arc<Job>,
    callback: Box<dyn FnOnce(Result<()>) + Send>,
    /// How much of the work before it has not ended.
    awaited: usize,
    /// How that work has ended.
    outcome: Result<()>,
}

impl Callbacks {
    /// Runs `callback` when all of `after` has ended, and then ends `job`.
    pub(super) fn add(
        &self,
        instance: &Instance,
        job: Arc<Job>,
        mut after: Vec<Completion>,
        callback: Box<dyn FnOnce(Result<()>) + Send>,
    ) -> Result<()> {
        // Even with nothing to wait for it goes by way of the watcher, to overtake no other.
        if after.is_empty() {
            after.push(Completion::finished());
        }
        let mut desk = self.0.hire("hsa-callbacks", |worker| Self(worker).serve())?;
        desk.state.submitted += 1;
        let number = desk.state.submitted;
        let call = Call { job, callback, awaited: after.len(), outcome: Ok(()) };
        desk.state.waiting.insert(number, call);
        drop(desk);

        let watch = |work: &Completion| {
            let callbacks = self.clone();
            work.when_ended(instance, move |outcome| callbacks.count_down(number, outcome))
        };
        after.iter().try_for_each(watch).inspect_err(|_| {
            let mut desk = self.0.lock();
            let _dropped_unlocked = desk.state.waiting.remove(&number);
            self.0.call(desk);
        })
    }

    pub(crate) fn settle(&self, most: Duration) {
        self.0.settle(most);
    }

    fn count_down(&self, number: u64, outcome: Result<()>) {
        let mut desk = self.0.lock();
        let State { waiting, ready, .. } = &mut desk.state;
        let Some(call) = waiting.get_mut(&number) else { return };
        call.awaited -= 1;
        // A failure spoils the callback's data, so it counts for more than an earlier panic.
        if outcome.is_err() && !matches!(call.outcome, Err(Error::Failed { .. })) {
            call.outcome = outcome;
        }
        if call.awaited == 0 {
            ready.extend(waiting.remove_entry(&number));
            self.0.call(desk);
        }
    }

    fn serve(&self) {
        let mut desk = self.0.lock();
        loop {
            desk = if let Some((_, call)) = desk.state.ready.pop_first() {
                drop(desk);
                call.run();
                self.0.lock()
            } else if !desk.state.is_idle() {
                self.0.rest(desk, Duration::MAX)
            } else if let Some(desk) = self.0.linger(desk, State::is_idle) {
                desk
            } else {
                return;
            };
        }
    }
}

impl State {
    fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.ready.is_empty()
    }
}

impl Call {
    fn run(self) {
        let Self { job, callback, outcome, .. } = self;
        let inherited = outcome.as_ref().err().and_then(Mishap::inherited);
        let own = run_as_callback(|| callback(outcome)).err().map(Mishap::Panicked);
        job.end_on_host(inherited.or(own));
    }
}
