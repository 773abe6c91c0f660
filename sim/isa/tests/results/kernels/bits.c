// Bit counts, rotates, fields and byte shuffles.

#include "arithmetic.h"

// On 8 and 16 bits clang 19 miscompiles a count that is undefined for zero: it counts from bit 31.
#define IF_ZERO(bits) (bits < 32 ? bits : -1)

#define COUNTS(bits)                                                                               \
  EACH_AND_UNIFORM(count_##bits, u##bits, u##bits, __builtin_popcountg(a),                         \
                   __builtin_clzg(a, bits), __builtin_ctzg(b, bits),                               \
                   __builtin_clzg(c, IF_ZERO(bits)), __builtin_popcountg((u##bits)~c) + d,         \
                   __builtin_bitreverse##bits(d),                                                  \
                   __builtin_rotateleft##bits(a, b), __builtin_rotateright##bits(c, d))
COUNTS(8)
COUNTS(16)
COUNTS(32)
COUNTS(64)

EACH_AND_UNIFORM(leading_signs, i32, i32, __builtin_clrsb(a), __builtin_ffs(b),
                 __builtin_parity(c))
EACH_AND_UNIFORM(swap_bytes, u64, u64, __builtin_bswap16(a), __builtin_bswap32(b),
                 __builtin_bswap64(c))
EACH_AND_UNIFORM(extend, u64, i64, (i8)a, (i16)b, (i32)c, (u8)d, (u16)a, (i8)(b >> 8),
                 (i64)(c << 23) >> 23, (i64)(d << 63) >> 63)
EACH_AND_UNIFORM(fields, u32, u32, a >> 7 & 0x1ff, SIGNED_BITS(b >> 3, 11), (i8)c, (i16)d,
                 a >> (b & 31) & ((1u << (c & 31)) - 1), ((1u << (c & 15)) - 1) << (d & 15),
                 (a & ~0xff0u) | (b & 0xff0), SIGNED_BITS(d, 1))
EACH_AND_UNIFORM(fields_64, u64, u64, a >> 27 & 0xfffff, b >> (c & 63) & 1, d | 1ul << (a & 63),
                 c & ~(1ul << (b & 63)), (1ul << (d & 63)) - 1, a & 1ul << 40 ? b : c)
EACH_AND_UNIFORM(single_bits, u32, u32, a | 1u << 20, b & ~(1u << 27), c & 1u << 9 ? a : b,
                 d & 1 ? 5 : c, a ^ 1u << (b & 31), d >> (c & 31) & 1 ? a : 9)
EACH_AND_UNIFORM(pack_halves, u32, u32, (a & 0xffff) | b << 16, c >> 16 | (d & 0xffff0000),
                 (b & 0xffff) | (c & 0xffff0000), a >> 16 | d << 16)
EACH(pick_bytes, u32, u32, (a >> 8 & 0xff) + (b >> 16 & 0xff), (c >> 24) * (d & 0xff),
     (a >> 16) - (i8)(c >> 8), (b & 0xffff) ^ (d >> 16), (a & 0xff00ff00) | (b >> 8 & 0xff00ff),
     (u8)(c >> 8) == (u8)d, MAX((i16)a, (i16)(d >> 16)), ((b + c) & 0xff) << 8)
EACH_AND_UNIFORM(funnel, u32, u32, ((u64)a << 32 | b) >> (c & 31), c << 9 | d >> 23)

typedef struct {
  u32 low : 5;
  i32 middle : 13;
  u32 flag : 1;
  i32 high : 13;
} Fields;

KERNEL(bit_field_struct, u32, u32) {
  Fields fields = AS(Fields, a);
  fields.middle = fields.high / 2 + fields.low;
  fields.flag ^= b;
  YIELD(AS(u32, fields), fields.middle, fields.high);
}

INLINE u32 byte(u64 word, u32 index) { return word >> 8 * index & 0xff; }

// Selectors up to 7 pick a byte, up to 11 spread the sign of a half, and 12 gives zero.
INLINE u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  u64 bytes = (u64)high << 32 | low;
  u32 result = 0;
  for (u32 i = 0; i < 4; i++) {
    u32 selector = byte(selectors, i), picked = selector == 12 ? 0 : 0xff;
    if (selector < 8) picked = byte(bytes, selector);
    else if (selector < 12) picked = byte(bytes, 2 * (selector - 8) + 1) & 0x80 ? 0xff : 0;
    result |= picked << 8 * i;
  }
  return result;
}

INLINE u32 byte_distance(u32 a, u32 b) {
  u32 sum = 0;
  for (u32 i = 0; i < 4; i++) sum += ABS((i32)byte(a, i) - (i32)byte(b, i));
  return sum;
}

#define PERMUTE(...) ON_GPU(__builtin_amdgcn_perm(__VA_ARGS__), permute_bytes(__VA_ARGS__))
EACH(permute, u32, u32, PERMUTE(a, b, c & 0x0f0f0f0f), PERMUTE(a, b, d), PERMUTE(c, d, 0x0c050107))
EACH(align, u32, u32, ON_GPU(__builtin_amdgcn_alignbit(a, b, c), ((u64)a << 32 | b) >> (c & 31)),
     ON_GPU(__builtin_amdgcn_alignbyte(a, b, d & 3), ((u64)a << 32 | b) >> 8 * (d & 3)))
EACH(distances, u32, u32, ON_GPU(__builtin_amdgcn_sad_u8(a, b, c), byte_distance(a, b) + c),
     ON_GPU(__builtin_amdgcn_sad_u16(a, b, d),
            ABS((u16)a - (u16)b) + ABS((i32)(a >> 16) - (i32)(b >> 16)) + d))
EACH_AND_UNIFORM(extract, u32, u32,
                 ON_GPU(__builtin_amdgcn_ubfe(a, b & 15, c & 15),
                        a >> (b & 15) & ((1 << (c & 15)) - 1)),
                 ON_GPU(__builtin_amdgcn_sbfe(a, b & 15, (d & 15) + 1),
                        SIGNED_BITS(a >> (b & 15), (d & 15) + 1)))
