// What gfx950, gfx1151 and gfx1201 add, and the kernels do not show. Given plain C, their compilers
// pick the instructions that the comments name.

#include "assembly.h"

// The scalar unit's floats.
#define SCALAR_FLOAT(T)                                                                            \
  UNIFORM(round_##T, T, T, __builtin_elementwise_floor(a), __builtin_elementwise_ceil(a),          \
          __builtin_elementwise_trunc(a), __builtin_elementwise_rint(a), min_##T(a, b),            \
          max_##T(a, b), fma_##T(a, 3.25, b), fma_##T(c, d, 100.5))                                \
  UNIFORM(unordered_##T, T, u32, !(a < b), !(a <= b), a != b, !(a > b), !(a >= b),                 \
          !__builtin_islessgreater(a, b), __builtin_isunordered(a, b))
SCALAR_FLOAT(f16)
SCALAR_FLOAT(f32)
UNIFORM(to_floats, i32, f32, (f32)a, (f32)(u32)b, (f32)AS(f16x2, c).x, (f32)AS(f16x2, c).y,
        (f32)(f16)AS(f32, d))
UNIFORM(to_integers, f32, u32, ABS(a) < 0x1p31 ? (i32)a : 0, b >= 0 && b < 0x1p32 ? (u32)b : 0)

// v_s_sqrt_f32 and its like, on numbers whose results are exact.
#define PSEUDO(name, x) AS(f32, S32("v_s_" name, AS(u32, (f32)(x)), 0))
UNIFORM(pseudo_scalar, u8, f32, ON_GFX12(PSEUDO("sqrt_f32 %0, -%1", -(f32)(a * a)), a),
        ON_GFX12(PSEUDO("exp_f32 %0, %1", b % 16), 1 << b % 16),
        ON_GFX12(PSEUDO("log_f32 %0, %1", 1 << b % 16), b % 16),
        ON_GFX12(PSEUDO("rcp_f32 %0, %1", 1 << c % 16), 1.0f / (1 << c % 16)),
        ON_GFX12(PSEUDO("rsq_f32 %0, %1", 1 << d % 8 * 2), 1.0f / (1 << d % 8)))

// s_load_i8 and its like, at every alignment.
#define ELEMENT(T, index) ((CONSTANT const T *)in)[(index) % 64]
UNIFORM(narrow_loads, u32, u32, ELEMENT(i8, a), ELEMENT(u8, b), ELEMENT(i16, c), ELEMENT(u16, d))

#define OR_NAN(extreme, x, y) ((x) != (x) || (y) != (y) ? (x) + (y) : extreme(x, y))
#define LEAST(x, y) OR_NAN(LESSER, x, y)
#define MOST(x, y) OR_NAN(GREATER, x, y)
#define OF_TWO(T, name) VECTOR_ASM(T, "v_" name "_" #T " %0, %1, %2", 0, a, b, c)
#define OF_THREE(T, name) VECTOR_ASM(T, "v_" name "_" #T " %0, %1, %2, %3", 0, a, b, c)
#define KEEPING_NAN(T)                                                                             \
  KERNEL(keeping_nan_##T, T, T) {                                                                  \
    [[maybe_unused]] T least = LEAST(a, b), most = MOST(a, b);                                     \
    YIELD(ON_GFX12(OF_TWO(T, "minimum"), least), ON_GFX12(OF_TWO(T, "maximum"), most),             \
          ON_GFX12(OF_THREE(T, "minimum3"), LEAST(least, c)),                                      \
          ON_GFX12(OF_THREE(T, "maximum3"), MOST(most, c)),                                        \
          ON_GFX12(OF_THREE(T, "minimummaximum"), MOST(least, c)),                                 \
          ON_GFX12(OF_THREE(T, "maximumminimum"), LEAST(most, c)));                                \
  }
KEEPING_NAN(f16)
KEEPING_NAN(f32)

// v_bitop3, v_ashr_pk and v_cvt_pk_f16_f32.
#define BYTES(low, high)                                                                           \
  (u16)((u8)MEDIAN(a >> (c & 31), low, high) | (u8)MEDIAN(b >> (c & 31), low, high) << 8)
EACH(truth_tables, u32, u32, (a & ~b) | (b & c), (a ^ b) & ~c, ~(a | d) ^ c,
     ON_GFX950(V("v_bitop3_b32 %0, %1, %2, %3 bitop3:0xca", a, b, c), (a & b) | (~a & c)))
EACH(saturated_bytes, i32, u16,
     ON_GFX950(V("v_ashr_pk_i8_i32 %0, %1, %2, %3", a, b, c), BYTES(-128, 127)),
     ON_GFX950(V("v_ashr_pk_u8_i32 %0, %1, %2, %3", a, b, c), BYTES(0, 255)))
EACH(two_halves, f32, f16x2, __builtin_convertvector(((f32x2){a, b}), f16x2))

// Integers of 16 bits, rounded to the nearest even bf16.
#define BRAIN_FLOAT(x) ((AS(u32, (f32)x) + 0x7fff + (AS(u32, (f32)x) >> 16 & 1)) >> 16)
EACH(two_brain_floats, i16, u32,
     ON_GFX950(V("v_cvt_pk_bf16_f32 %0, %1, %2", (f32)a, (f32)b, 0),
               BRAIN_FLOAT(a) | BRAIN_FLOAT(b) << 16))
