//! Debug mode, in which a GPU runs one launch at a time and an error names the very launch.
//!
//! Each launch closes its epoch, so the next is never a quick one and other queues pay nothing.

use std::convert::Infallible;
use std::mem;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Queue;
use crate::agents::{Agent, PerAgent};
use crate::dispatch::Kernel;
use crate::dispatch::footprint::Footprint;
use crate::hsa::Wait;
use crate::sync::{Completion, is_in_callback};
use crate::{Error, Result};

static TURNS: PerAgent<Turn> = PerAgent::new();

/// The right to have a launch in flight on a GPU. Unlike a mutex, it can be waited for in time.
pub(super) struct Turn {
    gpu: Agent,
    is_taken: AtomicBool,
}

struct Taken<'a>(&'a Turn);

impl Turn {
    pub(super) fn of(gpu: &Agent) -> Arc<Self> {
        let new = || Ok::<_, Infallible>(Self { gpu: gpu.clone(), is_taken: false.into() });
        let Ok(turn) = TURNS.get_or_make(gpu, new);
        turn
    }

    fn take(&self, wait: Wait) -> Result<Taken<'_>> {
        wait.run(&format_args!("another launch in debug mode on {}", self.gpu), |slice| {
            if !self.is_taken.swap(true, Ordering::Acquire) {
                return Ok(Some(Taken(self)));
            }
            wait.pause(slice);
            Ok(None)
        })
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.0.is_taken.store(false, Ordering::Release);
    }
}

impl Queue {
    /// Has `submit` submit one launch of `kernel`, which was asked for at `caller`.
    #[inline]
    pub(super) fn alone_if_debugging<R>(
        &mut self,
        kernel: &Kernel,
        launch: &impl Footprint,
        caller: &Location<'_>,
        submit: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        // A callback must not wait.
        let Some(turn) = self.channel.turn.clone().filter(|_| !is_in_callback()) else {
            return submit(self);
        };
        let wait = Wait::from(self.timeout);
        // What it follows may need a turn to end, and a failure there is not this launch's.
        let mut earlier = vec![self.completion()];
        launch.for_each_resource(|used| earlier.extend(used.uses.conflicts(used.access)));
        earlier.iter().try_for_each(|work| wait_past_panic(work, wait))?;

        let _taken = turn.take(wait)?;
        let submitted = submit(self)?;
        let checked = match self.completion().wait(wait) {
            // An error would tell the caller that the kernel is not running.
            Err(Error::Timeout { .. }) => Ok(()),
            outcome => outcome.and_then(|()| check_canaries(launch, wait)),
        };
        checked.map(|()| submitted).map_err(|error| self.blame(error, kernel, caller))
    }

    fn blame(&self, error: Error, kernel: &Kernel, caller: &Location<'_>) -> Error {
        let (name, queue) = (&kernel.info().name, &self.channel.timeline);
        let launch = format!("the launch of {name:?} at {caller} on {queue}");
        match error {
            Error::Failed { fault, .. } => Error::Failed { subject: launch, fault },
            Error::Buffer(damage) => Error::Overrun { launch, damage },
            error => error,
        }
    }
}

/// Looks at all of them, since that also mends them for the next launch.
fn check_canaries(launch: &impl Footprint, wait: Wait) -> Result<()> {
    let mut first = Ok(());
    launch.for_each_resource(|used| {
        let outcome = match used.block.map_or(Ok(()), |block| block.check_canaries(wait)) {
            // The kernel has run, and a caller would answer a timeout by launching it again.
            Err(Error::Timeout { .. }) => Ok(()),
            outcome => outcome,
        };
        first = mem::replace(&mut first, Ok(())).and(outcome);
    });
    first
}

/// A queue goes on after a callback that has panicked.
fn wait_past_panic(work: &Completion, wait: Wait) -> Result<()> {
    match work.wait(wait) {
        Err(Error::CallbackPanicked { .. }) => Ok(()),
        outcome => outcome,
    }
}
