// Pitched allocations, copies and fills.

#include "tests.h"

static hsadrv_rect_t box(size_t width, size_t rows) {
  return (hsadrv_rect_t){.struct_size = sizeof(hsadrv_rect_t), .dimensions = 2,
                         .extent = {width, rows}};
}

// Two rows of two words, from the second word of rows of three.
static hsadrv_rect_t right_columns(void) {
  hsadrv_rect_t rect = box(8, 2);
  rect.from = (hsadrv_window_t){.origin = {4}, .pitch = 12};
  return rect;
}

void pitched_memory_is_copied_and_filled(void) {
  char host[2][3][5] = {{"abcd", "efgh", "ijkl"}, {"mnop", "qrst", "uvwx"}}, back[25] = "";
  void *device;
  size_t pitch;
  OK(hsadrv_allocate_pitched_raw(rig.device, 4, 8, &device, &pitch));
  CHECK(pitch == 256 && POINTER(device, SIZE) == 8 * 256);
  const hsadrv_window_t on_device = {.pitch = pitch, .rows = 4};
  hsadrv_rect_t up = box(4, 3), down, middle = box(2, 2);
  up.dimensions = middle.dimensions = 3;
  up.extent[2] = middle.extent[2] = 2;
  down = up;
  up.from.pitch = 5;
  up.to = down.from = middle.to = on_device;
  middle.to.origin[0] = middle.to.origin[1] = 1;

  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_copy_rect_raw(rig.stream, device, host, &up));
  OK(hsadrv_stream_fill_rect_raw(rig.stream, device, &middle, "<>", 2));
  OK(hsadrv_stream_copy_rect_raw(rig.stream, back, device, &down));
  gate_open(&gate);
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  CHECK(strcmp(back, "abcde<>hi<>lmnopq<>tu<>x") == 0);

  middle.extent[1] = 0;
  OK(hsadrv_stream_fill_rect_raw(rig.stream, device, &middle, "<>", 2));
  up.to.pitch = 3;
  FAILS(INVALID_ARGUMENT, "destination",
        hsadrv_stream_copy_rect_raw(rig.stream, device, host, &up));
  down.from.origin[2] = 1;
  FAILS(INVALID_ARGUMENT, "after it", hsadrv_stream_copy_rect_raw(rig.stream, back, device, &down));
  down.from.origin[2] = SIZE_MAX;
  FAILS(INVALID_ARGUMENT, "source", hsadrv_stream_copy_rect_raw(rig.stream, back, device, &down));
  down.dimensions = 0;
  FAILS(INVALID_ARGUMENT, "2 or 3", hsadrv_stream_copy_rect_raw(rig.stream, back, device, &down));
  gate_destroy(&gate);
  OK(hsadrv_free_raw(rig.device, device));
  FAILS(INVALID_ARGUMENT, "overflow",
        hsadrv_allocate_pitched_raw(rig.device, 1, SIZE_MAX, &device, &pitch));
}

void boxes_are_copied_between_buffers(void) {
  hsadrv_buffer_t *from = upload(WORDS(1, 2, 3, 4, 5, 6)), *to = upload(WORDS(0, 0, 0, 0));
  hsadrv_recording_t *recording;
  hsadrv_rect_t rect = right_columns();
  OK(hsadrv_stream_copy_rect(rig.stream, to, from, &rect));
  CHECK(holds(to, WORDS(2, 3, 5, 6)));
  rect.from.origin[0] = 0;
  OK(hsadrv_recording_create(rig.gpu, &recording));
  OK(hsadrv_recording_copy_rect(recording, HSADRV_NEW_STEP, to, from, &rect));
  OK(hsadrv_stream_replay(rig.stream, recording));
  CHECK(holds(to, WORDS(1, 2, 4, 5)));

  FAILS(UNSUPPORTED, "one buffer", hsadrv_stream_copy_rect(rig.stream, from, from, &rect));
  rect.extent[1] = 3;
  FAILS(INVALID_ARGUMENT, "beyond", hsadrv_stream_copy_rect(rig.stream, to, from, &rect));
  hsadrv_recording_destroy(recording);
  hsadrv_buffer_destroy(from);
  hsadrv_buffer_destroy(to);
}

void bare_pointers_are_recorded(void) {
  uint32_t *words = upload_raw(WORDS(0, 0, 0, 0, 0, 0)), input = 1, back[4];
  hsadrv_recording_t *recording;
  hsadrv_rect_t column = box(4, 2), rect = right_columns();
  column.to = (hsadrv_window_t){.origin = {8}, .pitch = 12};
  OK(hsadrv_recording_create(rig.gpu, &recording));
  OK(hsadrv_recording_fill_raw(recording, HSADRV_NEW_STEP, words, 24, WORDS(5)));
  OK(hsadrv_recording_copy_raw(recording, HSADRV_NEW_STEP, words + 1, &input, 4));
  OK(hsadrv_recording_fill_rect_raw(recording, words, &column, WORDS(9)));
  OK(hsadrv_recording_copy_rect_raw(recording, HSADRV_NEW_STEP, back, words, &rect));
  CHECK(raw_holds(words, WORDS(0, 0, 0, 0, 0, 0)));
  for (input = 2; input < 4; input++) {
    OK(hsadrv_recording_fill_raw(recording, 0, words, 24, WORDS(10 * input)));
    OK(hsadrv_stream_replay(rig.stream, recording));
    OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
    CHECK(memcmp(back, WORDS(input, 9, 10 * input, 9)) == 0);
  }
  hsadrv_recording_destroy(recording);
  OK(hsadrv_free_raw(rig.device, words));
}
