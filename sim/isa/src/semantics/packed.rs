//! Arithmetic on several small elements in one register.

use half::{bf16, f16};

use super::bits::{field, signed_field};
use super::value::{F16, I32, Immediate, Input, Output, Raw, U32};
use super::{Form, Vector, float, integer};

const UNSIGNED: u32 = 0b00;
const SIGNED: u32 = 0b11;

vector! {
    fma_to_f16(a: f32, b: f32, c: f32) -> F16 = a.mul_add(b, c).into();
    dot2_f32_f16(a: [f16; 2], b: [f16; 2], c: f32) -> f32 = float_dot(a, b, c.into()) as f32;
    dot2_f32_bf16(a: u32, b: u32, c: f32) -> f32 =
        float_dot(brain_floats(a), brain_floats(b), c.into()) as f32;
    dot2_i32_i16(a: u32, b: u32, c: I32) -> I32 = dot(a, b, 16, SIGNED) + c;
    dot2_u32_u16(a: u32, b: u32, c: U32) -> U32 = dot(a, b, 16, UNSIGNED) + c;
    dot4_i32_iu8(a: u32, b: u32, c: I32, signs: Immediate) -> I32 = dot(a, b, 8, signs) + c;
    dot8_i32_iu4(a: u32, b: u32, c: I32, signs: Immediate) -> I32 = dot(a, b, 4, signs) + c;
    v_dot2_f16_f16(a: [f16; 2], b: [f16; 2], c: F16) -> F16 = float_dot(a, b, c);
    v_dot2_bf16_bf16(a: u32, b: u32, c: Raw<u16>) -> u16 = {
        let sum = float_dot(brain_floats(a), brain_floats(b), bf16::from_bits(c).into());
        bf16::from_f32(sum as f32).to_bits()
    };
    v_dot4_i32_i8(a: u32, b: u32, c: I32) -> I32 = dot(a, b, 8, SIGNED) + c;
    v_dot4_u32_u8(a: u32, b: u32, c: U32) -> U32 = dot(a, b, 8, UNSIGNED) + c;
    v_dot8_i32_i4(a: u32, b: u32, c: I32) -> I32 = dot(a, b, 4, SIGNED) + c;
    v_dot8_u32_u4(a: u32, b: u32, c: U32) -> U32 = dot(a, b, 4, UNSIGNED) + c;

    v_sad_u8(a: u32, b: u32, c: U32) -> U32 = distance(a, b, 8) + c;
    v_sad_hi_u8(a: u32, b: u32, c: U32) -> U32 = (distance(a, b, 8) << 16) + c;
    v_sad_u16(a: u32, b: u32, c: U32) -> U32 = distance(a, b, 16) + c;
    v_sad_u32(a: u32, b: u32, c: U32) -> U32 = distance(a, b, 32) + c;
    v_msad_u8(a: u32, reference: u32, c: U32) -> U32 = masked_distance(a, reference) + c;
    v_qsad_pk_u16_u8(a: u64, b: u32, sums: u64) -> u64 =
        slide(a, sums, |window| distance(window, b, 8));
    v_mqsad_pk_u16_u8(a: u64, reference: u32, sums: u64) -> u64 =
        slide(a, sums, |window| masked_distance(window, reference));
    v_lerp_u8(a: u32, b: u32, round_up: u32) -> u32 = {
        let [a, b, round_up] = [a, b, round_up].map(|word| word.to_le_bytes().map(u16::from));
        u32::from_le_bytes([0, 1, 2, 3].map(|at| ((a[at] + b[at] + round_up[at] % 2) / 2) as u8))
    };
}

