//! The deadline that waits get once a fault could go unreported.
//!
//! ROCr reports a process's first memory fault and its first reset. Work that a later fault stops
//! only looks slow. ROCr's limit applies to the whole process, and so does this deadline.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::hsa::{Instance, lock};

static FIRST_LOSS: OnceLock<Instant> = OnceLock::new();
static TIMEOUT: Mutex<Option<Duration>> = Mutex::new(Some(Instance::TIMEOUT_AFTER_FAULT));

impl Instance {
    /// The default of [`set_timeout_after_fault`](Self::set_timeout_after_fault).
    pub const TIMEOUT_AFTER_FAULT: Duration = Duration::from_secs(30);

    /// Limits the waits and futures that have no deadline, once any GPU of the process is lost.
    /// ROCr does not report a second memory fault or a second reset, so they might never end.
    ///
    /// It also applies to waits that have begun. [`Wait::forever`](crate::Wait::forever) is exempt.
    pub fn set_timeout_after_fault(&self, timeout: Option<Duration>) {
        *lock(&TIMEOUT) = timeout;
    }

    /// What [`set_timeout_after_fault`](Self::set_timeout_after_fault) has set.
    pub fn timeout_after_fault(&self) -> Option<Duration> {
        *lock(&TIMEOUT)
    }
}

pub(crate) fn bring_into_force() {
    FIRST_LOSS.get_or_init(Instant::now);
}

pub(crate) fn is_in_force() -> bool {
    FIRST_LOSS.get().is_some()
}

/// The deadline of a wait that began at `start` and has no deadline of its own.
pub(crate) fn of_wait_from(start: Instant) -> Option<Instant> {
    start.max(*FIRST_LOSS.get()?).checked_add((*lock(&TIMEOUT))?)
}
