//! The two turns in a process's life after which ROCr must be left alone.
//!
//! **A child of `fork`** has ROCr's bookkeeping, but not its mappings, its threads or its driver.
//! It also has every lock that another thread held, for good. So calls fail before they take one.
//!
//! **At exit** ROCr's static destructors run, and maybe before those of the program that holds our
//! objects.
//!
//! In both cases a drop gives nothing back, and leaves it all to the operating system.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};

use crate::hsa::{pin_own_module, platform};
use crate::{Error, Result};

const FORKED: u8 = 1;
const EXITING: u8 = 2;

/// Relaxed is enough: a child starts with one thread, and at exit this guards no data.
static TURNS: AtomicU8 = AtomicU8::new(0);
static CLAIMS: AtomicUsize = AtomicUsize::new(0);

/// Whether this process is a child of `fork` from one in which ROCr was running.
#[inline(always)]
pub(crate) fn is_forked() -> bool {
    TURNS.load(Ordering::Relaxed) & FORKED != 0
}

/// Fails in such a child.
#[inline(always)]
pub(crate) fn check() -> Result<()> {
    if is_forked() { Err(Error::Forked) } else { Ok(()) }
}

/// Whether a drop must leave what it owns as it is. Once this holds it always does, so what a
/// skipped drop would have waited for is not freed either.
#[inline(always)]
pub(crate) fn leaks_on_drop() -> bool {
    TURNS.load(Ordering::Relaxed) != 0
}

/// While one lives, a child of `fork` counts as [forked](is_forked). The running ROCr has one, and
/// so has each call that opens or closes it, whose lock a child would inherit.
pub(crate) struct Claim(());

impl Claim {
    pub(crate) fn new() -> Self {
        extern "C" fn in_child() {
            if CLAIMS.load(Ordering::Relaxed) > 0 {
                set_forked();
            }
        }
        // Not a `Once`, which a child could inherit half run. A second handler does no harm.
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHING.load(Ordering::Acquire) {
            platform::run_in_forked_children(in_child);
            IS_WATCHING.store(true, Ordering::Release);
        }
        CLAIMS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMS.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) fn set_forked() {
    TURNS.fetch_or(FORKED, Ordering::Relaxed);
}

/// Exit handlers run in reverse, so call this once ROCr has started and registered its destructors.
pub(crate) fn watch_for_exit() {
    extern "C" fn at_exit() {
        TURNS.fetch_or(EXITING, Ordering::Relaxed);
    }
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        pin_own_module();
        // SAFETY: the function stays mapped.
        unsafe { libc::atexit(at_exit) };
    });
}
