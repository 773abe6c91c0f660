// The kernels of effects.rs, each for one work-item. They are not compiled for the host.

#include "kernel.h"

#define PROBE(name) DISPATCH(name, u32, u32, 0)

// Indexed by work-item, so that no scalar load is used.
#define FLAG ((GLOBAL u32 *)common + LOCAL_ID)
#define PAYLOAD (FLAG + 16)

PROBE(trap) {
  *(volatile GLOBAL u32 *)FLAG = 1;
  if (in[LOCAL_ID].word[0] == 0) __builtin_trap();
  *(volatile GLOBAL u32 *)FLAG = 2;
}

PROBE(debug_trap) {
  __builtin_debugtrap();
  *FLAG = 2;
}

enum { MESSAGE_INTERRUPT = 1 };
PROBE(interrupt) { __builtin_amdgcn_s_sendmsg(MESSAGE_INTERRUPT, 0x5a); }

#define LOAD_FLAG(order, scope) __scoped_atomic_load_n(FLAG, order, scope)
#define SET_FLAG(order, scope) __scoped_atomic_store_n(FLAG, 1, order, scope)

#define COHERENCE(name, scope, fence_scope)                                                        \
  PROBE(name##_load) { out->word[0] = LOAD_FLAG(__ATOMIC_RELAXED, scope); }                        \
  PROBE(name##_store) { SET_FLAG(__ATOMIC_RELAXED, scope); }                                       \
  PROBE(name##_acquire_load) {                                                                     \
    out->word[0] = LOAD_FLAG(__ATOMIC_ACQUIRE, scope);                                             \
    out->word[1] = *PAYLOAD;                                                                       \
  }                                                                                                \
  PROBE(name##_acquire_fence) {                                                                    \
    out->word[0] = LOAD_FLAG(__ATOMIC_RELAXED, scope);                                             \
    FENCE(__ATOMIC_ACQUIRE, fence_scope);                                                          \
    out->word[1] = *PAYLOAD;                                                                       \
  }                                                                                                \
  PROBE(name##_release_store) {                                                                    \
    *PAYLOAD = 7;                                                                                  \
    SET_FLAG(__ATOMIC_RELEASE, scope);                                                             \
  }                                                                                                \
  PROBE(name##_release_fence) {                                                                    \
    *PAYLOAD = 7;                                                                                  \
    FENCE(__ATOMIC_RELEASE, fence_scope);                                                          \
    SET_FLAG(__ATOMIC_RELAXED, scope);                                                             \
  }

COHERENCE(agent, __MEMORY_SCOPE_DEVICE, "agent")
COHERENCE(system, __MEMORY_SCOPE_SYSTEM, "")
