// What the committed code objects lack: variables, and a stack whose size the compiler cannot know.

#include "../../kernels/variables.hip"

static DEVICE __attribute__((noinline)) unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KERNEL void recurse(unsigned *value) { *value = fibonacci(*value); }
