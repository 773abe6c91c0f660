//! The scalar unit's floating-point arithmetic, which came with RDNA 3.5.

use half::f16;

use super::compare::holds;
use super::real::{max, maximum, min, minimum, truncated_half};
use super::scalar::{Arithmetic, Routing, Scalar, scalar};
use super::value::{F16, Input, Output};

scalar! {
    s_add_f16(a: F16, b: F16) -> F16 = a + b;
    s_add_f32(a: f32, b: f32) -> f32 = a + b;
    s_sub_f16(a: F16, b: F16) -> F16 = a - b;
    s_sub_f32(a: f32, b: f32) -> f32 = a - b;
    s_mul_f16(a: F16, b: F16) -> F16 = a * b;
    s_mul_f32(a: f32, b: f32) -> f32 = a * b;
    s_min_f16(a: F16, b: F16) -> F16 = min(a, b);
    s_min_f32(a: f32, b: f32) -> f32 = min(a, b);
    s_max_f16(a: F16, b: F16) -> F16 = max(a, b);
    s_max_f32(a: f32, b: f32) -> f32 = max(a, b);
    s_minimum_f16(a: F16, b: F16) -> F16 = minimum(a, b);
    s_minimum_f32(a: f32, b: f32) -> f32 = minimum(a, b);
    s_maximum_f16(a: F16, b: F16) -> F16 = maximum(a, b);
    s_maximum_f32(a: f32, b: f32) -> f32 = maximum(a, b);
    fma_f16(a: F16, b: F16, c: F16) -> F16 = a.mul_add(b, c);
    fma_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);

    s_ceil_f16(a: F16) -> F16 = a.ceil();
    s_ceil_f32(a: f32) -> f32 = a.ceil();
    s_floor_f16(a: F16) -> F16 = a.floor();
    s_floor_f32(a: f32) -> f32 = a.floor();
    s_trunc_f16(a: F16) -> F16 = a.trunc();
    s_trunc_f32(a: f32) -> f32 = a.trunc();
    s_rndne_f16(a: F16) -> F16 = a.round_ties_even();
    s_rndne_f32(a: f32) -> f32 = a.round_ties_even();

    s_cvt_f32_i32(a: i32) -> f32 = a as f32;
    s_cvt_f32_u32(a: u32) -> f32 = a as f32;
    s_cvt_i32_f32(a: f32) -> i32 = a as i32;
    s_cvt_u32_f32(a: f32) -> u32 = a as u32;
    s_cvt_f16_f32(a: f32) -> F16 = a.into();
    s_cvt_f32_f16(a: F16) -> f32 = a as f32;
    s_cvt_hi_f32_f16(a: u32) -> f32 = f16::from_bits((a >> 16) as u16).to_f32();
    s_cvt_pk_rtz_f16_f32(a: f32, b: f32) -> [f16; 2] = [a, b].map(truncated_half);
}

derived! { Scalar;
    s_fmac_f16 = fma_f16.with(Routing::Accumulate);
    s_fmac_f32 = fma_f32.with(Routing::Accumulate);
    s_fmamk_f32 = fma_f32.with(Routing::LiteralFactor);
    s_fmaak_f32 = fma_f32.with(Routing::LiteralAddend);
}

/// The predicates are numbered as those of the vector unit.
macro_rules! comparisons {
    ($($predicate:literal $half:ident $single:ident,)*) => {scalar! {$(
        $half(a: F16, b: F16) -> bool = holds($predicate, a, b);
        $single(a: f32, b: f32) -> bool = holds($predicate, a, b);
    )*}};
}

comparisons! {
    1 s_cmp_lt_f16 s_cmp_lt_f32, 2 s_cmp_eq_f16 s_cmp_eq_f32,
    3 s_cmp_le_f16 s_cmp_le_f32, 4 s_cmp_gt_f16 s_cmp_gt_f32,
    5 s_cmp_lg_f16 s_cmp_lg_f32, 6 s_cmp_ge_f16 s_cmp_ge_f32,
    7 s_cmp_o_f16 s_cmp_o_f32, 8 s_cmp_u_f16 s_cmp_u_f32,
    9 s_cmp_nge_f16 s_cmp_nge_f32, 10 s_cmp_nlg_f16 s_cmp_nlg_f32,
    11 s_cmp_ngt_f16 s_cmp_ngt_f32, 12 s_cmp_nle_f16 s_cmp_nle_f32,
    13 s_cmp_neq_f16 s_cmp_neq_f32, 14 s_cmp_nlt_f16 s_cmp_nlt_f32,
}
