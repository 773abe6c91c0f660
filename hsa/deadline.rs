//! The deadline of the waits that a fault may have stranded unseen.
//!
//! Once a GPU is lost, a wait for a plain signal gets the deadline, because nothing says whose work
//! was to change the signal. Other waits get it only if the process also has a blind spot.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::hsa::{Instance, lock};

static FIRST_LOSS: OnceLock<Instant> = OnceLock::new();
/// It guards no data, so its accesses can be relaxed.
static HAS_BLIND_SPOT: AtomicBool = AtomicBool::new(false);
static TIMEOUT: Mutex<Option<Duration>> = Mutex::new(Some(Instance::TIMEOUT_AFTER_FAULT));

impl Instance {
    /// The default of [`set_timeout_after_fault`](Self::set_timeout_after_fault).
    pub const TIMEOUT_AFTER_FAULT: Duration = Duration::from_secs(30);

    /// Sets a timeout that applies, once any GPU of the process is lost, to the waits with no
    /// deadline that might otherwise never end. `None` turns it off.
    ///
    /// It always applies to waits for a plain [`Signal`](crate::Signal). It applies to waits and
    /// futures for a healthy GPU's work only if a fault there may have gone unreported, or if the
    /// process has used [another runtime's work](crate::Completion::of_signal).
    ///
    /// Waits that have already begun get it too. [`Wait::forever`](crate::Wait::forever) is exempt.
    pub fn set_timeout_after_fault(&self, timeout: Option<Duration>) {
        *lock(&TIMEOUT) = timeout;
    }

    /// What [`set_timeout_after_fault`](Self::set_timeout_after_fault) has set.
    pub fn timeout_after_fault(&self) -> Option<Duration> {
        *lock(&TIMEOUT)
    }
}

pub(crate) fn note_loss() {
    FIRST_LOSS.get_or_init(Instant::now);
}

/// Records that a fault can stop work of this process without failing it.
pub(crate) fn note_blind_spot() {
    HAS_BLIND_SPOT.store(true, Ordering::Relaxed);
}

/// For a runtime that closes, and so has no work left.
pub(crate) fn forget_blind_spots() {
    HAS_BLIND_SPOT.store(false, Ordering::Relaxed);
}

/// Whether every wait has the deadline.
pub(crate) fn is_in_force() -> bool {
    FIRST_LOSS.get().is_some() && HAS_BLIND_SPOT.load(Ordering::Relaxed)
}

/// The deadline of a wait for tracked work that began at `start`, and has no deadline of its own.
pub(crate) fn of_wait_from(start: Instant) -> Option<Instant> {
    is_in_force().then(|| of_signal_wait_from(start))?
}

/// The same for a wait for a plain signal.
pub(crate) fn of_signal_wait_from(start: Instant) -> Option<Instant> {
    start.max(*FIRST_LOSS.get()?).checked_add((*lock(&TIMEOUT))?)
}
