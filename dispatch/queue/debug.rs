//! Debug mode, in which a GPU runs one launch at a time and an error names the exact launch.

use std::convert::Infallible;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Submitter;
use super::channel::Channel;
use crate::agents::{Agent, PerAgent};
use crate::dispatch::Kernel;
use crate::dispatch::kernel::HeldLaunch;
use crate::hsa::{Wait, process};
use crate::sync::{ignoring_panic, is_in_callback};
use crate::{Error, Result};

static TURNS: PerAgent<DebugTurn> = PerAgent::new();

/// The right to have a launch in flight on a GPU. Unlike a mutex, it takes a timeout.
pub(super) struct DebugTurn {
    gpu: Agent,
    is_taken: AtomicBool,
}

struct Taken<'a>(&'a DebugTurn);

impl DebugTurn {
    pub(super) fn of(gpu: &Agent) -> Arc<Self> {
        let new = || Ok::<_, Infallible>(Self { gpu: gpu.clone(), is_taken: false.into() });
        let Ok(turn) = TURNS.get_or_make(gpu, new);
        turn
    }

    fn take(&self, wait: Wait) -> Result<Taken<'_>> {
        let subject = format_args!("another launch in debug mode on {}", self.gpu);
        wait.poll_until(&subject, || Ok(!self.is_taken.swap(true, Ordering::Acquire)))?;
        Ok(Taken(self))
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.0.is_taken.store(false, Ordering::Release);
    }
}

impl Channel {
    /// Calls `submit`. In debug mode, `launch` runs alone and blocks, and an error names `caller`.
    pub(super) fn alone_if_debugging<R>(
        &self,
        submitter: &mut Submitter,
        launch: &HeldLaunch,
        caller: &Location<'_>,
        submit: impl FnOnce(&mut Submitter) -> Result<R>,
    ) -> Result<R> {
        // A callback must not wait.
        let Some(turn) = self.debug_turn.as_ref().filter(|_| !is_in_callback()) else {
            return submit(submitter);
        };
        process::check()?;
        let wait = Wait::from(submitter.timeout);
        // Wait before taking the turn: the earlier work may need a turn to end. Its failure is not
        // blamed on this launch.
        let earlier = submitter.completion(&self.timeline);
        [earlier]
            .into_iter()
            .chain(launch.conflicts())
            .try_for_each(|work| ignoring_panic(work.wait(wait)))?;
        let _taken = turn.take(wait)?;
        let submitted = submit(submitter)?;
        let checked = match submitter.completion(&self.timeline).wait(wait) {
            // An error would tell the caller that the kernel is not running.
            Err(Error::Timeout { .. }) => Ok(()),
            outcome => outcome.and_then(|()| check_canaries(launch, wait)),
        };
        checked.map(|()| submitted).map_err(|error| self.blame(error, &launch.kernel, caller))
    }

    fn blame(&self, error: Error, kernel: &Kernel, caller: &Location<'_>) -> Error {
        let (name, queue) = (&kernel.info().name, &self.timeline);
        let launch = format!("the launch of {name:?} at {caller} on {queue}");
        match error {
            Error::Failed { fault, .. } => Error::Failed { subject: launch, fault },
            Error::Buffer(damage) => Error::Overrun { launch, damage },
            error => error,
        }
    }
}

/// Checks every buffer's canaries even after an error, since a check also repairs them.
fn check_canaries(launch: &HeldLaunch, wait: Wait) -> Result<()> {
    let outcomes = launch.blocks().map(|(block, _)| match block.check_canaries(wait) {
        // The kernel has run, and a caller would answer a timeout by launching it again.
        Err(Error::Timeout { .. }) => Ok(()),
        outcome => outcome,
    });
    Vec::from_iter(outcomes).into_iter().collect()
}
