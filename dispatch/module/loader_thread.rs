//! Calls in which ROCr waits for a GPU, with no deadline and no way out.
//!
//! It does so to load code: it copies that by a kernel and flushes the caches by a packet, and
//! spins until each has completed. So such a call is made on a thread that can be left behind.

use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;
use std::{panic, thread};

use crate::agents::Agent;
use crate::hsa::{Wait, lock, pin_own_module, platform, process};
use crate::{Error, Result};

/// Between looks at the GPU's fate and at the deadline.
const LOOK: Duration = Duration::from_millis(10);

/// The threads that were left behind, each by its GPU's handle and what it holds until it ends.
static STRAYS: Mutex<Vec<(u64, Weak<Sender<()>>)>> = Mutex::new(Vec::new());

/// Returns what `call` does, unless `gpu` is lost or `wait` ends first. The call then goes on, and
/// its result is dropped if there ever is one.
pub(super) fn run<T: Send + 'static>(
    gpu: &Agent,
    wait: Wait,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (activity, subject) = (gpu.activity(), format!("the loading of code on {gpu}"));
    // A caller who tries again would otherwise leave one thread after another.
    wait.run(&subject, |slice| {
        activity.check()?;
        if !has_stray(gpu) {
            return Ok(Some(()));
        }
        wait.pause(slice);
        Ok(None)
    })?;

    // The loader's thread is not refused during exit, so exit must wait for the whole load.
    let in_progress = process::Call::begin()?;
    pin_own_module();
    let (alive, end) = mpsc::channel();
    let alive = Arc::new(alive);
    let stray = (gpu.raw().handle, Arc::downgrade(&alive));
    let thread = thread::Builder::new().name("hsa-loader".into()).spawn(move || {
        let _held = (alive, in_progress);
        call()
    });
    let thread = thread.map_err(|error| Error::Thread { error })?;
    let look = |_| match end.recv_timeout(LOOK) {
        Err(RecvTimeoutError::Timeout) => activity.check().map(|()| None),
        _ => Ok(Some(())),
    };
    wait.run(&subject, look).inspect_err(|error| {
        lock(&STRAYS).push(stray);
        if matches!(error, Error::Failed { .. } | Error::Timeout { after_fault: true, .. }) {
            platform::demote(&thread);
        }
    })?;
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn has_stray(gpu: &Agent) -> bool {
    let mut strays = lock(&STRAYS);
    strays.retain(|(_, alive)| alive.strong_count() > 0);
    strays.iter().any(|(handle, _)| *handle == gpu.raw().handle)
}
