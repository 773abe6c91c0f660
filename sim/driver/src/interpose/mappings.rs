//! Maps the driver's objects for the client, and sees when shared virtual memory goes away.

use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::sync::RwLockWriteGuard;

use super::{set_errno, system_result};
use crate::Errno;
use crate::driver::{Driver, State};
use crate::memory::{Object, PAGE, pages, system};

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: usize,
    size: usize,
    access: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> *mut c_void {
    let map = |access, source| {
        let _state = (flags & libc::MAP_FIXED != 0).then(|| forget(address, size));
        // SAFETY: the place is the caller's to choose.
        unsafe { system::map(address, size, access, flags, source) }
    };
    let is_device =
        |driver: &&Driver| flags & libc::MAP_ANONYMOUS == 0 && driver.devices.minor(fd).is_some();
    let outcome = match Driver::if_started().filter(is_device) {
        None => map(access, (fd, offset)),
        Some(driver) if driver.setup.noexec && access & libc::PROT_EXEC != 0 => Err(libc::EPERM),
        Some(driver) => {
            let object = driver.state().memory.objects.at(offset);
            object.ok_or(libc::EINVAL).and_then(|object| {
                let offset = Some(offset - object.offset())
                    .filter(|offset| size as u64 <= object.size() - offset)
                    .ok_or(libc::EINVAL)?;
                map(permitted(driver, &object, access), (object.file.as_raw_fd(), offset))
            })
        }
    };
    // The C library unmaps without us, so new pages may be where it has left a range behind.
    let placed = outcome.inspect(|&address| drop(forget(address, size)));
    placed.map_or_else(failure, |address| address as _)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: usize,
    size: usize,
    access: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> *mut c_void {
    // SAFETY: on a 64-bit machine the two are the same.
    unsafe { mmap(address, size, access, flags, fd, offset) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(address: usize, size: usize) -> c_int {
    let _state = forget(address, size);
    // SAFETY: the caller gives the pages up.
    system_result(unsafe { system::unmap(address, size) }.map(|_| 0))
}

/// What the CPU gets of the `access` that it asks for.
pub(super) fn permitted(driver: &Driver, object: &Object, access: c_int) -> c_int {
    if driver.state().memory.is_public(object) { access } else { libc::PROT_NONE }
}

fn failure(errno: Errno) -> *mut c_void {
    set_errno(errno);
    libc::MAP_FAILED
}

/// Stands in for the kernel's MMU notifier. If a GPU could reach the pages, all GPUs stand still
/// until the result is dropped.
fn forget(address: usize, size: usize) -> Option<RwLockWriteGuard<'static, State>> {
    let driver = Driver::if_started()?;
    let pages = pages(address as u64, (size as u64).checked_next_multiple_of(PAGE)?).ok()?;
    let is_shared = driver.state().memory.is_shared(&pages);
    let mut state = is_shared.then(|| driver.state_mut())?;
    state.memory.forget(pages);
    Some(state)
}
