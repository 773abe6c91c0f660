// HIP's contract for bare pointers.

#include <stdlib.h>

#include "tests.h"

static hsadrv_status_t store_at(hsadrv_stream_t *stream, void *out, uint32_t at, uint32_t value) {
  hsadrv_launch_t launch = launch_of(rig.store, 1, NULL, 0);
  launch.parameters = (void *[]){&out, &at, &value};
  return hsadrv_stream_launch(stream, &launch);
}

void a_read_follows_a_launch_on_bare_pointers(void) {
  uint32_t *words = upload_raw(WORDS(0, 0)), found[50] = {0};
  // No call waits for the gate, and each copy takes its own turn.
  gate_t gate = gate_close(rig.stream);
  for (uint32_t round = 0; round < COUNT(found); round++) {
    OK(store_at(rig.stream, words, 1, round + 1));
    OK(hsadrv_stream_copy_raw(rig.stream, &found[round], words + 1, 4));
  }
  CHECK(found[0] == 0);
  gate_open(&gate);
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  for (uint32_t round = 0; round < COUNT(found); round++) CHECK(found[round] == round + 1);
  gate_destroy(&gate);
  OK(hsadrv_free_raw(rig.device, words));
}

void a_freed_address_is_kept_for_a_pending_launch(void) {
  hsadrv_stream_t *other = own_queue(0);
  for (int is_in_order = 0; is_in_order < 2; is_in_order++) {
    void *freed = upload_raw(WORDS(0)), *later[8];
    gate_t gate = gate_close(rig.stream);
    OK(store_at(rig.stream, freed, 0, 666));
    OK(is_in_order ? hsadrv_stream_free_raw(rig.stream, freed)
                   : hsadrv_free_raw(rig.device, freed));
    for (size_t index = 0; index < COUNT(later); index++) {
      OK(hsadrv_allocate_raw(rig.device, 4, &later[index]));
      CHECK(later[index] != freed);
      OK(hsadrv_stream_fill_raw(other, later[index], 4, WORDS(7)));
    }
    OK(hsadrv_stream_wait(other, WITHIN(PATIENCE)));
    gate_open(&gate);
    for (size_t index = 0; index < COUNT(later); index++) {
      CHECK(raw_holds(later[index], WORDS(7)));
      OK(hsadrv_free_raw(rig.device, later[index]));
    }
    gate_destroy(&gate);
  }
  hsadrv_stream_destroy(other);
}

void a_stream_reuses_what_it_has_freed(void) {
  void *first = NULL, *pointer;
  uint32_t *found = upload_raw(WORDS(0, 0, 0, 0));
  gate_t gate = gate_close(rig.stream);
  for (uint32_t round = 0; round < 4; round++) {
    OK(hsadrv_allocate_raw_on(rig.device, rig.stream, 4 << 20, &pointer));
    first = first ? first : pointer;
    CHECK(pointer == first);
    OK(store_at(rig.stream, pointer, 0, 10 + round));
    OK(hsadrv_stream_copy_raw(rig.stream, &found[round], pointer, 4));
    OK(hsadrv_stream_free_raw(rig.stream, pointer));
  }
  gate_open(&gate);
  CHECK(raw_holds(found, WORDS(10, 11, 12, 13)));
  OK(hsadrv_free_raw(rig.device, found));
  gate_destroy(&gate);
}

void ordinary_memory_is_read_during_the_call(void) {
  const size_t count = 1 << 18, size = 4 * count;
  uint32_t *host = malloc(size), *back = calloc(count, 4);
  void *device, *second;
  for (size_t index = 0; index < count; index++) host[index] = index * 3;
  OK(hsadrv_allocate_raw(rig.device, size, &device));
  OK(hsadrv_allocate_raw(rig.device, size, &second));
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_copy_raw(rig.stream, device, host, size));
  memset(host, 0xff, size);
  OK(hsadrv_stream_copy_raw(rig.stream, second, device, size));
  OK(hsadrv_stream_fill_raw(rig.stream, second, 4, "\1\2", 2));
  OK(hsadrv_stream_copy_raw(rig.stream, back, second, size));
  gate_open(&gate);
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  CHECK(back[0] == 0x02010201);
  for (size_t index = 1; index < count; index++) CHECK(back[index] == index * 3);
  gate_destroy(&gate);
  OK(hsadrv_free_raw(rig.device, device));
  OK(hsadrv_free_raw(rig.device, second));
  free(host);
  free(back);
}

