//! Values that are made at their first use.

use std::sync::OnceLock;

use crate::Result;

/// Like `get_or_init`, but `make` can fail, and runs with no lock because it can release other
/// objects. If two threads race, one result is dropped.
pub(crate) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if cell.get().is_none() {
        let _ = cell.set(make()?);
    }
    Ok(cell.wait())
}
