// Kernels for tests/strict, which compiles them when it runs.
#include "workitem.h"

// Each work-item fills a private array and sums it backwards. The compiler cannot know `count`, so
// the array stays in scratch memory.
#define SPILL(words)                                            \
  kernel void spill_##words(global uint *out, uint count) {     \
    volatile uint array[words];                                 \
    uint me = group_id() * 64 + local_id(), sum = 0;            \
    for (uint i = 0; i < count; i++) array[i] = me + i;         \
    for (uint i = count; i > 0; i--) sum += array[i - 1];       \
    out[me] = sum;                                              \
  }

SPILL(32)
SPILL(512)

kernel void legal(void) { __asm__ volatile("s_nop 0"); }

kernel void illegal(void) {
#ifdef __GFX9__
  __asm__ volatile(".long 0xffffffff"); // No encoding begins with six ones.
#else
  __asm__ volatile("s_code_end");
#endif
}
