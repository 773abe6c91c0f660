// Transposing loads, prefetches, narrowing conversions and sparse products. The compiler's builtins
// choose the fields that select bytes and indices.

#include "assembly.h"

VECTOR(i16, 8);
VECTOR(i32, 4);
VECTOR(i32, 8);

#if defined(__GFX12__) && LANES == 32
#define ON_NARROW_GFX12 ON_GPU
#else
#define ON_NARROW_GFX12 LACKING
#endif

// Each lane names its own row, and gets the element at its place among 8 from each of 8 rows.
#define TRANSPOSED(suffix, T) __builtin_amdgcn_global_load_tr_##suffix((GLOBAL T *)&in[row])
#define COLUMN(T, from_row) ((GLOBAL const T *)&in[from_row])[row % 8]
#define OF_HALVES(i)                                                                               \
  ON_NARROW_GFX12((u16)TRANSPOSED(b128_v8i16, i16x8)[i], COLUMN(u16, row / 8 * 8 + i))
#define OF_BYTES(i)                                                                                \
  ON_NARROW_GFX12((u8)(AS(u64, TRANSPOSED(b64_v2i32, i32x2)) >> 8 * i),                            \
                  COLUMN(u8, (row & ~15) + (row & 8) / 2 + (i & 4) * 2 + (i & 3)))
#define EIGHT(of) of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)
GROUP_KERNEL(transposed_halves, u64, u16) { YIELD(EIGHT(OF_HALVES)); }
GROUP_KERNEL(transposed_bytes, u64, u8) { YIELD(EIGHT(OF_BYTES)); }

// None faults, whatever its address.
#define HARMLESS(text) S64(text "\ns_mov_b64 %0, %1", a, (u32)b)
UNIFORM(prefetches, u64, u64, ON_GFX12(HARMLESS("s_prefetch_data %1, 0, %2, 1"), a),
        ON_GFX12(HARMLESS("s_prefetch_inst %1, 0, %2, 1"), a),
        ON_GFX12(HARMLESS("s_prefetch_data_pc_rel 64, %2, 1"), a),
        ON_GPU(HARMLESS("s_icache_inv"), a))

// From 1 to 16 with either sign, where gfx942's formats and the others have the same values.
#define MODERATE AS(f32, (a & 0x81ffffff) + 0x3f800000)
#define CARRIED(lost) AS(f32, (AS(u32, MODERATE) + (b >> (32 - lost))) >> lost << lost)
#define THERE_AND_BACK(format, byte)                                                               \
  __builtin_amdgcn_cvt_f32_##format(__builtin_amdgcn_cvt_sr_##format##_f32(MODERATE, b, c, byte),  \
                                    byte)
#ifdef __GFX12__
#define WITH_FP8 ON_GPU
#else
#define WITH_FP8 ON_GFX942
#endif
EACH(stochastic, u32, f32, WITH_FP8(THERE_AND_BACK(fp8, 0), CARRIED(20)),
     WITH_FP8(THERE_AND_BACK(fp8, 1), CARRIED(20)), WITH_FP8(THERE_AND_BACK(bf8, 2), CARRIED(21)),
     WITH_FP8(THERE_AND_BACK(bf8, 3), CARRIED(21)))

// The `fp4` of so many eighths. Its values are 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and ties go to even.
INLINE u32 fp4(i8 eighths) {
  i32 x = ABS((i32)eighths);
  return (eighths < 0) * 8 + (x > 2) + (x >= 6) + (x > 10) + (x >= 14) + (x > 20) + (x >= 28) +
         (x > 40);
}
#define WITH_NIBBLES(byte) ((c & ~(0xffu << 8 * byte)) | (fp4(a) | fp4(b) << 4) << 8 * byte)
#define TO_FP4(from, byte, ...)                                                                    \
  ON_GFX950(__builtin_amdgcn_cvt_scalef32_pk_fp4_##from(c, __VA_ARGS__, 8, byte),                  \
            WITH_NIBBLES(byte))
#define PAIR(T) ((T __attribute__((ext_vector_type(2)))){(i8)a, (i8)b})
EACH(to_fp4, u32, u32, TO_FP4(f32, 0, (i8)a, (i8)b), TO_FP4(f32, 1, (i8)a, (i8)b),
     TO_FP4(f16, 2, PAIR(f16)), TO_FP4(bf16, 3, PAIR(__bf16)))

// Two groups of a sparse row of bytes, with zeros in the places that it lacks.
INLINE u64 expanded(u32 bytes, u32 indices) {
  u64 dense = 0;
  for (u32 i = 0; i < 4; i++)
    dense |= (u64)(u8)(bytes >> 8 * i) << (i / 2 * 32 + (indices >> 2 * i & 3) * 8);
  return dense;
}

#if defined(__GFX12__) && LANES == 32
#define SUMS i32x8
#define SPARSE(a, b, sums, indices)                                                                \
  __builtin_amdgcn_swmmac_i32_16x16x32_iu8_w32(true, a, true, b, sums, indices >> 16, false)
#define DENSE(a, b, sums)                                                                          \
  __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, AS(i32x2, a), true, AS(i32x2, b), sums,   \
                                                   false)
#elif defined(__gfx942__) || defined(__gfx950__)
#define SUMS i32x4
#define SPARSE(a, b, sums, indices)                                                                \
  __builtin_amdgcn_smfmac_i32_16x16x64_i8(a, b, sums, indices, 0, 1)
#define DENSE(a, b, sums) __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, sums, 0, 0, 0)
#endif

// A sparse product equals two dense ones of the same elements.
GROUP_KERNEL(sparse_product, u64, i32) {
  i32 differences = 0;
#ifdef SPARSE
  u32 indices = (d & 0x55555555) | 0x88888888;
  SUMS start = (i32)(d >> 32);
  SUMS sparse = SPARSE(AS(i32x2, a), AS(i32x4, b | (u128)c << 64), start, indices);
  SUMS first = DENSE(expanded(a, indices >> 16), b, start);
  differences = __builtin_reduce_or(sparse ^ DENSE(expanded(a >> 32, indices >> 24), c, first));
#endif
  YIELD(differences);
}
