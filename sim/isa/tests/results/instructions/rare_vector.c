// Vector instructions and modifiers that the compiler seldom or never picks.

#include "assembly.h"

#define BYTE(word, index) ((i32)((word) >> 8 * (index) & 0xff))
#define PACK(low, high) ((u16)(low) | (u32)(u16)(high) << 16)
#define SUM_OF_BYTES(f) (f(0) + f(1) + f(2) + f(3))

#define AVERAGE(i) ((u32)(BYTE(a, i) + BYTE(b, i) + BYTE(c, i) % 2) / 2 << 8 * i)
#define DISTANCE(i) (u32) ABS(BYTE(a, i) - BYTE(b, i))
#define MASKED_DISTANCE(i) (BYTE(b, i) ? DISTANCE(i) : 0)
#define PRODUCT(i) (u32)((i8)BYTE(a, i) * (i8)BYTE(b, i))
#define MIXED_PRODUCT(i) (u32)(BYTE(a, i) * (i8)BYTE(b, i))
EACH(bytes, u32, u32, ON_GPU(__builtin_amdgcn_lerp(a, b, c), SUM_OF_BYTES(AVERAGE)),
     ON_GPU(__builtin_amdgcn_msad_u8(a, b, c), SUM_OF_BYTES(MASKED_DISTANCE) + c),
     ON_GPU(__builtin_amdgcn_sad_hi_u8(a, b, c), (SUM_OF_BYTES(DISTANCE) << 16) + c),
     BEFORE_GFX11(V("v_dot4_i32_i8 %0, %1, %2, %3", a, b, c), SUM_OF_BYTES(PRODUCT) + c),
     ON_GFX11(__builtin_amdgcn_sudot4(false, a, true, b, c, false),
              SUM_OF_BYTES(MIXED_PRODUCT) + c),
     ON_GPU((u16)V("v_sat_pk_u8_i16 %0, %1", d, 0, 0),
            MEDIAN((i16)d, 0, 255) | MEDIAN((i32)d >> 16, 0, 255) << 8))

INLINE u64 sliding_distances(u64 bytes, u32 b, u64 sums, bool is_masked) {
  u16x4 results = AS(u16x4, sums);
  for (u32 at = 0; at < 4; at++) {
    u32 a = bytes >> 8 * at;
    results[at] += is_masked ? SUM_OF_BYTES(MASKED_DISTANCE) : SUM_OF_BYTES(DISTANCE);
  }
  return AS(u64, results);
}
EACH(sliding_bytes, u64, u64,
     ON_GPU(__builtin_amdgcn_qsad_pk_u16_u8(a, b, c), sliding_distances(a, b, c, false)),
     ON_GPU(__builtin_amdgcn_mqsad_pk_u16_u8(a, b, c), sliding_distances(a, b, c, true)))

#define KEEPING(text, x, y, z) VECTOR_ASM(u32, text, d, x, y, z)
#define HIGH(word) ((i32)(word) >> 16)
#define SATURATED(x) MEDIAN(x, -32768, 32767)
EACH(halves, u32, u32,
     ON_GPU(KEEPING("v_mad_i16 %0, %1, %2, %3 op_sel:[1,0,1,1] clamp", a, b, c),
            PACK(d, SATURATED(HIGH(a) * (i16)b + HIGH(c)))),
     ON_GPU(KEEPING("v_mad_u16 %0, %1, %2, %3", a, b, c), PACK(a * b + c, d >> 16)),
     ON_CDNA(KEEPING("v_mad_legacy_i16 %0, %1, %2, %3", a, b, c), (u16)(a * b + c)),
     ON_CDNA(KEEPING("v_add_u16 %0, %1, %2", a, b, c), (u16)(a + b)),
     ON_RDNA(KEEPING("v_add_nc_u16 %0, %1, %2", a, b, c), PACK(a + b, d >> 16)),
     ON_GPU(V("v_mad_i32_i16 %0, %1, %2, %3 op_sel:[0,1,0,0]", a, b, c), (i16)a * HIGH(b) + c),
     ON_GPU(V("v_mad_u32_u16 %0, %1, %2, %3", a, b, c), (a & 0xffff) * (b & 0xffff) + c),
     ON_GPU(V("v_pk_mad_i16 %0, %1, %2, %3 op_sel:[1,0,0] op_sel_hi:[0,1,1] clamp", a, b, c),
            PACK(SATURATED(HIGH(a) * (i16)b + (i16)c), SATURATED((i16)a * HIGH(b) + HIGH(c)))))

