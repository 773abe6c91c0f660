// Division, roots, exponents, and the functions that hardware only approximates.

#include "arithmetic.h"

#define SQRT __builtin_elementwise_sqrt

EACH_AND_UNIFORM(divide_f32, f32, f32, a / b, c / d, 1 / a, b / 3, -c / ABS(a))
EACH_AND_UNIFORM(divide_f64, f64, f64, a / b, c / d, 1 / a, b / 3, -c / ABS(a))
EACH_AND_UNIFORM(root_f32, f32, f32, SQRT(a), SQRT(ABS(b)), SQRT(ABS(c)))
EACH_AND_UNIFORM(root_f64, f64, f64, SQRT(a), SQRT(ABS(b)), SQRT(ABS(c)))
// clang 19 multiplies by an approximate reciprocal here, and does not refine the product.
APPROXIMATE(divide_f16, f16, f16, 1, a / b, 1 / c, SQRT(ABS(d)), SQRT(a))

// C leaves the exponent of an infinity or a NaN open.
#define EXPONENTS(T, Bits, suffix, range)                                                          \
  KERNEL(exponents_##T, T, T) {                                                                    \
    int exponent;                                                                                  \
    T fraction = __builtin_frexp##suffix(a, &exponent);                                            \
    YIELD(fraction, __builtin_isfinite(a) ? exponent : 0,                                          \
          __builtin_ldexp##suffix(b, (i32)(AS(Bits, c) % (2 * range)) - range),                    \
          __builtin_ldexp##suffix(-d, (i32)AS(Bits, a)), __builtin_ldexp##suffix(c, -3));          \
  }
EXPONENTS(f32, u32, f, 300)
EXPONENTS(f64, u64, , 2200)

KERNEL(exponents_f16, f16, f16) {
  int exponent, scale = AS(u16, c) % 90 - 45;
  f16 fraction = ON_GPU(__builtin_frexpf16(a, &exponent), __builtin_frexpf(a, &exponent));
  YIELD(fraction, __builtin_isfinite(a) ? exponent : 0,
        ON_GPU(__builtin_ldexpf16(b, scale), __builtin_ldexpf(b, scale)));
}

// The f32 approximations flush denormals, so their operands and results are kept clear of them.
INLINE f32 moderate(f32 x) { return ABS(x) > 0x1p-100f && ABS(x) < 0x1p100f ? x : 1.5f; }
INLINE f64 moderate_f64(f64 x) { return ABS(x) > 0x1p-900 && ABS(x) < 0x1p900 ? x : 1.5; }
INLINE f32 within(f32 x, f32 limit) { return ABS(x) < limit ? x : 0.3f; }

#define RCP(x) ON_GPU(__builtin_amdgcn_rcpf(x), 1 / (f64)(x))
#define RSQ(x) ON_GPU(__builtin_amdgcn_rsqf(x), 1 / SQRT((f64)(x)))
#define ROOT(x) ON_GPU(__builtin_amdgcn_sqrtf(x), SQRT(x))
#define EXP2(x) ON_GPU(__builtin_amdgcn_exp2f(x), __builtin_exp2(x))
#define LOG2(x) ON_GPU(__builtin_amdgcn_logf(x), __builtin_log2(x))

APPROXIMATE(approximate_f32, f32, f32, 1, RCP(moderate(a)), RSQ(moderate(b)), ROOT(moderate(c)),
            EXP2(within(d, 120)), LOG2(moderate(a)), RSQ(ABS(moderate(d))))

INLINE f32 special(u32 choice) {
  f32 magnitude = choice & 4 ? __builtin_nanf("") : choice & 2 ? __builtin_inff() : 0;
  return choice & 1 ? -magnitude : magnitude;
}
EACH(approximate_specials, u32, f32, RCP(special(a)), RSQ(special(a)), ROOT(special(a)),
     EXP2(special(a)), LOG2(special(a)))

// These are seeds for Newton's method, documented as good to 2^29 units.
APPROXIMATE(approximate_f64, f64, f64, 1 << 29,
            ON_GPU(__builtin_amdgcn_rcp(moderate_f64(a)), 1 / moderate_f64(a)),
            ON_GPU(__builtin_amdgcn_rsq(moderate_f64(b)), 1 / SQRT(moderate_f64(b))),
            ON_GPU(__builtin_amdgcn_sqrt(moderate_f64(c)), SQRT(moderate_f64(c))))
APPROXIMATE(approximate_f16, f16, f16, 1, ON_GPU(__builtin_amdgcn_rcph(a), 1 / (f64)a),
            ON_GPU(__builtin_amdgcn_rsqh(b), 1 / SQRT((f64)b)),
            ON_GPU(__builtin_exp2f16(c), __builtin_exp2(c)),
            ON_GPU(__builtin_log2f16(d), __builtin_log2(d)))

// Angles are in turns. The error is absolute, so the results are moved away from zero.
#define TURN 6.283185307179586
APPROXIMATE(trigonometry, f32, f32, 4,
            3 + ON_GPU(__builtin_amdgcn_sinf(within(a, 8)), __builtin_sin(TURN * within(a, 8))),
            3 + ON_GPU(__builtin_amdgcn_cosf(within(b, 8)), __builtin_cos(TURN * within(b, 8))))
APPROXIMATE(trigonometry_f16, i8, f16, 1,
            3 + ON_GPU(__builtin_amdgcn_sinh((f16)a / 64), __builtin_sin(TURN * a / 64)),
            3 + ON_GPU(__builtin_amdgcn_cosh((f16)b / 64), __builtin_cos(TURN * b / 64)))

// The compiler's own expansions, which scale denormals and split the operand.
APPROXIMATE(library_f32, f32, f32, 3, __builtin_exp2f(a), __builtin_log2f(b), __builtin_expf(c),
            __builtin_logf(d))

#define FRACTION(x, below_one) MIN((x) - __builtin_elementwise_floor(x), below_one)
EACH(fraction_f32, f32, f32,
     ON_GPU(__builtin_amdgcn_fractf(moderate(a)), FRACTION(moderate(a), 0x1.fffffep-1f)))
EACH(fraction_f64, f64, f64,
     ON_GPU(__builtin_amdgcn_fract(moderate_f64(a)),
            FRACTION(moderate_f64(a), 0x1.fffffffffffffp-1)))

KERNEL(median_f32, f32, f32) {
  a = moderate(a), b = moderate(b), c = moderate(c);
  YIELD(ON_GPU(__builtin_amdgcn_fmed3f(a, b, c), MEDIAN(a, b, c)));
}
