//! Systems without ROCr, where nothing is loaded.

use std::path::{Path, PathBuf};

use crate::Api;

const REASON: &str = "ROCr, the HSA runtime, and its kernel driver exist only on Linux";

/// Why this system can have no ROCr.
pub(crate) const UNSUPPORTED: Option<&str> = Some(REASON);

pub(crate) unsafe fn open(_: &Path, _is_mapped: bool, _is_lazy: bool) -> Result<Api, String> {
    Err(REASON.into())
}

/// The loaded libraries whose names start with a stem. The list is empty except on Linux.
pub fn mapped_libraries(_: &str) -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn mapped_by_soname(_: &str) -> Option<PathBuf> {
    None
}
