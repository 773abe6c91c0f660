//! Linux, where ROCr runs.

use std::ffi::c_ulong;

/// The numbers of the CPUs that the calling thread may run on. It is empty if the system refuses.
pub fn allowed_cpus() -> Vec<u32> {
    // The kernel refuses a mask shorter than its own, and `cpu_set_t` ends at 1,024.
    const MOST_CPUS: u32 = 16_384;
    const BITS: u32 = c_ulong::BITS;
    let mut mask = [0 as c_ulong; (MOST_CPUS / BITS) as usize];
    // SAFETY: the mask has the stated size. A failure leaves it empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..MOST_CPUS).filter(|cpu| mask[(cpu / BITS) as usize] >> (cpu % BITS) & 1 != 0).collect()
}
