//! The scalar unit's arithmetic.

use super::Scalar;
use super::Type::{self, B32, B64};

type Apply = fn(u64, u64, bool) -> (u64, bool);

const fn op(result: Type, sources: &'static [Type], apply: Apply) -> Scalar {
    Scalar { result: Some(result), sources, saves_exec: false, apply }
}

const fn narrow(apply: Apply) -> Scalar {
    op(B32, &[B32, B32], apply)
}

const fn wide(apply: Apply) -> Scalar {
    op(B64, &[B64, B64], apply)
}

const fn saveexec(apply: Apply) -> Scalar {
    Scalar { saves_exec: true, ..op(B64, &[B64], apply) }
}

const fn compare(sources: &'static [Type], apply: Apply) -> Scalar {
    Scalar { result: None, ..op(B32, sources, apply) }
}

/// Most logic sets SCC when its result is not zero.
fn nonzero(value: u64) -> (u64, bool) {
    (value, value != 0)
}

fn nonzero32(value: u64) -> (u64, bool) {
    nonzero(value & 0xffff_ffff)
}

/// Unsigned arithmetic sets SCC on a carry or a borrow, which shows above the low word.
fn carrying(value: u64) -> (u64, bool) {
    (value, value >> 32 != 0)
}

fn overflowing((value, overflowed): (i32, bool)) -> (u64, bool) {
    (value as u64, overflowed)
}

/// Minimum and maximum set SCC when they choose the first source.
fn choose(first: bool, a: u64, b: u64) -> (u64, bool) {
    (if first { a } else { b }, first)
}

pub(crate) const s_mov_b32: Scalar = op(B32, &[B32], |a, _, scc| (a, scc));
pub(crate) const s_mov_b64: Scalar = op(B64, &[B64], |a, _, scc| (a, scc));
pub(crate) const s_not_b32: Scalar = op(B32, &[B32], |a, _, _| nonzero32(!a));
pub(crate) const s_not_b64: Scalar = op(B64, &[B64], |a, _, _| nonzero(!a));
pub(crate) const s_bcnt1_i32_b64: Scalar =
    op(B32, &[B64], |a, _, _| nonzero(a.count_ones().into()));

pub(crate) const s_add_u32: Scalar = narrow(|a, b, _| carrying(a + b));
pub(crate) const s_sub_u32: Scalar = narrow(|a, b, _| carrying(a.wrapping_sub(b)));
pub(crate) const s_addc_u32: Scalar = narrow(|a, b, scc| carrying(a + b + u64::from(scc)));
pub(crate) const s_subb_u32: Scalar =
    narrow(|a, b, scc| carrying(a.wrapping_sub(b + u64::from(scc))));
pub(crate) const s_add_i32: Scalar =
    narrow(|a, b, _| overflowing((a as i32).overflowing_add(b as i32)));
pub(crate) const s_sub_i32: Scalar =
    narrow(|a, b, _| overflowing((a as i32).overflowing_sub(b as i32)));
pub(crate) const s_mul_i32: Scalar = narrow(|a, b, scc| (a * b, scc));
pub(crate) const s_mul_hi_u32: Scalar = narrow(|a, b, scc| ((a * b) >> 32, scc));
pub(crate) const s_lshl2_add_u32: Scalar = narrow(|a, b, _| carrying((a << 2) + b));
pub(crate) const s_min_i32: Scalar = narrow(|a, b, _| choose((a as i32) < b as i32, a, b));
pub(crate) const s_min_u32: Scalar = narrow(|a, b, _| choose(a < b, a, b));
pub(crate) const s_cselect_b32: Scalar = narrow(|a, b, scc| choose(scc, a, b));
pub(crate) const s_cselect_b64: Scalar = wide(|a, b, scc| choose(scc, a, b));

pub(crate) const s_and_b32: Scalar = narrow(|a, b, _| nonzero(a & b));
pub(crate) const s_and_b64: Scalar = wide(|a, b, _| nonzero(a & b));
pub(crate) const s_or_b32: Scalar = narrow(|a, b, _| nonzero(a | b));
pub(crate) const s_or_b64: Scalar = wide(|a, b, _| nonzero(a | b));
pub(crate) const s_xor_b32: Scalar = narrow(|a, b, _| nonzero(a ^ b));
pub(crate) const s_xor_b64: Scalar = wide(|a, b, _| nonzero(a ^ b));
pub(crate) const s_andn2_b64: Scalar = wide(|a, b, _| nonzero(a & !b));
pub(crate) const s_orn2_b64: Scalar = wide(|a, b, _| nonzero(a | !b));

pub(crate) const s_lshl_b32: Scalar = narrow(|a, b, _| nonzero32(a << (b & 31)));
pub(crate) const s_lshr_b32: Scalar = narrow(|a, b, _| nonzero(a >> (b & 31)));
pub(crate) const s_ashr_i32: Scalar = narrow(|a, b, _| nonzero32((a as i32 >> (b & 31)) as u64));
pub(crate) const s_lshl_b64: Scalar = op(B64, &[B64, B32], |a, b, _| nonzero(a << (b & 63)));
pub(crate) const s_lshr_b64: Scalar = op(B64, &[B64, B32], |a, b, _| nonzero(a >> (b & 63)));

pub(crate) const s_and_saveexec_b64: Scalar = saveexec(|a, exec, _| nonzero(a & exec));
pub(crate) const s_or_saveexec_b64: Scalar = saveexec(|a, exec, _| nonzero(a | exec));
pub(crate) const s_andn2_saveexec_b64: Scalar = saveexec(|a, exec, _| nonzero(a & !exec));

macro_rules! comparisons {
    ($sources:expr, $ty:ty: $($name:ident $operator:tt),*) => {$(
        pub(crate) const $name: Scalar =
            compare($sources, |a, b, _| (0, (a as $ty) $operator (b as $ty)));
    )*};
}
comparisons! { &[B32, B32], i32:
    s_cmp_eq_i32 ==, s_cmp_lg_i32 !=, s_cmp_gt_i32 >,
    s_cmp_ge_i32 >=, s_cmp_lt_i32 <, s_cmp_le_i32 <=
}
comparisons! { &[B32, B32], u32:
    s_cmp_eq_u32 ==, s_cmp_lg_u32 !=, s_cmp_gt_u32 >,
    s_cmp_ge_u32 >=, s_cmp_lt_u32 <, s_cmp_le_u32 <=
}
comparisons!(&[B64, B64], i64: s_cmp_eq_u64 ==, s_cmp_lg_u64 !=);
