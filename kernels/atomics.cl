// Kernels that share words with the CPU while they run. Each ends once `stop` is set.
#include "workitem.h"

#define SYSTEM __MEMORY_SCOPE_SYSTEM

static bool is_set(global uint *stop) {
  return __scoped_atomic_load_n(stop, __ATOMIC_ACQUIRE, SYSTEM) != 0;
}

// Each work-item keeps adding 1 to both counters, and then says how often it has.
#define COUNT(name, scope)                                                                         \
  kernel void name(global uint *narrow, global ulong *wide, global uint *stop,                     \
                   global uint *tallies) {                                                         \
    uint tally = 0;                                                                                \
    for (; !is_set(stop); tally++) {                                                               \
      __scoped_atomic_fetch_add(narrow, 1, __ATOMIC_RELAXED, scope);                               \
      __scoped_atomic_fetch_add(wide, 1, __ATOMIC_RELAXED, scope);                                 \
    }                                                                                              \
    tallies[global_id()] = tally;                                                                  \
  }

COUNT(count_at_system_scope, SYSTEM)
COUNT(count_at_device_scope, __MEMORY_SCOPE_DEVICE)

enum { HOSTS_TURN, GPUS_TURN, TAKEN };

// Takes each turn that the host offers, changes the message with plain accesses, and hands it back.
kernel void answer(global uint *turn, global uint *message, uint words, global uint *stop) {
  while (!is_set(stop)) {
    uint expected = GPUS_TURN;
    if (__scoped_atomic_compare_exchange_n(turn, &expected, TAKEN, false, __ATOMIC_ACQUIRE,
                                           __ATOMIC_RELAXED, SYSTEM)) {
      for (uint word = 0; word < words; word++) message[word] = message[word] * 3 + word;
      __scoped_atomic_store_n(turn, HOSTS_TURN, __ATOMIC_RELEASE, SYSTEM);
    }
    __builtin_amdgcn_s_sleep(1);
  }
}
