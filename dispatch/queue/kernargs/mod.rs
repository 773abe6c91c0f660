//! The memory from which kernels read their arguments.
//!
//! [`place`] chooses it as HIP does. A queue's launches take turns in its [`ring`]. A recording or
//! a cooperative launch has a block to itself, which [`upload`] writes once.

mod place;
mod ring;
mod upload;

use hsa_aql::stores::LINE;

pub(super) use self::ring::KernargRing;
pub(crate) use self::upload::KernargUploader;
use crate::agents::Agent;

/// HIP's minimum.
const MIN_ALIGNMENT: usize = 128;

/// The space that a kernel's arguments take.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KernargLayout {
    /// A multiple of [`MIN_ALIGNMENT`].
    pub(crate) size: usize,
    /// At least a line of the GPU's cache. If two launches shared a line, the first would cache the
    /// arguments of the second before the host has written them.
    pub(crate) alignment: usize,
    /// How many of the CPU's lines hold an argument, and at least 1. Compilers reserve 256 bytes
    /// for hidden arguments, and most kernels use few of them.
    used_lines: usize,
}

impl KernargLayout {
    /// The alignment is a power of two, up to a page. A launch writes only the first `used` bytes.
    pub(crate) fn new(size: u32, alignment: u32, used: usize, gpu: &Agent) -> Self {
        Self {
            size: (size as usize).max(1).next_multiple_of(MIN_ALIGNMENT),
            alignment: (alignment as usize).max(MIN_ALIGNMENT).max(gpu.l2_line()),
            used_lines: used.max(1).div_ceil(LINE),
        }
    }

    pub(crate) fn fits_every_queue(&self) -> bool {
        self.size <= ring::SMALLEST_CHUNK
    }
}
