//! A stand-in for the amdgpu kernel driver and its GPUs, preloaded under the unmodified ROCr.
//!
//! `interpose` catches the calls that would reach the kernel, `kfd` and `render` answer the ioctls,
//! `memory` knows what each GPU reaches, and `device` runs the queues on a thread of its own. None
//! of it shares code with the library under test, so that one misreading of a layout cannot cancel
//! itself.

mod allocator;
mod chance;
mod device;
mod devices;
mod driver;
mod interpose;
mod kfd;
mod memory;
mod render;

use std::fmt::Display;
use std::io::Write;
use std::sync::LockResult;

/// A positive errno.
type Errno = std::ffi::c_int;

fn unpoisoned<T>(lock: LockResult<T>) -> T {
    lock.unwrap_or_else(|_| unreachable!("a panic ends the process"))
}

fn errno(error: std::io::Error) -> Errno {
    error.raw_os_error().unwrap_or(libc::EIO)
}

/// Writes a line to stderr in one piece, so that the client's output cannot split it.
fn say(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("hsa-sim: {line}\n").as_bytes());
}

/// Ends the process, because the simulator cannot do what hardware would. To carry on, or to report
/// a GPU error that the client might handle, would let a test pass on behaviour that was never
/// modelled.
fn give_up(reason: impl Display) -> ! {
    say(reason);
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
