// Calls, the stack, private arrays and spills.

#include "kernel.h"

CALLED u32 mix(u32 a, u32 b) { return a * 31 + (b >> 3); }
CALLED u32 difference(u32 a, u32 b) { return a - b; }
CALLED u32 mix_twice(u32 a, u32 b) { return mix(mix(a, b), a) + b; }
CALLED u32 tail_call(u32 a, u32 b) { return mix(b, ~a); }
CALLED f64 of_every_type(i8 a, u16 b, f16 c, f32 d, f64 e, bool f) { return f ? a + b : c + d + e; }
CALLED u32 position(void) { return ITEM; }

EACH_AND_UNIFORM(direct_calls, u32, u32, mix(a, b), mix_twice(c, d), tail_call(a, d))
EACH(divergent_calls, u32, u32, a & 1 ? mix(a, b) : b & 1 ? mix_twice(c, d) : d)
EACH(argument_types, u32, f64, of_every_type(a, b, (i8)c, d, a, b & 1))
EACH(ids_in_a_callee, u32, u32, position())

CALLED u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
CALLED u32 pong(u32 depth, u32 value);
CALLED u32 ping(u32 depth, u32 value) { return depth ? pong(depth - 1, value * 3) ^ value : value; }
CALLED u32 pong(u32 depth, u32 value) { return depth ? ping(depth - 1, value + 7) - depth : 1; }
CALLED u32 through_frames(u32 depth, u32 *outer) {
  u32 own[3] = {outer[0] + 1, outer[1] ^ depth, outer[2] * 3};
  if (depth) outer[depth % 3] += through_frames(depth - 1, own);
  return own[0] + own[1] + own[2];
}

EACH(recursion, u32, u32, fibonacci(a % 7), ping(b % 8, c))
EACH(recursion_with_frames, u32, u32, through_frames(a % 5, (u32[]){b, c, d}))

typedef u32 (*Operation)(u32, u32);
static const Operation operations[] = {mix, difference, mix_twice, tail_call};
CALLED u32 apply(Operation operation, u32 a, u32 b) { return operation(a, b) + 1; }

EACH_AND_UNIFORM(function_table, u32, u32, operations[a % 4](b, c))
EACH(function_argument, u32, u32, apply(a & 1 ? mix : difference, c, d))

typedef struct { u8 tag; i16 small; f32 real; } Small;
typedef struct { u64 words[19]; u8 last; } Large;

CALLED Small changed(Small value) { return (Small){value.tag + 1, value.small / 2, -value.real}; }
CALLED Large filled(u64 seed) {
  Large large = {.last = seed};
  for (u32 i = 0; i < 19; i++) large.words[i] = seed = seed * 5 + i;
  return large;
}
CALLED u64 spoilt(Large copy, u32 index) {
  copy.words[index % 19] = copy.last;
  return copy.words[3] + copy.words[index / 19 % 19];
}

KERNEL(small_struct, u32, u32) {
  Small value = changed((Small){a, b, (i16)c});
  YIELD(value.tag, value.small, AS(u32, value.real));
}

KERNEL(large_struct, u64, u64) {
  Large large = filled(a);
  YIELD(spoilt(large, b), large.words[b % 19], large.last);
}

// More arguments than there are registers for them.
CALLED u32 on_the_stack(u32x16 a, u32x16 b, u32x4 c, u8 d, i16 e) {
  return a.s3 + b.sf * c.w + d - e;
}
EACH(stack_arguments, u32, u32, on_the_stack(a, b, c, d, d >> 8))

CALLED u32 over_aligned(u32 a, u32 b) {
  alignas(64) volatile u32 words[4] = {a, b, a ^ b, 7};
  return words[a % 4] + (u64)words % 64;
}
EACH(realigned_stack, u32, u32, over_aligned(a, b))

#define PRIVATE_ARRAY(HEAD, name, T, length)                                                       \
  HEAD(name, u64, u64) {                                                                           \
    T array[length];                                                                               \
    for (u32 i = 0; i < length; i++) array[i] = a + i * b;                                         \
    array[(u32)c % length] = d;                                                                    \
    YIELD(array[(u32)d % length], array[(u32)b % length], array[1]);                               \
  }
PRIVATE_ARRAY(KERNEL, private_i8, i8, 37)
PRIVATE_ARRAY(KERNEL, private_u8, u8, 8)
PRIVATE_ARRAY(KERNEL, private_i16, i16, 35)
PRIVATE_ARRAY(KERNEL, private_u32, u32, 70)
PRIVATE_ARRAY(KERNEL, private_u64, u64, 21)
PRIVATE_ARRAY(UNIFORM_KERNEL, private_u32_uniform, u32, 70)

// Offsets too large for an instruction's own field.
KERNEL(large_frame, u32, u32) {
  volatile u32 array[2500];
  array[2499] = a, array[1100] = b, array[c % 1000] = d;
  YIELD(array[2499], array[1100], array[c % 1000]);
}

typedef u32x16 TwoRows __attribute__((aligned(8)));

#define REGISTER_ARRAY(HEAD, name, index)                                                          \
  HEAD(name, u32, u32) {                                                                           \
    u32x16 array = a * (u32x16){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16} ^ b;        \
    array[index(2) % 16] = d;                                                                      \
    YIELD(array[index(3) % 16], array.s5);                                                         \
  }
#define OWN_INDEX(word) OPERAND(u32, row, word)
#define GROUP_INDEX(word) OPERAND(u32, GROUP_ID, word)
REGISTER_ARRAY(KERNEL, registers_by_lane, OWN_INDEX)
REGISTER_ARRAY(KERNEL, registers_by_group, GROUP_INDEX)
REGISTER_ARRAY(UNIFORM_KERNEL, scalar_registers, OWN_INDEX)

UNIFORM_KERNEL(scalar_lookup, u32, u32) {
  u32x16 array = *(GLOBAL const TwoRows *)&in[row / 2];
  YIELD((array ^ b)[a % 16]);
}

// Keeps more words alive through a loop than a workgroup of 1024 has registers for.
#define SPILLS(HEAD, name, count)                                                                  \
  HEAD(name, u32, u32) {                                                                           \
    u32x16 live[count], sum = b;                                                                   \
    UNROLL for (u32 i = 0; i < count; i++) {                                                       \
      live[i] = *(GLOBAL const TwoRows *)&in[row % 128 + 2 * i];                                   \
    }                                                                                              \
    NO_UNROLL for (u32 turn = 0; turn <= a % 3; turn++)                                            \
      UNROLL for (u32 i = 0; i < count; i++) sum = (sum ^ live[i]).s123456789abcdef0 + 1;          \
    u32x8 half = sum.lo + sum.hi;                                                                  \
    YIELD(half.s0, half.s1, half.s2, half.s3, half.s4, half.s5, half.s6, half.s7);                 \
  }
SPILLS(KERNEL, vector_spills, 16)
SPILLS(UNIFORM_KERNEL, scalar_spills, 8)
