// Copies, fills and views.

#include "tests.h"

void copies_and_fills_keep_to_their_ranges(void) {
  hsadrv_buffer_t *x = upload(WORDS(1, 2, 3, 4, 5, 6)), *y = upload(WORDS(0, 0, 0));
  uint32_t word = 0;
  OK(hsadrv_buffer_read(x, 8, &word, 4));
  CHECK(word == 3);
  OK(hsadrv_buffer_write(x, 20, WORDS(9)));
  OK(hsadrv_buffer_copy(y, 4, x, 16, 8));
  CHECK(holds(y, WORDS(0, 5, 9)));
  OK(hsadrv_buffer_copy(x, 4, x, 0, 12));
  CHECK(holds(x, WORDS(1, 1, 2, 3, 5, 9)));
  OK(hsadrv_buffer_fill(x, 0, 24, WORDS(7, 8, 9)));
  OK(hsadrv_buffer_fill(x, 4, 4, "", 1));
  OK(hsadrv_buffer_write(x, 24, NULL, 0));
  CHECK(holds(x, WORDS(7, 0, 9, 7, 8, 9)));
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(y);
}

void a_stream_copies_in_order(void) {
  hsadrv_buffer_t *x = upload(WORDS(0, 0, 0, 0)), *y = upload(WORDS(0, 0, 0, 0, 0));
  uint32_t source[] = {3, 4};
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_fill(rig.stream, x, 0, 16, WORDS(1, 2)));
  OK(hsadrv_stream_write(rig.stream, x, 8, source, sizeof source));
  source[0] = 99;
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(x), U32(0)));
  OK(hsadrv_stream_copy(rig.stream, x, 4, x, 0, 8));
  OK(hsadrv_stream_copy(rig.stream, y, 4, x, 0, 16));
  FAILS(TIMEOUT, "", hsadrv_buffer_wait(y, HSADRV_FOR_READING, WITHIN(MILLISECOND)));
  gate_open(&gate);
  CHECK(holds(y, WORDS(0, 31, 31, 2, 4)));
  gate_destroy(&gate);
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(y);
}

void views_wait_for_the_work(void) {
  hsadrv_allocator_t *host = allocator_in(HSADRV_PLACE_HOST);
  hsadrv_buffer_t *buffer, *device = upload(WORDS(0));
  void *writable;
  const void *view;
  OK(hsadrv_buffer_create(host, 4, 0, &buffer));
  OK(hsadrv_buffer_view_writable(buffer, &writable));
  *(uint32_t *)writable = 2;
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(5)));
  OK(hsadrv_buffer_view(buffer, &view));
  CHECK(*(const uint32_t *)view == 2 * 31 + 5);
  FAILS(INVALID_ARGUMENT, "own memory", hsadrv_buffer_write(buffer, 0, view, 4));

  FAILS(UNSUPPORTED, "", hsadrv_buffer_view_atomic(device, &writable));
  bool is_visible = NUMBER(buffer, device, HSADRV_BUFFER_IS_HOST_VISIBLE);
  CHECK(hsadrv_buffer_view(device, &view) == (is_visible ? HSADRV_OK : HSADRV_ERROR_UNSUPPORTED));
  hsadrv_buffer_destroy(buffer);
  hsadrv_buffer_destroy(device);
  hsadrv_allocator_destroy(host);
}

void bad_ranges_are_refused(void) {
  hsadrv_buffer_t *x = upload(WORDS(1, 2, 3)), *y = upload(WORDS(4, 5, 6));
  uint32_t room[4] = {0};
  const size_t ranges[][2] = {{0, 16}, {12, 4}, {16, 0}, {SIZE_MAX, 4}, {4, SIZE_MAX - 3}};
  for (size_t index = 0; index < COUNT(ranges); index++) {
    size_t offset = ranges[index][0], size = ranges[index][1];
    FAILS(OUT_OF_RANGE, "", hsadrv_buffer_read(x, offset, room, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_buffer_write(x, offset, room, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_buffer_fill(x, offset, size, room, 4));
    FAILS(OUT_OF_RANGE, "", hsadrv_buffer_copy(x, offset, y, 0, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_buffer_copy(x, 0, y, offset, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_buffer_copy(x, offset, x, 0, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_stream_write(rig.stream, x, offset, room, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_stream_fill(rig.stream, x, offset, size, room, 4));
    FAILS(OUT_OF_RANGE, "", hsadrv_stream_copy(rig.stream, x, 0, y, offset, size));
    FAILS(OUT_OF_RANGE, "", hsadrv_stream_copy(rig.stream, x, offset, x, 0, size));
    hsadrv_argument_t part = {HSADRV_ARGUMENT_WRITES, 0, x, offset, size};
    FAILS(OUT_OF_RANGE, "arguments[0]", SUBMIT(rig.stream, rig.mix, 1, part, U32(0)));
  }
  FAILS(INVALID_ARGUMENT, "pattern", hsadrv_buffer_fill(x, 0, 12, room, 8));
  FAILS(INVALID_ARGUMENT, "pattern", hsadrv_buffer_fill(x, 0, 0, room, 0));
  FAILS(INVALID_ARGUMENT, "pattern", hsadrv_stream_fill(rig.stream, x, 0, 12, room, 8));
  CHECK(holds(x, WORDS(1, 2, 3)));
  OK(hsadrv_stream_fill(rig.stream, x, 0, 12, "\1\0\0", 3));
  CHECK(holds(x, WORDS(0x01000001, 0x00010000, 0x00000100)));
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(y);
}
