//! Runs one action when all of a set of completions have ended.

use std::mem;
use std::sync::{Arc, Mutex};

use super::{Action, Waiter};
use crate::hsa::lock;
use crate::sync::Completion;
use crate::{Error, Result};

/// A set of work that the reactor watches. [`of`](Self::of) can fail and [`then`](Self::then)
/// cannot, so a caller can commit to the action between the two calls.
#[must_use]
pub(crate) struct Join(Arc<Mutex<State>>);

struct State {
    unfinished: usize,
    /// The most severe error so far.
    outcome: Result<()>,
    action: Option<Action>,
}

impl Join {
    /// This closes the epochs in `work`, so the caller must not hold their queues' locks.
    pub(crate) fn of(work: &[Completion]) -> Result<Self> {
        let state = State { unfinished: work.len(), outcome: Ok(()), action: None };
        let join = Self(Arc::new(Mutex::new(state)));
        for work in work {
            work.close();
            let join = Self(join.0.clone());
            let action = Box::new(move |outcome| join.update(|state| state.count(outcome)));
            super::add(Waiter { work: work.clone(), action, since: None })?;
        }
        Ok(join)
    }

    /// Runs `action` when all the work has ended: on the reactor, or here if it already has. The
    /// action gets the most severe error among the work. It must be short, and must not wait.
    pub(crate) fn then(self, action: impl FnOnce(Result<()>) + Send + 'static) {
        self.update(|state| state.action = Some(Box::new(action)));
    }

    /// What an action would be given for `work`, all of which has ended.
    pub(super) fn outcome_of(work: &[Completion]) -> Result<()> {
        work.iter().filter_map(Completion::outcome).fold(Ok(()), graver)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.0);
        change(&mut state);
        if state.unfinished == 0
            && let Some(action) = state.action.take()
        {
            let outcome = mem::replace(&mut state.outcome, Ok(()));
            drop(state);
            action(outcome);
        }
    }
}

impl State {
    fn count(&mut self, outcome: Result<()>) {
        self.unfinished -= 1;
        self.outcome = graver(mem::replace(&mut self.outcome, Ok(())), outcome);
    }
}

fn graver(first: Result<()>, second: Result<()>) -> Result<()> {
    if gravity(&second) > gravity(&first) { second } else { first }
}

/// Ranks outcomes. A fault spoils data, so it outranks a callback's panic. A fault whose work may
/// still be running ranks highest.
fn gravity(outcome: &Result<()>) -> u8 {
    match outcome {
        Ok(()) => 0,
        Err(Error::Failed { fault, .. }) if fault.proves_a_stop() => 2,
        Err(Error::Failed { .. }) => 3,
        Err(_) => 1,
    }
}
