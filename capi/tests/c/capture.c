// Capture, recordings within recordings, and batches.

#include <unistd.h>

#include "tests.h"

static void count_call(void *calls, hsadrv_status_t status) {
  OK(status);
  ++*(int *)calls;
}

void a_stream_captures_its_work(void) {
  hsadrv_buffer_t *state = upload(WORDS(1));
  hsadrv_recording_t *recording;
  hsadrv_completion_t *end;
  void *scratch, *later;
  uint32_t back = 0;
  int calls = 0;
  FAILS(INVALID_ARGUMENT, "no capture", hsadrv_stream_end_capture(rig.stream, &recording));
  OK(hsadrv_stream_begin_capture(rig.stream));
  CHECK(NUMBER(stream, rig.stream, HSADRV_STREAM_IS_CAPTURING) == 1);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(2)));
  OK(hsadrv_allocate_raw_on(rig.device, rig.stream, 4, &scratch));
  OK(SUBMIT(rig.stream, rig.copy, 1, hsadrv_arg_address(scratch), READS(state)));
  OK(hsadrv_stream_copy_raw(rig.stream, &back, scratch, 4));
  OK(hsadrv_stream_free_raw(rig.stream, scratch));
  OK(hsadrv_stream_call(rig.stream, count_call, &calls, NULL));

  FAILS(INVALID_ARGUMENT, "captur", hsadrv_stream_begin_capture(rig.stream));
  FAILS(INVALID_ARGUMENT, "captur", hsadrv_stream_wait(rig.stream, NULL));
  FAILS(INVALID_ARGUMENT, "captur", hsadrv_stream_call(rig.stream, count_call, &calls, &end));
  CHECK(NUMBER(stream, rig.stream, HSADRV_STREAM_CAPTURED_STEPS) == 4);
  OK(hsadrv_stream_end_capture(rig.stream, &recording));
  CHECK(NUMBER(stream, rig.stream, HSADRV_STREAM_IS_CAPTURING) == 0);
  FAILS(NOT_AVAILABLE, "no capture",
        hsadrv_stream_get(rig.stream, HSADRV_STREAM_CAPTURED_STEPS, &got_number));
  OK(hsadrv_stream_wait(rig.stream, NULL));
  CHECK(holds(state, WORDS(1)) && back == 0 && calls == 0);

  OK(hsadrv_allocate_raw(rig.device, 4, &later));
  CHECK(later != scratch);
  OK(hsadrv_stream_replay(rig.stream, recording));
  OK(hsadrv_recording_set_argument(recording, 0, 1, (hsadrv_argument_t[]){U32(3)}));
  OK(hsadrv_stream_replay(rig.stream, recording));
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  CHECK(back == 33 * 31 + 3 && calls == 2);
  OK(hsadrv_free_raw(rig.device, later));
  hsadrv_recording_destroy(recording);
  hsadrv_buffer_destroy(state);
}

void a_recording_takes_anothers_steps(void) {
  hsadrv_buffer_t *state = upload(WORDS(0));
  hsadrv_recording_t *inner, *outer;
  hsadrv_launch_t mix = LAUNCH(rig.mix, 1, WRITES(state), U32(1));
  int calls = 0;
  OK(hsadrv_recording_create(rig.gpu, &inner));
  OK(hsadrv_recording_create(rig.gpu, &outer));
  OK(hsadrv_recording_launch(inner, HSADRV_NEW_STEP, &mix));
  OK(hsadrv_recording_call(inner, count_call, &calls));
  OK(hsadrv_recording_append(outer, inner));
  OK(hsadrv_recording_set_argument(inner, 0, 1, (hsadrv_argument_t[]){U32(2)}));
  OK(hsadrv_recording_append(inner, outer));
  FAILS(INVALID_ARGUMENT, "itself", hsadrv_recording_append(outer, outer));
  OK(hsadrv_stream_replay(rig.stream, inner));
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  CHECK(holds(state, WORDS(2 * 31 + 1)) && calls == 2);
  hsadrv_recording_destroy(inner);
  hsadrv_recording_destroy(outer);
  hsadrv_buffer_destroy(state);
}

// Polls, since a wait of the library's would ring the doorbell itself.
static bool becomes(const uint32_t *word, uint32_t value, uint64_t nanoseconds) {
  for (uint64_t slept = 0; slept < nanoseconds; slept += MILLISECOND) {
    if (__atomic_load_n(word, __ATOMIC_ACQUIRE) == value) return true;
    usleep(1000);
  }
  return false;
}

void a_batch_rings_at_its_end(void) {
  hsadrv_stream_t *stream = own_queue(0);
  hsadrv_buffer_t *state;
  void *word;
  OK(hsadrv_buffer_create(rig.coherent, 4, HSADRV_BUFFER_ZEROED, &state));
  OK(hsadrv_buffer_view_atomic(state, &word));
  hsadrv_launch_t mix = LAUNCH(rig.mix, 1, WRITES(state), U32(1));
  mix.flags = HSADRV_LAUNCH_RELEASE_SYSTEM;
  FAILS(INVALID_ARGUMENT, "no batch", hsadrv_stream_end_batch(stream));

  OK(hsadrv_stream_begin_batch(stream));
  OK(hsadrv_stream_launch(stream, &mix));
  OK(hsadrv_stream_launch(stream, &mix));
  // Hardware may start a packet before its doorbell.
  CHECK(!rig.is_simulated || !becomes(word, 32, 30 * MILLISECOND));
  OK(hsadrv_stream_end_batch(stream));
  CHECK(becomes(word, 32, PATIENCE));

  OK(hsadrv_stream_begin_batch(stream));
  OK(hsadrv_stream_fill(stream, state, 0, 4, WORDS(2)));
  OK(hsadrv_stream_wait(stream, WITHIN(PATIENCE)));
  OK(hsadrv_stream_launch(stream, &mix));
  hsadrv_stream_destroy(stream);
  CHECK(becomes(word, 63, PATIENCE));
  hsadrv_buffer_destroy(state);
}
