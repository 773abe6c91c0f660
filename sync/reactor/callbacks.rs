//! Runs users' code that a queue waits for.

use std::cell::Cell;
use std::sync::Arc;

use super::CALLBACKS;
use super::worker::catch_panic;
use crate::Result;
use crate::sync::job::JobFailure;
use crate::sync::{Completion, Job};

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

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
    CALLBACKS.add(after, Completion::is_callback, move |outcome| {
        let inherited = outcome.as_ref().err().and_then(JobFailure::inherited);
        let own = run_as_callback(|| callback(outcome)).err().map(JobFailure::Panicked);
        job.end_on_host(inherited.or(own));
    })
}
