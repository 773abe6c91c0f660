//! Asking the loader about a library.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Loads one of ROCr's own dependencies ahead of it, by its name or its path. It stays loaded.
pub(crate) fn can_load(library: &Path) -> bool {
    CString::new(library.as_os_str().as_bytes()).is_ok_and(|name| {
        // SAFETY: `name` is a C string, and ROCr is about to run the same constructors.
        unsafe {
            let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
            // ROCr must not see the error.
            libc::dlerror();
            !handle.is_null()
        }
    })
}

/// Whether the program or a global library defines the symbol `name`.
pub(crate) fn has_symbol(name: &CStr) -> bool {
    // SAFETY: `name` is a C string, and the address is not used.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        !address.is_null()
    }
}
