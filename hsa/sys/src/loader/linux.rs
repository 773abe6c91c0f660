//! Linux's `dlopen` and its kin.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Api;

/// Why this system can have no ROCr.
pub(crate) const UNSUPPORTED: Option<&str> = None;

/// Opens ROCr for good. If it `is_mapped`, no other file is loaded in its place.
///
/// # Safety
///
/// The caller vouches for the file's constructors.
pub(crate) unsafe fn open(path: &Path, is_mapped: bool, is_lazy: bool) -> Result<Api, String> {
    let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| "the path holds a NUL")?;
    let binding = if is_lazy { libc::RTLD_LAZY } else { libc::RTLD_NOW };
    let flags = binding | if is_mapped { libc::RTLD_NOLOAD } else { 0 };
    // SAFETY: `name` is a C string, and the rest is the caller's promise.
    let handle = unsafe { libc::dlopen(name.as_ptr(), flags) };
    if handle.is_null() {
        let error = last_loader_error();
        let repeated_path = format!("{}: ", path.display());
        return Err(error.strip_prefix(&repeated_path).unwrap_or(&error).to_owned());
    }
    // SAFETY: the handle is never closed, and the `hsa_` names belong to ROCr.
    let api = unsafe { Api::resolve(|symbol| libc::dlsym(handle, symbol.as_ptr())) };
    // ROCr reads `dlerror` after its own look-ups, and would take our misses for its own.
    last_loader_error();
    api.map_err(|symbol| format!("not ROCr 5.2 or newer: it lacks {symbol}"))
}

/// Takes and clears this thread's `dlerror`.
fn last_loader_error() -> String {
    // SAFETY: `dlerror` gives null, or a C string that lasts until this thread's next `dl` call.
    unsafe { c_string(libc::dlerror()) }.to_string_lossy().into_owned()
}

/// Reads null as the empty string. Any other `text` must be a C string that lasts for `'a`.
unsafe fn c_string<'a>(text: *const c_char) -> &'a CStr {
    // SAFETY: the caller's promise.
    if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } }
}

/// The files of the loaded libraries whose names start with `stem`, such as `libamdhip64`.
///
/// It takes a prefix because Python wheels add a hash to a library's name.
pub fn mapped_libraries(stem: &str) -> Vec<PathBuf> {
    type Search<'a> = (&'a str, Vec<PathBuf>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, whose name is null or a C string. `out` is
        // `search` below, which nothing else touches during the walk.
        let (path, (stem, found)) =
            unsafe { (c_path((*info).dlpi_name), &mut *out.cast::<Search<'_>>()) };
        if path.file_name().is_some_and(|name| name.as_bytes().starts_with(stem.as_bytes())) {
            found.push(path.to_owned());
        }
        0
    }
    let mut search: Search<'_> = (stem, Vec::new());
    // SAFETY: `visit` expects exactly this pointer, and is not called after the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// The file of a ROCr in the process that has this soname, whatever the file is called.
pub(crate) fn mapped_by_soname(soname: &str) -> Option<PathBuf> {
    let (soname, mut place) = (CString::new(soname).ok()?, MaybeUninit::<libc::Dl_info>::uninit());
    // SAFETY: `RTLD_NOLOAD` runs no code, and `dladdr` fills the record when it returns nonzero.
    // The handle is never closed, so the name lasts.
    unsafe {
        let handle = libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let is_found = !handle.is_null()
            && libc::dladdr(libc::dlsym(handle, c"hsa_init".as_ptr()), place.as_mut_ptr()) != 0;
        last_loader_error();
        is_found.then(|| c_path(place.assume_init().dli_fname).to_owned())
    }
}

/// As for [`c_string`].
unsafe fn c_path<'a>(text: *const c_char) -> &'a Path {
    // SAFETY: the caller's promise.
    Path::new(OsStr::from_bytes(unsafe { c_string(text) }.to_bytes()))
}
