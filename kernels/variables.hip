// Variables as HIP programs have them. Tests compile it, with no header and no device library.

#define KERNEL extern "C" __attribute__((global))
#define DEVICE __attribute__((device))

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

DEVICE unsigned counter = 7;
DEVICE unsigned zeros[300];
__attribute__((constant)) unsigned table[4] = {10, 20, 30, 40};
__attribute__((managed)) unsigned shared = 5;
extern DEVICE const unsigned fixed;
DEVICE const unsigned fixed = 99;

KERNEL void add(unsigned index) { counter += table[index]; }
KERNEL void double_shared() { shared *= 2; }
KERNEL void get_counter(unsigned *out) { *out = counter; }
KERNEL void put(unsigned *out, unsigned value) { *out = value; }

KERNEL void show(unsigned *out, const unsigned *in) {
  __atomic_store_n(out, *in, __ATOMIC_RELAXED);
}

KERNEL void gated_count(unsigned *gate) {
  while (!__atomic_load_n(gate, __ATOMIC_RELAXED)) __builtin_amdgcn_s_sleep(1);
  counter += 1;
}
