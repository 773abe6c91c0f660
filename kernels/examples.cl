// The kernels that the examples and the benchmark launch.
#include "workitem.h"

kernel void saxpy(global float *y, global const float *x, float a, uint n) {
  uint i = global_id();
  if (i < n) y[i] = a * x[i] + y[i];
}

#define GROUP 256

// Adds the first n values to *total: a tree in group memory, then one atomic per workgroup.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sum(global uint *total, global const uint *values, uint n) {
  local uint partial[GROUP];
  uint me = local_id();
  uint i = group_id() * GROUP + me;
  partial[me] = i < n ? values[i] : 0;
  for (uint half_width = GROUP / 2; half_width > 0; half_width /= 2) {
    group_barrier();
    if (me < half_width) partial[me] += partial[me + half_width];
  }
  if (me == 0) {
    __scoped_atomic_fetch_add(total, partial[0], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  }
}
