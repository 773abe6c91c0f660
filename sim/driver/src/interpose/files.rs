//! Sends the paths that describe the machine to the run's folder, and opens its devices.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::mem::offset_of;
use std::ptr;

use super::route::{Kind, route};
use super::{next, set_errno, system_result};
use crate::driver::Driver;

/// Owns a device that the user may not open, so that the user is not in its group.
const FOREIGN_GROUP: libc::gid_t = 65534;

/// Defines functions whose `path` is redirected. `$answer` gets the file's kind, and the real call
/// on the file in the run's folder.
macro_rules! redirect {
    (
        $path:ident, $failure:expr;
        $($name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $answer:expr;)*
    ) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> $result {
            // SAFETY: the arguments are the caller's, but for a path that lives through the call.
            let call = |$path| unsafe { next!($name($($argument: $ty),*) -> $result) };
            // SAFETY: the caller passes a C string.
            let Some(file) = (unsafe { route($path) }) else { return call($path) };
            if let Kind::Device { denial: Some(libc::ENOENT), .. } = file.kind {
                set_errno(libc::ENOENT);
                return $failure;
            }
            $answer(file.kind, &|| call(file.path.as_ptr()))
        }
    )*};
}

type Call<'a, T> = &'a dyn Fn() -> T;

redirect! {
    path, -1;
    open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int = descriptor;
    open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int = descriptor;
    openat(at: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int = descriptor;
    openat64(at: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int = descriptor;
    access(path: *const c_char, mode: c_int) -> c_int = as_it_is;
    stat(path: *const c_char, out: *mut u8) -> c_int = status(out, offset_of!(libc::stat, st_gid));
    stat64(path: *const c_char, out: *mut u8) -> c_int =
        status(out, offset_of!(libc::stat64, st_gid));
    statx(at: c_int, path: *const c_char, flags: c_int, mask: c_uint, out: *mut u8) -> c_int =
        status(out, offset_of!(libc::statx, stx_gid));
}

redirect! {
    path, ptr::null_mut();
    fopen(path: *const c_char, mode: *const c_char) -> *mut c_void = stream;
    fopen64(path: *const c_char, mode: *const c_char) -> *mut c_void = stream;
    opendir(path: *const c_char) -> *mut c_void = as_it_is;
}

fn as_it_is<T>(_: Kind, call: Call<'_, T>) -> T {
    call()
}

fn descriptor(kind: Kind, call: Call<'_, c_int>) -> c_int {
    match kind {
        Kind::Plain => call(),
        // The kernel gives this at the first read, which is not interposed.
        Kind::Hidden => system_result(Err(libc::EPERM)),
        Kind::Device { minor, denial } => {
            system_result(denial.map_or_else(
                || Driver::get().devices.open(minor, &Driver::get().setup.denied),
                Err,
            ))
        }
    }
}

/// ROCr skips a hidden node only if its files open and then fail to read, as the kernel's do.
fn stream(kind: Kind, call: Call<'_, *mut c_void>) -> *mut c_void {
    /// `cookie_io_functions_t`.
    #[repr(C)]
    struct Functions {
        read: extern "C" fn(*mut c_void, *mut c_char, usize) -> isize,
        write_seek_and_close: [usize; 3],
    }
    unsafe extern "C" {
        fn fopencookie(cookie: *mut c_void, mode: *const c_char, io: Functions) -> *mut c_void;
    }
    extern "C" fn read(_: *mut c_void, _: *mut c_char, _: usize) -> isize {
        set_errno(libc::EPERM);
        -1
    }
    let functions = Functions { read, write_seek_and_close: [0; 3] };
    match kind {
        // SAFETY: the mode is a C string, `read` uses no cookie, and the others may be null.
        Kind::Hidden => unsafe { fopencookie(ptr::null_mut(), c"r".as_ptr(), functions) },
        _ => call(),
    }
}

/// Answers a call that fills `record`, whose group is at `offset`.
fn status(record: *mut u8, offset: usize) -> impl Fn(Kind, Call<'_, c_int>) -> c_int {
    move |kind, call| {
        let result = call();
        if let (0, Kind::Device { denial: Some(libc::EACCES), .. }) = (result, kind) {
            // SAFETY: the call has just filled the record.
            unsafe { record.add(offset).cast::<libc::gid_t>().write(FOREIGN_GROUP) };
        }
        result
    }
}

/// Opens a render node, as `open` does.
pub(super) fn open_render_node(minor: c_int) -> c_int {
    let path = CString::new(format!("/dev/dri/renderD{minor}")).expect("a number has no NUL");
    // SAFETY: the path is a C string.
    unsafe { open(path.as_ptr(), libc::O_RDWR | libc::O_CLOEXEC, 0) }
}
