// The code that runs on the GPU, in OpenCL C. build.rs compiles it whenever this folder changes.

// OpenCL's get_global_id is in AMD's device libraries. clang's builtins need no ROCm.
static uint global_id(void) {
  // The size of a whole workgroup, from the launch's hidden arguments. clang's builtin for it gives
  // the size of this workgroup from version 23 on, and the last one may be partial.
  uint size = ((constant ushort *)__builtin_amdgcn_implicitarg_ptr())[6];
  return __builtin_amdgcn_workgroup_id_x() * size + __builtin_amdgcn_workitem_id_x();
}

kernel void saxpy(global float *y, global const float *x, float a, uint n) {
  uint i = global_id();
  if (i < n) y[i] = a * x[i] + y[i];
}
