//! A runtime of AMD's, opened by its path.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};

pub type Handle = *mut c_void;

/// It stays loaded.
pub struct Library(Handle);

/// Calls a function by name. Each argument comes with its C type. Unless a result is named, the
/// function returns a status, which must be 0.
macro_rules! call {
    ($owner:expr, $name:literal($($argument:expr => $ty:ty),* $(,)?) -> $result:ty) => {{
        type Address = $crate::prove::compare::library::Handle;
        let address = $owner.library.symbol($name)?;
        std::mem::transmute::<Address, unsafe extern "C" fn($($ty),*) -> $result>(address)(
            $($argument),*
        )
    }};
    ($owner:expr, $name:literal($($arguments:tt)*)) => {{
        let status = call!($owner, $name($($arguments)*) -> std::ffi::c_int);
        anyhow::ensure!(status == 0, "{:?} gave error {status}", $name);
    }};
}
pub(super) use call;

impl Library {
    pub fn load(file: &Path) -> Result<Self> {
        let path = CString::new(file.as_os_str().as_bytes())?;
        // SAFETY: the file is AMD's, whose constructors have no conditions.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        // SAFETY: a failed `dlopen` leaves a message.
        ensure!(!handle.is_null(), "{:?}", unsafe { CStr::from_ptr(libc::dlerror()) });
        Ok(Self(handle))
    }

    pub fn symbol(&self, name: &CStr) -> Result<Handle> {
        // SAFETY: the library is open.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        ensure!(!address.is_null(), "AMD's library lacks {name:?}");
        Ok(address)
    }
}
