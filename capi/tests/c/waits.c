// Completions, timeouts and callbacks.

#include "tests.h"

void waits_time_out_and_then_succeed(void) {
  hsadrv_completion_t *marks[2];
  bool finished;
  size_t index;
  OK(hsadrv_stream_mark(rig.stream, &marks[1]));
  OK(hsadrv_stream_set_label(rig.stream, "held"));
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_mark(rig.stream, &marks[0]));

  const hsadrv_wait_t *brief = WITHIN(MILLISECOND);
  hsadrv_wait_t spinning = *brief;
  spinning.spin_ns = UINT64_MAX;
  FAILS(TIMEOUT, "`held`", hsadrv_stream_wait(rig.stream, brief));
  FAILS(TIMEOUT, "gated_store", hsadrv_completion_wait(marks[0], &spinning));
  FAILS(TIMEOUT, "", hsadrv_gpu_wait(rig.gpu, brief));
  FAILS(TIMEOUT, "", hsadrv_completion_wait_all(marks, 2, brief));
  FAILS(TIMEOUT, "", hsadrv_completion_wait_any(marks, 1, brief, &index));
  FAILS(TIMEOUT, "", hsadrv_buffer_wait(gate.flag, HSADRV_FOR_WRITING, brief));
  OK(hsadrv_buffer_wait(gate.flag, HSADRV_FOR_READING, brief));
  OK(hsadrv_completion_wait_any(marks, 2, NULL, &index));
  OK(hsadrv_completion_poll(marks[0], &finished));
  CHECK(index == 1 && !finished);
  uint64_t elapsed;
  FAILS(INVALID_ARGUMENT, "not finished", hsadrv_completion_elapsed(marks[1], marks[0], &elapsed));

  gate_open(&gate);
  OK(hsadrv_completion_wait_all(marks, 2, WITHIN(HSADRV_NO_TIMEOUT - 1)));
  OK(hsadrv_completion_poll(marks[0], &finished));
  CHECK(finished);
  // Six waits of a millisecond have timed out between the marks.
  OK(hsadrv_completion_elapsed(marks[1], marks[0], &elapsed));
  CHECK(elapsed > 2 * MILLISECOND);
  OK(hsadrv_completion_elapsed(marks[0], marks[1], &elapsed));
  CHECK(elapsed == 0);
  OK(hsadrv_completion_wait(marks[0], WITHIN(0)));
  OK(hsadrv_gpu_wait(rig.gpu, NULL));
  OK(hsadrv_completion_wait_all(NULL, 0, NULL));
  FAILS(INVALID_ARGUMENT, "empty", hsadrv_completion_wait_any(NULL, 0, NULL, &index));
  gate_destroy(&gate);
  hsadrv_completion_destroy(marks[0]);
  hsadrv_completion_destroy(marks[1]);
}

void a_stream_waits_for_another(void) {
  hsadrv_stream_t *other = own_queue(0);
  hsadrv_buffer_t *state = upload(WORDS(1));
  hsadrv_completion_t *mark;
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_mark(rig.stream, &mark));
  OK(hsadrv_stream_wait_for(other, &mark, 1));
  hsadrv_completion_destroy(mark);
  OK(SUBMIT(other, rig.mix, 1, WRITES(state), U32(0)));
  FAILS(TIMEOUT, "", hsadrv_stream_wait(other, WITHIN(50 * MILLISECOND)));
  gate_open(&gate);
  CHECK(holds(state, WORDS(31)));
  gate_destroy(&gate);
  hsadrv_buffer_destroy(state);
  hsadrv_stream_destroy(other);
}

static void mix_on_host(void *word, hsadrv_status_t status) {
  OK(status);
  *(uint32_t *)word = *(uint32_t *)word * 31 + 2;
}

void a_callback_runs_between_launches(void) {
  hsadrv_buffer_t *state;
  hsadrv_completion_t *end;
  void *word;
  OK(hsadrv_buffer_create(rig.coherent, 4, HSADRV_BUFFER_ZEROED, &state));
  OK(hsadrv_buffer_view_atomic(state, &word));
  gate_t gate = gate_close(rig.stream);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(1)));
  OK(hsadrv_stream_call(rig.stream, mix_on_host, word, NULL));
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(3)));
  OK(hsadrv_stream_call(rig.stream, mix_on_host, word, &end));
  FAILS(TIMEOUT, "callback", hsadrv_completion_wait(end, WITHIN(MILLISECOND)));
  gate_open(&gate);
  OK(hsadrv_completion_wait(end, NULL));
  CHECK(holds(state, WORDS(((1 * 31 + 2) * 31 + 3) * 31 + 2)));
  gate_destroy(&gate);
  hsadrv_completion_destroy(end);
  hsadrv_buffer_destroy(state);
}