derived! { Vector;
    v_pk_add_i16 = integer::v_add_i16.with(Form::Packed);
    v_pk_add_u16 = integer::v_add_u16.with(Form::Packed);
    v_pk_sub_i16 = integer::v_sub_i16.with(Form::Packed);
    v_pk_sub_u16 = integer::v_sub_u16.with(Form::Packed);
    v_pk_mul_lo_u16 = integer::v_mul_lo_u16.with(Form::Packed);
    v_pk_mad_i16 = integer::v_mad_i16.with(Form::Packed);
    v_pk_mad_u16 = integer::v_mad_u16.with(Form::Packed);
    v_pk_min_i16 = integer::v_min_i16.with(Form::Packed);
    v_pk_min_u16 = integer::v_min_u16.with(Form::Packed);
    v_pk_max_i16 = integer::v_max_i16.with(Form::Packed);
    v_pk_max_u16 = integer::v_max_u16.with(Form::Packed);
    v_pk_lshlrev_b16 = integer::v_lshlrev_b16.with(Form::Packed);
    v_pk_lshrrev_b16 = integer::v_lshrrev_b16.with(Form::Packed);
    v_pk_ashrrev_i16 = integer::v_ashrrev_i16.with(Form::Packed);
    v_pk_add_f16 = float::v_add_f16.with(Form::Packed);
    v_pk_mul_f16 = float::v_mul_f16.with(Form::Packed);
    v_pk_fma_f16 = float::v_fma_f16.with(Form::Packed);
    v_pk_min_f16 = float::v_min_f16.with(Form::Packed);
    v_pk_max_f16 = float::v_max_f16.with(Form::Packed);
    v_pk_minimum_f16 = float::v_minimum_f16.with(Form::Packed);
    v_pk_maximum_f16 = float::v_maximum_f16.with(Form::Packed);
    v_pk_minimum3_f16 = float::v_minimum3_f16.with(Form::Packed);
    v_pk_maximum3_f16 = float::v_maximum3_f16.with(Form::Packed);
    v_pk_add_f32 = float::v_add_f32.with(Form::Packed);
    v_pk_mul_f32 = float::v_mul_f32.with(Form::Packed);
    v_pk_fma_f32 = float::v_fma_f32.with(Form::Packed);
    v_pk_fmac_f16 = float::v_fma_f16.with(Form::PackedAccumulate);

    v_fma_mix_f32 = float::v_fma_f32.with(Form::Mixed { high: false });
    v_fma_mixlo_f16 = fma_to_f16.with(Form::Mixed { high: false });
    v_fma_mixhi_f16 = fma_to_f16.with(Form::Mixed { high: true });

    v_dot2_f32_f16 = dot2_f32_f16.with(Form::DotOfHalves);
    v_dot2_f32_bf16 = dot2_f32_bf16.with(Form::DotOfHalves);
    v_dot2_i32_i16 = dot2_i32_i16.with(Form::DotOfHalves);
    v_dot2_u32_u16 = dot2_u32_u16.with(Form::DotOfHalves);
    v_dot4_i32_iu8 = dot4_i32_iu8.with(Form::DotOfEitherSign);
    v_dot8_i32_iu4 = dot8_i32_iu4.with(Form::DotOfEitherSign);
    v_dot2c_f32_f16 = dot2_f32_f16.with(Form::Accumulate);
    v_dot2c_f32_bf16 = dot2_f32_bf16.with(Form::Accumulate);
    v_dot2c_i32_i16 = dot2_i32_i16.with(Form::Accumulate);
    v_dot4c_i32_i8 = v_dot4_i32_i8.with(Form::Accumulate);
    v_dot8c_i32_i4 = v_dot8_i32_i4.with(Form::Accumulate);
}

fn elements(word: u32, width: u32, signed: bool) -> impl Iterator<Item = i64> {
    (0..32 / width).map(move |index| match signed {
        true => signed_field(word.into(), index * width, width),
        false => field(word.into(), index * width, width) as i64,
    })
}

/// `signs` has a bit for each of the two words whose elements are signed.
fn dot(a: u32, b: u32, width: u32, signs: u32) -> i64 {
    let pairs = elements(a, width, signs & 1 != 0).zip(elements(b, width, signs & 2 != 0));
    pairs.map(|(a, b)| a * b).sum()
}

fn float_dot<T: Into<f64>>(a: [T; 2], b: [T; 2], addend: f64) -> f64 {
    let [a, b] = [a, b].map(|pair| pair.map(T::into));
    a[0] * b[0] + a[1] * b[1] + addend
}

pub(super) fn brain_floats(word: u32) -> [bf16; 2] {
    [word as u16, (word >> 16) as u16].map(bf16::from_bits)
}

fn distance(a: u32, b: u32, width: u32) -> i64 {
    elements(a, width, false).zip(elements(b, width, false)).map(|(a, b)| (a - b).abs()).sum()
}

/// The distance over the bytes whose reference is not zero.
fn masked_distance(a: u32, reference: u32) -> i64 {
    let pairs = elements(a, 8, false).zip(elements(reference, 8, false));
    pairs.filter(|&(_, reference)| reference != 0).map(|(a, reference)| (a - reference).abs()).sum()
}

/// Measures four windows of four bytes, and adds each to its 16 bits of `sums`.
fn slide(bytes: u64, sums: u64, measure: impl Fn(u32) -> i64) -> u64 {
    let sum = |at: u32| field(sums, 16 * at, 16) + measure((bytes >> (8 * at)) as u32) as u64;
    (0..4).map(|at| field(sum(at), 0, 16) << (16 * at)).sum()
}