EACH(true_halves, u32, u32, ON_GFX11((u16)V("v_and_b16 %0, %1, %2", a, b, c), (u16)(a & b)),
     ON_GFX11((u16)V("v_or_b16 %0, %1, %2", a, b, c), (u16)(a | b)),
     ON_GFX11((u16)V("v_xor_b16 %0, %1, %2", a, b, c), (u16)(a ^ b)),
     ON_GFX11(KEEPING("v_not_b16 %0, %1", a, b, c), PACK(~a, d >> 16)),
     ON_GFX11((u16)V("v_cmp_lt_u32 " VCC ", %3, %1\nv_cndmask_b16 %0, %1, %2, " VCC, a, b, c),
              (u16)(c < a ? b : a)),
     ON_GFX11(V("v_cvt_i32_i16 %0, %1", a, b, c), (u32)(i16)a),
     ON_GFX11(V("v_cvt_u32_u16 %0, %1", a, b, c), (u16)a))

#define SDWA(name, rest) KEEPING("v_" name "_b32_sdwa %0, %1, %2 " rest, a, b, c)
EACH(sub_words, u32, u32,
     BEFORE_GFX11(SDWA("xor", "dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3"),
                  (d & ~0xff00) | (u8)(a >> 24 ^ b) << 8),
     BEFORE_GFX11(SDWA("or", "dst_sel:BYTE_2 dst_unused:UNUSED_SEXT src1_sel:WORD_1"),
                  (u32)(i8)(a | b >> 16) << 16),
     BEFORE_GFX11(V("v_xor_b32_sdwa %0, sext(%1), %2 src0_sel:BYTE_1 src1_sel:BYTE_2", a, b, c),
                  (u32)((i8)(a >> 8) ^ BYTE(b, 2))))

INLINE u32 swapped(u32 x, u32 y) {
#ifdef __AMDGCN__
  __asm__ volatile(PAUSED("v_swap_b32 %0, %1") : "+v"(x), "+v"(y));
  return x - 3 * y;
#else
  return y - 3 * x;
#endif
}

#define THROUGH_ACCUMULATORS(x)                                                                    \
  ({                                                                                               \
    u32 result;                                                                                    \
    __asm__ volatile(PAUSED("v_accvgpr_write_b32 a1, %1")                                          \
                     PAUSED("v_accvgpr_mov_b32 a0, a1") "v_accvgpr_read_b32 %0, a0"                \
                     : "=v"(result) : "v"(x) : "a0", "a1");                                        \
    result;                                                                                        \
  })
// Moves v20 to v21 or v21 to v22, and yields a mix of both destinations.
#define RELATIVE_MOVE(index)                                                                       \
  ({                                                                                               \
    u32 result;                                                                                    \
    __asm__ volatile("v_mov_b32 v20, %1\nv_mov_b32 v21, %2\nv_mov_b32 v22, 0\n"                    \
                     "s_mov_b32 vcc_lo, m0\ns_mov_b32 m0, " #index "\n"                            \
                     PAUSED("v_movrelsd_b32 v21, v20") "s_mov_b32 m0, vcc_lo\n"                    \
                     "v_lshl_add_u32 %0, v22, 1, v21"                                              \
                     : "=v"(result) : "v"(a), "v"(b) : "v20", "v21", "v22", "vcc");                \
    result;                                                                                        \
  })
