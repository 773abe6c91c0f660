// What the clients of our own C interface share.
#include <hsadrv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define TRY(call)                                   \
  do {                                              \
    if ((call) != HSADRV_OK) {                      \
      fprintf(stderr, "%s\n", hsadrv_last_error()); \
      return false;                                 \
    }                                               \
  } while (0)

static inline void *allocate_zeroed(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) abort();
  return memory;
}
