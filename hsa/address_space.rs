//! The limit on the process's address space, which ROCr reports as a lack of anything else.

use std::{fmt, fs};

use crate::{Error, Result};

/// Fails if `ulimit -v` leaves less than `needed` bytes, which `subject` wanted.
pub(crate) fn require_address_space(needed: u64, subject: impl fmt::Display) -> Result<()> {
    let limit = figure("/proc/self/limits", "Max address space");
    match limit.and_then(|limit| Some((limit, figure("/proc/self/status", "VmSize:")? << 10))) {
        Some((limit, used)) if used.saturating_add(needed) > limit => {
            Err(Error::AddressSpace { subject: subject.to_string(), limit, used })
        }
        _ => Ok(()),
    }
}

/// The number that follows `label` in `file`.
fn figure(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
