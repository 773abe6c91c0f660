//! The C functions that this library replaces. Each has the contract of the one that it stands for.
//!
//! `open` and `ioctl` are variadic in C. On x86-64 and AArch64 Linux an integer argument arrives in
//! the same register either way, so they are defined with their one optional argument.

mod buffers;
mod drm;
mod files;
mod gpu_info;
mod mappings;
mod route;

use std::ffi::{c_int, c_ulong, c_void};

use crate::Errno;
use crate::driver::Driver;

/// Calls the definition that this library hides, and stores its address for the next time.
macro_rules! next {
    ($name:ident($($argument:ident: $ty:ty),*) -> $result:ty) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let name = concat!(stringify!($name), "\0");
        let find = || libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) as usize;
        // Not inside the `OnceLock`: `dlsym` takes the loader's lock, and a library's constructor
        // can come here while it holds that lock.
        let address = ADDRESS.get().copied().unwrap_or_else(find);
        type Function = unsafe extern "C" fn($($ty),*) -> $result;
        match std::mem::transmute::<usize, Option<Function>>(*ADDRESS.get_or_init(|| address)) {
            Some(function) => function($($argument),*),
            None => crate::give_up(concat!("the C library has no ", stringify!($name))),
        }
    }};
}
use next;

fn set_errno(errno: Errno) {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = errno };
}

/// Returns as a system call does.
fn system_result(result: Result<c_int, Errno>) -> c_int {
    result.unwrap_or_else(|errno| {
        set_errno(errno);
        -1
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller passes the argument that the request calls for.
    unsafe {
        match Driver::if_started().filter(|driver| driver.devices.minor(fd).is_some()) {
            Some(driver) => {
                let request = request as u32;
                let [number, kind, ..] = request.to_le_bytes();
                let outcome = match (kind == b'd').then(|| driver.gpu_of_render_node(fd)).flatten()
                {
                    Some(gpu) => {
                        let size = (request >> 16 & 0x3fff) as usize;
                        crate::render::ioctl(driver, gpu, number.into(), (argument, size))
                    }
                    None => crate::kfd::ioctl(driver, request, argument),
                };
                system_result(outcome.map(|()| 0))
            }
            None => next!(ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int),
        }
    }
}
