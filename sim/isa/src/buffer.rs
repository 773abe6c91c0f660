//! The four scalars that describe a buffer.

use crate::aperture::SCRATCH_BASE;
use crate::processor::Family;

const SWIZZLES: u32 = 1 << 31;
const ADDS_LANE: u32 = 1 << 23;
const INDEX_STRIDE: u32 = 21;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Buffer(pub(crate) [u32; 4]);

impl Buffer {
    pub(crate) fn in_registers(scalars: &[u32]) -> Self {
        Self(std::array::from_fn(|index| scalars[index]))
    }

    /// The queue's scratch memory, in which the words of a wave's lanes alternate.
    pub(crate) fn scratch(wave_size: u32) -> Self {
        let layout = ADDS_LANE | (wave_size / 8).ilog2() << INDEX_STRIDE;
        Self([SCRATCH_BASE as u32, (SCRATCH_BASE >> 32) as u32 | SWIZZLES, u32::MAX, layout])
    }

    /// Whether it is laid out as [`Self::scratch`] is, wherever it starts.
    pub(crate) fn is_scratch(self, wave_size: u32) -> bool {
        let scratch = Self::scratch(wave_size);
        self.0[1] >> 16 == scratch.0[1] >> 16 && self.0[3] == scratch.0[3]
    }

    /// Whether its bytes lie in the order of their offsets.
    pub(crate) fn is_linear(self) -> bool {
        self.0[1] >> 30 == 0 && self.0[3] & ADDS_LANE == 0
    }

    pub(crate) fn base(self) -> u64 {
        u64::from(self.0[1] & 0xffff) << 32 | u64::from(self.0[0])
    }

    pub(crate) fn stride(self) -> u64 {
        (self.0[1] >> 16 & 0x3fff).into()
    }

    /// Its size in records, or in bytes if it has no stride.
    pub(crate) fn records(self) -> u64 {
        self.0[2].into()
    }

    /// Whether the byte at `offset` in record `index` passes the range check. The instruction's
    /// scalar offset, `skipped`, counts only where the range is in bytes.
    pub(crate) fn holds(
        self,
        family: Family,
        index: Option<u32>,
        skipped: u64,
        offset: u64,
    ) -> bool {
        let has_record = u64::from(index.unwrap_or(0)) < self.records();
        match (family, self.0[3] >> 28 & 3) {
            (Family::Gfx9, _) if index.is_some() && self.stride() != 0 => has_record,
            (Family::Gfx9, _) | (_, 3) => skipped + offset < self.records(),
            (_, 0) => has_record && offset < self.stride(),
            (_, 1) => has_record,
            _ => self.records() != 0,
        }
    }
}
