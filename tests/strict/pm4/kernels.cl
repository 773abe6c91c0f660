// Kernels for PM4 dispatches. None reads a packet or a hidden argument.
#include "../../../kernels/workitem.h"

// For 16 workgroups of 64. Each reads what another wrote, through the vector cache.
kernel void mirror(global uint *to, global const uint *from) {
  uint me = group_id() * 64 + local_id();
  to[me] = from[1023 - me] + 1;
}

// The same through the scalar cache.
kernel void spread(global uint *to, constant uint *from) {
  to[group_id() * 64 + local_id()] = from[1023 - group_id() * 64] + 1;
}

// Counts the work-items of each workgroup, in rows of 8.
kernel void count(global uint *counts) {
  uint cell = __builtin_amdgcn_workgroup_id_y() * 8 + group_id();
  __atomic_fetch_add(&counts[cell], 1, __ATOMIC_RELAXED);
}

kernel void through_group(global uint *out, volatile local uint *word) {
  *word = 7;
  *out = *word;
}

kernel void through_scratch(global uint *out, uint index) {
  volatile uint array[32];
  array[index] = 7;
  *out = array[index];
}

kernel void trap(void) { __builtin_trap(); }
