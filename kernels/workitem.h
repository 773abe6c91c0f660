// Where a work-item stands, from clang's builtins, so that no device library is needed.

static uint local_id(void) { return __builtin_amdgcn_workitem_id_x(); }
static uint group_id(void) { return __builtin_amdgcn_workgroup_id_x(); }
// Up to clang 22. From 23 on the builtin gives a partial workgroup its own size.
static uint group_size(void) { return __builtin_amdgcn_workgroup_size_x(); }
static uint global_id(void) { return group_id() * group_size() + local_id(); }

// Waits for the workgroup and makes its writes to group memory visible.
static inline void group_barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
