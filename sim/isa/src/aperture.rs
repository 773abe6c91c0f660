//! The ranges of addresses that lead to a workgroup's or a wave's own memory.

/// Flat addresses from here on reach group memory.
pub(crate) const SHARED_APERTURE: u64 = 1 << 48;
/// Flat addresses from here on reach the lane's private memory.
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;
pub(crate) const APERTURE_SIZE: u64 = 1 << 32;

/// Where kernels are told that the queue's scratch memory is. It fits a buffer's descriptor, and no
/// process can map it.
pub(crate) const SCRATCH_BASE: u64 = 0xa000_0000_0000;
/// Where each wave is told that its share starts. A prologue that forgets to add it is caught.
pub(crate) const WAVE_OFFSET: u32 = 0x10_0000;
/// The address of a wave's private memory.
pub(crate) const WAVE_SCRATCH: u64 = SCRATCH_BASE + WAVE_OFFSET as u64;

/// Whether the page tables can translate `address`, whose top 17 bits must agree.
#[inline]
pub(crate) fn is_canonical(address: u64) -> bool {
    matches!(address as i64 >> 47, 0 | -1)
}
