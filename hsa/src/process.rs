//! The two turns in a process's life after which ROCr must be left alone.
//!
//! **A child of `fork`** has ROCr's bookkeeping, but not its mappings, its threads or its driver.
//! It also has every lock that another thread held, for good. So calls fail before they take one.
//!
//! **At exit** ROCr's static destructors run, and maybe before those of the program that holds our
//! objects.
//!
//! In both cases a drop gives nothing back, and leaves it all to the operating system.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use crate::{Error, Result};

const FORKED: u8 = 1;
const EXITING: u8 = 2;

/// Relaxed is enough: a child starts with one thread, and at exit this guards no data.
static TURNS: AtomicU8 = AtomicU8::new(0);
static IS_ROCR_RUNNING: AtomicBool = AtomicBool::new(false);

/// Whether this process is a child of `fork` from one in which ROCr was running.
#[inline(always)]
pub fn is_forked() -> bool {
    TURNS.load(Ordering::Relaxed) & FORKED != 0
}

/// Fails in such a child.
#[inline(always)]
pub fn check() -> Result<()> {
    if is_forked() { Err(Error::Forked) } else { Ok(()) }
}

/// Whether a drop must leave what it owns as it is. Once this holds it always does, so what a
/// skipped drop would have waited for is not freed either.
#[inline(always)]
pub fn leaks_on_drop() -> bool {
    TURNS.load(Ordering::Relaxed) != 0
}

/// Says whether a child would inherit a running ROCr.
pub(crate) fn set_rocr_running(is_running: bool) {
    IS_ROCR_RUNNING.store(is_running, Ordering::Relaxed);
}

/// Notes a `fork` that came before [`watch`].
pub(crate) fn set_forked() {
    TURNS.fetch_or(FORKED, Ordering::Relaxed);
}

/// Starts to look out for both. Exit handlers run in reverse, so call it once ROCr has started and
/// registered its destructors.
pub(crate) fn watch() {
    extern "C" fn at_exit() {
        TURNS.fetch_or(EXITING, Ordering::Relaxed);
    }
    extern "C" fn in_child() {
        if IS_ROCR_RUNNING.load(Ordering::Relaxed) {
            set_forked();
        }
    }
    static WATCHING: std::sync::Once = std::sync::Once::new();
    WATCHING.call_once(|| {
        crate::pin_own_module();
        // SAFETY: both functions stay mapped, and only touch atomics.
        unsafe {
            libc::atexit(at_exit);
            #[cfg(unix)]
            libc::pthread_atfork(None, None, Some(in_child));
        }
        #[cfg(not(unix))]
        let _ = in_child;
    });
}
