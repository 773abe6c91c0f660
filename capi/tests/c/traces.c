// Timing dispatches and copies.

#include <stdlib.h>
#include <unistd.h>

#include "tests.h"

#define SPAN(index, key) \
  (OK(hsadrv_span_get(timings, index, HSADRV_SPAN_##key, &got_number)), got_number)

void a_trace_times_launches_and_copies(void) {
  hsadrv_buffer_t *x = upload(WORDS(1, 2)), *y = upload(WORDS(0, 0));
  hsadrv_trace_t *trace, *second;
  hsadrv_timings_t *timings;
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_trace_start(rig.gpu, 2, &trace));
  FAILS(INVALID_ARGUMENT, "trace", hsadrv_trace_start(rig.gpu, 0, &second));
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(x), U32(1)));
  OK(hsadrv_stream_copy(rig.stream, y, 0, x, 0, 8));
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(x), U32(1)));
  FAILS(TIMEOUT, "", hsadrv_trace_finish(trace, WITHIN(10 * MILLISECOND), &timings));
  gate_open(&gate);
  OK(hsadrv_trace_finish(trace, WITHIN(PATIENCE), &timings));
  hsadrv_trace_destroy(trace);

  CHECK(NUMBER(timings, timings, HSADRV_TIMINGS_SPAN_COUNT) == 2);
  CHECK(NUMBER(timings, timings, HSADRV_TIMINGS_MISSED) == 1);
  OK(hsadrv_span_get_text(timings, 0, HSADRV_SPAN_NAME, got_text, sizeof got_text, NULL));
  CHECK(strcmp(got_text, "mix") == 0 && SPAN(0, IS_COPY) == 0);
  CHECK(SPAN(1, IS_COPY) == 1 && SPAN(1, BYTES) == 8);
  // The gate held the launch for as long as the first wait took.
  uint64_t start = SPAN(0, START), duration = SPAN(0, DURATION);
  CHECK(start > 5 * MILLISECOND && duration > 0 && SPAN(1, START) > start);
  FAILS(NOT_AVAILABLE, "no size", hsadrv_span_get(timings, 0, HSADRV_SPAN_BYTES, &got_number));
  FAILS(OUT_OF_RANGE, "no span 2", hsadrv_span_get(timings, 2, HSADRV_SPAN_START, &got_number));

  size_t size;
  FAILS(OTHER, "cannot write", hsadrv_timings_write_json(timings, built("no-such/trace.json")));
  OK(hsadrv_timings_write_json(timings, built("trace.json")));
  char *json = read_file(built("trace.json"), &size);
  CHECK(strstr(json, "traceEvents") && strstr(json, "\"mix\"") && unlink(built("trace.json")) == 0);
  free(json);
  gate_destroy(&gate);
  hsadrv_timings_destroy(timings);
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(y);
}
