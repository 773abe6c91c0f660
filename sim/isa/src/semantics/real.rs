//! Floating-point helpers that do not depend on the precision.

use half::f16;
use num_traits::Float;

/// `f32` or `f64`.
pub(super) trait Real: Float {
    /// Bits of the significand, with the hidden one.
    const PRECISION: i32;
    const BIAS: i32;

    /// The exponent's field.
    fn exponent(self) -> i32;
    /// The value times two to the `power`, rounded once.
    fn scaled(self, power: i32) -> Self;
    fn is_signalling(self) -> bool;
    /// The bits as a result. Compilers count on no result being a signalling NaN, but the host's
    /// `floor`, for one, may hand one back.
    fn quiet_bits(self) -> u64;
    /// The adjacent value, above or below.
    fn neighbour(self, above: bool) -> Self;
}

macro_rules! real {
    ($type:ty, $scale:path) => {
        impl Real for $type {
            const PRECISION: i32 = Self::MANTISSA_DIGITS as i32;
            const BIAS: i32 = Self::MAX_EXP - 1;

            fn exponent(self) -> i32 {
                (self.abs().to_bits() >> (Self::PRECISION - 1)) as i32
            }

            fn scaled(self, power: i32) -> Self {
                $scale(self, power)
            }

            fn is_signalling(self) -> bool {
                self.is_nan() && self.to_bits() >> (Self::PRECISION - 2) & 1 == 0
            }

            #[inline]
            fn quiet_bits(self) -> u64 {
                u64::from(self.to_bits()) | u64::from(self.is_nan()) << (Self::PRECISION - 2)
            }

            fn neighbour(self, above: bool) -> Self {
                if above { self.next_up() } else { self.next_down() }
            }
        }
    };
}

real!(f32, libm::scalbnf);
real!(f64, libm::scalbn);

pub(super) fn flush(value: f32) -> f32 {
    if value.is_subnormal() { 0.0_f32.copysign(value) } else { value }
}

/// Rounds once, which `f16::from_f64` does not promise. The step through `f32` rounds to odd, and
/// so keeps what the second step needs to break ties.
pub(super) fn nearest_half(value: f64) -> f16 {
    let single = value as f32;
    let inexact = single.is_finite() && f64::from(single) != value;
    let even = single.to_bits() & 1 == 0;
    f16::from_f32(if inexact && even { single.neighbour(value > single.into()) } else { single })
}

/// Rounds toward zero.
pub(super) fn truncated_half(value: f32) -> f16 {
    let nearest = f16::from_f32(value);
    f16::from_bits(nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs()))
}

/// IEEE 754-2008's `minNum`, with -0 below +0.
pub(super) fn min<T: Real>(a: T, b: T) -> T {
    choose(a, b, a < b || a == b && a.is_sign_negative())
}

/// IEEE 754-2008's `maxNum`, with -0 below +0.
pub(super) fn max<T: Real>(a: T, b: T) -> T {
    choose(a, b, a > b || a == b && a.is_sign_positive())
}

/// IEEE 754-2019's `minimum`, which is NaN if either is.
pub(super) fn minimum<T: Real>(a: T, b: T) -> T {
    if a.is_nan() || b.is_nan() { a + b } else { min(a, b) }
}

/// IEEE 754-2019's `maximum`, which is NaN if either is.
pub(super) fn maximum<T: Real>(a: T, b: T) -> T {
    if a.is_nan() || b.is_nan() { a + b } else { max(a, b) }
}

pub(super) fn quiet<T: Real>(value: T) -> T {
    if value.is_nan() { T::nan() } else { value }
}

fn choose<T: Real>(a: T, b: T, prefers_a: bool) -> T {
    if a.is_signalling() || b.is_signalling() {
        a + b
    } else if prefers_a || b.is_nan() {
        a
    } else {
        b
    }
}

pub(super) fn median<T: Real>(a: T, b: T, c: T) -> T {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// What lies above the floor, kept below 1 by at least `gap`.
pub(super) fn fraction<T: Real>(value: T, gap: T) -> T {
    let (fraction, limit) = (value - value.floor(), T::one() - gap);
    if fraction > limit { limit } else { fraction }
}

/// The sine of an angle in full turns, exact at every quarter turn.
pub(super) fn sine(turns: f64) -> f64 {
    let near = if turns.abs() <= 0.5 { turns } else { turns - turns.round() };
    let folded = if near.abs() > 0.25 { 0.5_f64.copysign(near) - near } else { near };
    (folded * std::f64::consts::TAU).sin()
}

/// The cosine of an angle in full turns, exact at every quarter turn.
pub(super) fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round()).abs())
}
