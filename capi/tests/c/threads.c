// Threads that use the same handles at once.

#include <pthread.h>
#include <unistd.h>

#include "tests.h"

enum { THREADS = 4, ROUNDS = 200, STRIDE = 256 };

static hsadrv_buffer_t *state;
static hsadrv_recording_t *recording;
static pthread_barrier_t start;

static void together(void *(*work)(void *number)) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&start, NULL, THREADS);
  for (uintptr_t index = 0; index < THREADS; index++) {
    CHECK(pthread_create(&threads[index], NULL, work, (void *)index) == 0);
  }
  for (size_t index = 0; index < THREADS; index++) CHECK(pthread_join(threads[index], NULL) == 0);
  pthread_barrier_destroy(&start);
}

// What so many launches of `mix` with 1 make of 0. A launch that is lost or repeated shows.
static uint32_t mixed(int launches) { return launches ? mixed(launches - 1) * 31 + 1 : 0; }

static void *use_one_stream(void *number) {
  hsadrv_completion_t *mark;
  pthread_barrier_wait(&start);
  for (int round = 0; round < ROUNDS; round++) {
    OK(round % 2 ? SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(1))
                 : hsadrv_stream_replay(rig.stream, recording));
    switch (round % 8 ? THREADS : (uintptr_t)number) {
      case 0:
        OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
        break;
      case 1:
        OK(hsadrv_stream_mark(rig.stream, &mark));
        OK(hsadrv_completion_wait(mark, WITHIN(PATIENCE)));
        hsadrv_completion_destroy(mark);
        break;
      case 2:
        OK(hsadrv_kernel_set(rig.mix, HSADRV_KERNEL_HAS_HOST_SERVICES, round / 8 % 2));
        OK(hsadrv_buffer_set_label(state, "shared"));
        break;
      case 3:
        OK(hsadrv_stream_begin_batch(rig.stream));
        OK(hsadrv_recording_set_argument(recording, 0, 1, (hsadrv_argument_t[]){U32(1)}));
        OK(hsadrv_stream_end_batch(rig.stream));
    }
  }
  return NULL;
}

void threads_share_a_stream_a_kernel_and_a_recording(void) {
  state = upload(WORDS(0));
  hsadrv_launch_t mix = LAUNCH(rig.mix, 1, WRITES(state), U32(1));
  OK(hsadrv_recording_create(rig.gpu, &recording));
  OK(hsadrv_recording_launch(recording, HSADRV_NEW_STEP, &mix));
  together(use_one_stream);
  CHECK(holds(state, WORDS(mixed(THREADS * ROUNDS))));
  hsadrv_recording_destroy(recording);
  hsadrv_buffer_destroy(state);
}

static void *write_own_range(void *number) {
  hsadrv_stream_t *stream;
  const size_t offset = STRIDE * (uintptr_t)number;
  OK(hsadrv_stream_create(rig.gpu, NULL, &stream));
  pthread_barrier_wait(&start);
  OK(hsadrv_stream_fill(stream, state, offset, 4, WORDS(0)));
  for (int round = 0; round < ROUNDS; round++) {
    OK(SUBMIT(stream, rig.mix, 1, hsadrv_arg_writes(state, offset), U32(1)));
  }
  hsadrv_stream_destroy(stream);
  return NULL;
}

void threads_launch_on_one_buffer(void) {
  uint32_t words[THREADS][STRIDE / 4];
  OK(hsadrv_buffer_create(rig.device, sizeof words, 0, &state));
  together(write_own_range);
  // Only the buffer's record says what this must wait for.
  OK(hsadrv_buffer_read(state, 0, words, sizeof words));
  for (size_t index = 0; index < THREADS; index++) CHECK(words[index][0] == mixed(ROUNDS));
  hsadrv_buffer_destroy(state);
}

static void *wait_for_the_stream(void *has_ended) {
  pthread_barrier_wait(&start);
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  __atomic_store_n((bool *)has_ended, true, __ATOMIC_RELEASE);
  return NULL;
}

void a_wait_holds_up_no_launch(void) {
  pthread_t waiter;
  bool has_ended = false;
  state = upload(WORDS(0));
  gate_t gate = gate_close(rig.stream);
  pthread_barrier_init(&start, NULL, 2);
  CHECK(pthread_create(&waiter, NULL, wait_for_the_stream, &has_ended) == 0);
  pthread_barrier_wait(&start);
  for (int round = 0; round < 20; round++) {
    usleep(1000);
    OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(1)));
  }
  CHECK(!__atomic_load_n(&has_ended, __ATOMIC_ACQUIRE));
  gate_open(&gate);
  CHECK(pthread_join(waiter, NULL) == 0 && holds(state, WORDS(mixed(20))));
  pthread_barrier_destroy(&start);
  gate_destroy(&gate);
  hsadrv_buffer_destroy(state);
}
