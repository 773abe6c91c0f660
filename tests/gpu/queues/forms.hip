// Kernels whose results show a missing wait or flush. They need none of HIP's headers.

#define KERNEL extern "C" __attribute__((global)) void
#define ITEM __builtin_amdgcn_workitem_id_x()
// From the dispatch packet, which PM4 must provide too.
#define GROUP_SIZE ((const __attribute__((address_space(4))) unsigned short *)__builtin_amdgcn_dispatch_ptr())[2]
#define CELL (__builtin_amdgcn_workgroup_id_x() * GROUP_SIZE + ITEM)

typedef unsigned int uint;

// Reads what other workgroups wrote, through the vector cache and through the scalar cache.
KERNEL blend(uint *__restrict to, const uint *__restrict from, uint count, uint salt) {
  if (CELL < count) to[CELL] = to[CELL] * 31 + from[count - 1 - CELL] + from[0] + salt;
}

extern __attribute__((shared)) uint staging[];

// Reverses one workgroup's values, by way of the end of its group memory.
KERNEL reverse(uint *values, uint offset) {
  staging[offset + ITEM] = values[ITEM];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  values[ITEM] = staging[offset + GROUP_SIZE - 1 - ITEM];
}

// Adds 1 to the first value, by way of scratch memory.
KERNEL spill(uint *values, uint index) {
  volatile uint array[80];
  array[index] = values[0];
  values[0] = array[index] + 1;
}

KERNEL see_queue(const void **out) { *out = (const void *)__builtin_amdgcn_queue_ptr(); }
