//! The vector unit's floating-point arithmetic.
//!
//! Hardware approximates reciprocals, roots and transcendental functions. Here they are as exact as
//! the host makes them, which is within what the hardware promises.

use super::real::{
    Real, cosine, flush, fraction, max, maximum, median, min, minimum, nearest_half, sine,
};
use super::value::{F16, Flushed, Input, Output};
use super::{Form, Vector};

vector! {
    v_add_f16(a: F16, b: F16) -> F16 = a + b;
    v_add_f32(a: f32, b: f32) -> f32 = a + b;
    v_add_f64(a: f64, b: f64) -> f64 = a + b;
    v_sub_f16(a: F16, b: F16) -> F16 = a - b;
    v_sub_f32(a: f32, b: f32) -> f32 = a - b;
    v_subrev_f16(a: F16, b: F16) -> F16 = b - a;
    v_subrev_f32(a: f32, b: f32) -> f32 = b - a;
    v_mul_f16(a: F16, b: F16) -> F16 = a * b;
    v_mul_f32(a: f32, b: f32) -> f32 = a * b;
    v_mul_f64(a: f64, b: f64) -> f64 = a * b;
    v_fma_f16(a: F16, b: F16, c: F16) -> F16 = a.mul_add(b, c);
    v_fma_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    v_fma_f64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    v_mad_f16(a: F16, b: F16, c: F16) -> F16 = nearest_half(a * b).to_f64() + c;
    v_mad_f32(a: Flushed, b: Flushed, c: Flushed) -> Flushed = flush(a * b) + c;
    v_mul_legacy_f32(a: f32, b: f32) -> f32 = if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
    v_fma_legacy_f32(a: f32, b: f32, c: f32) -> f32 =
        if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) };

    v_min_f16(a: F16, b: F16) -> F16 = min(a, b);
    v_min_f32(a: f32, b: f32) -> f32 = min(a, b);
    v_min_f64(a: f64, b: f64) -> f64 = min(a, b);
    v_max_f16(a: F16, b: F16) -> F16 = max(a, b);
    v_max_f32(a: f32, b: f32) -> f32 = max(a, b);
    v_max_f64(a: f64, b: f64) -> f64 = max(a, b);
    v_min3_f16(a: F16, b: F16, c: F16) -> F16 = min(min(a, b), c);
    v_min3_f32(a: f32, b: f32, c: f32) -> f32 = min(min(a, b), c);
    v_max3_f16(a: F16, b: F16, c: F16) -> F16 = max(max(a, b), c);
    v_max3_f32(a: f32, b: f32, c: f32) -> f32 = max(max(a, b), c);
    v_med3_f16(a: F16, b: F16, c: F16) -> F16 = median(a, b, c);
    v_med3_f32(a: f32, b: f32, c: f32) -> f32 = median(a, b, c);
    v_minmax_f16(a: F16, b: F16, c: F16) -> F16 = max(min(a, b), c);
    v_minmax_f32(a: f32, b: f32, c: f32) -> f32 = max(min(a, b), c);
    v_maxmin_f16(a: F16, b: F16, c: F16) -> F16 = min(max(a, b), c);
    v_maxmin_f32(a: f32, b: f32, c: f32) -> f32 = min(max(a, b), c);
    v_minimum_f16(a: F16, b: F16) -> F16 = minimum(a, b);
    v_minimum_f32(a: f32, b: f32) -> f32 = minimum(a, b);
    v_minimum_f64(a: f64, b: f64) -> f64 = minimum(a, b);
    v_maximum_f16(a: F16, b: F16) -> F16 = maximum(a, b);
    v_maximum_f32(a: f32, b: f32) -> f32 = maximum(a, b);
    v_maximum_f64(a: f64, b: f64) -> f64 = maximum(a, b);
    v_minimum3_f16(a: F16, b: F16, c: F16) -> F16 = minimum(minimum(a, b), c);
    v_minimum3_f32(a: f32, b: f32, c: f32) -> f32 = minimum(minimum(a, b), c);
    v_maximum3_f16(a: F16, b: F16, c: F16) -> F16 = maximum(maximum(a, b), c);
    v_maximum3_f32(a: f32, b: f32, c: f32) -> f32 = maximum(maximum(a, b), c);
    v_minimummaximum_f16(a: F16, b: F16, c: F16) -> F16 = maximum(minimum(a, b), c);
    v_minimummaximum_f32(a: f32, b: f32, c: f32) -> f32 = maximum(minimum(a, b), c);
    v_maximumminimum_f16(a: F16, b: F16, c: F16) -> F16 = minimum(maximum(a, b), c);
    v_maximumminimum_f32(a: f32, b: f32, c: f32) -> f32 = minimum(maximum(a, b), c);

    v_trunc_f16(a: F16) -> F16 = a.trunc();
    v_trunc_f32(a: f32) -> f32 = a.trunc();
    v_trunc_f64(a: f64) -> f64 = a.trunc();
    v_ceil_f16(a: F16) -> F16 = a.ceil();
    v_ceil_f32(a: f32) -> f32 = a.ceil();
    v_ceil_f64(a: f64) -> f64 = a.ceil();
    v_floor_f16(a: F16) -> F16 = a.floor();
    v_floor_f32(a: f32) -> f32 = a.floor();
    v_floor_f64(a: f64) -> f64 = a.floor();
    v_rndne_f16(a: F16) -> F16 = a.round_ties_even();
    v_rndne_f32(a: f32) -> f32 = a.round_ties_even();
    v_rndne_f64(a: f64) -> f64 = a.round_ties_even();
    v_fract_f16(a: F16) -> F16 = fraction(a, half::f16::EPSILON.to_f64() / 2.0);
    v_fract_f32(a: f32) -> f32 = fraction(a, f32::EPSILON / 2.0);
    v_fract_f64(a: f64) -> f64 = fraction(a, f64::EPSILON / 2.0);

    v_ldexp_f16(a: F16, power: i16) -> F16 = a.scaled(power.into());
    v_ldexp_f32(a: f32, power: i32) -> f32 = a.scaled(power);
    v_ldexp_f64(a: f64, power: i32) -> f64 = a.scaled(power);
    v_frexp_mant_f16(a: F16) -> F16 = libm::frexp(a).0;
    v_frexp_mant_f32(a: f32) -> f32 = libm::frexpf(a).0;
    v_frexp_mant_f64(a: f64) -> f64 = libm::frexp(a).0;
    v_frexp_exp_i16_f16(a: F16) -> i16 = libm::frexp(a).1 as i16;
    v_frexp_exp_i32_f32(a: f32) -> i32 = libm::frexpf(a).1;
    v_frexp_exp_i32_f64(a: f64) -> i32 = libm::frexp(a).1;

    v_rcp_f16(a: F16) -> F16 = a.recip();
    v_rcp_f32(a: Flushed) -> Flushed = a.recip();
    v_rcp_f64(a: f64) -> f64 = a.recip();
    v_sqrt_f16(a: F16) -> F16 = a.sqrt();
    v_sqrt_f32(a: Flushed) -> Flushed = a.sqrt();
    v_sqrt_f64(a: f64) -> f64 = a.sqrt();
    v_rsq_f16(a: F16) -> F16 = a.sqrt().recip();
    v_rsq_f32(a: Flushed) -> Flushed = f64::from(a).sqrt().recip() as f32;
    v_rsq_f64(a: f64) -> f64 = a.sqrt().recip();
    v_exp_f16(a: F16) -> F16 = a.exp2();
    v_exp_f32(a: Flushed) -> Flushed = a.exp2();
    v_log_f16(a: F16) -> F16 = a.log2();
    v_log_f32(a: Flushed) -> Flushed = a.log2();
    v_sin_f16(turns: F16) -> F16 = sine(turns);
    v_sin_f32(turns: f32) -> f32 = sine(turns.into()) as f32;
    v_cos_f16(turns: F16) -> F16 = cosine(turns);
    v_cos_f32(turns: f32) -> f32 = cosine(turns.into()) as f32;
    v_trig_preop_f64(angle: f64, piece: u32) -> f64 = piece_of_two_over_pi(angle, piece & 31);
}

