// Atomics that the compiler seldom or never picks, and buffers with a range check.

#include "assembly.h"

[[maybe_unused]] SHARED u64 slots[GROUP_SIZE];

// Each runs `text` on a cell that holds `a`, whose address is %1, and yields the cell's new value.
#define IN_GROUP(T, text, x, y)                                                                    \
  ({                                                                                               \
    auto cell = (volatile __attribute__((address_space(3))) T *)&slots[LOCAL_ID];                  \
    *cell = a;                                                                                     \
    VECTOR_ASM(T, text "\ns_waitcnt lgkmcnt(0)", a, cell, x, y);                                   \
    *cell;                                                                                         \
  })
#define IN_GLOBAL(T, text, x)                                                                      \
  ({                                                                                               \
    auto cell = (volatile GLOBAL T *)&out[ITEM].word[RESULTS - 1];                                 \
    T unwritten = *cell;                                                                           \
    *cell = a;                                                                                     \
    VECTOR_ASM(T, text " %1, %2, off\ns_waitcnt 0", a, cell, x, 0);                                \
    T changed = *cell;                                                                             \
    *cell = unwritten;                                                                             \
    changed;                                                                                       \
  })

// Tries the form that returns the old value, and the one that does not.
#define GROUP_ATOMIC(where, T, name, suffix, operands, x, y, meaning)                              \
  where(IN_GROUP(T, "ds_" name "_" suffix " %1, " operands, x, y), meaning),                       \
      where(IN_GROUP(T, "ds_" name "_rtn_" suffix " %0, %1, " operands, x, y), meaning)
// gfx11 takes the new value first.
#define COMPARE_AND_STORE(where, T, suffix)                                                        \
  GROUP_ATOMIC(where, T, RENAMED("cmpst", "cmpstore"), suffix, RENAMED("%2, %3", "%3, %2"), b, c,  \
               a == b ? c : a)

#define INCREMENTED (a >= b ? 0 : a + 1)
#define DECREMENTED (a == 0 || a > b ? b : a - 1)

