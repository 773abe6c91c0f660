// Integer idioms that have instructions of their own: carries, saturation, three operands.

#include "arithmetic.h"

#define ADD_SATURATED __builtin_elementwise_add_sat
#define SUB_SATURATED __builtin_elementwise_sub_sat
#define LOW_24(x) ((x) & 0xffffff)
#define JOIN(high, low) ((u128)(high) << 64 | (low))

EACH_AND_UNIFORM(multiply_high, u32, u32, (u64)a * b >> 32, (i64)(i32)c * (i32)d >> 32)
EACH_AND_UNIFORM(multiply_wide, u64, u64, (u64)(u32)a * (u32)b + c, (i64)(i32)a * (i32)d + c,
                 (u128)a * b >> 64, (i128)(i64)c * (i64)d >> 64)
EACH(multiply_u24, u32, u32, LOW_24(a) * LOW_24(b), LOW_24(c) * LOW_24(d) + a,
     (u64)LOW_24(a) * LOW_24(c) >> 32, (b & 0xffff) * (d & 0xffff) + c)
EACH(multiply_i24, u32, u32, (u32)SIGNED_BITS(a, 24) * SIGNED_BITS(b, 24),
     (u32)SIGNED_BITS(c, 24) * SIGNED_BITS(d, 24) + a,
     (i64)SIGNED_BITS(a, 24) * SIGNED_BITS(c, 24) >> 32)

EACH_AND_UNIFORM(carry_128, u64, u64, JOIN(a, b) + JOIN(c, d), (JOIN(a, b) + JOIN(c, d)) >> 64,
                 (JOIN(a, b) - JOIN(c, d)) >> 64, JOIN(a, b) * JOIN(c, d) >> 64,
                 JOIN(a, c) < JOIN(b, d), (i128)JOIN(a, c) < (i128)JOIN(b, d))
EACH_AND_UNIFORM(shift_128, u64, u64, JOIN(a, b) >> (c & 127), JOIN(a, b) << (d & 127) >> 64,
                 (i128)JOIN(b, a) >> (c & 127))
EACH_AND_UNIFORM(carry_in, u32, u32, a + b + (c < d), a - b - (c > d), c + (a + d < a), 5 - d)

#define OVERFLOWS(operation, a, b) __builtin_##operation##_overflow(a, b, &(typeof(a)){0})
#define OVERFLOW(T)                                                                                \
  EACH_AND_UNIFORM(overflow_##T, T, T, OVERFLOWS(add, a, b), OVERFLOWS(sub, a, b),                 \
                   OVERFLOWS(mul, c, d), ADD_SATURATED(a, c), SUB_SATURATED(b, d))
OVERFLOW(u32)
OVERFLOW(i32)
OVERFLOW(u64)
OVERFLOW(i64)

