// A kernel whose variables the host defines.

#define GLOBAL __attribute__((address_space(1), visibility("default")))

extern GLOBAL unsigned total, step;

__attribute__((amdgpu_kernel, visibility("default"))) void advance(void) { total += step; }
