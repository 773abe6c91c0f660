//! The lock of a handle that calls change.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic has been reported as a status, so later calls need not panic too.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
