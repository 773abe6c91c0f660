// What kernel.h means on a GPU.
#pragma once

#define GLOBAL __attribute__((address_space(1)))
#define CONSTANT __attribute__((address_space(4)))
// A variable in group memory.
#define SHARED static __attribute__((address_space(3), loader_uninitialized))

#define DISPATCH(name, In, Out, ulps, ...)                                                         \
  __attribute__((amdgpu_kernel, visibility("protected"))) void name(PARAMETERS)

// A builtin, beside the meaning that the host computes in its place.
#define ON_GPU(builtin, meaning) (builtin)

#define WAVE_SIZE ((u32)LANES)

// For what only one family has.
#ifdef __GFX9__
#define BY_FAMILY(cdna, rdna) (cdna)
#else
#define BY_FAMILY(cdna, rdna) (rdna)
#endif

#define LOCAL_ID_IN(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP_ID_IN(axis) __builtin_amdgcn_workgroup_id_##axis()

#define FENCE(order, scope) __builtin_amdgcn_fence(order, scope)

INLINE void barrier(void) {
  FENCE(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  FENCE(__ATOMIC_ACQUIRE, "workgroup");
}
