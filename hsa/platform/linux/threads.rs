//! Where and when threads run.

use std::ffi::{CStr, c_ulong};
use std::mem;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

/// The kernel refuses a mask shorter than its own, and `cpu_set_t` ends at 1,024.
const MOST_CPUS: u32 = 16_384;
const BITS: u32 = c_ulong::BITS;

/// A bit for each CPU that the calling thread may run on. It is empty if the system refuses.
fn cpu_mask() -> [c_ulong; (MOST_CPUS / BITS) as usize] {
    let mut mask = [0; _];
    // SAFETY: the mask has the stated size. A failure leaves it empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    mask
}

/// The numbers of the CPUs that the calling thread may run on. It is empty if the system refuses.
pub(crate) fn allowed_cpus() -> Vec<u32> {
    let mask = cpu_mask();
    (0..MOST_CPUS).filter(|cpu| mask[(cpu / BITS) as usize] >> (cpu % BITS) & 1 != 0).collect()
}

/// Calls `action`, and undoes any change that it makes to the calling thread's allowed CPUs.
pub(crate) fn keeping_allowed_cpus<T>(action: impl FnOnce() -> T) -> T {
    let (before, outcome) = (cpu_mask(), action());
    if cpu_mask() != before {
        // SAFETY: the mask has the stated size.
        unsafe { libc::sched_setaffinity(0, size_of_val(&before), before.as_ptr().cast()) };
    }
    outcome
}

/// Leaves a thread that will spin for good only the time that no other wants.
pub(crate) fn demote<T>(thread: &JoinHandle<T>) {
    // SAFETY: the thread has not been joined, and zeros are the parameters of this policy.
    unsafe { libc::pthread_setschedparam(thread.as_pthread_t(), libc::SCHED_IDLE, &mem::zeroed()) };
}

/// Has each later child of `fork` start with `handler`, which must take no lock.
pub(crate) fn run_in_forked_children(handler: extern "C" fn()) {
    // SAFETY: the C library forgets the handler if its module is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// The calling thread's name. Unlike `std`'s, it can be read after thread-locals are destroyed.
pub(crate) fn thread_name() -> String {
    let mut name = [0u8; 16];
    // SAFETY: the call writes at most 16 bytes. A failure leaves the name empty.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}
