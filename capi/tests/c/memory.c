// Allocators, and buffers from every source.

#include <stdlib.h>

#include "tests.h"

void allocators_follow_their_options(void) {
  hsadrv_allocator_t *host = allocator_in(HSADRV_PLACE_HOST), *explicit;
  hsadrv_pool_t *pool;
  hsadrv_buffer_t *buffer;
  OK(hsadrv_allocator_pool(host, &pool));
  CHECK(NUMBER(pool, pool, HSADRV_POOL_IS_ON_HOST));

  hsadrv_allocator_options_t options = {.struct_size = sizeof options, .pool = pool,
                                        .grain = HSADRV_GRAIN_FINE, .alignment = 1 << 16};
  OK(hsadrv_allocator_create(rig.gpu, &options, &explicit));
  OK(hsadrv_buffer_create(explicit, 8, HSADRV_BUFFER_ZEROED, &buffer));
  CHECK(NUMBER(buffer, buffer, HSADRV_BUFFER_ADDRESS) % (1 << 16) == 0);
  CHECK(NUMBER(buffer, buffer, HSADRV_BUFFER_GRAIN) == HSADRV_GRAIN_FINE);
  CHECK(NUMBER(buffer, buffer, HSADRV_BUFFER_IS_HOST_VISIBLE) && holds(buffer, WORDS(0, 0)));
  hsadrv_buffer_destroy(buffer);
  hsadrv_allocator_destroy(explicit);

  options.alignment = 3;
  FAILS(INVALID_ARGUMENT, "3", hsadrv_allocator_create(rig.gpu, &options, &explicit));
  options.placement = HSADRV_PLACE_HOST;
  FAILS(INVALID_ARGUMENT, "not both", hsadrv_allocator_create(rig.gpu, &options, &explicit));
  FAILS(INVALID_ARGUMENT, "overflow", hsadrv_buffer_create(rig.device, SIZE_MAX, 0, &buffer));
  // Before ROCm 5.3 nothing says how much is free, so nothing shows that it has run out.
  uint64_t free;
  if (hsadrv_agent_get(rig.agent, HSADRV_AGENT_FREE_MEMORY, &free) == HSADRV_OK) {
    FAILS(OUT_OF_MEMORY, "bytes free", hsadrv_buffer_create(rig.device, 4 * free, 0, &buffer));
  } else {
    FAILS(OUT_OF_RESOURCES, "", hsadrv_buffer_create(rig.device, (size_t)1 << 44, 0, &buffer));
  }
  hsadrv_pool_destroy(pool);
  hsadrv_allocator_destroy(host);
}

void a_peer_uses_a_buffer_only_if_it_is_shared(void) {
  hsadrv_gpu_t *other = other_gpu();
  if (!other) {
    skip(__func__, "needs two GPUs");
    return;
  }
  hsadrv_allocator_options_t options = {
      .struct_size = sizeof options, .placement = HSADRV_PLACE_HOST, .peers = &rig.agent};
  for (options.peer_count = 0; options.peer_count < 2; options.peer_count++) {
    hsadrv_allocator_t *allocator;
    hsadrv_buffer_t *buffer;
    OK(hsadrv_allocator_create(other, &options, &allocator));
    OK(hsadrv_buffer_create(allocator, 4, HSADRV_BUFFER_ZEROED, &buffer));
    hsadrv_status_t status = SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(1));
    CHECK(status == (options.peer_count ? HSADRV_OK : HSADRV_ERROR_LAUNCH));
    CHECK(holds(buffer, WORDS(options.peer_count)));
    hsadrv_buffer_destroy(buffer);
    hsadrv_allocator_destroy(allocator);
  }
  hsadrv_gpu_destroy(other);
}

