//! The opcodes of the matrix instructions. An MFMA's numbers are its size, depth and blocks.

use super::Table;
use crate::semantics::matrix::{Element::*, Layout::*, *};

pub(super) const GFX90A: Table<Matrix> = table! {
    64 v_mfma_f32_32x32x1f32 = mfma(32, 1, 2, Single),
    65 v_mfma_f32_16x16x1f32 = mfma(16, 1, 4, Single),
    66 v_mfma_f32_4x4x1f32 = mfma(4, 1, 16, Single),
    68 v_mfma_f32_32x32x2f32 = mfma(32, 2, 1, Single),
    69 v_mfma_f32_16x16x4f32 = mfma(16, 4, 1, Single),
    72 v_mfma_f32_32x32x4f16 = mfma(32, 4, 2, Half),
    73 v_mfma_f32_16x16x4f16 = mfma(16, 4, 4, Half),
    74 v_mfma_f32_4x4x4f16 = mfma(4, 4, 16, Half),
    76 v_mfma_f32_32x32x8f16 = mfma(32, 8, 1, Half),
    77 v_mfma_f32_16x16x16f16 = mfma(16, 16, 1, Half),
    80 v_mfma_i32_32x32x4i8 = mfma(32, 4, 2, INT8),
    81 v_mfma_i32_16x16x4i8 = mfma(16, 4, 4, INT8),
    82 v_mfma_i32_4x4x4i8 = mfma(4, 4, 16, INT8),
    84 v_mfma_i32_32x32x8i8 = mfma(32, 8, 1, INT8),
    85 v_mfma_i32_16x16x16i8 = mfma(16, 16, 1, INT8),
    99 v_mfma_f32_32x32x4bf16_1k = mfma(32, 4, 2, Brain),
    100 v_mfma_f32_16x16x4bf16_1k = mfma(16, 4, 4, Brain),
    101 v_mfma_f32_4x4x4bf16_1k = mfma(4, 4, 16, Brain),
    102 v_mfma_f32_32x32x8bf16_1k = mfma(32, 8, 1, Brain),
    103 v_mfma_f32_16x16x16bf16_1k = mfma(16, 16, 1, Brain),
    104 v_mfma_f32_32x32x2bf16 = mfma(32, 2, 2, Brain),
    105 v_mfma_f32_16x16x2bf16 = mfma(16, 2, 4, Brain),
    107 v_mfma_f32_4x4x2bf16 = mfma(4, 2, 16, Brain),
    108 v_mfma_f32_32x32x4bf16 = mfma(32, 4, 1, Brain),
    109 v_mfma_f32_16x16x8bf16 = mfma(16, 8, 1, Brain),
    110 v_mfma_f64_16x16x4f64 = mfma(16, 4, 1, Double),
    111 v_mfma_f64_4x4x4f64 = mfma(4, 4, 4, Double),
};

pub(super) const SINCE_GFX942: Table<Matrix> = table! {
    64 v_mfma_f32_32x32x1_2b_f32 = mfma(32, 1, 2, Single),
    65 v_mfma_f32_16x16x1_4b_f32 = mfma(16, 1, 4, Single),
    66 v_mfma_f32_4x4x1_16b_f32 = mfma(4, 1, 16, Single),
    68 v_mfma_f32_32x32x2_f32 = mfma(32, 2, 1, Single),
    69 v_mfma_f32_16x16x4_f32 = mfma(16, 4, 1, Single),
    72 v_mfma_f32_32x32x4_2b_f16 = mfma(32, 4, 2, Half),
    73 v_mfma_f32_16x16x4_4b_f16 = mfma(16, 4, 4, Half),
    74 v_mfma_f32_4x4x4_16b_f16 = mfma(4, 4, 16, Half),
    76 v_mfma_f32_32x32x8_f16 = mfma(32, 8, 1, Half),
    77 v_mfma_f32_16x16x16_f16 = mfma(16, 16, 1, Half),
    80 v_mfma_i32_32x32x4_2b_i8 = mfma(32, 4, 2, INT8),
    81 v_mfma_i32_16x16x4_4b_i8 = mfma(16, 4, 4, INT8),
    82 v_mfma_i32_4x4x4_16b_i8 = mfma(4, 4, 16, INT8),
    86 v_mfma_i32_32x32x16_i8 = mfma(32, 16, 1, INT8),
    87 v_mfma_i32_16x16x32_i8 = mfma(16, 32, 1, INT8),
    93 v_mfma_f32_32x32x4_2b_bf16 = mfma(32, 4, 2, Brain),
    94 v_mfma_f32_16x16x4_4b_bf16 = mfma(16, 4, 4, Brain),
    95 v_mfma_f32_4x4x4_16b_bf16 = mfma(4, 4, 16, Brain),
    96 v_mfma_f32_32x32x8_bf16 = mfma(32, 8, 1, Brain),
    97 v_mfma_f32_16x16x16_bf16 = mfma(16, 16, 1, Brain),
    110 v_mfma_f64_16x16x4_f64 = mfma(16, 4, 1, Double),
    111 v_mfma_f64_4x4x4_4b_f64 = mfma(4, 4, 4, Double),
};

