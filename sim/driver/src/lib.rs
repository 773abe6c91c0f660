//! A stand-in for the amdgpu kernel driver and its GPUs, preloaded under the unmodified ROCr.
//!
//! `interpose` catches the calls that would reach the kernel, `kfd` answers the ioctls, and
//! `device` runs the queues on a thread of its own. None of it shares code with the library under
//! test, so that one misreading of a layout cannot cancel itself.

mod device;
mod driver;
mod interpose;
mod kfd;

use std::fmt::Display;
use std::io::Write;

/// A positive errno.
type Errno = std::ffi::c_int;

/// Ends the process, because the simulator cannot do what hardware would. To carry on, or to report
/// a GPU error that the client might handle, would let a test pass on behaviour that was never
/// modelled.
fn give_up(reason: impl Display) -> ! {
    let _ = writeln!(std::io::stderr(), "hsa-sim: {reason}");
    // SAFETY: `_exit` has no conditions. It runs no destructor that could wait for the GPU.
    unsafe { libc::_exit(hsa_sim_machine::FAILURE_STATUS.into()) }
}

fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

const GPU_CLOCK_KHZ: u32 = 100_000;

fn gpu_clock() -> u64 {
    nanoseconds(libc::CLOCK_MONOTONIC_RAW) / u64::from(1_000_000 / GPU_CLOCK_KHZ)
}