#define THREE_WAY(T, low, high)                                                                    \
  INLINE T least_##T(T a, T b) { return MIN(a, b); }                                               \
  INLINE T most_##T(T a, T b) { return MAX(a, b); }                                                \
  EACH(three_way_##T, T, T, least_##T(least_##T(a, b), c), most_##T(most_##T(a, c), b),            \
       least_##T(most_##T(a, low), high), most_##T(least_##T(a, d), b),                            \
       least_##T(most_##T(c, d), a))                                                               \
  EACH(greatest_of_three_##T, T, T, most_##T(most_##T(a, b), c))                                   \
  EACH(median_##T, T, T, most_##T(least_##T(a, b), least_##T(most_##T(a, b), c)))
THREE_WAY(u16, 3, 60)
THREE_WAY(i16, -9, 60)
THREE_WAY(u32, 3, 1000)
THREE_WAY(i32, -128, 127)

EACH(saturate_u16, u16, u16, MIN(a + b, 0xffff), c > d ? c - d : 0)
EACH(saturate_i16, i16, i16, MEDIAN(a + b, -32768, 32767), MEDIAN(c - d, -32768, 32767))
EACH(saturate_i8, i8, i8, MEDIAN(a + b, -128, 127), MEDIAN(c - d, -128, 127))
EACH_AND_UNIFORM(absolute, i32, u32, a < 0 ? -(u32)a : a, ABS((b >> 1) - (c >> 1)), ABS((i16)d),
                 MAX((u32)c, (u32)d) - MIN((u32)c, (u32)d) + a)

EACH_AND_UNIFORM(shift_and_add, u32, u32, (a << 1) + b, (b << 2) + c, (c << 3) + d, (d << 4) + a,
                 (a + c) << (d & 31), (b << (c & 31)) + a, (d << (a & 31)) | b)
EACH_AND_UNIFORM(three_operand_logic, u32, u32, (a & b) | c, b | c | d, a ^ c ^ d, (a ^ b) + d,
                 (a & d) | (~a & c), ~(b & d))
EACH_AND_UNIFORM(address_arithmetic, u64, u64, (a << 2) + b, (c << 4) + d, a + (u32)c,
                 b + (i32)d, c + 0x123456789abc, d ^ 0xffffffff80000000, a & 0xffffffff0, -17)
EACH_AND_UNIFORM(conditions, u32, u32, ((a < b) & (c < d)) ? a : d,
                 ((a > c) | (b == d)) ? b : c, (a < d) ^ (b < c) ? 3 : a,
                 ((b > d) & !(a & 4)) ? 1 : c, (a > 9) == (c > 9), -(u32)(a != c))
EACH_AND_UNIFORM(constants, u32, u32, a + 0x1234, b * 0x321, c == 0x4000 ? a : b,
                 (i32)d > -0x200 ? a : 0x7abc, c < 0x9000 ? 0x80000000 : d, a ^ 0x3f800000,
                 b != 0x777 ? -16 : 64, (i32)a < 0x300 ? c : d)
EACH_AND_UNIFORM(distance, u32, u32, (a > b ? a - b : b - a) + c)
EACH_AND_UNIFORM(inverted_logic, u64, u64, ~(a & b), ~(c ^ d), (u32)~((u32)a ^ (u32)c))
EACH(multiply_add_i16, i16, i32, a * b + c, (i16)(c * d + a))

// The sum of the products of the fields of two words.
INLINE i64 dot(u32 a, u32 b, u32 width, bool is_signed) {
  i64 sum = 0;
  for (u32 at = 0; at < 32; at += width) {
    u32 mask = (1 << width) - 1;
    sum += is_signed ? (i64)SIGNED_BITS(a >> at, width) * SIGNED_BITS(b >> at, width)
                     : (i64)(a >> at & mask) * (b >> at & mask);
  }
  return sum;
}

#if defined(__GFX11__) || defined(__GFX12__)
#define SIGNED_DOT(n, a, b, c, clamp) __builtin_amdgcn_sudot##n(true, a, true, b, c, clamp)
#define DOT_OF_HALVES(builtin, meaning) (meaning)
#else
#define SIGNED_DOT(n, a, b, c, clamp) __builtin_amdgcn_sdot##n(a, b, c, clamp)
#define DOT_OF_HALVES ON_GPU
#endif

EACH(dot_unsigned, u32, u32, ON_GPU(__builtin_amdgcn_udot4(a, b, c, false), dot(a, b, 8, 0) + c),
     ON_GPU(__builtin_amdgcn_udot8(a, b, c, false), dot(a, b, 4, 0) + c),
     ON_GPU(__builtin_amdgcn_udot4(a, b, d, true), MIN(dot(a, b, 8, 0) + d, 0xffffffff)),
     DOT_OF_HALVES(__builtin_amdgcn_udot2(AS(u16x2, a), AS(u16x2, b), c, false),
                   dot(a, b, 16, 0) + c))
EACH(dot_signed, i32, i32, ON_GPU(SIGNED_DOT(4, a, b, c, false), dot(a, b, 8, 1) + c),
     ON_GPU(SIGNED_DOT(8, a, b, d, false), dot(a, b, 4, 1) + d),
     DOT_OF_HALVES(__builtin_amdgcn_sdot2(AS(i16x2, a), AS(i16x2, b), c, false),
                   dot(a, b, 16, 1) + c))
