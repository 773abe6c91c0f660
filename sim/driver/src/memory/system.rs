//! What the driver asks of the real kernel's memory manager.

use std::ffi::{CString, c_int};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::FromRawFd;

use crate::{Errno, errno};

/// An empty file that lives in memory while it is open or mapped.
pub fn anonymous_file(name: &str) -> io::Result<File> {
    let name = CString::new(name)?;
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        fd => Ok(unsafe { File::from_raw_fd(fd) }),
    }
}

/// The system call itself, since the C function is ours.
///
/// # Safety
///
/// As for `mmap`.
pub unsafe fn map(
    address: usize,
    size: usize,
    access: c_int,
    flags: c_int,
    (fd, offset): (c_int, u64),
) -> Result<usize, Errno> {
    let [access, flags, fd] = [access, flags, fd].map(libc::c_long::from);
    // SAFETY: the caller's promise.
    checked(unsafe { libc::syscall(libc::SYS_mmap, address, size, access, flags, fd, offset) })
}

/// # Safety
///
/// As for `munmap`.
pub unsafe fn unmap(address: usize, size: usize) -> Result<usize, Errno> {
    // SAFETY: the caller's promise.
    checked(unsafe { libc::syscall(libc::SYS_munmap, address, size) })
}

fn checked(result: libc::c_long) -> Result<usize, Errno> {
    if result == -1 { Err(errno(io::Error::last_os_error())) } else { Ok(result as usize) }
}

/// Whether the client has mapped all of these pages, with any protection.
pub fn is_mapped(pages: &Range<u64>) -> bool {
    // SAFETY: on Linux this flag only checks the range.
    unsafe { libc::msync(pages.start as _, (pages.end - pages.start) as _, libc::MS_ASYNC) == 0 }
}

/// Whether the CPU could read, or write, all of these pages without a signal.
pub fn is_accessible(pages: &Range<u64>, writes: bool) -> bool {
    let advice = if writes { libc::MADV_POPULATE_WRITE } else { libc::MADV_POPULATE_READ };
    // SAFETY: faulting pages in changes none of their bytes.
    let populate = |start: u64, size: u64| unsafe { libc::madvise(start as _, size as _, advice) };
    match populate(pages.start, pages.end - pages.start) {
        0 => true,
        // An empty range fails only before Linux 5.14, which does not know the advice.
        _ => populate(0, 0) != 0 && is_mapped(pages),
    }
}
