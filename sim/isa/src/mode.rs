//! A wave's MODE register, and what it does to floats on their way in and out of an instruction.

use crate::semantics::Type;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Mode(pub(crate) u32);

impl Mode {
    /// The first of two bits for `f32`. Two for the other sizes follow.
    pub(crate) const ROUNDING: u32 = 0;
    /// Likewise. Of each two, the first lets denormals in and the second lets them out.
    pub(crate) const DENORMALS: u32 = 4;
    pub(crate) const CLAMPS_NAN: u32 = 8;
    pub(crate) const IEEE: u32 = 9;
    /// The first of seven bits that make exceptions trap.
    pub(crate) const EXCEPTIONS: u32 = 12;
    pub(crate) const F16_SATURATES: u32 = 23;
    pub(crate) const INDEXING: u32 = 27;

    #[inline]
    pub(crate) fn has(self, place: u32) -> bool {
        self.0 >> place & 1 != 0
    }

    fn pair(self, first: u32, ty: Type) -> u32 {
        self.0 >> (first + if ty.bits == 32 { 0 } else { 2 }) & 3
    }

    /// Whether results of this type round to nearest and never trap, which is all that is modelled.
    #[inline]
    pub(crate) fn is_modelled(self, ty: Type) -> bool {
        let saturates = ty.bits == 16 && self.has(Self::F16_SATURATES);
        self.pair(Self::ROUNDING, ty) == 0 && self.0 >> Self::EXCEPTIONS & 0x7f == 0 && !saturates
    }

    /// Readies the floats that an instruction reads.
    #[inline]
    pub(crate) fn admit(self, ty: Type, values: &mut [u64]) {
        let format = Format::of(ty);
        if self.pair(Self::DENORMALS, ty) & 1 == 0 {
            values.iter_mut().for_each(|bits| *bits = format.flush(*bits));
        }
        if !self.has(Self::IEEE) {
            let nans = values.iter_mut().filter(|bits| format.is_nan(**bits));
            nans.for_each(|bits| *bits |= format.least_normal >> 1);
        }
    }

    /// Applies the output modifiers to the floats that an instruction made.
    #[inline]
    pub(crate) fn finish(self, ty: Type, scale: i32, clamp: bool, values: &mut [u64]) {
        let format = Format::of(ty);
        if self.pair(Self::DENORMALS, ty) & 2 == 0 {
            values.iter_mut().for_each(|bits| *bits = format.flush(*bits));
            // Hardware ignores the scale unless it may be careless with denormals and NaNs.
            if scale != 0 && !self.has(Self::IEEE) {
                values.iter_mut().for_each(|bits| *bits = format.scale(*bits, scale));
            }
        }
        if clamp {
            let clamps = |bits: &&mut u64| self.has(Self::CLAMPS_NAN) || !format.is_nan(**bits);
            values.iter_mut().filter(clamps).for_each(|bits| *bits = format.clamp(*bits));
        }
    }
}

/// The landmarks of a float format, as bits.
#[derive(Debug, Clone, Copy)]
struct Format {
    sign: u64,
    least_normal: u64,
    infinity: u64,
}

impl Format {
    fn of(ty: Type) -> Self {
        let least_normal = match ty.bits {
            16 => 1 << 10,
            32 => 1 << 23,
            _ => 1 << 52,
        };
        Self { sign: ty.sign_bit(), least_normal, infinity: ty.sign_bit() - least_normal }
    }

    fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign - 1) > self.infinity
    }

    fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity == 0 { bits & self.sign } else { bits }
    }

    /// Takes what is negative or NaN to 0, and what is above 1 to 1.
    fn clamp(self, bits: u64) -> u64 {
        let one = self.infinity >> 1 & self.infinity;
        if bits > self.infinity { 0 } else { bits.min(one) }
    }

    /// Multiplies by a small power of two. What is too small to be normal becomes +0.
    fn scale(self, bits: u64, power: i32) -> u64 {
        let magnitude = bits & (self.sign - 1);
        let scaled = magnitude.saturating_add_signed(i64::from(power) * self.least_normal as i64);
        if magnitude >= self.infinity {
            bits
        } else if magnitude.min(scaled) < self.least_normal {
            0
        } else {
            bits & self.sign | scaled.min(self.infinity)
        }
    }
}
