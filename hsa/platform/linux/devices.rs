//! Requests to a device's driver.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::{io, ptr};

use crate::hsa::file::retry_if_interrupted;

/// Makes an `ioctl`, and makes it again if a signal interrupts it.
///
/// # Safety
///
/// `argument` is what `request` calls for, with valid pointers inside it.
pub(crate) unsafe fn ioctl<T>(device: &File, request: u32, argument: &mut T) -> io::Result<()> {
    retry_if_interrupted(|| {
        // SAFETY: the caller's promise.
        let status =
            unsafe { libc::ioctl(device.as_raw_fd(), request as _, ptr::from_mut(argument)) };
        if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    })
}

/// Owns a descriptor that a driver has made, and keeps it from the programs that the process runs.
///
/// # Safety
///
/// `descriptor` is open, and has no other owner.
pub(crate) unsafe fn adopt_descriptor(descriptor: RawFd) -> File {
    // SAFETY: the caller's promise.
    unsafe {
        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        File::from_raw_fd(descriptor)
    }
}