pub(super) const GFX942: Table<Matrix> = table! {
    62 v_mfma_f32_16x16x8_xf32 = mfma(16, 8, 1, ShortSingle),
    63 v_mfma_f32_32x32x4_xf32 = mfma(32, 4, 1, ShortSingle),
    112 v_mfma_f32_16x16x32_bf8_bf8 = mfma(16, 32, 1, BF8_FNUZ),
    113 v_mfma_f32_16x16x32_bf8_fp8 = mfma(16, 32, 1, BF8_FNUZ).by(FP8_FNUZ),
    114 v_mfma_f32_16x16x32_fp8_bf8 = mfma(16, 32, 1, FP8_FNUZ).by(BF8_FNUZ),
    115 v_mfma_f32_16x16x32_fp8_fp8 = mfma(16, 32, 1, FP8_FNUZ),
    116 v_mfma_f32_32x32x16_bf8_bf8 = mfma(32, 16, 1, BF8_FNUZ),
    117 v_mfma_f32_32x32x16_bf8_fp8 = mfma(32, 16, 1, BF8_FNUZ).by(FP8_FNUZ),
    118 v_mfma_f32_32x32x16_fp8_bf8 = mfma(32, 16, 1, FP8_FNUZ).by(BF8_FNUZ),
    119 v_mfma_f32_32x32x16_fp8_fp8 = mfma(32, 16, 1, FP8_FNUZ),
};

pub(super) const GFX950: Table<Matrix> = table! {
    45 v_mfma_f32_16x16x128_f8f6f4 = mfma(16, 128, 1, AnySmall),
    46 v_mfma_f32_32x32x64_f8f6f4 = mfma(32, 64, 1, AnySmall),
    53 v_mfma_f32_16x16x32_bf16 = mfma(16, 32, 1, Brain),
    54 v_mfma_i32_16x16x64_i8 = mfma(16, 64, 1, INT8),
    55 v_mfma_f32_32x32x16_bf16 = mfma(32, 16, 1, Brain),
    56 v_mfma_i32_32x32x32_i8 = mfma(32, 32, 1, INT8),
    84 v_mfma_f32_16x16x32_f16 = mfma(16, 32, 1, Half),
    85 v_mfma_f32_32x32x16_f16 = mfma(32, 16, 1, Half),
    112 v_mfma_f32_16x16x32_bf8_bf8 = mfma(16, 32, 1, BF8),
    113 v_mfma_f32_16x16x32_bf8_fp8 = mfma(16, 32, 1, BF8).by(FP8),
    114 v_mfma_f32_16x16x32_fp8_bf8 = mfma(16, 32, 1, FP8).by(BF8),
    115 v_mfma_f32_16x16x32_fp8_fp8 = mfma(16, 32, 1, FP8),
    116 v_mfma_f32_32x32x16_bf8_bf8 = mfma(32, 16, 1, BF8),
    117 v_mfma_f32_32x32x16_bf8_fp8 = mfma(32, 16, 1, BF8).by(FP8),
    118 v_mfma_f32_32x32x16_fp8_bf8 = mfma(32, 16, 1, FP8).by(BF8),
    119 v_mfma_f32_32x32x16_fp8_fp8 = mfma(32, 16, 1, FP8),
};

pub(super) const GFX11: Table<Matrix> = table! {
    64 v_wmma_f32_16x16x16_f16 = wmma(Gfx11Wmma, 16, Half),
    65 v_wmma_f32_16x16x16_bf16 = wmma(Gfx11Wmma, 16, Brain),
    66 v_wmma_f16_16x16x16_f16 = wmma(Gfx11Wmma, 16, Half).to(Half),
    67 v_wmma_bf16_16x16x16_bf16 = wmma(Gfx11Wmma, 16, Brain).to(Brain),
    68 v_wmma_i32_16x16x16_iu8 = wmma(Gfx11Wmma, 16, INT8),
    69 v_wmma_i32_16x16x16_iu4 = wmma(Gfx11Wmma, 16, INT4),
};

pub(super) const GFX12: Table<Matrix> = table! {
    64 v_wmma_f32_16x16x16_f16 = wmma(Gfx12Wmma, 16, Half),
    65 v_wmma_f32_16x16x16_bf16 = wmma(Gfx12Wmma, 16, Brain),
    66 v_wmma_f16_16x16x16_f16 = wmma(Gfx12Wmma, 16, Half).to(Half),
    67 v_wmma_bf16_16x16x16_bf16 = wmma(Gfx12Wmma, 16, Brain).to(Brain),
    68 v_wmma_i32_16x16x16_iu8 = wmma(Gfx12Wmma, 16, INT8),
    69 v_wmma_i32_16x16x16_iu4 = wmma(Gfx12Wmma, 16, INT4),
    70 v_wmma_f32_16x16x16_fp8_fp8 = wmma(Gfx12Wmma, 16, FP8),
    71 v_wmma_f32_16x16x16_fp8_bf8 = wmma(Gfx12Wmma, 16, FP8).by(BF8),
    72 v_wmma_f32_16x16x16_bf8_fp8 = wmma(Gfx12Wmma, 16, BF8).by(FP8),
    73 v_wmma_f32_16x16x16_bf8_bf8 = wmma(Gfx12Wmma, 16, BF8),
    74 v_wmma_i32_16x16x32_iu4 = wmma(Gfx12Wmma, 32, INT4),
};
