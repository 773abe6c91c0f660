//! Runs ROCr's loader on a thread that can be abandoned.
//!
//! To load code, ROCr copies it with a kernel and flushes the caches with a packet. It spins until
//! each has completed, with no deadline and no way to cancel.

use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;
use std::{panic, thread};

use crate::agents::Agent;
use crate::hsa::{Wait, lock, pin_own_module, platform, process};
use crate::{Error, Result};

/// How often the caller checks for a lost GPU and for its deadline.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Each abandoned thread, as its GPU's handle and a reference that dies when the thread ends.
static ABANDONED: Mutex<Vec<(u64, Weak<Sender<()>>)>> = Mutex::new(Vec::new());

/// Returns the result of `call`, unless `gpu` is lost or `wait` ends first. The call then goes on,
/// and its result is dropped if there ever is one.
pub(super) fn run<T: Send + 'static>(
    gpu: &Agent,
    wait: Wait,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (activity, subject) = (gpu.activity(), format!("the loading of code on {gpu}"));
    // Wait for this GPU's abandoned thread, or each retry would abandon another.
    wait.poll_until(&subject, || activity.check().map(|()| !has_abandoned_thread(gpu)))?;

    // The loader's thread is not refused during exit, so exit must wait for the whole load.
    let in_progress = process::Call::begin()?;
    pin_own_module();
    let (alive, end) = mpsc::channel();
    let alive = Arc::new(alive);
    let entry = (gpu.raw().handle, Arc::downgrade(&alive));
    let thread = thread::Builder::new().name("hsa-loader".into()).spawn(move || {
        let _held = (alive, in_progress);
        call()
    });
    let thread = thread.map_err(|error| Error::Thread { error })?;
    let poll = |_| match end.recv_timeout(POLL_INTERVAL) {
        Err(RecvTimeoutError::Timeout) => activity.check().map(|()| None),
        _ => Ok(Some(())),
    };
    wait.run(&subject, poll).inspect_err(|error| {
        lock(&ABANDONED).push(entry);
        if matches!(error, Error::Failed { .. } | Error::Timeout { after_fault: true, .. }) {
            platform::demote(&thread);
        }
    })?;
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn has_abandoned_thread(gpu: &Agent) -> bool {
    let mut abandoned = lock(&ABANDONED);
    abandoned.retain(|(_, alive)| alive.strong_count() > 0);
    abandoned.iter().any(|(handle, _)| *handle == gpu.raw().handle)
}
