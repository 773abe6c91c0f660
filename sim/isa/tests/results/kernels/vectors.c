// Short vectors, which become packed instructions and operations on parts of a register.

#include "arithmetic.h"

#define LEAST __builtin_elementwise_min
#define MOST __builtin_elementwise_max
#define PAIR(T, x, y) ((T##x2){x, y})

#define UNSIGNED(T, bits)                                                                          \
  EACH(arithmetic_##T, T, T, a + b, a - b, a * b, c * d + a, c + 7, -d, b / 5, a & ~c)             \
  EACH(shift_left_##T, T, T, a << (b & (bits - 1)), c << 3)
#define ORDERED(T, bits)                                                                           \
  EACH(order_##T, T, T, a >> (b & (bits - 1)), c >> 2, LEAST(a, b), MOST(c, d), AS(T, a < b),      \
       AS(T, c == d), __builtin_elementwise_add_sat(a, c), __builtin_elementwise_sub_sat(b, d))

UNSIGNED(u8x4, 8)
UNSIGNED(u16x2, 16)
UNSIGNED(u16x4, 16)
UNSIGNED(u32x2, 32)
ORDERED(u8x4, 8)
ORDERED(i8x4, 8)
ORDERED(u16x2, 16)
ORDERED(i16x2, 16)
ORDERED(i32x2, 32)

UNIFORM(arithmetic_u16x2, u16x2, u16x2, a + b, c * d, a.yx, PAIR(u16, a.x, b.x),
        PAIR(u16, c.y, d.y), PAIR(u16, a.x, d.y), PAIR(u16, b.y, c.x))
EACH(shuffle_u8x4, u8x4, u8x4, a.wzyx, b.xxzz, __builtin_shufflevector(c, d, 0, 5, 2, 7),
     a.yzwx + d, ((u8x4){a.x, b.y, 0, c.w}), (u8x4)(b[c.x & 3]))
EACH(shuffle_u16x2, u16x2, u16x2, a.yx + b, c.xx * d.yy, PAIR(u16, a.y, c.x) - d,
     b + PAIR(u16, 1, 0x8000), c - PAIR(u16, 0, 5), d * PAIR(u16, 3, 3), (u16x2)(a[b.x & 1]))
EACH(absolute_i16x2, i16x2, i16x2, ABS(a | 1), b / 3, c % 16)
EACH(widen_u8x4, u8x4, u16x4, __builtin_convertvector(a, u16x4) * __builtin_convertvector(b, u16x4))
EACH(narrow_u16x4, u16x4, u8x4, __builtin_convertvector(a, u8x4),
     __builtin_convertvector(LEAST(b, (u16x4)255), u8x4))
EACH(narrow_i32x2, i32x2, i16x2,
     __builtin_convertvector(LEAST(MOST(a, (i32x2)-32768), (i32x2)32767), i16x2))
EACH(dot_u8x4, u8x4, u32, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + AS(u32, c))
EACH(dot_i8x4, i8x4, i32, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + c.x)

#define EACH_ELEMENT(T, function, a, b)                                                            \
  PAIR(T, function##_##T(a.x, b.x), function##_##T(a.y, b.y))
#define PAIR_FMA(T, a, b, c)                                                                       \
  ON_GPU(FMA(a, b, c), PAIR(T, fma_##T((a).x, (b).x, (c).x), fma_##T((a).y, (b).y, (c).y)))

#define FLOATS(T)                                                                                  \
  EACH(arithmetic_##T##x2, T##x2, T##x2, a + b, a - c, a * d, PAIR_FMA(T, a, b, c), -d, ABS(c),    \
       b * (T)2, c + PAIR(T, 1, -0.25))                                                            \
  EACH(modifiers_##T##x2, T##x2, T##x2, a.yx + b, c.xx * d.yy, PAIR_FMA(T, -a, b.yx, -c),          \
       PAIR(T, -a.x, a.y) * d, PAIR(T, b.y, c.x), d + (T)3.3)                                      \
  EACH(extremes_##T##x2, T##x2, T##x2, ON_GPU(LEAST(a, b), EACH_ELEMENT(T, min, a, b)),            \
       ON_GPU(MOST(c, d), EACH_ELEMENT(T, max, c, d)))                                             \
  UNIFORM(arithmetic_##T##x2, T##x2, T##x2, a + b, c * d.yx, PAIR_FMA(T, a, c, c))
FLOATS(f16)
FLOATS(f32)

EACH(widen_f16x2, f16x2, f32x2, __builtin_convertvector(a, f32x2),
     __builtin_convertvector(b.yx, f32x2) + __builtin_convertvector(c, f32x2))
EACH(narrow_f32x2, f32x2, f16x2, __builtin_convertvector(a, f16x2))
EACH(mixed_halves, f16x2, f32, FMA((f32)a.y, (f32)b.x, (f32)c.y), (f32)(f16)(a.x + d.y))

// Small integers, because the instruction's rounding is not specified.
KERNEL(dot_f16x2, i8x4, f32) {
  [[maybe_unused]] f16x2 left = {a.x, a.y}, right = {b.x, b.y};
  YIELD(ON_GPU(__builtin_amdgcn_fdot2(left, right, c.x, false), a.x * b.x + a.y * b.y + c.x));
}
