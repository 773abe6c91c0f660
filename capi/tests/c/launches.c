// Grids and arguments.

#include "tests.h"

// Enough launches to close an epoch, with room left in the next.
enum { STREAK = 300 };

void grids_have_three_dimensions(void) {
  enum { X = 4, Y = 2, Z = 3 };
  hsadrv_kernel_t *kernel = kernel_named("coordinates");
  hsadrv_buffer_t *out;
  uint32_t expected[X * Y * Z];
  OK(hsadrv_buffer_create(rig.device, sizeof expected, HSADRV_BUFFER_ZEROED, &out));
  hsadrv_launch_t launch = LAUNCH(kernel, X, WRITES(out), U32(2), U32(2), U32(1));
  launch.dimensions = 3;
  memcpy(launch.grid, (size_t[]){X, Y, Z}, sizeof launch.grid);
  memcpy(launch.workgroup, (size_t[]){2, 2, 1}, sizeof launch.workgroup);
  OK(hsadrv_stream_launch(rig.stream, &launch));
  // The first plane once more, counted in workgroups.
  launch.flags = HSADRV_LAUNCH_GROUPS;
  launch.dimensions = 2;
  memcpy(launch.grid, (size_t[]){X / 2, Y / 2, 99}, sizeof launch.grid);
  OK(hsadrv_stream_launch(rig.stream, &launch));
  memset(launch.workgroup, 0, sizeof launch.workgroup);
  FAILS(INVALID_ARGUMENT, "needs the size", hsadrv_stream_launch(rig.stream, &launch));

  for (uint32_t cell = 0; cell < COUNT(expected); cell++) {
    uint32_t x = cell % X, y = cell / X % Y, z = cell / (X * Y);
    expected[cell] = (x | y << 8 | z << 16 | 1 << 24) * (z == 0 ? 2 : 1);
  }
  CHECK(holds(out, expected, sizeof expected));
  hsadrv_buffer_destroy(out);
  hsadrv_kernel_destroy(kernel);
}

void arguments_are_packed_or_declared(void) {
  hsadrv_kernel_t *reverse = kernel_named("reverse");
  hsadrv_buffer_t *out = upload(WORDS(1, 2, 3));
  struct {
    void *out;
    uint32_t index, value;
  } bytes = {address_of(out), 1, 9};
  hsadrv_argument_t declared = WRITES(out);
  hsadrv_launch_t packed = launch_of(rig.store, 1, NULL, 0);
  packed.packed = &bytes;
  packed.packed_size = sizeof bytes;
  hsadrv_launch_t by_address =
      LAUNCH(reverse, 3, hsadrv_arg_address(bytes.out), hsadrv_arg_group_memory(12));
  hsadrv_launch_t *launches[] = {&packed, &by_address};

  for (size_t index = 0; index < COUNT(launches); index++) {
    launches[index]->declared = &declared;
    launches[index]->declared_count = 1;
    gate_t gate = gate_close(rig.stream);
    OK(hsadrv_stream_launch(rig.stream, launches[index]));
    FAILS(TIMEOUT, "", hsadrv_buffer_wait(out, HSADRV_FOR_READING, WITHIN(0)));
    gate_open(&gate);
    OK(hsadrv_buffer_wait(out, HSADRV_FOR_READING, NULL));
    gate_destroy(&gate);
  }
  CHECK(holds(out, WORDS(3, 9, 1)));

  packed.packed_size = 12;
  FAILS(LAUNCH, "12", hsadrv_stream_launch(rig.stream, &packed));
  by_address.packed = &bytes;
  by_address.packed_size = sizeof bytes;
  FAILS(INVALID_ARGUMENT, "not both", hsadrv_stream_launch(rig.stream, &by_address));
  declared = U32(0);
  FAILS(INVALID_ARGUMENT, "declared[0]", hsadrv_stream_launch(rig.stream, &packed));
  hsadrv_buffer_destroy(out);
  hsadrv_kernel_destroy(reverse);
}

void a_launch_names_one_buffer_twice(void) {
  hsadrv_buffer_t *x = upload(WORDS(1, 2, 0, 0, 0, 0)), *y = upload(WORDS(0, 0, 0, 0, 0, 0));
  hsadrv_stream_t *other = own_queue(0);
  gate_t gate = gate_close(rig.stream);
  hsadrv_launch_t first = LAUNCH(rig.copy, 2, hsadrv_arg_writes(x, 8), READS(x));
  hsadrv_launch_t second = LAUNCH(rig.copy, 2, hsadrv_arg_writes(x, 16), hsadrv_arg_writes(x, 8));
  first.flags = HSADRV_LAUNCH_INDEPENDENT | HSADRV_LAUNCH_ACQUIRE_SYSTEM;
  second.flags = HSADRV_LAUNCH_INDEPENDENT | HSADRV_LAUNCH_RELEASE_SYSTEM;
  OK(hsadrv_stream_launch(rig.stream, &first));
  // The read, which came last, must not hide the write.
  FAILS(TIMEOUT, "", hsadrv_buffer_wait(x, HSADRV_FOR_READING, WITHIN(0)));
  OK(hsadrv_stream_launch(rig.stream, &second));
  OK(SUBMIT(other, rig.copy, 6, WRITES(y), READS(x)));
  hsadrv_buffer_destroy(x);
  gate_open(&gate);
  CHECK(holds(y, WORDS(1, 2, 1, 2, 1, 2)));
  gate_destroy(&gate);
  hsadrv_stream_destroy(other);
  hsadrv_buffer_destroy(y);
}

