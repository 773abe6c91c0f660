// Modules, kernels and variables.

#include <stdlib.h>

#include "tests.h"

void code_loads_from_memory(void) {
  size_t size;
  char *bytes = read_file(rig.kernels_file, &size);

  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  FAILS(CODE_OBJECT, "", hsadrv_module_load(rig.gpu, bytes, size / 2, &module));
  FAILS(CODE_OBJECT, "no-such", hsadrv_module_load_file(rig.gpu, "/no-such-\xff", &module));
  OK(hsadrv_module_load(rig.gpu, bytes, size, &module));
  memset(bytes, 0, size);
  free(bytes);
  OK(hsadrv_module_kernel(module, "mix", &kernel));

  hsa_agent_t agent = {NUMBER(agent, rig.agent, HSADRV_AGENT_RAW)};
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  uint64_t descriptor = 0;
  FAILS(OUT_OF_RANGE, "no executable 1", hsadrv_module_raw(module, 1, &executable.handle));
  OK(hsadrv_module_raw(module, 0, &executable.handle));
  CHECK(!ROCR(hsa_executable_get_symbol_by_name)(executable, "mix.kd", &agent, &symbol));
  ROCR(hsa_executable_symbol_get_info)(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                       &descriptor);
  CHECK(NUMBER(kernel, kernel, HSADRV_KERNEL_RAW) == descriptor);

  hsadrv_buffer_t *state = upload(WORDS(1));
  hsadrv_module_destroy(module);
  OK(SUBMIT(rig.stream, kernel, 1, WRITES(state), U32(2)));
  hsadrv_kernel_destroy(kernel);
  CHECK(holds(state, WORDS(33)));
  hsadrv_buffer_destroy(state);
}

void kernels_describe_themselves(void) {
  size_t offset, size;
  CHECK(NUMBER(kernel, rig.store, HSADRV_KERNEL_ARGUMENT_COUNT) == 3);
  CHECK(NUMBER(kernel, rig.store, HSADRV_KERNEL_PACKED_SIZE) == 16);
  OK(hsadrv_kernel_argument(rig.store, 2, &offset, &size));
  CHECK(offset == 12 && size == 4);
  FAILS(OUT_OF_RANGE, "no argument 3", hsadrv_kernel_argument(rig.store, 3, NULL, NULL));

  hsadrv_kernel_t *sum = kernel_named("sum");
  CHECK(NUMBER(kernel, sum, HSADRV_KERNEL_GROUP_MEMORY) == 256 * 4);
  CHECK(NUMBER(kernel, sum, HSADRV_KERNEL_MAX_WORKGROUP_SIZE) == 256);
  hsadrv_kernel_destroy(sum);

  uint64_t light, heavy;
  OK(hsadrv_kernel_occupancy(rig.store, 64, 0, &light));
  OK(hsadrv_kernel_occupancy(rig.store, 64, 32 << 10, &heavy));
  CHECK(0 < heavy && heavy < light);
  FAILS(LAUNCH, "4096", hsadrv_kernel_occupancy(rig.store, 4096, 0, &light));
}

void a_stack_is_sized(void) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  const uint32_t key = HSADRV_KERNEL_STACK_SIZE;
  OK(hsadrv_module_load_file(rig.gpu, built("kernels.hsaco"), &module));
  OK(hsadrv_module_kernel(module, "recurse", &kernel));
  OK(hsadrv_kernel_set(kernel, key, 2048));
  FAILS(LAUNCH, "stack", hsadrv_kernel_set(kernel, key, 1 << 30));
  FAILS(INVALID_ARGUMENT, "32 bits", hsadrv_kernel_set(kernel, key, UINT64_MAX));
  CHECK(NUMBER(kernel, kernel, key) == 2048);

  hsadrv_buffer_t *value = upload(WORDS(10));
  OK(SUBMIT(rig.stream, kernel, 1, WRITES(value)));
  CHECK(holds(value, WORDS(55)));
  hsadrv_buffer_destroy(value);
  hsadrv_kernel_destroy(kernel);
  hsadrv_module_destroy(module);
}

void variables_are_read_written_and_passed(void) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *add;
  hsadrv_variable_t *counter, *table, *fixed;
  OK(hsadrv_module_load_file(rig.gpu, built("kernels.hsaco"), &module));
  OK(hsadrv_module_kernel(module, "add", &add));
  FAILS(NOT_FOUND, "missing", hsadrv_module_variable(module, "missing", &counter));
  OK(hsadrv_module_variable(module, "counter", &counter));
  OK(hsadrv_module_variable(module, "table", &table));
  OK(hsadrv_module_variable(module, "fixed", &fixed));
  CHECK(NUMBER(variable, table, HSADRV_VARIABLE_SIZE) == 16);
  CHECK(!NUMBER(variable, table, HSADRV_VARIABLE_IS_MANAGED));

  hsadrv_variable_t *shared;
  OK(hsadrv_module_variable(module, "shared", &shared));
  CHECK(NUMBER(variable, shared, HSADRV_VARIABLE_IS_MANAGED));
  CHECK(*(uint32_t *)(uintptr_t)NUMBER(variable, shared, HSADRV_VARIABLE_ADDRESS) == 5);
  hsadrv_variable_destroy(shared);

  uint32_t word;
  OK(hsadrv_variable_write(table, 8, WORDS(100)));
  OK(SUBMIT(rig.stream, add, 1, U32(2)));
  OK(SUBMIT(rig.stream, rig.mix, 1, hsadrv_arg_variable(counter), U32(1)));
  OK(hsadrv_variable_read(counter, 0, &word, 4));
  CHECK(word == (7 + 100) * 31 + 1);
  OK(hsadrv_variable_read(table, 12, &word, 4));
  CHECK(word == 40);

  hsadrv_buffer_t *out = upload(WORDS(0));
  void *address = (void *)(uintptr_t)NUMBER(variable, fixed, HSADRV_VARIABLE_ADDRESS);
  OK(SUBMIT(rig.stream, rig.copy, 1, WRITES(out), hsadrv_arg_address(address)));
  CHECK(holds(out, WORDS(99)));

  FAILS(OUT_OF_RANGE, "", hsadrv_variable_write(table, 16, &word, 4));
  FAILS(OUT_OF_RANGE, "overflow", hsadrv_variable_read(table, SIZE_MAX, &word, 4));
  hsadrv_buffer_destroy(out);
  hsadrv_module_destroy(module);
  hsadrv_kernel_destroy(add);
  hsadrv_variable_destroy(counter);
  hsadrv_variable_destroy(table);
  hsadrv_variable_destroy(fixed);
}
