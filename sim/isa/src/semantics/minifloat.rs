//! Floats of 8 bits and fewer, and the conversions from and to them.

use half::{bf16, f16};

use super::bits::pack;
use super::packed::brain_floats;
use super::real::{Real, nearest_half};
use super::value::{Input, Kind, Output, Raw, Shape, Type};
use super::{Form, Vector};

/// A float format with a sign, denormals, and at most 8 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Minifloat {
    pub(crate) bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

/// Which codes of a format are not finite.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    None,
    /// The highest exponent has infinity and the NaNs.
    Ieee,
    /// The highest magnitude is NaN.
    TopIsNan,
    /// The code of -0 is NaN.
    NegativeZeroIsNan,
}

const fn format(bits: u32, fraction_bits: u32, bias: i32, specials: Specials) -> Minifloat {
    Minifloat { bits, fraction_bits, bias, specials }
}

// The Open Compute Project's formats, which gfx950 and gfx12 have.
pub(crate) const E4M3: Minifloat = format(8, 3, 7, Specials::TopIsNan);
pub(crate) const E5M2: Minifloat = format(8, 2, 15, Specials::Ieee);
pub(crate) const E2M3: Minifloat = format(6, 3, 1, Specials::None);
pub(crate) const E3M2: Minifloat = format(6, 2, 3, Specials::None);
pub(crate) const E2M1: Minifloat = format(4, 1, 1, Specials::None);
// What gfx942 means by `fp8` and `bf8`.
pub(crate) const E4M3_FNUZ: Minifloat = format(8, 3, 8, Specials::NegativeZeroIsNan);
pub(crate) const E5M2_FNUZ: Minifloat = format(8, 2, 16, Specials::NegativeZeroIsNan);

impl Minifloat {
    fn sign(self) -> u32 {
        1 << (self.bits - 1)
    }

    /// The code of the largest finite value.
    fn largest(self) -> u32 {
        match self.specials {
            Specials::None | Specials::NegativeZeroIsNan => self.sign() - 1,
            Specials::TopIsNan => self.sign() - 2,
            Specials::Ieee => self.sign() - 1 - (1 << self.fraction_bits),
        }
    }

    /// The value of the low bits of `code`.
    #[inline]
    pub(crate) fn decode(self, code: u32) -> f64 {
        let (is_negative, magnitude) = (code & self.sign() != 0, code & (self.sign() - 1));
        let value = match self.specials {
            Specials::NegativeZeroIsNan if is_negative && magnitude == 0 => f64::NAN,
            Specials::Ieee if magnitude == self.largest() + 1 => f64::INFINITY,
            _ if magnitude > self.largest() => f64::NAN,
            _ => {
                let exponent = (magnitude >> self.fraction_bits).max(1);
                let significand = magnitude - ((exponent - 1) << self.fraction_bits);
                let unit = exponent as i32 - self.bias - self.fraction_bits as i32;
                f64::from(significand) * power_of_two(unit)
            }
        };
        if is_negative { -value } else { value }
    }

    /// `round` makes a magnitude whole. A finite value that is too large `saturates`, or else is
    /// not finite.
    fn encode(self, value: f64, round: impl Fn(f64) -> f64, saturates: bool) -> u8 {
        let exponent = (value.exponent() - f64::BIAS + self.bias).max(1);
        let unit = exponent - self.bias - self.fraction_bits as i32;
        let significand = round(value.abs().scaled(-unit)) as u32;
        let magnitude = significand.saturating_add((exponent as u32 - 1) << self.fraction_bits);
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let code = match self.specials {
            Specials::NegativeZeroIsNan if magnitude == 0 => 0,
            _ if magnitude <= self.largest() => sign | magnitude,
            _ if saturates && value.is_finite() => sign | self.largest(),
            Specials::NegativeZeroIsNan => self.sign(),
            Specials::Ieee if !value.is_nan() => sign | (self.largest() + 1),
            _ => sign | (self.sign() - 1),
        };
        code as u8
    }

    /// The two values in the low bits of `codes`, multiplied by `scale`.
    fn pair(self, codes: impl Into<u32>, scale: f64) -> [f64; 2] {
        let codes = codes.into();
        [codes, codes >> self.bits].map(|code| self.decode(code) * scale)
    }

    /// Two values to encode, divided by `scale`.
    fn of(self, values: [impl Into<f64>; 2], scale: f64) -> BytePair {
        BytePair(self, values.map(|value| value.into() / scale))
    }
}

