//! Keeps this code mapped for as long as ROCr might call it.

use std::mem::MaybeUninit;
use std::sync::Once;

/// Stops `dlclose` from unmapping the plug-in that holds this library. Call it before giving ROCr a
/// callback: a queue whose work never finishes is leaked, and its callback with it.
pub(crate) fn pin_own_module() {
    static PINNED: Once = Once::new();
    PINNED.call_once(|| {
        let mut module = MaybeUninit::<libc::Dl_info>::uninit();
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: `dladdr` fills the record when it returns nonzero, and `RTLD_NOLOAD` runs no
        // code.
        unsafe {
            if libc::dladdr(pin_own_module as *const _, module.as_mut_ptr()) != 0 {
                // This fails for an executable, which needs no pinning. ROCr must not see the
                // error.
                libc::dlopen(module.assume_init().dli_fname, flags);
                libc::dlerror();
            }
        }
    });
}
