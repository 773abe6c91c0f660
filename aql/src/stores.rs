//! Stores to lines that are not in the cache, as a ring's never are.
//!
//! Such stores queue up in the processor, and that queue bounds the rate of launches. So lines are
//! fetched early, and filled with few, wide stores.
//!
//! Device memory behind a PCIe BAR is never cached. The CPU combines its stores into lines, and
//! sends those in any order.

/// The bytes in a line that the CPU caches, or in which it combines stores.
pub const LINE: usize = 64;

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

/// Copies whole lines to write-combined memory, so that each crosses the bus as one write. Unlike
/// `memcpy` it writes every byte once, in order.
///
/// # Safety
///
/// `to` is aligned to a [`LINE`] and writable for `count` of them. `from` holds as many.
#[inline(always)]
pub unsafe fn write_lines(to: *mut u8, from: *const u8, count: usize) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    type Part = core::arch::x86_64::__m128i;
    #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
    type Part = u128;
    const PARTS: usize = LINE / size_of::<Part>();
    let (to, from) = (to.cast::<Part>(), from.cast::<Part>());
    for line in 0..count {
        for part in line * PARTS..(line + 1) * PARTS {
            // SAFETY: the caller's promise.
            unsafe { to.add(part).write_volatile(from.add(part).read_unaligned()) };
        }
    }
}

/// Sends the earlier stores to write-combined memory before any later store.
#[inline]
pub fn drain_write_combining() {
    // SAFETY: a fence changes no register and no memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::asm!("sfence", options(nostack, preserves_flags));
    }
    // An atomic fence is `dmb ish`, whose domain has only the CPUs.
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        core::arch::asm!("dmb oshst", options(nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
}

/// Returns when the CPU's earlier writes over PCIe have reached the GPU's memory. `address` is the
/// last byte written, and `value` is that byte.
///
/// These are HIP's steps. The byte is written again behind all others, and a read of it cannot pass
/// that write. The read costs a round trip over the bus.
///
/// # Safety
///
/// `address` is writable, and nothing else accesses it during the call.
#[inline(never)]
pub unsafe fn read_back(address: *mut u8, value: u8) {
    drain_write_combining();
    // SAFETY: the caller's promise, and a fence changes no register and no memory.
    unsafe {
        address.write_volatile(value);
        // Otherwise the CPU could answer the read from its own store buffer. An atomic fence need
        // not cover write-combined memory.
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("mfence", options(nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("dsb sy", options(nostack, preserves_flags));
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
        address.read_volatile();
        // AArch64 could let a later store overtake the read.
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("dmb oshld", options(nostack, preserves_flags));
    }
}