EACH(moves, u32, u32, swapped(a, b), ON_CDNA(THROUGH_ACCUMULATORS(c), c),
     ON_RDNA(RELATIVE_MOVE(0), a), ON_RDNA(RELATIVE_MOVE(1), 3 * b))

GROUP_KERNEL(swap_halves_of_wave, u32, u32) {
  YIELD(ON_GFX11(VECTOR_ASM(u32, "v_permlane64_b32 %0, %1", b, a, 0, 0),
                 WAVE_SIZE == 64 ? OPERAND(u32, row ^ 32, 0) : b));
}

// NaN becomes 0, and what is out of range the nearest that is not.
#define LIMITED(x, low, high) ((x) != (x) ? 0 : MEDIAN(x, low, high))
#define INTEGER(x) (i32) LIMITED(x, -0x1p31, 0x1p31 - 1)
#define SIGNED_NORMAL(x) (i16) __builtin_rint(LIMITED((f64)(x), -1, 1) * 32767)
#define UNSIGNED_NORMAL(x) (u16) __builtin_rint(LIMITED((f64)(x), 0, 1) * 65535)
#define PACK_NORMAL RENAMED("v_cvt_pknorm", "v_cvt_pk_norm")
EACH(to_integers, f32, u32,
     ON_GPU(V(RENAMED("v_cvt_flr", "v_cvt_floor") "_i32_f32 %0, %1", a, 0, 0),
            INTEGER(__builtin_floor(a))),
     ON_GPU(V(RENAMED("v_cvt_rpi", "v_cvt_nearest") "_i32_f32 %0, %1", b, 0, 0),
            INTEGER(__builtin_floor(b + 0.5))),
     ON_GPU(V(PACK_NORMAL "_i16_f32 %0, %1, %2", a, c, 0),
            PACK(SIGNED_NORMAL(a), SIGNED_NORMAL(c))),
     ON_GPU(V(PACK_NORMAL "_u16_f32 %0, %1, %2", b, d, 0),
            PACK(UNSIGNED_NORMAL(b), UNSIGNED_NORMAL(d))),
     ON_GPU(__builtin_amdgcn_cvt_pk_u8_f32(a, 2, ~0u),
            0xff00ffff | (u32)__builtin_rint(LIMITED(a, 0, 255)) << 16),
     ON_GFX11(V("v_cvt_pk_i16_f32 %0, %1, %2", a, b, 0),
              PACK((i16)LIMITED(a, -32768, 32767), (i16)LIMITED(b, -32768, 32767))),
     ON_GFX11(V("v_cvt_pk_u16_f32 %0, %1, %2", c, d, 0),
              PACK(LIMITED(c, 0, 65535), LIMITED(d, 0, 65535))))
EACH(halves_to_integers, f16, u32,
     ON_GPU((u16)V("v_cvt_norm_i16_f16 %0, %1", a, 0, 0), (u16)SIGNED_NORMAL(a)),
     ON_GPU((u16)V("v_cvt_norm_u16_f16 %0, %1", b, 0, 0), UNSIGNED_NORMAL(b)),
     ON_GPU(V(PACK_NORMAL "_i16_f16 %0, %1, %2", a, c, 0),
            PACK(SIGNED_NORMAL(a), SIGNED_NORMAL(c))),
     ON_GPU(V(PACK_NORMAL "_u16_f16 %0, %1, %2", b, d, 0),
            PACK(UNSIGNED_NORMAL(b), UNSIGNED_NORMAL(d))))

