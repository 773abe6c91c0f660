//! The ground floor of `hsa-driver`: the running ROCr, errors, signals and completion.
//!
//! Depend on `hsa-driver`, which re-exports what is public here. Hidden items are seams between its
//! crates and may change in any release.

#[doc(hidden)]
pub mod attribute;
#[doc(hidden)]
pub mod biased;
#[doc(hidden)]
pub mod diagnosis;
pub mod error;
mod fault;
mod file;
mod inherited;
mod instance;
mod label;
#[doc(hidden)]
pub mod logging;
mod pci;
#[doc(hidden)]
pub mod platform;
#[doc(hidden)]
pub mod process;
mod signal;
mod status;
#[doc(hidden)]
pub mod sysfs;
mod system;
mod trace;
#[doc(hidden)]
pub mod tracking;
mod wait;

pub use error::{Error, Result};
pub use fault::{Fault, FaultKind, FaultPolicy, InFlight, NearbyBuffer, PagePosition};
#[doc(hidden)]
pub use fault::{REMEMBERED_BUFFERS, Registration, Visibility};
#[doc(hidden)]
pub use file::open_regular_file;
pub use instance::Instance;
#[doc(hidden)]
pub use label::Label;
pub use pci::PciAddress;
#[doc(hidden)]
pub use platform::pin_own_module;
pub use signal::{Condition, Order, Signal};
pub use status::Status;
pub use system::{Endianness, Extensions, MachineModel};
pub use trace::{Span, SpanKind, Timings, Trace};
pub use tracking::{Completion, CompletionFuture};
pub use wait::Wait;

/// Locks a mutex whose data is valid between any two statements, so that poison means nothing.
#[doc(hidden)]
#[inline]
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|refusal| {
        drop(refusal);
        wait_to_lock(mutex)
    })
}

#[cold]
fn wait_to_lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    // Its holder may be gone. A call that could return the error has done so before it got here.
    assert!(!process::is_forked(), "{}", Error::Forked);
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Whether `HSA_DRIVER_DEBUG` asks for debug mode: it is set to anything but nothing or 0.
#[doc(hidden)]
pub fn is_debug_mode_requested() -> bool {
    std::env::var_os("HSA_DRIVER_DEBUG").is_some_and(|value| !value.is_empty() && value != "0")
}
