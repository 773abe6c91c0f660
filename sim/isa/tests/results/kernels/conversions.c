// Conversions between every integer and every float.

#include "arithmetic.h"

// C defines the conversion only for values that fit.
#define SIGNED(T, x, limit) (ABS(x) < (limit) ? (T)(x) : 1)
#define UNSIGNED(T, x, limit) ((x) > -1 && (x) < (limit) ? (T)(x) : 1)

#define TO_INTEGERS(T, Limit)                                                                      \
  EACH_AND_UNIFORM(T##_to_signed, T, i64, SIGNED(i8, a, 128), SIGNED(i16, b, 32768),               \
                   SIGNED(i32, c, (Limit)0x1p31), SIGNED(i64, d, (Limit)0x1p63))                   \
  EACH_AND_UNIFORM(T##_to_unsigned, T, u64, UNSIGNED(u8, a, 256), UNSIGNED(u16, b, (Limit)65536),  \
                   UNSIGNED(u32, c, (Limit)0x1p32), UNSIGNED(u64, d, (Limit)0x1p64))
TO_INTEGERS(f16, f32)
TO_INTEGERS(f32, f32)
TO_INTEGERS(f64, f64)

#define FROM_INTEGERS(T)                                                                           \
  EACH(narrow_to_##T, u16, T, (i8)a, (u8)b, (i16)c, d, a < b, -(c < d))                            \
  EACH_AND_UNIFORM(words_to_##T, u32, T, a, (i32)b, c & 0xff, c >> 8 & 0xff, c >> 16 & 0xff,       \
                   c >> 24, (i16)(d >> 16))                                                        \
  EACH_AND_UNIFORM(long_to_##T, u64, T, a, (i64)b)
FROM_INTEGERS(f16)
FROM_INTEGERS(f32)
FROM_INTEGERS(f64)

#define BETWEEN(From, To) EACH_AND_UNIFORM(From##_to_##To, From, To, a, -b, ABS(c), -ABS(d))
BETWEEN(f16, f32)
BETWEEN(f16, f64)
BETWEEN(f32, f16)
BETWEEN(f32, f64)
BETWEEN(f64, f16)
BETWEEN(f64, f32)

EACH(round_to_i32, f32, i32, SIGNED(i32, __builtin_floorf(a), 0x1p30f),
     SIGNED(i32, __builtin_rintf(b), 0x1p30f), SIGNED(i32, __builtin_ceilf(-c), 0x1p30f))
EACH(mixed_precision, f16, f32, FMA((f32)a, (f32)b, (f32)c), FMA(-(f32)a, 1.5f, ABS((f32)d)),
     (f32)c + (f32)d)

// Small integers, so that it does not matter whether the sum is rounded to f32 first.
KERNEL(mixed_to_halves, i8x4, f16x2) {
  f16x2 left = {a.x, a.y};
  volatile f16x2 hidden = left;
  left = hidden;
  YIELD(((f16x2){FMA((f32)left.x, (f32)b.x, 0.5f), FMA((f32)left.y, (f32)b.y, 1.5f)}));
}

INLINE f16 toward_zero(f32 x) {
  f16 nearest = x;
  return ABS((f32)nearest) > ABS(x) ? AS(f16, (u16)(AS(u16, nearest) - 1)) : nearest;
}

EACH(pack_toward_zero, f32, f16x2,
     ON_GPU(AS(f16x2, __builtin_amdgcn_cvt_pkrtz(a, b)), ((f16x2){toward_zero(a), toward_zero(b)})))
EACH(pack_unsigned, u32, u16x2,
     ON_GPU(__builtin_amdgcn_cvt_pk_u16(a, b), ((u16x2){MIN(a, 0xffff), MIN(b, 0xffff)})))
EACH(pack_signed, i32, i16x2,
     ON_GPU(__builtin_amdgcn_cvt_pk_i16(a, b),
            ((i16x2){MEDIAN(a, -32768, 32767), MEDIAN(b, -32768, 32767)})))