#define F32(text, old, x, y, z) VECTOR_ASM(f32, text, old, x, y, z)
#define LEGACY RENAMED("legacy", "dx9_zero")
#define HAS_ZERO(x, y) ((x) == 0 || (y) == 0)
EACH(zero_times_anything, f32, f32,
     ON_GPU(F32("v_mul_" LEGACY "_f32 %0, %1, %2", 0, a, b, c), HAS_ZERO(a, b) ? 0 : a * b),
     ON_RDNA(F32("v_fma_" LEGACY "_f32 %0, %1, %2, %3", 0, a, b, c),
             HAS_ZERO(a, b) ? c : FMA(a, b, c)),
     ON_GFX10_AND_11(F32("v_fmac_" LEGACY "_f32 %0, %1, %2", d, b, c, a),
                     HAS_ZERO(b, c) ? d : FMA(b, c, d)))

#define F16(text, old, x, y, z) VECTOR_ASM(f16, text, old, x, y, z)
// The largest f16 below 1 is the limit.
#define FRACTION(x) ((x) - __builtin_floor(x) > 0x1.ffcp-1 ? 0x1.ffcp-1 : (x) - __builtin_floor(x))
EACH(half_arithmetic, f16, f16, ON_GPU(F16("v_subrev_f16 %0, %1, %2", 0, a, b, c), b - a),
     ON_GPU(F16("v_fract_f16 %0, %1", 0, d, b, c), (f16)FRACTION(d)),
     ON_CDNA(F16("v_fma_legacy_f16 %0, %1, %2, %3", 0, a, b, c), fma_f16(a, b, c)))

// Small integers, whose products need no rounding and are never denormal.
EACH(unfused_halves, i8x4, f16,
     ON_CDNA(F16("v_mad_f16 %0, %1, %2, %3", 0, (f16)(a.x % 32), (f16)(b.x % 32), (f16)c.x) + 0,
             (f16)(a.x % 32 * (b.x % 32) + c.x)),
     ON_CDNA(F16("v_mac_f16 %0, %1, %2", d.x, (f16)(a.y % 32), (f16)(b.y % 32), 0) + 0,
             (f16)(a.y % 32 * (b.y % 32) + d.x)),
     ON_CDNA(F16("v_madmk_f16 %0, %1, 0x4500, %2", 0, (f16)a.z, (f16)b.z, 0), (f16)(a.z * 5 + b.z)),
     ON_CDNA(F16("v_madak_f16 %0, %1, %2, 0x4500", 0, (f16)(c.y % 8), (f16)d.y, 0),
             (f16)(c.y % 8 * d.y + 5)))

#define TWO_HALVES(v) ((f16x2){v.x, v.y})
#define TWO_BRAIN_FLOATS(v) BRAIN_FLOATS(v.x, v.y)
EACH(dots_and_sixteenths, i8x4, f32,
     ON_GPU(F32("v_dot2_f32_f16 %0, %1, %2, %3 neg_lo:[1,0,0]", 0, TWO_HALVES(a), TWO_HALVES(b),
                (f32)c.x),
            (f32)(a.y * b.y - a.x * b.x + c.x)),
     ON_GFX11(F32("v_dot2_f32_bf16 %0, %1, %2, %3", 0, TWO_BRAIN_FLOATS(a), TWO_BRAIN_FLOATS(b),
                  (f32)c.x),
              (f32)(a.x * b.x + a.y * b.y + c.x)),
     ON_GFX11(F16("v_dot2_f16_f16 %0, %1, %2, %3", 0, TWO_HALVES(a), ((f16x2){3, -2}), (f16)c.x),
              (f16)(a.x * 3 - a.y * 2 + c.x)),
     ON_GPU(F32("v_cvt_off_f32_i4 %0, %1", 0, AS(u32, d), 0, 0), SIGNED_BITS(d.x, 4) / 16.0f))

EACH(packed_accumulate, f16x2, f16x2,
     ON_GPU(VECTOR_ASM(f16x2, "v_pk_fmac_f16 %0, %1, %2", c, a, b, 0),
            ((f16x2){fma_f16(a.x, b.x, c.x), fma_f16(a.y, b.y, c.y)})))
