//! Linux's `dlopen` and its kin.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Api;

/// Why this system can have no ROCr.
pub const UNSUPPORTED: Option<&str> = None;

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

/// The first library in the process whose name starts with `stem`. Python wheels add a hash to it.
pub fn mapped_library(stem: &str) -> Option<PathBuf> {
    type Search<'a> = (&'a str, Option<PathBuf>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, whose name is null or a C string. `out` is
        // `search` below, which nothing else touches during the walk.
        let (name, (stem, found)) =
            unsafe { (c_string((*info).dlpi_name), &mut *out.cast::<Search<'_>>()) };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        if path.file_name().is_some_and(|name| name.as_bytes().starts_with(stem.as_bytes())) {
            *found = Some(path.to_owned());
        }
        found.is_some().into()
    }
    let mut search: Search<'_> = (stem, None);
    // SAFETY: `visit` expects exactly this pointer, and is not called after the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
