// Kernels that print, for the example and the tests. They have objects of their own, because the
// compiler gives a printf buffer to every kernel of a source that prints.
#pragma clang diagnostic ignored "-Wunused-function"
#include "workitem.h"

typedef struct {
  uint used;
  uint capacity;
  char records[];
} PrintfBuffer;

// The compiler calls this for the room of each record. Device libraries usually supply it.
global char *__printf_alloc(uint size) {
  // From version 5 on, the buffer is the tenth word of the hidden arguments.
  constant ulong *hidden = __builtin_amdgcn_implicitarg_ptr();
  global PrintfBuffer *buffer = (global PrintfBuffer *)hidden[9];
  uint start = 0;
  while (start + size + sizeof(PrintfBuffer) <= buffer->capacity) {
    if (__scoped_atomic_compare_exchange_n(&buffer->used, &start, start + size, false,
                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                           __MEMORY_SCOPE_DEVICE)) {
      return buffer->records + start;
    }
  }
  return 0;
}

kernel void greet(global const float *x) {
  uint i = global_id();
  float2 powers = (float2)(x[i] * x[i], x[i] * x[i] * x[i]);
  printf("Hello from work-item %u: x = %5.2f, powers = %v2hlg\n", i, x[i], powers);
}

#pragma clang diagnostic ignored "-Wformat"

// What the compiler stores or lists in a way of its own.
kernel void print_oddities(int n) {
  printf("%s|%5s|%d: \a\\\xff 100%%", "", "abc", n);
  printf("%v2hhd %v3hu %.1v16hlf", (char2)(n, -n), (ushort3)(n), (float16)(n));
  printf("%d", n, n);
  printf("");
}

// The compiler makes room for the terminator of this string, and does not write it.
kernel void print_four_letters(void) { printf("%s", "four"); }

// The compiler stores the width, and not the value.
kernel void print_star(int n) {
  printf("%*d", n, n);
  printf("after");
}
