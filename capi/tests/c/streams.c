// Streams' options, a full queue, and threads.

#include <pthread.h>

#include "tests.h"

void streams_follow_their_options(void) {
  hsadrv_stream_t *stream;
  uint32_t mask[32] = {0xff};
  hsadrv_stream_options_t options = {
      .struct_size = sizeof options, .slots = 128, .priority = HSADRV_PRIORITY_HIGH,
      .compute_unit_mask = mask, .compute_unit_words = COUNT(mask)};
  FAILS(INVALID_ARGUMENT, "OWN_QUEUE", hsadrv_stream_create(rig.gpu, &options, &stream));
  options.flags = HSADRV_STREAM_OWN_QUEUE;
  OK(hsadrv_stream_create(rig.gpu, &options, &stream));
  const hsa_queue_t *raw = (void *)(uintptr_t)NUMBER(stream, stream, HSADRV_STREAM_RAW);
  CHECK(raw->size == 128);
  hsadrv_stream_destroy(stream);

  // ROCr 7 cannot read a mask back, so only a refusal shows that all of it arrives.
  mask[31] = 1u << 31;
  FAILS(INVALID_ARGUMENT, "1023", hsadrv_stream_create(rig.gpu, &options, &stream));
  options.slots = 100;
  FAILS(INVALID_ARGUMENT, "not 100", hsadrv_stream_create(rig.gpu, &options, &stream));
  options.priority = 9;
  FAILS(UNSUPPORTED, "priority", hsadrv_stream_create(rig.gpu, &options, &stream));
}

void a_full_queue_is_a_status(void) {
  hsadrv_gpu_options_t hasty = {.struct_size = sizeof hasty, .timeout_ns = 5 * MILLISECOND};
  hsadrv_stream_options_t small = {
      .struct_size = sizeof small, .flags = HSADRV_STREAM_OWN_QUEUE, .slots = 64};
  hsadrv_gpu_t *gpu;
  hsadrv_stream_t *stream;
  OK(hsadrv_gpu_open_agent(rig.agent, &hasty, &gpu));
  OK(hsadrv_stream_create(gpu, &small, &stream));
  hsadrv_buffer_t *state = upload(WORDS(0));
  OK(hsadrv_buffer_wait(state, HSADRV_FOR_WRITING, NULL));
  gate_t gate = gate_close(stream);

  hsadrv_launch_t launch = LAUNCH(rig.mix, 1, WRITES(state), U32(1));
  launch.flags = HSADRV_LAUNCH_NON_BLOCKING;
  uint32_t expected = 0, taken = 0;
  for (; taken < 64 && hsadrv_stream_launch(stream, &launch) == HSADRV_OK; taken++) {
    expected = expected * 31 + 1;
  }
  CHECK(taken > 0);
  FAILS(QUEUE_FULL, "is full", hsadrv_stream_launch(stream, &launch));
  launch.flags = 0;
  FAILS(TIMEOUT, "timed out", hsadrv_stream_launch(stream, &launch));
  gate_open(&gate);
  CHECK(holds(state, WORDS(expected)));
  gate_destroy(&gate);
  hsadrv_buffer_destroy(state);
  hsadrv_stream_destroy(stream);
  hsadrv_gpu_destroy(gpu);
}

static void *use_shared_handles(void *shared) {
  hsadrv_stream_t *stream;
  OK(hsadrv_stream_create(rig.gpu, NULL, &stream));
  for (uint32_t round = 0; round < 10; round++) {
    hsadrv_buffer_t *own;
    OK(hsadrv_buffer_create_on(rig.device, stream, 4, &own));
    OK(SUBMIT(stream, rig.copy, 1, WRITES(own), READS(shared)));
    OK(SUBMIT(stream, rig.mix, 1, WRITES(own), U32(round)));
    CHECK(holds(own, WORDS(2 * 31 + round)) && holds(shared, WORDS(2)));
    hsadrv_buffer_destroy(own);
  }
  return stream;
}

void threads_share_what_they_only_read(void) {
  hsadrv_buffer_t *shared = upload(WORDS(2));
  pthread_t threads[4];
  void *streams[COUNT(threads)];
  for (size_t index = 0; index < COUNT(threads); index++) {
    CHECK(pthread_create(&threads[index], NULL, use_shared_handles, shared) == 0);
  }
  for (size_t index = 0; index < COUNT(threads); index++) {
    CHECK(pthread_join(threads[index], &streams[index]) == 0);
  }
  // Their streams outlive them.
  for (size_t index = 0; index < COUNT(threads); index++) {
    OK(SUBMIT(streams[index], rig.mix, 1, WRITES(shared), U32(0)));
    hsadrv_stream_destroy(streams[index]);
  }
  CHECK(holds(shared, WORDS(2 * 31 * 31 * 31 * 31)));
  hsadrv_buffer_destroy(shared);
}
