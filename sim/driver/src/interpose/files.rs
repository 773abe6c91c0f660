//! Sends the paths that describe the machine to the run's folder, and opens its devices.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{next, set_errno, system_result};
use crate::Errno;
use crate::driver::{Driver, root};
use crate::kfd::KFD_MINOR;

/// Nothing of the real machine shows through at these paths.
const REPLACED: [&str; 6] = [
    "/dev/kfd",
    "/dev/dri",
    "/proc/cpuinfo",
    "/sys/class/kfd",
    "/sys/devices/virtual/kfd",
    "/sys/module/amdgpu",
];

/// Here only the files that the run's folder has are replaced. libnuma needs the rest to be real.
const OVERLAID: &[u8] = b"/sys/devices/system/node/node";

enum Route {
    Real,
    Simulated(CString),
    Device { minor: u32, placeholder: CString, denial: Option<Errno> },
}

/// # Safety
///
/// `path` is null or a C string.
unsafe fn route(path: *const c_char) -> Route {
    // SAFETY: the caller's promise.
    let bytes = if path.is_null() { &[] } else { unsafe { CStr::from_ptr(path) }.to_bytes() };
    let path = Path::new(OsStr::from_bytes(bytes));
    let is_replaced = REPLACED.iter().any(|prefix| path.starts_with(prefix));
    let Some(root) = (is_replaced || bytes.starts_with(OVERLAID)).then(root).flatten() else {
        return Route::Real;
    };
    let simulated = CString::new([root.as_os_str().as_bytes(), bytes].concat())
        .expect("both came from C strings");
    let exists = Path::new(OsStr::from_bytes(simulated.as_bytes())).exists();
    let render_minor = || path.to_str()?.strip_prefix("/dev/dri/renderD")?.parse().ok();
    match if bytes == b"/dev/kfd" { Some(KFD_MINOR) } else { render_minor() } {
        Some(minor) if exists => {
            let denial = Driver::get()
                .setup
                .denied
                .iter()
                .find(|(file, _)| file == path)
                .map(|&(_, errno)| errno);
            Route::Device { minor, placeholder: simulated, denial }
        }
        _ if exists || is_replaced => Route::Simulated(simulated),
        _ => Route::Real,
    }
}

/// Defines functions whose `path` is redirected. `$device` gives the result for a device file, or
/// `None` to examine its placeholder.
macro_rules! redirect {
    (
        $path:ident, $device:expr, $failure:expr;
        $($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*
    ) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> $result {
            // SAFETY: the caller passes a C string.
            let simulated = match unsafe { route($path) } {
                Route::Real => None,
                Route::Simulated(path) => Some(path),
                Route::Device { denial: Some(libc::ENOENT), .. } => {
                    set_errno(libc::ENOENT);
                    return $failure;
                }
                Route::Device { minor, placeholder, denial } => match $device(minor, denial) {
                    Some(result) => return result,
                    None => Some(placeholder),
                },
            };
            let $path = simulated.as_deref().map_or($path, CStr::as_ptr);
            // SAFETY: the arguments are the caller's, but for a path that lives through the call.
            unsafe { next!($name($($argument: $ty),*) -> $result) }
        }
    )*};
}

fn open_device(minor: u32, denial: Option<Errno>) -> Option<c_int> {
    Some(system_result(denial.map_or_else(|| Driver::get().file.open(minor), Err)))
}

redirect! {
    path, open_device, -1;
    open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
    open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
    openat(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
    openat64(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int;
}

redirect! {
    path, |_, _| None, -1;
    access(path: *const c_char, mode: c_int) -> c_int;
    stat(path: *const c_char, status: *mut c_void) -> c_int;
    stat64(path: *const c_char, status: *mut c_void) -> c_int;
    statx(at: c_int, path: *const c_char, flags: c_int, mask: c_uint, out: *mut c_void) -> c_int;
}

redirect! {
    path, |_, _| None, std::ptr::null_mut();
    fopen(path: *const c_char, mode: *const c_char) -> *mut c_void;
    fopen64(path: *const c_char, mode: *const c_char) -> *mut c_void;
    opendir(path: *const c_char) -> *mut c_void;
}

/// Opens a render node, as `open` does.
pub(super) fn open_render_node(minor: c_int) -> c_int {
    let path = CString::new(format!("/dev/dri/renderD{minor}")).expect("a number has no NUL");
    // SAFETY: the path is a C string.
    unsafe { open(path.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC, 0) }
}
