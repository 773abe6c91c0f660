//! Runs the calls in which ROCr waits for a GPU on a thread that can be abandoned.
//!
//! To load code, ROCr copies it with a kernel and flushes the caches with a packet. It spins until
//! each has completed, with no deadline and no way to cancel. The newest ROCr waits in the same way
//! for a packet that asks the firmware for its AQL extensions.

use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;
use std::{panic, thread};

use crate::agents::Agent;
use crate::hsa::{Wait, lock, pin_own_module, platform, process};
use crate::{Error, Result};

/// How often the caller checks for a lost GPU and for its deadline.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Far longer than a GPU that works takes for one packet.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Each abandoned thread, as its GPU's handle and a reference that dies when the thread ends.
static ABANDONED: Mutex<Vec<(u64, Weak<Sender<()>>)>> = Mutex::new(Vec::new());

impl Agent {
    /// A bit for each AQL extension. Needs ROCm 6.1.
    ///
    /// ROCr may ask the GPU itself. So this fails on a GPU that is lost, and with
    /// [`Error::Timeout`] on one that does not answer within 10 s.
    #[doc(alias = "HSA_AMD_AGENT_INFO_AQL_EXTENSIONS")]
    pub fn aql_extensions(&self) -> Result<u64> {
        process::check()?;
        if !self.is_gpu() {
            return self.reported_aql_extensions();
        }
        let gpu = self.clone();
        run(self, "the query of AQL extensions", QUERY_TIMEOUT.into(), move || {
            gpu.reported_aql_extensions()
        })
    }
}

/// Returns the result of `call`, unless `gpu` is lost or `wait` ends first. The call then goes on,
/// and its result is dropped if there ever is one.
pub(super) fn run<T: Send + 'static>(
    gpu: &Agent,
    purpose: &str,
    wait: Wait,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (activity, subject) = (gpu.activity(), format!("{purpose} on {gpu}"));
    // Wait for this GPU's abandoned thread, or each retry would abandon another.
    wait.poll_until(&subject, || activity.check().map(|()| !has_abandoned_thread(gpu)))?;

    // The thread is not refused during exit, so exit must wait for the whole call.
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
