// Arithmetic on floats of each width.

#include "arithmetic.h"

#define CEIL __builtin_elementwise_ceil
#define FLOOR __builtin_elementwise_floor
// The mask has a bit for each class: the two NaNs, then from -infinity up to +infinity.
#define IS_CLASS __builtin_isfpclass

// Adding zero hides the sign of a zero, which clamping need not keep.
#define CLAMP(T, x, low, high) (min_##T(max_##T(x, low), high) + 0)

// The compiler does not quiet the operands of v_min3 and v_max3, so a signalling NaN would differ.
#define QUIET(x) ON_GPU(__builtin_elementwise_canonicalize(x), x)
#define OF_THREE(extreme, a, b, c) extreme(extreme(QUIET(a), QUIET(b)), QUIET(c))

#define FLOAT(T)                                                                                   \
  EACH_AND_UNIFORM(arithmetic_##T, T, T, a + b, a - b, a * b, fma_##T(a, b, c), c * d + a, -d,     \
                   ABS(c), __builtin_elementwise_copysign(a, d))                                   \
  EACH(constants_##T, T, T, a + (T)0.5, b * -4, (T)1.7 - c, d * (T)0.15915494309189532,            \
       fma_##T(a, 3.25, b), fma_##T(c, d, 100.5), fma_##T(b, 2, -1), d - 1000)                     \
  EACH(modifiers_##T, T, T, ABS(a) + b, -ABS(c) * d, fma_##T(-a, ABS(b), -c), ABS(b) - ABS(d),     \
       (a + c) * 2, a * d * (T)0.5, a < b ? -c : ABS(d), -ABS(b))                                  \
  EACH(extremes_##T, T, T, min_##T(a, b), max_##T(a, b), OF_THREE(min_##T, a, c, d),               \
       OF_THREE(max_##T, b, c, d), max_##T(min_##T(b, d), a), min_##T(max_##T(a, d), c),           \
       MIN(c, d))                                                                                  \
  EACH(clamp_##T, T, T, CLAMP(T, a, 0, 1), CLAMP(T, b + c, 0, 1), CLAMP(T, c * d, 0, 1),           \
       CLAMP(T, d, -2, 4), CLAMP(T, fma_##T(a, b, c), 0, 1))                                       \
  EACH(round_##T, T, T, FLOOR(a), CEIL(a), __builtin_elementwise_trunc(a),                         \
       __builtin_elementwise_rint(a), __builtin_elementwise_round(b), FLOOR(-ABS(c)))              \
  EACH_AND_UNIFORM(ordered_##T, T, u32, a < b, a <= b, a == b, a > b, a >= b,                      \
                   __builtin_islessgreater(a, b), !__builtin_isunordered(a, b), ABS(c) < -d)       \
  EACH(unordered_##T, T, u32, !(a < b), !(a <= b), a != b, !(a > b), !(a >= b),                    \
       !__builtin_islessgreater(a, b), __builtin_isunordered(a, b), !(c > 1))                      \
  EACH(classify_##T, T, u32, __builtin_isnan(a), __builtin_isinf(a), __builtin_isfinite(a),        \
       __builtin_isnormal(a), IS_CLASS(b, 0x155), IS_CLASS(b, 0x0cc), IS_CLASS(b, 0x2f1),          \
       IS_CLASS(-c, 0x01c))                                                                        \
  KERNEL(branch_on_##T, T, T) {                                                                    \
    if (a < b) YIELD(c);                                                                           \
    else if (!(c >= d)) YIELD(a, b + d);                                                           \
  }

FLOAT(f16)
FLOAT(f32)
FLOAT(f64)

// A constant or a scalar on the right, which the short encodings can only take on the left.
#define REVERSED(T)                                                                                \
  EACH(reversed_##T, T, T, a - OPERAND(T, GROUP_ID, 0), OPERAND(T, GROUP_ID, 1) - b,               \
       fma_##T(c, OPERAND(T, GROUP_ID, 2), d), a < OPERAND(T, GROUP_ID, 3) ? b : 2)
REVERSED(f16)
REVERSED(f32)
REVERSED(f64)

// The compiler trusts these results to be quiet, so a NaN among them yields to the other operand.
#define QUIETED(T, suffix)                                                                         \
  EACH(quieted_##T, T, T, max_##T(FLOOR(a), 1), max_##T(CEIL(b), 1),                               \
       min_##T(__builtin_elementwise_trunc(c), 1), min_##T(__builtin_elementwise_rint(d), 1),      \
       max_##T(__builtin_frexp##suffix(a, &(int){}), -1))
QUIETED(f32, f)
QUIETED(f64, )
