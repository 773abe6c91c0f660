//! Raw allocations whose rows are aligned.

use std::ptr::NonNull;

use super::size_of_array;
use crate::pools::Allocator;
use crate::{Error, Result};

/// HIP's, and a multiple of every GPU's cache line.
const ROW_ALIGNMENT: usize = 256;

impl Allocator {
    /// Like [`allocate_raw`](Self::allocate_raw), for `rows` rows of `width` bytes. Also returns
    /// the pitch, the bytes from one row to the next: `width` rounded up to a multiple of 256.
    #[doc(alias = "hipMallocPitch", alias = "hipMemAllocPitch")]
    pub fn allocate_pitched_raw(&self, width: usize, rows: usize) -> Result<(NonNull<u8>, usize)> {
        let pitch = size_of_array::<u8>(width)?.next_multiple_of(ROW_ALIGNMENT);
        let overflow = || Error::SizeOverflow { len: rows, element_size: pitch };
        Ok((self.allocate_raw(pitch.checked_mul(rows).ok_or_else(overflow)?)?, pitch))
    }
}
