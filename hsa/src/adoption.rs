//! What to ask of a ROCr that other code may have started.

use std::{fs, ptr};

use hsa_sys::{Api, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY};

use crate::Status;

/// `PF_FORKNOEXEC` among the kernel's flags of a task.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

/// Whether anyone has started ROCr.
pub(crate) fn is_running(api: &Api) -> bool {
    let (attribute, mut frequency) = (HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, 0u64);
    // SAFETY: the attribute is a `u64`, and a ROCr that is not running only says so.
    Status::check(unsafe { api.hsa_system_get_info(attribute, (&raw mut frequency).cast()) })
        .is_ok()
}

/// Whether the ROCr that is running was started by a parent of this process. Its queries still
/// work then, but it refuses whatever needs the driver.
pub(crate) fn is_inherited(api: &Api) -> bool {
    task_flags().is_some_and(|flags| flags & FORKED_WITHOUT_EXEC != 0) && !can_pin(api)
}

fn task_flags() -> Option<u64> {
    // The program's name can hold anything, and ends at the last parenthesis.
    let stat = fs::read("/proc/self/stat").ok()?;
    let fields = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(fields).ok()?.split_whitespace().nth(6)?.parse().ok()
}

fn can_pin(api: &Api) -> bool {
    #[repr(align(4096))]
    struct Page(#[expect(dead_code, reason = "only its address is used")] [u8; 4096]);

    let mut page = Box::new(Page([0; 4096]));
    let (start, mut mapped) = (ptr::from_mut(&mut *page).cast(), ptr::null_mut());
    // SAFETY: the page is ours until it is unlocked, and no list of agents means all of them.
    unsafe {
        let status = api.hsa_amd_memory_lock(start, 4096, ptr::null_mut(), 0, &mut mapped);
        Status::check(status).map(|()| api.hsa_amd_memory_unlock(start)).is_ok()
    }
}
