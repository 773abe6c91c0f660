// The kernels of machine.rs. They are not compiled for the host.

#include "assembly.h"

#define PROBE(name) DISPATCH(name, u32, u32, 0)
#define WAVE (ITEM / WAVE_SIZE)
#define IS_FIRST_LANE (LOCAL_ID % WAVE_SIZE == 0)
#define LOAD(address) __scoped_atomic_load_n(address, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)
#define COUNT(address)                                                                             \
  __scoped_atomic_fetch_add(address, 1, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE)

// A zero that the compiler cannot see through.
#define ZERO (in[ITEM].word[0])

// Each wave waits for all that come before it in the grid.
#define RELAY(name, pause)                                                                         \
  PROBE(name) {                                                                                    \
    while (LOAD(common) != WAVE) pause;                                                            \
    if (IS_FIRST_LANE) COUNT(common);                                                              \
  }
RELAY(sleeping_relay, __builtin_amdgcn_s_sleep(1))
RELAY(spinning_relay, (void)0)

// One work-item polls for all workgroups to arrive, and its siblings go round with it.
PROBE(grid_barrier) {
  SHARED u64 arrived;
  if (LOCAL_ID == 0) COUNT(common);
  for (u64 seen = 0; seen < __builtin_amdgcn_grid_size_x() / GROUP_SIZE;) {
    if (LOCAL_ID == 0) arrived = LOAD(common);
    barrier();
    seen = arrived;
    barrier();
  }
}

PROBE(naps) {
  for (u32 nap = 0; nap < 3; nap++) __builtin_amdgcn_s_sleep(1);
}

PROBE(arrival_order) {
  if (IS_FIRST_LANE) common[1 + COUNT(common)] = WAVE;
}

PROBE(fresh_state) {
  SHARED volatile u32 in_group[4];
  volatile u32 in_private[4];
  u32 vector, scalar;
  __asm__ volatile("v_mov_b32 %0, v60" : "=v"(vector) : : "v60");
  __asm__ volatile("s_mov_b32 %0, s70" : "=s"(scalar) : : "s70");
  WRITE_ROW(u64, ITEM, vector, scalar, in_group[ZERO], in_private[ZERO]);
  // The next workgroup must not inherit these.
  in_group[ZERO + (LOCAL_ID != 0)] = in_private[ZERO] = 0;
}

PROBE(adjacent_stores) { ((GLOBAL u32 *)common)[LOCAL_ID] = LOCAL_ID; }

PROBE(clocks) {
  u64 cycles = __builtin_readcyclecounter(), ticks = __builtin_readsteadycounter();
  WRITE_ROW(u64, ITEM, __builtin_readcyclecounter() - cycles,
            __builtin_readsteadycounter() - ticks);
}

PROBE(beyond_group_memory) {
  SHARED volatile u32 words[4];
  words[ZERO + 4096] = 7;
  WRITE_ROW(u64, ITEM, words[ZERO + 4096]);
}

CALLED void store_through(volatile u32 *pointer) { *pointer = 1; }

PROBE(flat_beyond_group_memory) {
  SHARED u32 words[4];
  store_through((u32 *)words + 4096 + ZERO);
}

PROBE(beyond_private_memory) {
  volatile u32 words[4];
  words[ZERO + 4096] = 1;
}

PROBE(flat_beyond_private_memory) {
  u32 words[4];
  store_through(words + 4096 + ZERO);
}

PROBE(flat_outside_apertures) { store_through((u32 *)(3ul << 48) + ZERO); }
PROBE(global_in_an_aperture) { *((volatile GLOBAL u32 *)(1ul << 48) + ZERO) = 1; }
PROBE(unmapped) { *((volatile GLOBAL u32 *)0x1000 + ZERO) = 1; }

PROBE(no_such_format) { __asm__ volatile(".long 0xfc000000"); }
#ifndef __GFX9__
PROBE(end_of_code) { __asm__ volatile("s_code_end"); }
PROBE(zeros) { __asm__ volatile(".long 0"); }
#endif
PROBE(halt) { __asm__ volatile("s_sethalt 5"); }

#ifdef __GFX11__
// What follows s_trap in the compiler's code, for a GPU that ignores it.
PROBE(simulated_trap) {
  __asm__ volatile("s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)\ns_mov_b32 ttmp2, m0\n"
                   "s_or_b32 m0, s0, 0x400\ns_sendmsg sendmsg(MSG_INTERRUPT)\n"
                   "s_mov_b32 m0, ttmp2\ns_sethalt 5" ::: "s0", "scc");
}
#endif

PROBE(round_toward_zero) {
  __asm__ volatile("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3\nv_add_f32 v0, v0, v0" ::: "v0");
}

// A move from v250, which the compiler does not see and so does not ask for.
PROBE(unallocated_register) { __asm__ volatile(".long 0x7e0003fa" ::: "v0"); }
