//! What a host program does to ROCr and to libraries, with no help from ours.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hsa::Status;
use hsa::sys::{Api, Library};

pub struct Loaded(*mut c_void);

impl Loaded {
    /// Loads it privately: no other library sees its symbols.
    pub fn new(path: &Path) -> Self {
        let name = CString::new(path.as_os_str().as_bytes()).unwrap();
        // SAFETY: the tests load only ROCr and their own plug-in.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        // SAFETY: a failed `dlopen` leaves a message.
        assert!(!handle.is_null(), "{:?}", unsafe { CStr::from_ptr(libc::dlerror()) });
        Self(handle)
    }

    pub fn symbol(&self, name: &CStr) -> *mut c_void {
        // SAFETY: the library is open.
        unsafe { libc::dlsym(self.0, name.as_ptr()) }
    }

    /// For a copy of ROCr, which then stays loaded.
    pub fn into_api(self) -> &'static Api {
        // SAFETY: the handle is never closed.
        Box::leak(Box::new(unsafe { Api::resolve(|name| self.symbol(name)) }.unwrap()))
    }

    pub fn unload(self) {
        // SAFETY: the caller keeps no symbol.
        assert_eq!(unsafe { libc::dlclose(self.0) }, 0);
    }
}

/// The ROCr that any program finds. It is not started.
pub fn rocr() -> &'static Api {
    // SAFETY: no path is given.
    Box::leak(Box::new(unsafe { Library::load(None) }.unwrap())).api()
}

pub fn start(api: &Api) {
    // SAFETY: `hsa_init` has no conditions.
    Status::check(unsafe { api.hsa_init() }).unwrap();
}

/// Takes every reference that anyone has, and counts them. Nothing may use ROCr afterwards.
pub fn drain_references(api: &Api) -> usize {
    // SAFETY: the caller's promise.
    (0..).take_while(|_| Status::check(unsafe { api.hsa_shut_down() }).is_ok()).count()
}
