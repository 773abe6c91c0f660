//! The types of operands and results: how to make up values of them, and when two are alike.

use fastrand::Rng;

/// A scalar type, or that of a vector's elements.
#[derive(Debug, Clone, Copy)]
pub struct Element {
    bits: u32,
    /// The width of the fraction, if it is a float.
    fraction_bits: Option<u32>,
}

impl Element {
    /// The element of a type of `support/types.h`, such as `u8` or `f16x2`.
    pub fn of(name: &str) -> Option<Self> {
        let (kind, bits) = name.split('x').next()?.split_at_checked(1)?;
        let bits = bits.parse().ok()?;
        let fraction_bits = match (kind, bits) {
            ("i" | "u", 8 | 16 | 32 | 64) => None,
            ("f", 16) => Some(10),
            ("f", 32) => Some(23),
            ("f", 64) => Some(52),
            _ => return None,
        };
        Some(Self { bits, fraction_bits })
    }

    /// A word full of values, of which many are edge cases.
    pub fn random_word(self, rng: &mut Rng) -> u64 {
        self.shifts().fold(0, |word, shift| {
            let value = match self.fraction_bits {
                _ if rng.u8(..4) == 0 => rng.u64(..),
                Some(fraction_bits) => self.edge_float(fraction_bits, rng),
                None => self.edge_integer(rng),
            };
            word | (value & self.mask()) << shift
        })
    }

    /// Whether each pair of elements is equal, or both NaN, or floats at most `ulps` apart.
    pub fn words_agree(self, left: u64, right: u64, ulps: u64) -> bool {
        self.shifts().all(|shift| {
            let [left, right] = [left, right].map(|word| word >> shift & self.mask());
            match (self.is_nan(left), self.is_nan(right)) {
                (false, false) => left.abs_diff(right) <= ulps,
                (left, right) => left && right,
            }
        })
    }

    fn shifts(self) -> impl Iterator<Item = u32> {
        (0..u64::BITS).step_by(self.bits as usize)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (u64::BITS - self.bits)
    }

    fn is_nan(self, value: u64) -> bool {
        let unsigned = self.mask() >> 1;
        self.fraction_bits.is_some_and(|width| value & unsigned > unsigned >> width << width)
    }

    fn edge_integer(self, rng: &mut Rng) -> u64 {
        let magnitude = match rng.u8(..5) {
            0 => rng.u64(..3),
            1 => rng.u64(..70),
            2 => (self.mask() >> 1) - 1 + rng.u64(..3),
            3 => (1 << rng.u32(..self.bits)) - 1 + rng.u64(..3),
            _ => (rng.u64(..) & self.mask()) >> rng.u32(..self.bits),
        };
        if rng.u8(..3) == 0 { magnitude.wrapping_neg() } else { magnitude }
    }

    fn edge_float(self, fraction_bits: u32, rng: &mut Rng) -> u64 {
        let infinite = self.mask() >> 1 >> fraction_bits;
        let bias = infinite / 2;
        let exponent = match rng.u8(..10) {
            0 => 0,
            1 => infinite,
            2 => rng.u64(1..4),
            3 => infinite - rng.u64(1..4),
            // Around the limits of the integer types.
            4 => (bias + (8 << rng.u32(..4)) - rng.u64(..3)).min(infinite - 1),
            5 => bias - 14 + rng.u64(..30),
            _ => bias - 2 + rng.u64(..5),
        };
        let ones = (1 << fraction_bits) - 1;
        let fraction = match rng.u8(..8) {
            0 | 1 => 0,
            2 => 1,
            3 => ones,
            // Short fractions make ties in rounding.
            4 | 5 => rng.u64(..=ones) & ones << rng.u32(..fraction_bits),
            _ => rng.u64(..=ones),
        };
        rng.u64(..2) << (self.bits - 1) | exponent << fraction_bits | fraction
    }
}