void the_cache_reuses_and_gives_back(void) {
  const size_t size = 8 << 20;
  hsadrv_buffer_t *buffer;
  gate_t gate = gate_close(rig.stream);
  uint64_t buffers = NUMBER(gpu, rig.gpu, HSADRV_GPU_BUFFER_COUNT);
  OK(hsadrv_buffer_create_on(rig.device, rig.stream, size, &buffer));
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_BUFFER_COUNT) == buffers + 1);
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_BYTES_IN_USE) >= size);
  void *first = address_of(buffer);
  OK(SUBMIT(rig.stream, rig.store, 1, WRITES(buffer), U32(0), U32(1)));
  hsadrv_buffer_destroy(buffer);
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_BYTES_CACHED) >= size);

  // The launch has not run, so only its own stream may have that memory.
  OK(hsadrv_buffer_create(rig.device, size, 0, &buffer));
  CHECK(address_of(buffer) != first);
  hsadrv_buffer_t *reused;
  OK(hsadrv_buffer_create_on(rig.device, rig.stream, size, &reused));
  CHECK(address_of(reused) == first);
  hsadrv_buffer_destroy(reused);
  hsadrv_buffer_destroy(buffer);

  gate_open(&gate);
  OK(hsadrv_stream_wait(rig.stream, NULL));
  gate_destroy(&gate);
  uint64_t reserved = NUMBER(gpu, rig.gpu, HSADRV_GPU_BYTES_RESERVED);
  OK(hsadrv_gpu_trim(rig.gpu));
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_BYTES_RESERVED) <= reserved - 2 * size);
}

void pinned_memory_is_used_in_place(void) {
  uint32_t *words = calloc(2, sizeof *words);
  hsadrv_buffer_t *buffer;
  words[0] = 5;
  OK(hsadrv_buffer_pin(rig.device, words, 8, &buffer));
  OK(SUBMIT(rig.stream, rig.copy, 1, hsadrv_arg_writes(buffer, 4), READS(buffer)));
  FAILS(INVALID_ARGUMENT, "own memory", hsadrv_buffer_read(buffer, 0, words, 8));
  FAILS(INVALID_ARGUMENT, "own memory", hsadrv_buffer_write(buffer, 0, words + 1, 4));
  FAILS(INVALID_ARGUMENT, "own memory", hsadrv_buffer_fill(buffer, 0, 8, words, 4));
  OK(hsadrv_buffer_wait(buffer, HSADRV_FOR_WRITING, NULL));
  hsadrv_buffer_destroy(buffer);
  CHECK(words[1] == 5);
  FAILS(INVALID_ARGUMENT, "overflows", hsadrv_buffer_pin(rig.device, words, SIZE_MAX, &buffer));
  free(words);
}

void foreign_memory_is_borrowed(void) {
  const size_t size = 4 << 20;
  hsadrv_pool_t *pool;
  hsadrv_buffer_t *buffer;
  void *memory;
  OK(hsadrv_allocator_pool(rig.device, &pool));
  hsa_amd_memory_pool_t raw = {NUMBER(pool, pool, HSADRV_POOL_RAW)};
  CHECK(ROCR(hsa_amd_memory_pool_allocate)(raw, size, 0, &memory) == HSA_STATUS_SUCCESS);
  CHECK(ROCR(hsa_amd_memory_fill)(memory, 2, 1) == HSA_STATUS_SUCCESS);

  FAILS(INVALID_ARGUMENT, "after it", hsadrv_buffer_borrow(rig.device, memory, 2 * size, &buffer));
  FAILS(INVALID_ARGUMENT, "ROCr knows", hsadrv_buffer_borrow(rig.device, &raw, 8, &buffer));
  OK(hsadrv_buffer_borrow(rig.device, memory, 4, &buffer));
  CHECK(address_of(buffer) == memory);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(1)));
  CHECK(holds(buffer, WORDS(2 * 31 + 1)));
  hsadrv_buffer_destroy(buffer);
  CHECK(ROCR(hsa_amd_memory_pool_free)(memory) == HSA_STATUS_SUCCESS);
  hsadrv_pool_destroy(pool);
}
