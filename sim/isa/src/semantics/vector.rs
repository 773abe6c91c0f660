//! The vector unit's arithmetic, one lane at a time.

use std::cmp::Ordering;

use super::Type::{self, B32, B64, F32, F64, I64};
use super::{Lane, Vector};

type Apply = fn(Lane) -> (u64, bool);

const fn op(result: Type, sources: &'static [Type], apply: Apply) -> Vector {
    let result = Some(result);
    Vector { result, sources, reads_mask: false, writes_mask: false, accumulates: false, apply }
}

/// A Rust number as the bits of a register.
trait Bits {
    const TYPE: Type;
    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $kind:ident, $from:expr, $to:expr;)*) => {$(
        impl Bits for $ty {
            const TYPE: Type = $kind;
            fn from_register(bits: u64) -> Self {
                $from(bits)
            }
            fn to_register(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

bits! {
    u32: B32, |bits| bits as u32, u64::from;
    i32: B32, |bits| bits as i32, |value| value as u64;
    u64: B64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: F64, f64::from_bits, f64::to_bits;
}

/// Operations that are plain functions of their sources, which are named `a`, `b` and `c`.
macro_rules! functions {
    ($($name:ident($($source:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        pub(crate) const $name: Vector = op(<$result>::TYPE, &[$(<$ty>::TYPE),*], |lane| {
            $(let $source = <$ty>::from_register(lane.$source);)*
            (<$result>::to_register($body), false)
        });
    )*};
}

functions! {
    v_mov_b32(a: u32) -> u32 = a;
    v_mov_b64(a: u64) -> u64 = a;
    v_not_b32(a: u32) -> u32 = !a;
    v_ffbh_u32(a: u32) -> u32 = if a == 0 { u32::MAX } else { a.leading_zeros() };
    v_bcnt_u32_b32(a: u32, b: u32) -> u32 = a.count_ones().wrapping_add(b);
    v_bfe_u32(a: u32, b: u32, c: u32) -> u32 = a >> (b & 31) & ((1 << (c & 31)) - 1);

    v_and_b32(a: u32, b: u32) -> u32 = a & b;
    v_or_b32(a: u32, b: u32) -> u32 = a | b;
    v_xor_b32(a: u32, b: u32) -> u32 = a ^ b;
    v_or3_b32(a: u32, b: u32, c: u32) -> u32 = a | b | c;
    v_and_or_b32(a: u32, b: u32, c: u32) -> u32 = a & b | c;

    v_lshlrev_b32(a: u32, b: u32) -> u32 = b << (a & 31);
    v_lshrrev_b32(a: u32, b: u32) -> u32 = b >> (a & 31);
    v_ashrrev_i32(a: u32, b: i32) -> i32 = b >> (a & 31);
    v_lshlrev_b64(a: u32, b: u64) -> u64 = b << (a & 63);
    v_lshrrev_b64(a: u32, b: u64) -> u64 = b >> (a & 63);
    v_ashrrev_i64(a: u32, b: i64) -> i64 = b >> (a & 63);
    v_lshl_or_b32(a: u32, b: u32, c: u32) -> u32 = a << (b & 31) | c;
    v_lshl_add_u32(a: u32, b: u32, c: u32) -> u32 = (a << (b & 31)).wrapping_add(c);
    v_lshl_add_u64(a: u64, b: u32, c: u64) -> u64 = (a << (b & 7)).wrapping_add(c);
    v_add_lshl_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b) << (c & 31);

    v_add_u32(a: u32, b: u32) -> u32 = a.wrapping_add(b);
    v_sub_u32(a: u32, b: u32) -> u32 = a.wrapping_sub(b);
    v_subrev_u32(a: u32, b: u32) -> u32 = b.wrapping_sub(a);
    v_add3_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    v_mul_lo_u32(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    v_mul_hi_u32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    v_min_i32(a: i32, b: i32) -> i32 = a.min(b);
    v_max_i32(a: i32, b: i32) -> i32 = a.max(b);
    v_min_u32(a: u32, b: u32) -> u32 = a.min(b);
    v_max_u32(a: u32, b: u32) -> u32 = a.max(b);

    v_add_f32(a: f32, b: f32) -> f32 = a + b;
    v_sub_f32(a: f32, b: f32) -> f32 = a - b;
    v_subrev_f32(a: f32, b: f32) -> f32 = b - a;
    v_mul_f32(a: f32, b: f32) -> f32 = a * b;
    v_fma_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    v_min_f32(a: f32, b: f32) -> f32 = pick(a, b, Ordering::Less);
    v_max_f32(a: f32, b: f32) -> f32 = pick(a, b, Ordering::Greater);
    v_rcp_iflag_f32(a: f32) -> f32 = a.recip();
    v_add_f64(a: f64, b: f64) -> f64 = a + b;
    v_mul_f64(a: f64, b: f64) -> f64 = a * b;
    v_fma_f64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);

    v_cvt_f32_i32(a: i32) -> f32 = a as f32;
    v_cvt_f32_u32(a: u32) -> f32 = a as f32;
    v_cvt_i32_f32(a: f32) -> i32 = a as i32;
    v_cvt_u32_f32(a: f32) -> u32 = a as u32;
    v_cvt_f64_i32(a: i32) -> f64 = a.into();
    v_cvt_f64_f32(a: f32) -> f64 = a.into();
    v_cvt_f32_f64(a: f64) -> f32 = a as f32;
}

pub(crate) const v_fmac_f32: Vector = Vector { accumulates: true, ..v_fma_f32 };
pub(crate) const v_fmac_f64: Vector = Vector { accumulates: true, ..v_fma_f64 };

/// The minimum or the maximum. A number beats a NaN, and -0 is less than +0.
fn pick(a: f32, b: f32, wanted: Ordering) -> f32 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b) == wanted) { a } else { b }
}

pub(crate) const v_cndmask_b32: Vector = Vector {
    reads_mask: true,
    ..op(B32, &[B32, B32], |lane| (if lane.bit { lane.b } else { lane.a }, false))
};

/// Counts the set bits of `mask` that belong to the lanes below this one.
fn count_below(mask: u64, lane: Lane) -> (u64, bool) {
    (u64::from((mask & ((1 << lane.index) - 1)).count_ones()) + lane.b, false)
}

pub(crate) const v_mbcnt_lo_u32_b32: Vector =
    op(B32, &[B32, B32], |lane| count_below(lane.a, lane));
pub(crate) const v_mbcnt_hi_u32_b32: Vector =
    op(B32, &[B32, B32], |lane| count_below(lane.a << 32, lane));

const fn with_carry(reads_mask: bool, apply: Apply) -> Vector {
    Vector { reads_mask, writes_mask: true, ..op(B32, &[B32, B32], apply) }
}

fn add(lane: Lane) -> (u64, bool) {
    let sum = lane.a + lane.b + u64::from(lane.bit);
    (sum, sum >> 32 != 0)
}

fn subtract(lane: Lane) -> (u64, bool) {
    lane.a.overflowing_sub(lane.b + u64::from(lane.bit))
}

pub(crate) const v_add_co_u32: Vector = with_carry(false, add);
pub(crate) const v_addc_co_u32: Vector = with_carry(true, add);
pub(crate) const v_sub_co_u32: Vector = with_carry(false, subtract);
pub(crate) const v_subb_co_u32: Vector = with_carry(true, subtract);

pub(crate) const v_mad_u64_u32: Vector = Vector {
    writes_mask: true,
    ..op(B64, &[B32, B32, B64], |lane| (lane.a * lane.b).overflowing_add(lane.c))
};

pub(crate) const v_mad_i64_i32: Vector = Vector {
    writes_mask: true,
    ..op(I64, &[B32, B32, I64], |lane| {
        let sum = i128::from(lane.a as i32) * i128::from(lane.b as i32) + i128::from(lane.c as i64);
        (sum as u64, sum >> 64 & 1 != 0)
    })
};

/// A comparison's third source is the outcomes that pass: less 1, equal 2, greater 4, unordered 8.
fn compare<T: Bits + PartialOrd>(lane: Lane) -> (u64, bool) {
    let outcome = match T::from_register(lane.a).partial_cmp(&T::from_register(lane.b)) {
        Some(Ordering::Less) => 1,
        Some(Ordering::Equal) => 2,
        Some(Ordering::Greater) => 4,
        None => 8,
    };
    (0, lane.c & outcome != 0)
}

macro_rules! comparisons {
    ($($name:ident: $ty:ty),*) => {$(
        pub(crate) const $name: Vector = Vector {
            result: None,
            writes_mask: true,
            ..op(B32, &[<$ty>::TYPE; 2], compare::<$ty>)
        };
    )*};
}
comparisons!(v_cmp_i32: i32, v_cmp_u32: u32, v_cmp_i64: i64, v_cmp_u64: u64);
comparisons!(v_cmp_f32: f32, v_cmp_f64: f64);
