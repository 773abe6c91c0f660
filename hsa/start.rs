//! Calling `hsa_init`, and working around what it gets wrong.

use std::thread;
use std::time::Duration;

use hsa_sys::Api;

use crate::hsa::{StartError, Status, diagnosis, log, platform};

/// The pause before each further attempt, in milliseconds.
const PAUSES: [u64; 8] = [0, 0, 1, 5, 25, 125, 600, 1500];
/// How many of those attempts a failure gets if no device says that it is busy.
const UNEXPLAINED_RETRIES: usize = 4;

/// Starts ROCr, or adds a reference to it.
///
/// ROCr gives up at the first `open` that a signal interrupts, or that the driver refuses while it
/// resets a GPU or serves too many processes. So a failure with no lasting cause is tried again.
pub(super) fn start(api: &Api) -> Result<(), StartError> {
    diagnosis::before_init()?;
    let mut pauses = PAUSES.into_iter().enumerate();
    loop {
        // ROCr 1.21 frees a thread of its own to run on every CPU. If that thread has already
        // ended, the C library applies the change to the caller.
        // SAFETY: `hsa_init` has no conditions.
        let status = platform::keeping_allowed_cpus(|| unsafe { api.hsa_init() });
        let Err(error) = Status::check(status).map_err(diagnosis::failed_init) else {
            return Ok(());
        };
        match pauses.next() {
            Some((done, pause)) if done < retries(&error) => {
                log!(WARN, "starting ROCr again, because {}", error.evidence());
                thread::sleep(Duration::from_millis(pause));
            }
            _ => return Err(error),
        }
    }
}

/// How often `error` is worth another attempt.
fn retries(error: &StartError) -> usize {
    match error {
        StartError::Device { error, .. } if diagnosis::may_pass(error) => PAUSES.len(),
        // Whatever failed has passed by the time that the diagnosis looks.
        StartError::Init { .. } => UNEXPLAINED_RETRIES,
        _ => 0,
    }
}
