// Operations across the lanes of a wave, each beside its documented meaning.
#pragma once

#include "kernel.h"

#ifdef __AMDGCN__

#define LANE __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0))

#else

#define LANE current_lane

// The value of lane `source`, or `otherwise` if there is no such lane or it is inactive.
INLINE u32 from_lane(u32 value, i32 source, u32 otherwise) {
  const Lanes *lanes = exchange(value);
  bool is_there = source >= 0 && source < (i32)wave_size && lanes->active >> source & 1;
  return is_there ? lanes->value[source] : otherwise;
}

INLINE u32 from_first_lane(u32 value) {
  const Lanes *lanes = exchange(value);
  return lanes->value[__builtin_ctzl(lanes->active)];
}

INLINE u64 lanes_holding(u32 own, u32 wanted) {
  const Lanes *lanes = exchange(own);
  u64 mask = 0;
  for (u32 lane = 0; lane < wave_size; lane++) mask |= (u64)(lanes->value[lane] == wanted) << lane;
  return mask & lanes->active;
}

// A lane that nobody sends to gets zero. No two lanes may send to the same one.
INLINE u32 sent_here(u32 value, u32 destination) {
  return from_lane(value, __builtin_ctzg(lanes_holding(destination, LANE), -1), 0);
}

// The lane that a DPP control reads, or -1. A row is 16 lanes.
INLINE i32 dpp_source(u32 control, i32 lane) {
  i32 row = lane & ~15, column = lane & 15, n = control & 15;
  if (control <= 0xff) return (lane & ~3) | (control >> 2 * (lane & 3) & 3);
  switch (control & ~15) {
  case 0x100: return column + n < 16 ? lane + n : -1;
  case 0x110: return column >= n ? lane - n : -1;
  case 0x120: return row | ((column - n) & 15);
  case 0x150: return row | n;
  case 0x160: return lane ^ n;
  }
  switch (control) {
  case 0x130: return lane + 1;
  case 0x134: return (lane + 1) & 63;
  case 0x138: return lane - 1;
  case 0x13c: return (lane - 1) & 63;
  case 0x140: return lane ^ 15;
  case 0x141: return lane ^ 7;
  case 0x142: return row - 1;
  case 0x143: return lane >= 32 ? 31 : -1;
  }
  __builtin_trap();
}

INLINE u32 dpp(u32 old, u32 value, u32 control, u32 rows, u32 banks, bool zero_if_missing) {
  u32 read = from_lane(value, dpp_source(control, LANE), zero_if_missing ? 0 : old);
  return rows >> LANE / 16 & banks >> LANE / 4 % 4 & 1 ? read : old;
}

INLINE i32 swizzle_source(u32 pattern, u32 lane) {
  if (pattern & 0x8000) return dpp_source(pattern & 0xff, lane);
  return (lane & 32) | (((lane & pattern) | pattern >> 5) ^ pattern >> 10) % 32;
}

#endif

#define READ_LANE(value, lane)                                                                     \
  ON_GPU((u32)__builtin_amdgcn_readlane(value, lane), from_lane(value, lane, 0))
#define READ_FIRST_LANE(value)                                                                     \
  ON_GPU((u32)__builtin_amdgcn_readfirstlane(value), from_first_lane(value))
#define BALLOT(condition)                                                                          \
  ON_GPU((u64)BY_FAMILY(__builtin_amdgcn_ballot_w64, __builtin_amdgcn_ballot_w32)(condition),      \
         lanes_holding((bool)(condition), true))
#define COUNT_BELOW(mask)                                                                          \
  ON_GPU(__builtin_amdgcn_mbcnt_hi((mask) >> 32, __builtin_amdgcn_mbcnt_lo(mask, 0)),              \
         __builtin_popcountl((mask) & ((1ul << LANE) - 1)))
#define PULL(value, lane)                                                                          \
  ON_GPU((u32)__builtin_amdgcn_ds_bpermute(4 * (lane), value), from_lane(value, lane, 0))
#define PUSH(value, lane)                                                                          \
  ON_GPU((u32)__builtin_amdgcn_ds_permute(4 * (lane), value), sent_here(value, lane))
#define SWIZZLE(value, pattern)                                                                    \
  ON_GPU((u32)__builtin_amdgcn_ds_swizzle(value, pattern),                                         \
         from_lane(value, swizzle_source(pattern, LANE), 0))
#define DPP(...) ON_GPU((u32)__builtin_amdgcn_update_dpp(__VA_ARGS__), dpp(__VA_ARGS__))

#define QUAD(a, b, c, d) ((a) | (b) << 2 | (c) << 4 | (d) << 6)
enum {
  ROW_SHL = 0x100,
  ROW_SHR = 0x110,
  ROW_ROR = 0x120,
  WAVE_SHL = 0x130,
  WAVE_ROL = 0x134,
  WAVE_SHR = 0x138,
  WAVE_ROR = 0x13c,
  ROW_MIRROR = 0x140,
  ROW_HALF_MIRROR = 0x141,
  ROW_BROADCAST_15 = 0x142,
  ROW_BROADCAST_31 = 0x143,
  ROW_SHARE = 0x150,
  ROW_XOR = 0x160,
};

// These are RDNA's alone. A selector has four bits for each lane of a row, or three for each of
// eight lanes.
#define ROW_SOURCE(selector) ((LANE & 16) | ((selector) >> 4 * (LANE % 16) & 15))
#define PERMUTE_ROW(value, selector)                                                               \
  ON_GPU(__builtin_amdgcn_permlane16(0u, value, (u32)(selector), (selector) >> 32, 0, 0),          \
         from_lane(value, ROW_SOURCE(selector), 0))
#define PERMUTE_OTHER_ROW(value, selector)                                                         \
  ON_GPU(__builtin_amdgcn_permlanex16(0u, value, (u32)(selector), (selector) >> 32, 0, 0),         \
         from_lane(value, ROW_SOURCE(selector) ^ 16, 0))
#define DPP8(value, selector)                                                                      \
  ON_GPU(__builtin_amdgcn_mov_dpp8(value, selector),                                               \
         from_lane(value, (LANE & ~7) | ((selector) >> 3 * (LANE % 8) & 7), 0))
