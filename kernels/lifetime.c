// A constructor and a destructor, and variables that the host defines. Tests compile it.

#define GLOBAL __attribute__((address_space(1), visibility("default")))
#define KERNEL __attribute__((amdgpu_kernel, visibility("default")))

// Each step adds a digit, so that the host sees their order.
extern GLOBAL unsigned history;
extern GLOBAL unsigned digits[3];

static void note(unsigned step) {
  unsigned before = __atomic_load_n(&history, __ATOMIC_RELAXED);
  __atomic_store_n(&history, before * 10 + digits[step], __ATOMIC_RELAXED);
}

__attribute__((constructor)) static void begin(void) { note(0); }

KERNEL void gated_work(unsigned *gate) {
  while (!__atomic_load_n(gate, __ATOMIC_RELAXED)) __builtin_amdgcn_s_sleep(1);
  note(1);
}

__attribute__((destructor)) static void end(void) {
  note(2);
  if (digits[2] == 9) __builtin_trap();
}