void repeated_launches_take_every_form(void) {
  hsadrv_kernel_t *reverse = kernel_named("reverse"), *coordinates = kernel_named("coordinates");
  hsadrv_buffer_t *x = upload(WORDS(0, 0, 0, 0)), *plane = upload(WORDS(0, 0));
  struct {
    void *out;
    uint32_t index, value;
  } bytes = {address_of(x), 3, 0};
  const hsadrv_argument_t declared = WRITES(x);
  hsadrv_launch_t packed = launch_of(rig.store, 1, NULL, 0);
  packed.packed = &bytes;
  packed.packed_size = sizeof bytes;
  hsadrv_launch_t swap =
      LAUNCH(reverse, 2, hsadrv_arg_address(bytes.out), hsadrv_arg_group_memory(8));
  packed.declared = swap.declared = &declared;
  packed.declared_count = swap.declared_count = 1;
  hsadrv_launch_t column = LAUNCH(coordinates, 1, WRITES(plane), U32(1), U32(2), U32(1));
  column.flags = HSADRV_LAUNCH_GROUPS;
  column.dimensions = 2;
  column.grid[1] = column.workgroup[0] = 1;
  column.workgroup[1] = 2;

  uint32_t mixed = 0;
  for (bytes.value = 1; bytes.value <= STREAK; bytes.value++) {
    OK(hsadrv_stream_launch(rig.stream, &packed));
    OK(SUBMIT(rig.stream, rig.copy, 1, WRITES(x), hsadrv_arg_reads(x, 12)));
    OK(hsadrv_stream_launch(rig.stream, &swap));
    OK(SUBMIT(rig.stream, rig.mix, 1, hsadrv_arg_writes(x, 8), U32(bytes.value)));
    OK(hsadrv_stream_launch(rig.stream, &column));
    mixed = mixed * 31 + bytes.value;
  }
  CHECK(holds(x, WORDS(STREAK - 1, STREAK, mixed, STREAK)));
  CHECK(holds(plane, WORDS(STREAK * (1u << 24), STREAK * (1u << 8 | 1u << 24))));
  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(plane);
  hsadrv_kernel_destroy(reverse);
  hsadrv_kernel_destroy(coordinates);
}

void bad_launches_are_refused(void) {
  hsadrv_buffer_t *x = upload(WORDS(1));
  hsadrv_stream_t *stream = rig.stream;
  uint64_t wide = 0;
  // So that each is refused in the middle of an epoch that already has its buffers.
  for (int count = 0; count < STREAK; count++)
    OK(SUBMIT(stream, rig.store, 1, WRITES(x), U32(0), U32(1)));
  FAILS(LAUNCH, "\"mix\"", SUBMIT(stream, rig.mix, 1, WRITES(x)));
  FAILS(LAUNCH, "\"mix\"", SUBMIT(stream, rig.mix, 1, U32(0), WRITES(x)));
  FAILS(LAUNCH, "\"mix\"", SUBMIT(stream, rig.mix, 1, WRITES(x), hsadrv_arg_value(&wide, 8)));
  FAILS(LAUNCH, "\"mix\"", SUBMIT(stream, rig.mix, 0, WRITES(x), U32(0)));
  FAILS(LAUNCH, "\"mix\"", SUBMIT(stream, rig.mix, SIZE_MAX, WRITES(x), U32(0)));
  FAILS(LAUNCH, "a value of",
        SUBMIT(stream, rig.mix, 1, WRITES(x), hsadrv_arg_value(&wide, (size_t)1 << 40)));
  FAILS(INVALID_ARGUMENT, "does not take",
        SUBMIT(stream, rig.mix, 1, WRITES(x), hsadrv_arg_group_memory((size_t)1 << 32)));
  FAILS(INVALID_ARGUMENT, "not set", SUBMIT(stream, rig.mix, 1, WRITES(x), {.kind = 0}));
  FAILS(UNSUPPORTED, "kind of argument", SUBMIT(stream, rig.mix, 1, WRITES(x), {.kind = 99}));

  const hsadrv_launch_t good = LAUNCH(rig.mix, 1, WRITES(x), U32(2));
  hsadrv_launch_t bad = good;
  bad.dimensions = 4;
  FAILS(INVALID_ARGUMENT, "`dimensions` is 4", hsadrv_stream_launch(stream, &bad));
  bad = good;
  bad.group_memory = UINT32_MAX;
  FAILS(LAUNCH, "group memory", hsadrv_stream_launch(stream, &bad));
  bad = good;
  bad.flags = HSADRV_LAUNCH_GROUPS;
  bad.grid[0] = SIZE_MAX / 2 + 2;
  bad.workgroup[0] = 2;
  FAILS(LAUNCH, "grid", hsadrv_stream_launch(stream, &bad));
  bad = good;
  bad.argument_count = SIZE_MAX / 8;
  FAILS(INVALID_ARGUMENT, "overflows", hsadrv_stream_launch(stream, &bad));

  OK(hsadrv_stream_launch(stream, &good));
  CHECK(holds(x, WORDS(33)));
  hsadrv_buffer_destroy(x);
}
