//! The part of libdrm through which ROCr identifies a GPU, and sends its render node commands.

use std::ffi::{CString, c_char, c_int, c_ulong, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use hsa_sim_machine::Model;

use super::files::open_render_node;
use super::next;
use crate::driver::Driver;
use crate::render;

/// What an `amdgpu_device_handle` points to.
pub(super) struct Device {
    fd: OwnedFd,
    pub gpu: usize,
    pub model: &'static Model,
    name: CString,
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    open_render_node(minor)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmClose(fd: c_int) -> c_int {
    // SAFETY: the caller gives up the descriptor.
    unsafe { libc::close(fd) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    fd: c_int,
    major: *mut u32,
    minor: *mut u32,
    handle: *mut *mut Device,
) -> c_int {
    let driver = Driver::get();
    let Some(gpu) = driver.gpu_of_render_node(fd) else { return -libc::EBADF };
    let model = &driver.gpus()[gpu].model;
    // SAFETY: the descriptor is open, since it was just examined.
    let Ok(fd) = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned() else {
        return -libc::EMFILE;
    };
    let device = Device { fd, gpu, model, name: CString::new(&*model.name).unwrap_or_default() };
    // SAFETY: the caller passes three places to write to.
    unsafe { (*major, *minor, *handle) = (3, 57, Box::into_raw(Box::new(device))) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: Option<Box<Device>>) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: &Device) -> c_int {
    device.fd.as_raw_fd()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(device: &Device) -> *const c_char {
    device.name.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmCommandWriteRead(
    fd: c_int,
    command: c_ulong,
    data: *mut c_void,
    size: c_ulong,
) -> c_int {
    let node =
        Driver::if_started().and_then(|driver| Some((driver, driver.gpu_of_render_node(fd)?)));
    // SAFETY: the caller passes what the command calls for.
    unsafe {
        match node {
            Some((driver, gpu)) => {
                let number = render::FIRST_COMMAND + command as u32;
                render::ioctl(driver, gpu, number, (data, size as usize))
                    .map_or_else(|errno| -errno, |()| 0)
            }
            None => next!(drmCommandWriteRead(
                fd: c_int, command: c_ulong, data: *mut c_void, size: c_ulong
            ) -> c_int),
        }
    }
}