#[inline]
fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((power + f64::BIAS) as u64) << (f64::PRECISION - 1))
}

/// The factor that a bare exponent of 8 bits stands for.
pub(crate) fn scale_factor(exponent: u8) -> f64 {
    if exponent == u8::MAX { f64::NAN } else { power_of_two(i32::from(exponent) - f32::BIAS) }
}

/// Only the exponent of a conversion's scale counts.
fn factor(scale: u32) -> f64 {
    scale_factor((scale >> (f32::PRECISION - 1)) as u8)
}

/// A result of two floats of 8 bits.
struct BytePair(Minifloat, [f64; 2]);

impl Output for BytePair {
    const SHAPE: Shape = Shape::of(Type { kind: Kind::Minifloats, bits: 16 }, false);
    type Host = Self;

    fn encode(Self(format, values): Self, clamp: bool) -> (u64, bool) {
        let codes = values.map(|value| format.encode(value, f64::round_ties_even, clamp));
        (u16::from_le_bytes(codes).into(), false)
    }
}

/// A result of one float of 8 bits. It rounds away from zero if the seed, taken as a fraction,
/// carries into its last place.
struct Stochastic(Minifloat, f32, u32);

impl Output for Stochastic {
    const SHAPE: Shape = Shape::of(Type { kind: Kind::Minifloats, bits: 8 }, false);
    type Host = Self;

    fn encode(Self(format, value, seed): Self, clamp: bool) -> (u64, bool) {
        let round = |magnitude: f64| (magnitude + f64::from(seed) * power_of_two(-32)).floor();
        (format.encode(value.into(), round, clamp).into(), false)
    }
}

/// Two values as `fp4`, divided by the scale.
fn nibbles(values: [impl Into<f64>; 2], scale: u32) -> u32 {
    let [low, high] =
        values.map(|value| E2M1.encode(value.into() / factor(scale), f64::round_ties_even, true));
    (low | high << 4).into()
}

fn singles(values: [f64; 2]) -> u64 {
    let [low, high] = values.map(|value| u64::from((value as f32).to_bits()));
    low | high << 32
}

fn halves(values: [f64; 2]) -> [f16; 2] {
    values.map(nearest_half)
}

fn brains(values: [f64; 2]) -> u32 {
    let [low, high] = values.map(|value| bf16::from_f32(value as f32).to_bits());
    pack(low, high)
}

