// Kernels that show the tests what a launch gave them.
#include "workitem.h"

kernel void nothing(void) {}

kernel void store(global uint *out, uint index, uint value) { out[index] = value; }

// Launches of this do not commute, so the result shows their order.
kernel void mix(global uint *state, uint value) { *state = *state * 31 + value; }

kernel void copy(global uint *to, global const uint *from) { to[global_id()] = from[global_id()]; }

typedef struct {
  uint first, second;
  ulong third;
} triple;

// The sizes alternate so that the arguments need padding.
kernel void echo(global ulong *out, uchar a, ulong b, ushort c, double d, uint e, triple f) {
  out[0] = a;
  out[1] = b;
  out[2] = c;
  out[3] = __builtin_astype(d, ulong);
  out[4] = e;
  out[5] = f.first;
  out[6] = f.second;
  out[7] = f.third;
}

// Too many argument bytes for one small kernarg block.
typedef struct {
  uint words[256];
} wide;

kernel void wide_sum(global uint *out, uint index, wide input) {
  out[index] = input.words[0] + input.words[128] + input.words[255];
}

// Aligned to 256 bytes.
typedef uint lofty __attribute__((ext_vector_type(64)));

// Adds to the value how far the arguments are from the alignment that they ask for.
kernel void misalignment(global uint *out, uint index, uint mask, lofty input) {
  out[index] = input[0] + ((ulong)__builtin_amdgcn_kernarg_segment_ptr() & mask);
}

// Copies out the hidden arguments, from the block counts to the dimension count.
kernel void hidden(global uint *out) {
  constant uint *block = (constant uint *)__builtin_amdgcn_implicitarg_ptr();
  for (uint word = 0; word < 17; word++) out[word] = block[word];
}

// Each work-item adds its own coordinates to its cell of a row-major grid.
kernel void coordinates(global uint *out, uint group_x, uint group_y, uint group_z) {
  uint x = __builtin_amdgcn_workgroup_id_x() * group_x + __builtin_amdgcn_workitem_id_x();
  uint y = __builtin_amdgcn_workgroup_id_y() * group_y + __builtin_amdgcn_workitem_id_y();
  uint z = __builtin_amdgcn_workgroup_id_z() * group_z + __builtin_amdgcn_workitem_id_z();
  uint cell = (z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x;
  out[cell] += x | y << 8 | z << 16 | 1 << 24;
}

// Reverses each workgroup's values through group memory that is sized at launch.
kernel void reverse(global uint *values, local uint *staging) {
  staging[local_id()] = values[global_id()];
  group_barrier();
  values[global_id()] = staging[group_size() - 1 - local_id()];
}

// Runs until the host opens the gate, which must be in fine-grained memory.
kernel void gated_store(global uint *out, global uint *gate, uint value) {
  while (__scoped_atomic_load_n(gate, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM) == 0) {
    __builtin_amdgcn_s_sleep(8);
  }
  *out = value;
}

kernel void trap(void) { __builtin_trap(); }

// Writes `result` to this work-item's row of `out`.
#define PUT(result) *row++ = (result)

kernel void integers(global ulong *out, global const ulong *in) {
  ulong p = in[2 * global_id()], q = in[2 * global_id() + 1];
  uint a = p, b = q;
  global ulong *row = out + 16 * global_id();
  PUT(a + b);
  PUT(a - b);
  PUT(a * b);
  PUT((ulong)a * b);
  PUT((long)(int)a * (int)b);
  PUT(a / (b | 1));
  PUT((a << (b & 31)) ^ (b >> (a & 31)));
  PUT((uint)((int)a >> (b & 31)));
  PUT((int)a < (int)b ? a : b);
  PUT(__builtin_popcount(a) + __builtin_clz(b | 1));
  PUT(p + q);
  PUT(p - q);
  PUT(p * q);
  PUT((p << (q & 63)) | (q >> (p & 63)));
  PUT((long)p >> (q & 63));
  PUT((long)p < (long)q ? p & q : ~p);
}

kernel void floats(global double *out, global const double *in) {
#pragma OPENCL FP_CONTRACT OFF
  double p = in[2 * global_id()], q = in[2 * global_id() + 1];
  float a = p, b = q;
  global double *row = out + 12 * global_id();
  PUT(a + b);
  PUT(a - b);
  PUT(a * -b);
  PUT(__builtin_fmaf(a, b, 0.5f));
  PUT(__builtin_fmaxf(a, __builtin_fabsf(b)));
  PUT(a < b ? a : 3.0f);
  PUT((int)a);
  PUT((float)(int)b);
  PUT(p + q);
  PUT(p * q);
  PUT(__builtin_fma(p, -q, 100.0));
  PUT(p >= q ? p : 1.0);
}
