//! Conversions. From floats to integers they saturate and take NaN to 0, as Rust's casts do.

use half::{bf16, f16};

use super::Vector;
use super::bits::{pack, signed_field};
use super::real::truncated_half;
use super::value::{F16, I32, Input, Output, Raw};

vector! {
    v_cvt_f16_f32(a: f32) -> F16 = a.into();
    v_cvt_f32_f16(a: F16) -> f32 = a as f32;
    v_cvt_f32_bf16(a: Raw<u16>) -> f32 = bf16::from_bits(a).to_f32();
    v_cvt_f32_f64(a: f64) -> f32 = a as f32;
    v_cvt_f64_f32(a: f32) -> f64 = a.into();

    v_cvt_f16_i16(a: i16) -> F16 = a.into();
    v_cvt_f16_u16(a: u16) -> F16 = a.into();
    v_cvt_f32_i32(a: i32) -> f32 = a as f32;
    v_cvt_f32_u32(a: u32) -> f32 = a as f32;
    v_cvt_f64_i32(a: i32) -> f64 = a.into();
    v_cvt_f64_u32(a: u32) -> f64 = a.into();
    v_cvt_f32_ubyte0(a: u32) -> f32 = a.to_le_bytes()[0].into();
    v_cvt_f32_ubyte1(a: u32) -> f32 = a.to_le_bytes()[1].into();
    v_cvt_f32_ubyte2(a: u32) -> f32 = a.to_le_bytes()[2].into();
    v_cvt_f32_ubyte3(a: u32) -> f32 = a.to_le_bytes()[3].into();
    v_cvt_off_f32_i4(a: I32) -> f32 = signed_field(a, 0, 4) as f32 / 16.0;

    v_cvt_i16_f16(a: F16) -> i16 = a as i16;
    v_cvt_u16_f16(a: F16) -> u16 = a as u16;
    v_cvt_i32_f32(a: f32) -> i32 = a as i32;
    v_cvt_u32_f32(a: f32) -> u32 = a as u32;
    v_cvt_i32_f64(a: f64) -> i32 = a as i32;
    v_cvt_u32_f64(a: f64) -> u32 = a as u32;
    v_cvt_flr_i32_f32(a: f32) -> i32 = a.floor() as i32;
    v_cvt_rpi_i32_f32(a: f32) -> i32 = (f64::from(a) + 0.5).floor() as i32;
    v_cvt_norm_i16_f16(a: F16) -> u16 = signed_normal(a);
    v_cvt_norm_u16_f16(a: F16) -> u16 = unsigned_normal(a);

    v_cvt_i32_i16(a: i16) -> i32 = a.into();
    v_cvt_u32_u16(a: u16) -> u32 = a.into();

    v_pack_b32_f16(a: F16, b: F16) -> [f16; 2] = [a, b].map(f16::from_f64);
    v_cvt_pkrtz_f16_f32(a: f32, b: f32) -> [f16; 2] = [a, b].map(truncated_half);
    v_cvt_pk_f16_f32(a: f32, b: f32) -> [f16; 2] = [a, b].map(f16::from_f32);
    v_cvt_pk_bf16_f32(a: f32, b: f32) -> u32 =
        pack(bf16::from_f32(a).to_bits(), bf16::from_f32(b).to_bits());
    v_ashr_pk_i8_i32(a: i32, b: i32, by: u32) -> u16 =
        u16::from_le_bytes([a, b].map(|it| it.wrapping_shr(by).clamp(-128, 127) as u8));
    v_ashr_pk_u8_i32(a: i32, b: i32, by: u32) -> u16 =
        u16::from_le_bytes([a, b].map(|it| it.wrapping_shr(by).clamp(0, 255) as u8));
    v_cvt_pknorm_i16_f16(a: F16, b: F16) -> u32 = pack(signed_normal(a), signed_normal(b));
    v_cvt_pknorm_u16_f16(a: F16, b: F16) -> u32 = pack(unsigned_normal(a), unsigned_normal(b));
    v_cvt_pknorm_i16_f32(a: f32, b: f32) -> u32 = pack(signed_normal(a), signed_normal(b));
    v_cvt_pknorm_u16_f32(a: f32, b: f32) -> u32 = pack(unsigned_normal(a), unsigned_normal(b));
    v_cvt_pk_i16_f32(a: f32, b: f32) -> u32 = pack(a as i16 as u16, b as i16 as u16);
    v_cvt_pk_u16_f32(a: f32, b: f32) -> u32 = pack(a as u16, b as u16);
    v_cvt_pk_i16_i32(a: i32, b: i32) -> u32 = pack(signed_half(a), signed_half(b));
    v_cvt_pk_u16_u32(a: u32, b: u32) -> u32 = pack(a.min(0xffff) as u16, b.min(0xffff) as u16);
    v_cvt_pk_u8_f32(a: f32, place: u32, old: u32) -> u32 = {
        let mut bytes = old.to_le_bytes();
        bytes[place as usize % 4] = a.round_ties_even() as u8;
        u32::from_le_bytes(bytes)
    };
    v_sat_pk_u8_i16(a: u32) -> u16 =
        u16::from_le_bytes([a as i16, (a >> 16) as i16].map(|half| half.clamp(0, 255) as u8));
}

fn signed_half(value: i32) -> u16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as u16
}

/// Spreads -1 to 1 over the signed halves.
fn signed_normal(value: impl Into<f64>) -> u16 {
    (value.into().clamp(-1.0, 1.0) * f64::from(i16::MAX)).round_ties_even() as i16 as u16
}

/// Spreads 0 to 1 over the unsigned halves.
fn unsigned_normal(value: impl Into<f64>) -> u16 {
    (value.into() * f64::from(u16::MAX)).round_ties_even() as u16
}
