// Branches and loops, both divergent and uniform, and the shape of the grid.

#include "kernel.h"

// The same function of four words, where lanes diverge and where they cannot.
#define BOTH_WAYS(name)                                                                            \
  INLINE u32 name(u32 a, u32 b, u32 c, u32 d);                                                     \
  EACH_AND_UNIFORM(with_##name, u32, u32, name(a, b, c, d))                                        \
  INLINE u32 name(u32 a, u32 b, u32 c, u32 d)

BOTH_WAYS(nested_branches) {
  if (a & 1) {
    if (b < c) return a / (d | 1);
    b = b % (c | 1);
  } else if ((i32)c < 0 || (d > 40 && a != b)) {
    b = c / (a | 1);
  }
  return b + d;
}

BOTH_WAYS(counted_loop) {
  for (u32 i = 0; i < a % 23; i++) b = b * 33 + (c ^ i);
  return b;
}

BOTH_WAYS(breaks_and_continues) {
  for (u32 i = 0; i < 32; i++) {
    if (a >> i & 1) continue;
    if ((b >> i & 7) == 5) break;
    c = c * 5 + i;
    if (c % 16 == 3) return d;
  }
  return c;
}

BOTH_WAYS(nested_loops) {
  for (u32 i = 0; i < a % 5; i++)
    for (u32 j = i; j < b % 7; j++) {
      c += d >> j;
      if ((c & 15) == 9) goto found;
    }
  return ~c;
found:
  return c;
}

BOTH_WAYS(dense_switch) {
  switch (a % 9) {
  case 0: return b + c;
  case 1: b ^= d; [[fallthrough]];
  case 2: return b * 3;
  case 3: return c >> 4;
  case 5: c -= d; break;
  case 6:
  case 7: return 77;
  }
  return c;
}

BOTH_WAYS(sparse_switch) {
  switch ((i32)a) {
  case -1: return b;
  case 0: return c / 3;
  case 2: return d;
  case 64: return b & c;
  case 0x7fffffff: return 9;
  default: return a;
  }
}

BOTH_WAYS(irreducible_loop) {
  u32 turns = d % 6;
  if (a & 1) goto middle;
  do {
    b += c;
  middle:
    c ^= b << 1;
  } while (turns--);
  return b ^ c;
}

BOTH_WAYS(flags_across_a_loop) {
  bool seen = false, odd = a & 2;
  do {
    seen |= (b & 3) == (c & 3);
    odd ^= b & 1;
  } while (b >>= 3);
  return seen ? odd : d;
}

BOTH_WAYS(greatest_common_divisor) {
  while (b != 0) {
    u32 rest = a % b;
    a = b, b = rest;
  }
  return a;
}

BOTH_WAYS(long_counter) {
  for (i64 i = (i32)a; i < (i64)(i32)a + b % 9; i++) c += i >> 30;
  return c;
}

// Each comparison guards a store of its own, so that it is branched on and not turned around.
#define GUARDED(T, limit)                                                                          \
  INLINE void guarded_##T(volatile GLOBAL u64 *words, T a, T b) {                                  \
    if (a < b) words[0] = 1;                                                                       \
    if (a <= b) words[1] = 1;                                                                      \
    if (a == b) words[2] = 1;                                                                      \
    if (a != b) words[3] = 1;                                                                      \
    if (a >= b) words[4] = 1;                                                                      \
    if (a > b) words[5] = 1;                                                                       \
    if (a <= limit) words[6] = 1;                                                                  \
    if (b == limit) words[7] = 1;                                                                  \
  }                                                                                                \
  KERNEL(branches_##T, T, u64) { guarded_##T(out[row].word, a, b); }                               \
  UNIFORM_KERNEL(branches_##T##_uniform, T, u64) { guarded_##T(out[row].word, a, b); }
GUARDED(u16, 0x100)
GUARDED(i16, -0x100)
GUARDED(u32, 0x8000)
GUARDED(i32, -0x100)
GUARDED(u64, 0x8000)
GUARDED(i64, -0x100)
GUARDED(f32, 1)

KERNEL(early_exits, u32, u32) {
  if (a & 1) return;
  YIELD(b);
  if (c < d) return;
  YIELD(c, d);
}

KERNEL(whole_waves_skip, u32, u32) {
  if (row / 64 % 2) YIELD(a / (b | 1));
  else if (row == 130) YIELD(c, d);
}

KERNEL(uniform_loop_with_divergent_body, u32, u32) {
  for (u32 i = 0; i < 4 + OPERAND(u32, GROUP_ID, 0) % 9; i++)
    if (a >> i & 1) b += OPERAND(u32, i, 1);
  YIELD(b);
}

// The sizes as the dispatch packet has them.
#define PACKET(type, index) ((CONSTANT const type *)__builtin_amdgcn_dispatch_ptr())[index]
#define GRID(name, X, Y, Z, width, height, depth)                                                  \
  DISPATCH(name, u32, u32, 0, {X, Y, Z}, {width, height, depth}) {                                 \
    u32 x = GROUP_ID_IN(x) * ON_GPU(PACKET(u16, 2), width) + LOCAL_ID_IN(x);                       \
    u32 y = GROUP_ID_IN(y) * ON_GPU(PACKET(u16, 3), height) + LOCAL_ID_IN(y);                      \
    u32 z = GROUP_ID_IN(z) * ON_GPU(PACKET(u16, 4), depth) + LOCAL_ID_IN(z);                       \
    u32 row = (z * ON_GPU(PACKET(u32, 4), Y) + y) * ON_GPU(PACKET(u32, 3), X) + x;                 \
    WRITE_ROW(u32, row, OPERAND(u32, row, 0), LOCAL_ID_IN(x), LOCAL_ID_IN(y), LOCAL_ID_IN(z),      \
              GROUP_ID_IN(x), GROUP_ID_IN(y), GROUP_ID_IN(z));                                     \
  }
GRID(plane, 37, 11, 1, 16, 8, 1)
GRID(volume, 9, 7, 8, 4, 5, 3)
GRID(column, 1, 1, 150, 1, 1, 64)
GRID(largest_groups, 1100, 1, 1, 1024, 1, 1)

// With no use of y, its register is left out and that of z takes its place.
DISPATCH(skipped_axis, u32, u32, 0, {8, 1, 6}, {4, 1, 2}) {
  u32 row = (GROUP_ID_IN(z) * 2 + LOCAL_ID_IN(z)) * 8 + GROUP_ID * 4 + LOCAL_ID;
  WRITE_ROW(u32, row, OPERAND(u32, row, 0));
}