vector! {
    v_cvt_f32_fp8(a: u32) -> f32 = E4M3.decode(a) as f32;
    v_cvt_f32_bf8(a: u32) -> f32 = E5M2.decode(a) as f32;
    v_cvt_pk_f32_fp8(a: u16) -> u64 = singles(E4M3.pair(a, 1.0));
    v_cvt_pk_f32_bf8(a: u16) -> u64 = singles(E5M2.pair(a, 1.0));
    v_cvt_pk_fp8_f32(a: f32, b: f32) -> BytePair = E4M3.of([a, b], 1.0);
    v_cvt_pk_bf8_f32(a: f32, b: f32) -> BytePair = E5M2.of([a, b], 1.0);

    cvt_f32_fp8_fnuz(a: u32) -> f32 = E4M3_FNUZ.decode(a) as f32;
    cvt_f32_bf8_fnuz(a: u32) -> f32 = E5M2_FNUZ.decode(a) as f32;
    cvt_pk_f32_fp8_fnuz(a: u16) -> u64 = singles(E4M3_FNUZ.pair(a, 1.0));
    cvt_pk_f32_bf8_fnuz(a: u16) -> u64 = singles(E5M2_FNUZ.pair(a, 1.0));
    cvt_pk_fp8_fnuz_f32(a: f32, b: f32) -> BytePair = E4M3_FNUZ.of([a, b], 1.0);
    cvt_pk_bf8_fnuz_f32(a: f32, b: f32) -> BytePair = E5M2_FNUZ.of([a, b], 1.0);

    v_cvt_scalef32_pk_fp8_f32(a: f32, b: f32, by: Raw<u32>) -> BytePair = E4M3.of([a, b], factor(by));
    v_cvt_scalef32_pk_bf8_f32(a: f32, b: f32, by: Raw<u32>) -> BytePair = E5M2.of([a, b], factor(by));
    v_cvt_scalef32_pk_fp8_f16(a: [f16; 2], by: Raw<u32>) -> BytePair = E4M3.of(a, factor(by));
    v_cvt_scalef32_pk_bf8_f16(a: [f16; 2], by: Raw<u32>) -> BytePair = E5M2.of(a, factor(by));
    v_cvt_scalef32_pk_fp8_bf16(a: u32, by: Raw<u32>) -> BytePair = E4M3.of(brain_floats(a), factor(by));
    v_cvt_scalef32_pk_bf8_bf16(a: u32, by: Raw<u32>) -> BytePair = E5M2.of(brain_floats(a), factor(by));
    v_cvt_scalef32_pk_f32_fp8(a: u16, by: Raw<u32>) -> u64 = singles(E4M3.pair(a, factor(by)));
    v_cvt_scalef32_pk_f32_bf8(a: u16, by: Raw<u32>) -> u64 = singles(E5M2.pair(a, factor(by)));
    v_cvt_scalef32_pk_f16_fp8(a: u16, by: Raw<u32>) -> [f16; 2] = halves(E4M3.pair(a, factor(by)));
    v_cvt_scalef32_pk_f16_bf8(a: u16, by: Raw<u32>) -> [f16; 2] = halves(E5M2.pair(a, factor(by)));
    v_cvt_scalef32_pk_bf16_fp8(a: u16, by: Raw<u32>) -> u32 = brains(E4M3.pair(a, factor(by)));
    v_cvt_scalef32_pk_bf16_bf8(a: u16, by: Raw<u32>) -> u32 = brains(E5M2.pair(a, factor(by)));

    scaled_f32_fp8(a: u32, by: Raw<u32>) -> f32 = (E4M3.decode(a) * factor(by)) as f32;
    scaled_f32_bf8(a: u32, by: Raw<u32>) -> f32 = (E5M2.decode(a) * factor(by)) as f32;
    scaled_pk_f32_fp4(a: u32, by: Raw<u32>) -> u64 = singles(E2M1.pair(a, factor(by)));
    scaled_pk_f16_fp4(a: u32, by: Raw<u32>) -> [f16; 2] = halves(E2M1.pair(a, factor(by)));
    scaled_pk_bf16_fp4(a: u32, by: Raw<u32>) -> u32 = brains(E2M1.pair(a, factor(by)));
    scaled_pk_fp4_f32(a: f32, b: f32, by: Raw<u32>) -> u32 = nibbles([a, b], by);
    scaled_pk_fp4_f16(a: [f16; 2], by: Raw<u32>) -> u32 = nibbles(a, by);
    scaled_pk_fp4_bf16(a: u32, by: Raw<u32>) -> u32 = nibbles(brain_floats(a), by);

    stochastic_fp8(a: f32, seed: u32) -> Stochastic = Stochastic(E4M3, a, seed);
    stochastic_bf8(a: f32, seed: u32) -> Stochastic = Stochastic(E5M2, a, seed);
    stochastic_fp8_fnuz(a: f32, seed: u32) -> Stochastic = Stochastic(E4M3_FNUZ, a, seed);
    stochastic_bf8_fnuz(a: f32, seed: u32) -> Stochastic = Stochastic(E5M2_FNUZ, a, seed);
}

derived! { Vector;
    v_cvt_scalef32_f32_fp8 = scaled_f32_fp8.with(Form::OfByte);
    v_cvt_scalef32_f32_bf8 = scaled_f32_bf8.with(Form::OfByte);
    v_cvt_scalef32_pk_f32_fp4 = scaled_pk_f32_fp4.with(Form::OfByte);
    v_cvt_scalef32_pk_f16_fp4 = scaled_pk_f16_fp4.with(Form::OfByte);
    v_cvt_scalef32_pk_bf16_fp4 = scaled_pk_bf16_fp4.with(Form::OfByte);
    v_cvt_scalef32_pk_fp4_f32 = scaled_pk_fp4_f32.with(Form::ToByte);
    v_cvt_scalef32_pk_fp4_f16 = scaled_pk_fp4_f16.with(Form::ToByte);
    v_cvt_scalef32_pk_fp4_bf16 = scaled_pk_fp4_bf16.with(Form::ToByte);
    v_cvt_sr_fp8_f32 = stochastic_fp8.with(Form::ToByte);
    v_cvt_sr_bf8_f32 = stochastic_bf8.with(Form::ToByte);
    cvt_sr_fp8_fnuz_f32 = stochastic_fp8_fnuz.with(Form::ToByte);
    cvt_sr_bf8_fnuz_f32 = stochastic_bf8_fnuz.with(Form::ToByte);
}
