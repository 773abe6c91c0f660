// Counts this thread's calls to the heap, by standing in front of glibc's functions.

#include <errno.h>
#include <stdlib.h>

#include "tests.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
int posix_memalign(void **result, size_t alignment, size_t size);

static __thread volatile size_t allocations;

void *malloc(size_t size) {
  allocations++;
  return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
  allocations++;
  return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size) {
  allocations++;
  return __libc_realloc(old, size);
}

int posix_memalign(void **result, size_t alignment, size_t size) {
  allocations++;
  *result = __libc_memalign(alignment, size);
  return *result ? 0 : ENOMEM;
}

// The launches go round the ring several times, but never fill it: ROCr's sleeping wait allocates.
void a_launch_does_not_allocate(void) {
  size_t before = allocations;
  hsadrv_stream_t *streams[] = {rig.stream, own_queue(0)};
  CHECK(allocations > before);

  for (size_t index = 0; index < COUNT(streams); index++) {
    hsadrv_buffer_t *x = upload(WORDS(0)), *y = upload(WORDS(0));
    void *address = address_of(x);
    uint32_t expected = 0;
    for (int round = 0; round < 5; round++) {
      OK(hsadrv_gpu_wait(rig.gpu, NULL));
      before = allocations;
      for (uint32_t value = 0; value < 300; value++) {
        hsadrv_launch_t bare = launch_of(rig.mix, 1, NULL, 0);
        bare.parameters = (void *[]){&address, &value};
        OK(value % 2 ? hsadrv_stream_launch(streams[index], &bare)
                     : SUBMIT(streams[index], rig.mix, 1, WRITES(x), U32(value)));
        OK(SUBMIT(streams[index], rig.copy, 1, WRITES(y), READS(x)));
        expected = expected * 31 + value;
      }
      CHECK(allocations == before);
    }
    CHECK(holds(y, WORDS(expected)));
    hsadrv_buffer_destroy(x);
    hsadrv_buffer_destroy(y);
  }
  hsadrv_stream_destroy(streams[1]);
}
