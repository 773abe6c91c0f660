//! Finds a `fork` that came before this library was opened, and so ran no handler of ours.

use std::{fs, ptr};

use hsa_sys::Api;

use crate::hsa::Status;

/// `PF_FORKNOEXEC` among the kernel's flags of a task.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

/// Whether the ROCr that is running was started by a parent of this process. Its queries still
/// work then, but it refuses whatever needs the driver.
pub(crate) fn is_inherited(api: &Api) -> bool {
    task_flags().is_some_and(|flags| flags & FORKED_WITHOUT_EXEC != 0)
        && pin(api) == Err(Status::ERROR)
}

fn task_flags() -> Option<u64> {
    // The program's name can hold anything, and ends at the last parenthesis.
    let stat = fs::read("/proc/self/stat").ok()?;
    let fields = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(fields).ok()?.split_whitespace().nth(6)?.parse().ok()
}

/// A lack of memory gives another status than a missing driver does.
fn pin(api: &Api) -> Result<(), Status> {
    #[repr(align(4096))]
    struct Page(#[expect(dead_code, reason = "only its address is used")] [u8; 4096]);

    let mut page = Box::new(Page([0; 4096]));
    let (start, mut mapped) = (ptr::from_mut(&mut *page).cast(), ptr::null_mut());
    // SAFETY: the page is ours until it is unlocked, and no list of agents means all of them.
    unsafe {
        let status = api.hsa_amd_memory_lock(start, 4096, ptr::null_mut(), 0, &mut mapped);
        Status::check(status).map(|()| _ = api.hsa_amd_memory_unlock(start))
    }
}
