//! Calling `hsa_init`, and working around what it gets wrong.

use std::fs::File;
use std::time::Duration;
use std::{mem, thread};

use hsa_sys::{Api, Library};

use crate::hsa::file::retry_if_interrupted;
use crate::hsa::kfd::Kfd;
use crate::hsa::{StartError, Status, diagnosis, log, platform};

/// The pause before each further attempt, in milliseconds.
const PAUSES: [u64; 8] = [0, 0, 1, 5, 25, 125, 600, 1500];
/// How many of those attempts a failure gets if no device says that it is busy.
const UNEXPLAINED_RETRIES: usize = 4;

/// Keeps other copies of this library in the process from starting ROCr meanwhile.
///
/// ROCr 7 makes the lock of `hsa_init` in the first call, with no guard, so two first calls can both
/// run. Copies share no static, so they lock the process's own folder.
struct Turn(File);

impl Turn {
    /// `None` if the system has no such folder, or cannot lock it.
    fn take() -> Option<Self> {
        let folder = File::open("/proc/self").ok()?;
        retry_if_interrupted(|| folder.lock()).ok()?;
        Some(Self(folder))
    }
}

impl Drop for Turn {
    /// Closing would not do, since a child of `fork` may have the descriptor too.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Starts ROCr, or adds a reference to it.
///
/// ROCr gives up at the first `open` that a signal interrupts, or that the driver refuses while it
/// resets a GPU or serves too many processes. So a failure with no lasting cause is tried again.
pub(super) fn start(library: &Library) -> Result<(), StartError> {
    diagnosis::before_init(library.path())?;
    let (api, _turn) = (library.api(), Turn::take());
    let Err(mut error) = attempt(api) else { return Ok(()) };
    let mut stand_in = None;
    for (done, pause) in PAUSES.into_iter().enumerate() {
        if done >= retries(&error) {
            break;
        }
        log!(WARN, "starting ROCr again, because {}", error.evidence());
        thread::sleep(Duration::from_millis(pause));
        // When a render node fails to open, ROCr 6 and 7 close `/dev/kfd` and go on using its
        // descriptor's number. That is the lowest free number, so a new descriptor takes it.
        stand_in = stand_in.or_else(|| Kfd::open().ok());
        match attempt(api).and_then(|()| restart(api)) {
            Ok(()) => {
                mem::forget(stand_in);
                return Ok(());
            }
            Err(next) => error = next,
        }
    }
    Err(error)
}

fn attempt(api: &Api) -> Result<(), StartError> {
    // ROCr 1.21 frees a thread of its own to run on every CPU. If that thread has already ended,
    // the C library applies the change to the caller.
    // SAFETY: `hsa_init` has no conditions.
    let status = platform::keeping_allowed_cpus(|| unsafe { api.hsa_init() });
    Status::check(status).map_err(diagnosis::failed_init)
}

/// ROCr keeps the agents that a failed attempt has made, and lists them twice until it shuts down.
fn restart(api: &Api) -> Result<(), StartError> {
    // SAFETY: this balances our `hsa_init`, of which nothing has been used.
    unsafe { api.hsa_shut_down() };
    attempt(api)
}

/// How often `error` is worth another attempt.
fn retries(error: &StartError) -> usize {
    match error {
        StartError::Device { error, .. } if diagnosis::may_pass(error) => PAUSES.len(),
        // Whatever failed has passed by the time that the diagnosis looks.
        StartError::Init { status: Status::OUT_OF_RESOURCES, .. } => UNEXPLAINED_RETRIES,
        // Most releases put up with these, so the cause may be another.
        StartError::NoExec { .. } | StartError::ForeignOverride { .. } => UNEXPLAINED_RETRIES,
        _ => 0,
    }
}