derived! { Vector;
    v_mac_f16 = v_mad_f16.with(Form::Accumulate);
    v_madmk_f16 = v_mad_f16.with(Form::LiteralFactor);
    v_madak_f16 = v_mad_f16.with(Form::LiteralAddend);
    v_mac_f32 = v_mad_f32.with(Form::Accumulate);
    v_madmk_f32 = v_mad_f32.with(Form::LiteralFactor);
    v_madak_f32 = v_mad_f32.with(Form::LiteralAddend);
    v_fmac_f16 = v_fma_f16.with(Form::Accumulate);
    v_fmamk_f16 = v_fma_f16.with(Form::LiteralFactor);
    v_fmaak_f16 = v_fma_f16.with(Form::LiteralAddend);
    v_fmac_f32 = v_fma_f32.with(Form::Accumulate);
    v_fmamk_f32 = v_fma_f32.with(Form::LiteralFactor);
    v_fmaak_f32 = v_fma_f32.with(Form::LiteralAddend);
    v_fmac_f64 = v_fma_f64.with(Form::Accumulate);
    v_fmac_legacy_f32 = v_fma_legacy_f32.with(Form::Accumulate);
    v_s_exp_f16 = v_exp_f16.with(Form::Uniform);
    v_s_exp_f32 = v_exp_f32.with(Form::Uniform);
    v_s_log_f16 = v_log_f16.with(Form::Uniform);
    v_s_log_f32 = v_log_f32.with(Form::Uniform);
    v_s_rcp_f16 = v_rcp_f16.with(Form::Uniform);
    v_s_rcp_f32 = v_rcp_f32.with(Form::Uniform);
    v_s_rsq_f16 = v_rsq_f16.with(Form::Uniform);
    v_s_rsq_f32 = v_rsq_f32.with(Form::Uniform);
    v_s_sqrt_f16 = v_sqrt_f16.with(Form::Uniform);
    v_s_sqrt_f32 = v_sqrt_f32.with(Form::Uniform);
}

/// The first 1,201 bits of 2/π, which is as many as hardware has.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d, 0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/π for reducing `angle`, after those that would only add whole turns to it.
fn piece_of_two_over_pi(angle: f64, piece: u32) -> f64 {
    let skipped = piece as i32 * f64::PRECISION + (angle.exponent() - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    // The pieces for the largest angles would underflow, so their caller scales the angle down.
    let boost = if angle.exponent() >= 1968 { 128 } else { 0 };
    ((window >> (128 - f64::PRECISION)) as f64).scaled(boost - f64::PRECISION - skipped)
}
