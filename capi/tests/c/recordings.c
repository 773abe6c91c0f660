// Recording, replaying and changing steps.

#include "tests.h"

static void replays_to(hsadrv_recording_t *recording, const hsadrv_buffer_t *out,
                       const uint32_t *words, size_t size) {
  OK(hsadrv_stream_replay(rig.stream, recording));
  CHECK(holds(out, words, size));
}

void recordings_replay_and_change(void) {
  hsadrv_recording_t *recording;
  hsadrv_buffer_t *x = upload(WORDS(0, 0, 0)), *out = upload(WORDS(0, 0, 0));
  hsadrv_buffer_t *other = upload(WORDS(8));
  hsadrv_launch_t mix = LAUNCH(rig.mix, 1, WRITES(x), U32(1));
  hsadrv_launch_t within = LAUNCH(rig.copy, 1, hsadrv_arg_writes(x, 8), READS(x));
  OK(hsadrv_recording_create(rig.gpu, &recording));
  OK(hsadrv_recording_fill(recording, HSADRV_NEW_STEP, x, 0, 12, WORDS(2)));
  OK(hsadrv_recording_write(recording, HSADRV_NEW_STEP, x, 4, WORDS(5)));
  OK(hsadrv_recording_launch(recording, HSADRV_NEW_STEP, &mix));
  OK(hsadrv_recording_launch(recording, HSADRV_NEW_STEP, &within));
  OK(hsadrv_recording_copy(recording, HSADRV_NEW_STEP, out, 0, x, 0, 12));
  CHECK(holds(out, WORDS(0, 0, 0)));
  replays_to(recording, out, WORDS(63, 5, 63));

  OK(hsadrv_recording_set_argument(recording, 2, 1, (hsadrv_argument_t[]){U32(4)}));
  replays_to(recording, out, WORDS(66, 5, 66));
  OK(hsadrv_recording_set_argument(recording, 3, 1, (hsadrv_argument_t[]){READS(other)}));
  replays_to(recording, out, WORDS(66, 5, 8));

  OK(hsadrv_recording_fill(recording, 0, x, 0, 12, "", 1));
  OK(hsadrv_recording_launch(recording, 1, &mix));
  CHECK(NUMBER(recording, recording, HSADRV_RECORDING_STEP_COUNT) == 5);
  // The recording keeps their memory from the next buffer.
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(other);
  other = upload(WORDS(77));
  replays_to(recording, out, WORDS(35, 0, 8));
  CHECK(holds(other, WORDS(77)));
  hsadrv_recording_destroy(recording);
  hsadrv_buffer_destroy(other);
  hsadrv_buffer_destroy(out);
}

void bad_steps_are_refused(void) {
  hsadrv_recording_t *recording;
  hsadrv_buffer_t *x = upload(WORDS(1, 0));
  hsadrv_launch_t mix = LAUNCH(rig.mix, 1, WRITES(x), U32(1));
  uint32_t bytes[32] = {0};
  hsadrv_argument_t value = hsadrv_arg_value(bytes, 8);
  OK(hsadrv_recording_create(rig.gpu, &recording));
  FAILS(OUT_OF_RANGE, "step 0", hsadrv_recording_launch(recording, 0, &mix));
  FAILS(OUT_OF_RANGE, "pass HSADRV_NEW_STEP", hsadrv_recording_launch(recording, 0, &mix));
  OK(hsadrv_recording_launch(recording, HSADRV_NEW_STEP, &mix));
  FAILS(OUT_OF_RANGE, "pass HSADRV_NEW_STEP", hsadrv_recording_fill(recording, 1, x, 0, 4, bytes, 4));

  FAILS(OUT_OF_RANGE, "step 1", hsadrv_recording_set_argument(recording, 1, 1, &value));
  FAILS(LAUNCH, "\"mix\"", hsadrv_recording_set_argument(recording, 0, 1, &value));
  FAILS(LAUNCH, "\"mix\"", hsadrv_recording_set_argument(recording, 0, SIZE_MAX, &value));
  FAILS(UNSUPPORTED, "one buffer", hsadrv_recording_copy(recording, 0, x, 4, x, 0, 4));
  FAILS(OUT_OF_RANGE, "", hsadrv_recording_write(recording, 0, x, 8, bytes, 4));
  FAILS(OUT_OF_RANGE, "", hsadrv_recording_fill(recording, 0, x, 8, 4, bytes, 4));
  FAILS(INVALID_ARGUMENT, "pattern", hsadrv_recording_fill(recording, 0, x, 0, 8, bytes, 3));
  value.size = sizeof bytes;
  FAILS(LAUNCH, "128 bytes", hsadrv_recording_set_argument(recording, 0, 1, &value));
  replays_to(recording, x, WORDS(32, 0));
  hsadrv_recording_destroy(recording);
  hsadrv_buffer_destroy(x);
}

void dataflow_and_pm4_give_the_same_results(void) {
  hsadrv_stream_t *stream;
  hsadrv_recording_t *recording;
  hsadrv_buffer_t *x = upload(WORDS(1)), *y = upload(WORDS(2));
  hsadrv_stream_options_t options = {.struct_size = sizeof options, .flags = HSADRV_STREAM_DATAFLOW};
  OK(hsadrv_stream_create(rig.gpu, &options, &stream));
  for (int captures = 0; captures < 2; captures++) {
    if (captures) OK(hsadrv_stream_begin_capture(stream));
    OK(SUBMIT(stream, rig.mix, 1, WRITES(x), U32(1)));
    OK(SUBMIT(stream, rig.mix, 1, WRITES(y), U32(1)));
    OK(SUBMIT(stream, rig.copy, 1, WRITES(x), READS(y)));
  }
  OK(hsadrv_stream_end_capture(stream, &recording));
  CHECK(holds(x, WORDS(63)));

  OK(hsadrv_recording_set(recording, HSADRV_RECORDING_PM4, 0));
  OK(hsadrv_recording_why_aql(recording, 0, got_text, sizeof got_text, NULL));
  CHECK(strstr(got_text, "not asked for"));
  OK(hsadrv_recording_set(recording, HSADRV_RECORDING_PM4, 1));
  OK(hsadrv_recording_set(recording, HSADRV_RECORDING_DATAFLOW, 1));
  OK(hsadrv_recording_why_aql(recording, 0, got_text, sizeof got_text, NULL));
  CHECK(!*got_text || strstr(got_text, "no PM4 commands for this GPU"));
  replays_to(recording, x, WORDS(63 * 31 + 1));

  FAILS(OUT_OF_RANGE, "step 3", hsadrv_recording_why_aql(recording, 3, NULL, 0, NULL));
  FAILS(INVALID_ARGUMENT, "`recording` is null", hsadrv_recording_why_aql(NULL, 0, NULL, 0, NULL));
  FAILS(INVALID_ARGUMENT, "`recording` is null", hsadrv_recording_set(NULL, 0, 0));
  hsadrv_recording_destroy(recording);
  hsadrv_stream_destroy(stream);
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(y);
}
