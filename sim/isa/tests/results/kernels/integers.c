// C's operators on integers of each width, in vector and in scalar registers.

#include "arithmetic.h"

// `Wide` is an unsigned type in which the arithmetic wraps, instead of being promoted to int.
#define SIGN_BLIND(T, Wide)                                                                        \
  EACH_AND_UNIFORM(arithmetic_##T, T, T, (Wide)a + b, (Wide)a - b, (Wide)a * b, -(Wide)c,          \
                   (Wide)c * d + a, (Wide)b + c + d, (Wide)c * 1000 + 77, (Wide)d - 12345)         \
  EACH_AND_UNIFORM(logic_##T, T, T, a & b, a | b, a ^ b, ~a, c & ~d, c | ~b, ~(c ^ d), ~(b | d))

#define COUNT(T, value) ((value) & (8 * sizeof(T) - 1))
// Avoids both zero and the quotient that overflows.
#define DIVISOR(T, value) ((value) == 0 || ((T)-1 < 0 && (value) == (T)-1) ? (T)3 : (value))

#define SIGN_AWARE(T, Wide)                                                                        \
  EACH_AND_UNIFORM(shift_##T, T, T, (Wide)a << COUNT(T, b), a >> COUNT(T, b), (Wide)c << 3,        \
                   c >> 5, d >> (8 * sizeof(T) - 1), MIN(a, b), MAX(c, d))                         \
  EACH_AND_UNIFORM(compare_##T, T, u32, a < b, a <= b ? 7 : 9, a == b, a != b ? 100 : 3,           \
                   a > b ? 5 : 1000, a >= b, c > 100 ? 4 : 8, d == 65 || c < 3)                    \
  EACH(divide_##T, T, T, a / DIVISOR(T, b), c % DIVISOR(T, d), c / 7, a % 10, d / 16)

#define WIDTH(bits, Wide)                                                                          \
  SIGN_BLIND(u##bits, Wide) SIGN_AWARE(u##bits, Wide) SIGN_AWARE(i##bits, Wide)

WIDTH(8, u32)
WIDTH(16, u32)
WIDTH(32, u32)
WIDTH(64, u64)

UNIFORM(divide_u32, u32, u32, a / DIVISOR(u32, b), c % DIVISOR(u32, d), c / 7)
UNIFORM(divide_i32, i32, i32, a / DIVISOR(i32, b), c % DIVISOR(i32, d), c / 7)
UNIFORM(divide_u64, u64, u64, a / DIVISOR(u64, b))
UNIFORM(divide_i64, i64, i64, a % DIVISOR(i64, b))
