// Parts of one buffer.

#include "tests.h"

static hsadrv_buffer_t *part_of(const hsadrv_buffer_t *buffer, size_t offset, size_t size) {
  hsadrv_buffer_t *part;
  OK(hsadrv_buffer_part(buffer, offset, size, &part));
  return part;
}

void parts_are_tracked_apart(void) {
  hsadrv_buffer_t *whole = upload(WORDS(1, 2, 3)), *refused;
  hsadrv_buffer_t *front = part_of(whole, 0, 4), *back = part_of(whole, 4, 8);
  hsadrv_stream_t *other = own_queue(0);
  CHECK((char *)address_of(back) == (char *)address_of(whole) + 4);
  FAILS(OUT_OF_RANGE, "", hsadrv_buffer_part(back, 4, 8, &refused));
  FAILS(OUT_OF_RANGE, "", hsadrv_buffer_part(back, SIZE_MAX, 2, &refused));

  gate_t gate = gate_close(rig.stream);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(front), U32(1)));
  OK(SUBMIT(other, rig.mix, 1, WRITES(back), U32(2)));
  OK(hsadrv_buffer_wait(back, HSADRV_FOR_WRITING, WITHIN(PATIENCE)));
  FAILS(TIMEOUT, "", hsadrv_buffer_wait(whole, HSADRV_FOR_READING, WITHIN(MILLISECOND)));

  // A range that is carved again comes after the work of the part that had it.
  hsadrv_buffer_destroy(front);
  front = part_of(whole, 0, 8);
  OK(SUBMIT(other, rig.mix, 1, WRITES(front), U32(3)));
  FAILS(TIMEOUT, "", hsadrv_stream_wait(other, WITHIN(MILLISECOND)));
  gate_open(&gate);
  CHECK(holds(whole, WORDS(32 * 31 + 3, 64, 3)));

  // The parts keep the memory from the next buffer.
  hsadrv_buffer_destroy(whole);
  whole = upload(WORDS(7, 7, 7));
  CHECK(holds(back, WORDS(64, 3)));
  gate_destroy(&gate);
  hsadrv_stream_destroy(other);
  hsadrv_buffer_destroy(whole);
  hsadrv_buffer_destroy(front);
  hsadrv_buffer_destroy(back);
}

void parts_are_copied_within_one_buffer(void) {
  hsadrv_recording_t *recording;
  hsadrv_buffer_t *whole = upload(WORDS(1, 2, 3, 4));
  hsadrv_buffer_t *front = part_of(whole, 0, 8), *back = part_of(whole, 8, 8);
  uint64_t cached = NUMBER(gpu, rig.gpu, HSADRV_GPU_BYTES_CACHED);
  OK(hsadrv_stream_copy(rig.stream, whole, 0, whole, 12, 4));
  CHECK(holds(whole, WORDS(4, 2, 3, 4)));
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_BYTES_CACHED) == cached);

  OK(hsadrv_recording_create(rig.gpu, &recording));
  OK(hsadrv_recording_copy(recording, HSADRV_NEW_STEP, back, 0, front, 0, 8));
  FAILS(UNSUPPORTED, "overlap", hsadrv_recording_copy(recording, 0, whole, 4, front, 0, 8));
  OK(hsadrv_stream_replay(rig.stream, recording));
  CHECK(holds(whole, WORDS(4, 2, 4, 2)));

  // Handles that overlap move bytes as one handle does.
  OK(hsadrv_buffer_write(whole, 0, WORDS(1, 2, 3, 4)));
  OK(hsadrv_stream_copy(rig.stream, whole, 4, front, 0, 8));
  CHECK(holds(whole, WORDS(1, 1, 2, 4)));
  OK(hsadrv_buffer_copy(back, 0, whole, 4, 8));
  CHECK(holds(whole, WORDS(1, 1, 1, 2)));
  hsadrv_recording_destroy(recording);
  hsadrv_buffer_destroy(whole);
  hsadrv_buffer_destroy(front);
  hsadrv_buffer_destroy(back);
}
