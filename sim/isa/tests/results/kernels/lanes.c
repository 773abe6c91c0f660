// Operations across a wave. Lanes are made inactive by an early return, or by a partial workgroup.

#include "arithmetic.h"
#include "lanes.h"

#define ALL 0xf
#define SHIFTED(value, control) DPP(0u, value, control, ALL, ALL, true)
#define GROUP_OPERAND(type) OPERAND(type, GROUP_ID, 3)

EACH(lane_numbers, u32, u32, LANE, WAVE_SIZE)
EACH(ballots, u32, u64, BALLOT(a < b), BALLOT(true), BALLOT(c & 1 && d & 2), BALLOT(false),
     BALLOT(a == 1) != 0, __builtin_popcountl(BALLOT((i32)d < 0)))
EACH(float_ballots, f32, u64, BALLOT(a < b), BALLOT(c != c))

GROUP_KERNEL(read_lanes, u32, u32) {
  YIELD(READ_LANE(a, 0), READ_LANE(b, 31), READ_LANE(c, WAVE_SIZE - 1),
        READ_LANE(a, GROUP_OPERAND(u32) % WAVE_SIZE), READ_FIRST_LANE(d) + a);
}

KERNEL(among_the_active, u32, u64) {
  if (a & 1) return;
  u64 mask = BALLOT(b & 2);
  YIELD(READ_FIRST_LANE(c), BALLOT(true), mask, COUNT_BELOW(mask), PULL(c, d % WAVE_SIZE));
}

// Serves one distinct value at a time.
KERNEL(waterfall, u32, u32) {
  u32 turn = 0;
  for (u64 left = BALLOT(true); left; turn++) {
    bool is_served = a % 8 == READ_LANE(a % 8, __builtin_ctzl(left));
    left &= ~BALLOT(is_served);
    if (is_served) b = turn;
  }
  YIELD(b, turn);
}

GROUP_KERNEL(permutes, u32, u32) {
  YIELD(PULL(a, b % WAVE_SIZE), PULL(c, LANE ^ 1), PULL(d, LANE % 16 + 3),
        PUSH(a, (LANE * 5 + 3) % WAVE_SIZE), PUSH(b, WAVE_SIZE - 1 - LANE));
}

#define MASKS(and, or, xor) ((and) | (or) << 5 | (xor) << 10)
GROUP_KERNEL(swizzles, u32, u32) {
  YIELD(SWIZZLE(a, 0x8000 | QUAD(2, 0, 3, 3)), SWIZZLE(b, MASKS(31, 0, 16)),
        SWIZZLE(c, MASKS(24, 5, 0)), SWIZZLE(d, MASKS(31, 0, 31)), SWIZZLE(a, MASKS(29, 8, 3)));
}

#define WITHIN_ROWS                                                                                \
  YIELD(DPP(a, b, QUAD(1, 3, 0, 0), ALL, ALL, false), DPP(a, b, ROW_SHL + 3, ALL, ALL, false),     \
        DPP(a, c, ROW_SHR + 5, ALL, ALL, true), DPP(a, c, ROW_ROR + 7, ALL, ALL, false),           \
        DPP(a, d, ROW_MIRROR, ALL, ALL, false), DPP(a, d, ROW_HALF_MIRROR, ALL, ALL, true),        \
        DPP(a, b, ROW_SHR + 1, 0x5, 0xe, true), DPP(a, c, ROW_SHARE + 9, ALL, 0x7, false))

GROUP_KERNEL(dpp_within_rows, u32, u32) { WITHIN_ROWS; }

KERNEL(dpp_from_inactive_lanes, u32, u32) {
  if (d % 4 == 3) return;
  WITHIN_ROWS;
}

GROUP_KERNEL(family_permutes, u32, u32) {
  YIELD(BY_FAMILY(DPP(a, b, WAVE_SHL, ALL, ALL, false), DPP(a, b, ROW_XOR + 5, ALL, ALL, false)),
        BY_FAMILY(DPP(a, c, WAVE_SHR, ALL, ALL, true), DPP8(c, 035170264)),
        BY_FAMILY(DPP(a, d, WAVE_ROL, ALL, ALL, false), PERMUTE_ROW(d, 0x3f0a11c79b24e865ul)),
        BY_FAMILY(DPP(a, b, WAVE_ROR, ALL, ALL, false), PERMUTE_ROW(b, GROUP_OPERAND(u64))),
        BY_FAMILY(DPP(a, c, ROW_BROADCAST_15, 0xa, ALL, false),
                  PERMUTE_OTHER_ROW(c, 0xfedcba9876543210ul)),
        BY_FAMILY(DPP(a, d, ROW_BROADCAST_31, 0xc, ALL, false),
                  PERMUTE_OTHER_ROW(d, GROUP_OPERAND(u64))));
}

// The compiler folds the move into the operation that uses it.
GROUP_KERNEL(dpp_operands, u32, u32) {
  YIELD(a + SHIFTED(b, ROW_SHR + 1), a - SHIFTED(c, ROW_SHL + 2), a ^ SHIFTED(d, ROW_MIRROR),
        __builtin_elementwise_max(b, SHIFTED(a, ROW_ROR + 4)), c < SHIFTED(d, ROW_SHR + 2),
        a + b + SHIFTED(c, QUAD(3, 2, 1, 0)));
}

#define SHIFTED_FLOAT(value, control) AS(f32, SHIFTED(AS(u32, value), control))
GROUP_KERNEL(dpp_float_operands, f32, f32) {
  YIELD(a + SHIFTED_FLOAT(b, ROW_SHR + 1), ABS(c) * -SHIFTED_FLOAT(d, ROW_ROR + 3),
        FMA(SHIFTED_FLOAT(a, ROW_MIRROR), b, c));
}

GROUP_KERNEL(wave_scan, u32, u32) {
  a += SHIFTED(a, ROW_SHR + 1);
  a += SHIFTED(a, ROW_SHR + 2);
  a += SHIFTED(a, ROW_SHR + 4);
  a += SHIFTED(a, ROW_SHR + 8);
  u32 row_before = PULL(a, ((LANE & ~15) - 1) % WAVE_SIZE);
  a += LANE & 16 ? row_before : 0;
  u32 half_before = READ_LANE(a, 31);
  YIELD(LANE & 32 ? a + half_before : a);
}

GROUP_KERNEL(butterfly_sum, f32, f32) {
  a = ABS(a) < 1e30f ? a : 1;
  for (u32 distance = 1; distance < WAVE_SIZE; distance *= 2)
    a += AS(f32, PULL(AS(u32, a), LANE ^ distance));
  YIELD(a);
}