void bad_bare_pointers_are_refused(void) {
  uint32_t *words = upload_raw(WORDS(1, 2)), host[4] = {0};
  void *pointer = host;
  FAILS(INVALID_ARGUMENT, "overflow", hsadrv_allocate_raw(rig.device, SIZE_MAX, &pointer));
  CHECK(pointer == NULL);
  FAILS(INVALID_ARGUMENT, "8 bytes after it", hsadrv_stream_copy_raw(rig.stream, host, words, 12));
  FAILS(INVALID_ARGUMENT, "overlaps", hsadrv_stream_copy_raw(rig.stream, host + 1, host, 8));
  FAILS(INVALID_ARGUMENT, "overflows", hsadrv_stream_copy_raw(rig.stream, words, host, SIZE_MAX));
  FAILS(INVALID_ARGUMENT, "ordinary", hsadrv_stream_fill_raw(rig.stream, host, 4, "x", 1));
  FAILS(INVALID_ARGUMENT, "pattern", hsadrv_stream_fill_raw(rig.stream, words, 8, "abc", 3));
  FAILS(INVALID_ARGUMENT, "pattern", hsadrv_stream_fill_raw(rig.stream, words, 8, NULL, 0));
  FAILS(INVALID_ARGUMENT, "not from", hsadrv_free_raw(rig.device, words + 1));
  FAILS(INVALID_ARGUMENT, "not from", hsadrv_stream_free_raw(rig.stream, host));
  OK(hsadrv_stream_copy_raw(rig.stream, NULL, NULL, 0));
  OK(hsadrv_free_raw(rig.device, NULL));
  OK(hsadrv_stream_free_raw(rig.stream, NULL));
  CHECK(raw_holds(words, WORDS(1, 2)));
  OK(hsadrv_free_raw(rig.device, words));
  FAILS(INVALID_ARGUMENT, "freed before", hsadrv_free_raw(rig.device, words));
}

void parameters_are_checked_and_can_be_declared(void) {
  hsadrv_kernel_t *reverse = kernel_named("reverse");
  hsadrv_buffer_t *values = upload(WORDS(1, 2, 3));
  hsadrv_argument_t declared = WRITES(values);
  void *address = address_of(values), *parameters[] = {&address, &(uint32_t){12}};
  hsadrv_launch_t launch = launch_of(reverse, 3, NULL, 0);
  launch.parameters = parameters;
  launch.declared = &declared;
  launch.declared_count = 1;
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_launch(rig.stream, &launch));
  FAILS(TIMEOUT, "", hsadrv_buffer_wait(values, HSADRV_FOR_READING, WITHIN(0)));
  gate_open(&gate);
  CHECK(holds(values, WORDS(3, 2, 1)));

  parameters[1] = NULL;
  FAILS(LAUNCH, "null", hsadrv_stream_launch(rig.stream, &launch));
  launch.arguments = &declared;
  launch.argument_count = 1;
  FAILS(INVALID_ARGUMENT, "`parameters`", hsadrv_stream_launch(rig.stream, &launch));

  // The first header's struct ended before that field.
  launch = LAUNCH(rig.mix, 1, WRITES(values), U32(1));
  launch.parameters = parameters;
  launch.struct_size = offsetof(hsadrv_launch_t, parameters);
  OK(hsadrv_stream_launch(rig.stream, &launch));
  CHECK(holds(values, WORDS(94, 2, 1)));
  gate_destroy(&gate);
  hsadrv_buffer_destroy(values);
  hsadrv_kernel_destroy(reverse);
}

void pointers_are_looked_up(void) {
  char *device, *pinned = malloc(8192);
  hsadrv_buffer_t *pin, *borrowed;
  uint32_t access;
  OK(hsadrv_allocate_raw(rig.device, 100, (void **)&device));
  uint64_t owner = NUMBER(agent, rig.agent, HSADRV_AGENT_RAW);
  CHECK(POINTER(device + 99, KIND) == HSADRV_MEMORY_POOL);
  CHECK(POINTER(device + 99, BASE) == (uintptr_t)device);
  CHECK(POINTER(device + 99, SIZE) == 100);
  CHECK(POINTER(device, GRAIN) == HSADRV_GRAIN_COARSE);
  CHECK(POINTER(device, OWNER) == owner);
  CHECK(POINTER(device, IS_ON_HOST) == 0);
  OK(hsadrv_pointer_access(rig.agent, device, &access));
  CHECK(access == HSADRV_ACCESS_READ_WRITE);

  CHECK(POINTER(NULL, KIND) == HSADRV_MEMORY_ORDINARY);
  CHECK(POINTER(pinned, KIND) == HSADRV_MEMORY_ORDINARY);
  FAILS(NOT_AVAILABLE, "ordinary",
        hsadrv_pointer_get(rig.runtime, pinned, HSADRV_POINTER_SIZE, &got_number));
  OK(hsadrv_pointer_access(rig.agent, pinned, &access));
  CHECK(access == HSADRV_ACCESS_NONE);

  OK(hsadrv_buffer_pin(rig.device, pinned, 8192, &pin));
  CHECK(POINTER(pinned + 5000, KIND) == HSADRV_MEMORY_PINNED);
  CHECK(POINTER(pinned + 5000, HOST_BASE) == (uintptr_t)pinned);
  CHECK(POINTER(pinned, IS_ON_HOST) == 1);
  // What the library has pinned can be borrowed, too.
  OK(hsadrv_buffer_borrow(rig.device, pinned + 4096, 4, &borrowed));
  OK(SUBMIT(rig.stream, rig.store, 1, WRITES(borrowed), U32(0), U32(0x00636261)));
  OK(hsadrv_buffer_wait(borrowed, HSADRV_FOR_WRITING, NULL));
  CHECK(strcmp(pinned + 4096, "abc") == 0);
  hsadrv_buffer_destroy(borrowed);
  hsadrv_buffer_destroy(pin);
  free(pinned);
  OK(hsadrv_free_raw(rig.device, device));
}
