//! What the library needs of the operating system, beyond `std` and C's own library.
//!
//! Both halves have the same items, so no other code needs to know which it got.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere/mod.rs")]
mod system;

pub(crate) use self::system::*;
use crate::{Error, Result};

/// Fails on a system that has neither ROCr nor its kernel driver.
pub(crate) fn require_linux() -> Result<()> {
    if cfg!(target_os = "linux") {
        return Ok(());
    }
    let reason = "ROCr, the HSA runtime, and its kernel driver exist only on Linux".into();
    Err(Error::Unsupported { feature: "this system", reason })
}
