//! The thread that runs users' callbacks once the reactor has found them ready.
//!
//! It is not the reactor's own thread, so that a slow callback delays only other callbacks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Join;
use super::worker::{Worker, catch_panic};
use crate::Result;
use crate::sync::job::JobFailure;
use crate::sync::{Completion, Job};

pub(super) static CALLBACKS: Worker<Tasks> = Worker::new(
    "hsa-callbacks",
    run,
    |tasks| tasks.unready == 0 && tasks.ready.is_empty(),
    Tasks { ready: BTreeMap::new(), unready: 0, submitted: 0 },
);

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

pub(super) struct Tasks {
    /// By the number of their submission.
    ready: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    unready: usize,
    submitted: u64,
}

/// Whether the caller runs inside a user's code that a queue is waiting for.
pub(crate) fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// Runs a user's code that a queue is waiting for, and returns the message of its panic.
pub(crate) fn run_as_callback<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let outcome = catch_panic(code);
    IS_IN_CALLBACK.set(was_in_callback);
    outcome
}

/// Runs `callback` when all of `after` has ended, and then ends `job`.
pub(in crate::sync) fn add_callback(
    job: Arc<Job>,
    after: &[Completion],
    callback: impl FnOnce(Result<()>) + Send + 'static,
) -> Result<()> {
    // Even a callback with no prerequisites goes through the reactor, to keep callbacks in order.
    let nothing = [Completion::finished()];
    let join = Join::of(if after.is_empty() { &nothing } else { after })?;
    let number = {
        let tasks = &mut CALLBACKS.start()?.tasks;
        tasks.unready += 1;
        tasks.submitted += 1;
        tasks.submitted
    };
    join.then(move |outcome| {
        let call = move || {
            let inherited = outcome.as_ref().err().and_then(JobFailure::inherited);
            let own = run_as_callback(|| callback(outcome)).err().map(JobFailure::Panicked);
            job.end_on_host(inherited.or(own));
        };
        let mut state = CALLBACKS.lock();
        state.tasks.unready -= 1;
        state.tasks.ready.insert(number, Box::new(call));
        CALLBACKS.notify(state);
    });
    Ok(())
}

fn run() {
    let mut state = CALLBACKS.lock();
    loop {
        if let Some((_, call)) = state.tasks.ready.pop_first() {
            drop(state);
            call();
            state = CALLBACKS.lock();
        } else {
            let Some(woken) = CALLBACKS.sleep(state, Duration::MAX) else { return };
            state = woken;
        }
    }
}
