//! Stores to lines that are not in the cache, as a ring's never are.
//!
//! Such stores queue up in the processor, and that queue bounds the rate of launches. So lines are
//! fetched early, and filled with few, wide stores.

/// Asks for the cache line `AHEAD` bytes past `address`, to write it soon. Any address will do.
#[inline(always)]
pub fn prefetch<const AHEAD: usize>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which neither faults nor changes memory.
    unsafe {
        use core::arch::asm;
        asm!("prefetchw [{} + {}]", in(reg) address, const AHEAD, options(nostack, preserves_flags, readonly));
    }
    let _ = address;
}

/// Writes two words with one store, which the compiler does not choose by itself.
///
/// # Safety
///
/// `to` is writable for 16 bytes. It need not be aligned.
#[inline(always)]
pub unsafe fn write_pair(to: *mut u64, first: u64, second: u64) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    // SAFETY: the caller's promise, and SSE2 is enabled.
    unsafe {
        use core::arch::x86_64::{_mm_set_epi64x, _mm_storeu_si128};
        _mm_storeu_si128(to.cast(), _mm_set_epi64x(second as i64, first as i64));
    }
    #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
    // SAFETY: the caller's promise.
    unsafe {
        to.cast::<[u64; 2]>().write_unaligned([first, second]);
    }
}
