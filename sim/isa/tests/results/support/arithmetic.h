// Operations that are defined for every input, and mean the same on both sides.
#pragma once

#include "kernel.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MEDIAN(a, b, c) MAX(MIN(a, b), MIN(MAX(a, b), c))

// The low `width` bits of a word, with their sign.
#define SIGNED_BITS(word, width) ((i32)((u32)(word) << (32 - (width))) >> (32 - (width)))

#define ABS __builtin_elementwise_abs
#define FMA __builtin_elementwise_fma

// C leaves open which zero is the lesser, and what a signalling NaN does. On the GPU, -0 is less
// than +0, and the compiler quiets a NaN first.
#define IS_BELOW(a, b) ((a) < (b) || ((a) == (b) && __builtin_signbit((f64)(a))))
#define LESSER(a, b) ((b) != (b) || IS_BELOW(a, b) ? (a) : (b))
#define GREATER(a, b) ((b) != (b) || IS_BELOW(b, a) ? (a) : (b))
#define EXTREMES(T)                                                                                \
  INLINE T min_##T(T a, T b) { return ON_GPU(__builtin_elementwise_min(a, b), LESSER(a, b)); }     \
  INLINE T max_##T(T a, T b) { return ON_GPU(__builtin_elementwise_max(a, b), GREATER(a, b)); }
EXTREMES(f16)
EXTREMES(f32)
EXTREMES(f64)

// The host would round to f32 on the way, and so round twice.
INLINE f16 fma_f16(f16 a, f16 b, f16 c) { return ON_GPU(FMA(a, b, c), (f16)((f64)a * b + c)); }
INLINE f32 fma_f32(f32 a, f32 b, f32 c) { return FMA(a, b, c); }
INLINE f64 fma_f64(f64 a, f64 b, f64 c) { return FMA(a, b, c); }