#define WIDTH(bits, x2)                                                                            \
  EACH(group_counters_##bits, u##bits, u##bits,                                                    \
       GROUP_ATOMIC(ON_GPU, u##bits, "inc", "u" #bits, "%2", b, c, INCREMENTED),                   \
       GROUP_ATOMIC(ON_GPU, u##bits, "dec", "u" #bits, "%2", b, c, DECREMENTED),                   \
       GROUP_ATOMIC(ON_GPU, u##bits, "rsub", "u" #bits, "%2", b, c, b - a))                        \
  EACH(group_replace_##bits, u##bits, u##bits, COMPARE_AND_STORE(ON_GPU, u##bits, "b" #bits),      \
       GROUP_ATOMIC(ON_GPU, u##bits, "mskor", "b" #bits, "%2, %3", b, c, (a & ~b) | c))            \
  EACH(group_replace_float_##bits, f##bits, f##bits,                                                \
       COMPARE_AND_STORE(BEFORE_GFX12, f##bits, "f" #bits))                                        \
  EACH(global_counters_##bits, u##bits, u##bits,                                                   \
       ON_GPU(IN_GLOBAL(u##bits, "global_atomic_inc" RENAMED(x2, "_u" #bits), b), INCREMENTED),    \
       ON_GPU(IN_GLOBAL(u##bits, "global_atomic_dec" RENAMED(x2, "_u" #bits), b), DECREMENTED))
WIDTH(32, "")
WIDTH(64, "_x2")

EACH(global_replace_float, f32, f32,
     ON_GFX10_AND_11(IN_GLOBAL(f32, RENAMED("global_atomic_fcmpswap", "global_atomic_cmpswap_f32"),
                               ((f32x2){c, b})),
                     a == b ? c : a))
EACH(add_halves, f16x2, f16x2, ON_CDNA(IN_GLOBAL(f16x2, "global_atomic_pk_add_f16", b), a + b),
     GROUP_ATOMIC(ON_GFX942, f16x2, "pk_add", "f16", "%2", c, d, a + c))

#define SUBTRACTED_OR(otherwise) (a >= b ? a - b : otherwise)
EACH(conditional_subtraction, u32, u32,
     GROUP_ATOMIC(ON_GFX12, u32, "cond_sub", "u32", "%2", b, c, SUBTRACTED_OR(a)),
     GROUP_ATOMIC(ON_GFX12, u32, "sub_clamp", "u32", "%2", b, c, SUBTRACTED_OR(0)),
     ON_GFX12(IN_GLOBAL(u32, "global_atomic_cond_sub_u32", b), SUBTRACTED_OR(a)))

// Small integers, whose sums are exact.
KERNEL(add_brain_floats, i8, u32) {
  [[maybe_unused]] u32 start = BRAIN_FLOATS(a, b), addend = BRAIN_FLOATS(c, d);
  [[maybe_unused]] u32 sum = BRAIN_FLOATS(a + c, b + d);
  {
    [[maybe_unused]] u32 a = start;
    YIELD(ON_GFX942(IN_GLOBAL(u32, "global_atomic_pk_add_bf16", addend), sum),
          GROUP_ATOMIC(ON_GFX942, u32, "pk_add", "bf16", "%2", addend, 0, sum));
  }
}

// The last word of a descriptor for 32-bit data. RDNA is told whether to check offsets or indices.
#ifdef __GFX9__
enum { RAW = 0x00020000, STRUCTURED = RAW };
#else
enum { RAW = 0x31014000, STRUCTURED = 0x11014000 };
#endif
#ifdef __GFX12__
#define NO_OFFSET "null"
#else
#define NO_OFFSET "0"
#endif
#define BUFFER(base, size)                                                                         \
  ((u32x4){IN_SCALAR((u32)(u64)(base)), IN_SCALAR((u32)((u64)(base) >> 32)), size, RAW})
#define FROM_BUFFER(T, text, file, offset)                                                         \
  ({                                                                                               \
    T result;                                                                                      \
    __asm__ volatile(PAUSED(text) "\ns_waitcnt 0"                                                  \
                     : "=&" file(result)                                                           \
                     : file(offset), "s"(BUFFER(in, 160))                                          \
                     : "memory");                                                                  \
    result;                                                                                        \
  })
#define INPUT_WORD(index) ((index) < 160 / 4 ? ((GLOBAL const u32 *)in)[index] : 0)

EACH(buffer_range, u32, u32,
     ON_GPU(FROM_BUFFER(u32, "buffer_load_dword %0, %1, %2, " NO_OFFSET " offen offset:8", "v",
                        a % 64 * 4),
            INPUT_WORD(a % 64 + 2)))

// Each word of a wide load is checked by itself, and the scalar offset counts.
#define FOUR_WORDS                                                                                 \
  FROM_BUFFER(u32x4, "s_mov_b32 m0, 16\nbuffer_load_dwordx4 %0, %1, %2, m0 offen", "v", a % 64 * 4)
EACH(buffer_end, u32, u32, ON_GPU(FOUR_WORDS.x, INPUT_WORD(a % 64 + 4)),
     ON_GPU(FOUR_WORDS.w, INPUT_WORD(a % 64 + 7)))

#define SCALAR_BUFFER(T, suffix)                                                                   \
  FROM_BUFFER(T, "s_buffer_load_dword" suffix " %0, %2, %1", "s", IN_SCALAR(a % 64 * 4))
UNIFORM(scalar_buffer_range, u32, u32, ON_GPU(SCALAR_BUFFER(u32, ""), INPUT_WORD(a % 64)),
        ON_GPU(SCALAR_BUFFER(u32x2, "x2").y, INPUT_WORD(a % 64 + 1)),
        ON_GPU(SCALAR_BUFFER(u32x4, "x4").w, INPUT_WORD(a % 64 + 3)),
        ON_GPU(SCALAR_BUFFER(u32x8, "x8").s7, INPUT_WORD(a % 64 + 7)),
        ON_GPU(SCALAR_BUFFER(u32x16, "x16").sf, INPUT_WORD(a % 64 + 15)))

// Runs `text` with `data` in %0, on a buffer whose records are the work-items' rows of results. The
// last word of the row starts as `a`, and is a result itself.
#define ROWS (BUFFER(out, ITEMS) ^ (u32x4){0, sizeof(Results) << 16, 0, RAW ^ STRUCTURED})
#define IN_ROW(T, text, flags, data)                                                               \
  ({                                                                                               \
    T value = data;                                                                                \
    __asm__ volatile(PAUSED(text " %0, %1, %2, " NO_OFFSET " idxen offset:56" flags) "s_waitcnt 0" \
                     : "+v"(value)                                                                 \
                     : "v"(ITEM), "s"(ROWS)                                                        \
                     : "memory");                                                                  \
    value;                                                                                         \
  })
#define LAST_WORD out[row].word[RESULTS - 1]
#define ON_LAST_WORD(name, where, instruction, returned, stored)                                   \
  KERNEL(name, u64, u64) {                                                                         \
    LAST_WORD = a;                                                                                 \
    YIELD(where(instruction, (LAST_WORD = (stored), returned)));                                   \
  }

#if defined(__gfx942__) || defined(__gfx950__)
#define RETURNS " sc0"
#elif defined(__GFX12__)
#define RETURNS " th:TH_ATOMIC_RETURN"
#else
#define RETURNS " glc"
#endif

#define WITH_LOW_WORD(word) (a >> 32 << 32 | (u32)(word))
ON_LAST_WORD(buffer_store, ON_GPU, IN_ROW(u64, "buffer_store_dwordx2", "", b), b, b)
ON_LAST_WORD(buffer_load, ON_GPU, IN_ROW(u64, "buffer_load_dwordx2", "", b), a, a)
ON_LAST_WORD(buffer_add, ON_GPU, IN_ROW(u64, "buffer_atomic_add_x2", RETURNS, b), a, a + b)
ON_LAST_WORD(buffer_silent_xor, ON_GPU, IN_ROW(u64, "buffer_atomic_xor_x2", "", b), b, a ^ b)
ON_LAST_WORD(buffer_replace, ON_GPU,
             IN_ROW(u64, "buffer_atomic_cmpswap", RETURNS, b << 32 | (u32)c), b << 32 | (u32)a,
             WITH_LOW_WORD((u32)a == (u32)b ? c : a))
ON_LAST_WORD(buffer_clamped_subtract, ON_RDNA, IN_ROW(u32, "buffer_atomic_csub", RETURNS, b),
             (u32)a, WITH_LOW_WORD((u32)a < (u32)b ? 0 : a - b))

// A load into the high half of a register clears the low half on CDNA, and keeps it on RDNA.
#define INTO_HIGH_HALF                                                                             \
  VECTOR_ASM(u32, "global_load_" RENAMED("short_d16_hi", "d16_hi_b16") " %0, %1, off\ns_waitcnt 0", \
             b, &in[ITEM].word[0], 0, 0)
EACH(high_half, u32, u32,
     ON_CDNA(INTO_HIGH_HALF, a << 16), ON_RDNA(INTO_HIGH_HALF, a << 16 | (b & 0xffff)))

// A wave's loads into group memory land side by side, and a narrow one fills its word.
#define THROUGH_GROUP(type)                                                                        \
  ({                                                                                               \
    auto words = (volatile __attribute__((address_space(3))) u32 *)slots;                          \
    V(PAUSED("v_readfirstlane_b32 vcc_lo, %1") PAUSED("s_mov_b32 m0, vcc_lo")                      \
      "global_load_lds_" type " %2, off\ns_waitcnt 0", &words[LOCAL_ID & ~63], &in[ITEM], 0);      \
    words[LOCAL_ID];                                                                               \
  })
EACH(into_group, u32, u32, ON_GFX942(THROUGH_GROUP("dword"), a),
     ON_GFX942(THROUGH_GROUP("sbyte"), (i8)a))
