// Scalar instructions that the compiler seldom or never picks.

#include "assembly.h"

#define ONES(count) ((count) >= 64 ? ~0ul : (1ul << (count)) - 1)

// Bit `to` of the result says whether any of the `span` bits for it are set.
INLINE u64 any_of(u64 value, u32 span, u32 copies) {
  u64 result = 0;
  for (u32 to = 0; to < 64 && to / copies * span < 64; to++)
    result |= (u64)((value >> to / copies * span & ONES(span)) != 0) << to;
  return result;
}

#define SHIFT_ADD(by)                                                                              \
  ON_GPU(S32("s_lshl" #by "_add_u32 %0, %1, %2", a, b), (a << by) + b),                            \
      ON_GPU(SCC("s_lshl" #by "_add_u32 %0, %1, %2", a, b), ((u64)a << by) + b > ~0u)
UNIFORM(shift_and_add, u32, u32, SHIFT_ADD(1), SHIFT_ADD(2), SHIFT_ADD(3), SHIFT_ADD(4))

UNIFORM(words, u32, u32,
        ON_GPU(S32("s_absdiff_i32 %0, %1, %2", a, b), (i32)(a - b) < 0 ? b - a : a - b),
        ON_GPU(S32("s_bcnt0_i32_b32 %0, %1", a, b), __builtin_popcount(~a)),
        ON_GPU(S32("s_bfm_b32 %0, %1, %2", a, b), ONES(a % 32) << b % 32),
        BEFORE_GFX11(S32("s_ff0_i32_b32 %0, %1", c, b), __builtin_ctzg(~c, -1)),
        ON_GPU(S32("s_quadmask_b32 %0, %1", c, b), any_of(c, 4, 1)),
        ON_GPU(S32("s_wqm_b32 %0, %1", d, b), any_of(d, 4, 4)),
        ON_GPU(SCC("s_min_i32 %0, %1, %2", a, b), (i32)a < (i32)b),
        ON_GPU(SCC("s_add_i32 %0, %1, %2", c, d), __builtin_add_overflow((i32)c, (i32)d, &(i32){})))

UNIFORM(pairs, u64, u64,
        ON_GPU(S64("s_bfe_u64 %0, %1, %2", a, (u32)b & 0x3f003f), a >> b % 64 & ONES(b >> 16 & 63)),
        ON_GPU(S64("s_bfm_b64 %0, %1, %2", (u32)a, (u32)b), ONES(a % 64) << b % 64),
        ON_GPU(S64("s_bitreplicate_b64_b32 %0, %1", (u32)c, b), any_of((u32)c, 1, 2)),
        ON_GPU(SCALAR_ASM(u64, "s_bitset0_b64 %0, %1", a, (u32)c, d), a & ~(1ul << c % 64)),
        ON_GPU(SCALAR_ASM(u64, "s_bitset1_b64 %0, %1", b, (u32)d, c), b | 1ul << d % 64),
        ON_GPU(S64("s_quadmask_b64 %0, %1", c, b), any_of(c, 4, 1)),
        ON_GPU(S64("s_wqm_b64 %0, %1", d, b), any_of(d, 4, 4)))

UNIFORM(searches, u64, u32, ON_GPU(S32("s_bcnt0_i32_b64 %0, %1", a, b), __builtin_popcountg(~a)),
        BEFORE_GFX11(S32("s_ff0_i32_b64 %0, %1", b, a), __builtin_ctzg(~b, -1)),
        ON_GPU(S32(RENAMED("s_flbit_i32_i64", "s_cls_i32_i64") " %0, %1", c, a),
               __builtin_clzg((i64)c < 0 ? ~c : c, -1)),
        ON_GPU(SCC("s_bitcmp0_b64 %1, %2", a, (u32)d), ~a >> d % 64 & 1),
        ON_GPU(SCC("s_bitcmp1_b64 %1, %2", b, (u32)d), b >> d % 64 & 1))

#define MOVE_IF_BELOW(Out, move, old, x, y)                                                        \
  SCALAR_ASM(Out, "s_cmp_lt_u32 %2, 1000\n" move, old, x, (u32)y)
UNIFORM(conditional_moves, u64, u64,
        ON_GPU(MOVE_IF_BELOW(u32, "s_cmov_b32 %0, %1", a, (u32)b, c), (u32)((u32)c < 1000 ? b : a)),
        ON_GPU(MOVE_IF_BELOW(u64, "s_cmov_b64 %0, %1", a, b, d), (u32)d < 1000 ? b : a),
        ON_GPU(MOVE_IF_BELOW(u32, "s_cmovk_i32 %0, -300", b, a, c),
               (u32)((u32)c < 1000 ? -300 : b)))

// The operands straddle the constant, whose top bit is set.
#define COMPARE(name, operator)                                                                    \
  ON_GPU(SCC("s_cmp_" #name "_i32 %1, %2", a, b), (i32)a operator(i32) b) |                        \
      ON_GPU(SCC("s_cmp_" #name "_u32 %1, %2", a, b), a operator b) << 1 |                         \
      BEFORE_GFX12(SCC("s_cmpk_" #name "_i32 %1, -2", c % 5 - 4, b),                               \
                   (i32)(c % 5 - 4) operator- 2) << 2 |                                            \
      BEFORE_GFX12(SCC("s_cmpk_" #name "_u32 %1, 0x8002", d % 5 + 0x8000, b), d % 5 operator 2) << 3
UNIFORM(comparisons, u32, u32, COMPARE(eq, ==), COMPARE(lg, !=), COMPARE(gt, >), COMPARE(ge, >=),
        COMPARE(lt, <), COMPARE(le, <=))

// Runs an instruction with `b` in EXEC, and yields a mix of the new EXEC and the destination.
#define ON_EXEC(name, bits, exec, vcc)                                                             \
  SCALAR_ASM(u##bits,                                                                              \
             "s_mov_b" #bits " " vcc ", " exec "\ns_mov_b" #bits " " exec ", %2\n"                 \
             "s_" name "exec_b" #bits " %0, %1\ns_lshl_b" #bits " %0, %0, 1\n"                     \
             "s_xor_b" #bits " %0, %0, " exec "\ns_mov_b" #bits " " exec ", " vcc,                 \
             0, (u##bits)a, (u##bits)b)
#define BOTH_SIZES(name, exec, destination)                                                        \
  ON_GPU(ON_EXEC(name, 64, "exec", "vcc"), (exec) ^ (destination) << 1),                           \
      ON_RDNA(ON_EXEC(name, 32, "exec_lo", "vcc_lo"), (u32)((exec) ^ (destination) << 1))
#define SAVE(name, exec) BOTH_SIZES(name "_save", exec, b)
#define WRITE(name, exec) BOTH_SIZES(name "_wr", exec, exec)

UNIFORM(save_exec, u64, u64, SAVE("and", a & b), SAVE("or", a | b), SAVE("xor", a ^ b),
        SAVE("xnor", ~(a ^ b)))
UNIFORM(save_exec_inverted, u64, u64, SAVE(RENAMED("andn1", "and_not0"), ~a & b),
        SAVE(RENAMED("andn2", "and_not1"), a & ~b), SAVE(RENAMED("orn1", "or_not0"), ~a | b),
        SAVE(RENAMED("orn2", "or_not1"), a | ~b))
UNIFORM(write_exec, u64, u64, SAVE("nand", ~(a & b)), SAVE("nor", ~(a | b)),
        WRITE(RENAMED("andn1", "and_not0"), ~a & b), WRITE(RENAMED("andn2", "and_not1"), a & ~b))

// Runs `text` with `a` in s[20:21], `b` in s[22:23] and 0 or 2 in M0.
#define RELATIVE(text)                                                                             \
  ({                                                                                               \
    u64 result;                                                                                    \
    __asm__ volatile("s_mov_b64 s[20:21], %1\ns_mov_b64 s[22:23], %2\ns_mov_b32 vcc_lo, m0\n"      \
                     "s_and_b32 m0, %3, 2\n" PAUSED(text) "\ns_mov_b32 m0, vcc_lo\n"               \
                     "s_mov_b64 %0, s[20:21]"                                                      \
                     : "=s"(result)                                                                \
                     : "s"(IN_SCALAR(a)), "s"(IN_SCALAR(b)), "s"(IN_SCALAR((u32)c))                \
                     : "s20", "s21", "s22", "s23", "scc", "vcc");                                  \
    result;                                                                                        \
  })
UNIFORM(relative_moves, u64, u64,
        ON_GPU(RELATIVE("s_movrels_b64 s[20:21], s[20:21]"), c & 2 ? b : a),
        ON_GPU(RELATIVE("s_movreld_b64 s[20:21], 7"), c & 2 ? a : 7),
        ON_GPU((u32)RELATIVE("s_movrels_b32 s20, s21"), (c & 2 ? b : a) >> 32),
        ON_GPU((u32)RELATIVE("s_movreld_b32 s20, s23"), (u32)(c & 2 ? a : b >> 32)))

// The callee is skipped on the way in, and adds `b` once.
UNIFORM(near_call, u32, u32,
        ON_GPU(SCALAR_ASM(u32,
                          "s_branch 2\ns_add_u32 %0, %0, %2\ns_setpc_b64 vcc\ns_call_b64 vcc, -3",
                          a, a, b),
               a + b))

#define RDNA_HINTS                                                                                 \
  "s_version 0\ns_wait_idle\ns_waitcnt_vmcnt null, 0\ns_waitcnt_expcnt null, 0\n"                  \
  "s_waitcnt_lgkmcnt null, 0\nv_pipeflush\ns_gl1_inv\n"
UNIFORM(hints_change_nothing, u32, u32,
        ON_GPU(S32("s_mov_b32 %0, %1\ns_setprio 1\ns_wakeup\ns_incperflevel 1\ns_decperflevel 1\n"
                   "v_nop\ns_dcache_inv\ns_sethalt 0", a, b), a),
        ON_CDNA(S32("v_clrexcp\ns_dcache_inv_vol\ns_mov_b32 %0, %1", c, a), c),
        ON_GFX10_AND_11(S32(RDNA_HINTS "s_mov_b32 %0, %1", b, a), b))
