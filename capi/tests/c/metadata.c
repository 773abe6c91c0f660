// What modules and kernels say of themselves, and variables that the host defines.

#include <stdlib.h>

#include "tests.h"

#define ARGUMENT(kernel, index, key)                                                  \
  (OK(hsadrv_kernel_argument_get_text(kernel, index, HSADRV_PARAMETER_##key, got_text, \
                                      sizeof got_text, NULL)),                         \
   got_text)

void a_module_lists_its_kernels_and_variables(void) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  hsadrv_variable_t *table;
  int found = 0;
  OK(hsadrv_module_load_file(rig.gpu, built("kernels.hsaco"), &module));
  CHECK(NUMBER(module, module, HSADRV_MODULE_CODE_OBJECT_COUNT) == 1);
  size_t count = NUMBER(module, module, HSADRV_MODULE_KERNEL_COUNT);
  for (size_t index = 0; index < count; index++) {
    OK(hsadrv_module_kernel_at(module, index, &kernel));
    bool recurses = strcmp(TEXT(kernel, kernel, HSADRV_KERNEL_NAME), "recurse") == 0;
    CHECK(NUMBER(kernel, kernel, HSADRV_KERNEL_USES_DYNAMIC_STACK) == recurses);
    found += recurses;
    hsadrv_kernel_destroy(kernel);
  }
  CHECK(count == 7 && found == 1);
  FAILS(OUT_OF_RANGE, "no kernel 7", hsadrv_module_kernel_at(module, 7, &kernel));

  OK(hsadrv_module_kernel_in(module, 0, "put", &kernel));
  CHECK(strcmp(TEXT(kernel, kernel, HSADRV_KERNEL_SYMBOL), "put.kd") == 0);
  CHECK(strcmp(ARGUMENT(kernel, 1, NAME), "value") == 0);
  hsadrv_kernel_destroy(kernel);
  FAILS(OUT_OF_RANGE, "no code object 1", hsadrv_module_kernel_in(module, 1, "put", &kernel));
  FAILS(NOT_FOUND, "missing", hsadrv_module_kernel_in(module, 0, "missing", &kernel));

  count = NUMBER(module, module, HSADRV_MODULE_VARIABLE_COUNT);
  for (size_t index = found = 0; index < count; index++) {
    OK(hsadrv_module_variable_name(module, index, got_text, sizeof got_text, NULL));
    found += strcmp(got_text, "table") == 0;
  }
  CHECK(found == 1);
  FAILS(OUT_OF_RANGE, "no variable", hsadrv_module_variable_name(module, count, NULL, 0, NULL));
  FAILS(OUT_OF_RANGE, "no code object 1", hsadrv_module_variable_in(module, 1, "table", &table));
  OK(hsadrv_module_variable_in(module, 0, "table", &table));
  CHECK(NUMBER(variable, table, HSADRV_VARIABLE_SIZE) == 16);
  hsadrv_variable_destroy(table);
  hsadrv_module_destroy(module);
}

void arguments_and_registers_are_described(void) {
  hsadrv_kernel_t *reverse = kernel_named("reverse"), *sum = kernel_named("sum");
  CHECK(strcmp(ARGUMENT(rig.store, 0, KIND), "global_buffer") == 0);
  CHECK(strcmp(ARGUMENT(rig.store, 1, KIND), "by_value") == 0);
  CHECK(strcmp(ARGUMENT(rig.store, 1, TYPE_NAME), "uint") == 0);
  CHECK(strcmp(ARGUMENT(reverse, 1, KIND), "dynamic_shared_pointer") == 0);
  CHECK(strcmp(ARGUMENT(reverse, 1, ADDRESS_SPACE), "local") == 0);
  OK(hsadrv_kernel_argument_get(reverse, 1, HSADRV_PARAMETER_POINTEE_ALIGNMENT, &got_number));
  CHECK(got_number == 4);
  for (size_t index = 0; index < 2; index++) {
    OK(hsadrv_kernel_argument_get(rig.copy, index, HSADRV_PARAMETER_IS_CONST, &got_number));
    CHECK(got_number == index);
  }
  FAILS(NOT_AVAILABLE, "no address space",
        hsadrv_kernel_argument_get_text(rig.store, 1, HSADRV_PARAMETER_ADDRESS_SPACE, 0, 0, 0));

  uint64_t wavefront = NUMBER(agent, rig.agent, HSADRV_AGENT_WAVEFRONT_SIZE);
  CHECK(NUMBER(kernel, sum, HSADRV_KERNEL_WAVEFRONT_SIZE) == wavefront);
  uint64_t few = NUMBER(kernel, rig.store, HSADRV_KERNEL_VECTOR_REGISTERS);
  CHECK(few > 0 && NUMBER(kernel, sum, HSADRV_KERNEL_VECTOR_REGISTERS) > few);
  CHECK(NUMBER(kernel, sum, HSADRV_KERNEL_PRIVATE_MEMORY) == 0);
  CHECK(NUMBER(kernel, sum, HSADRV_KERNEL_REQUIRED_WORKGROUP_X) == 256);
  CHECK(NUMBER(kernel, sum, HSADRV_KERNEL_REQUIRED_WORKGROUP_Z) == 1);
  FAILS(NOT_AVAILABLE, "no required workgroup",
        hsadrv_kernel_get(rig.store, HSADRV_KERNEL_REQUIRED_WORKGROUP_X, &got_number));
  FAILS(INVALID_ARGUMENT, "0 or 1", hsadrv_kernel_set(sum, HSADRV_KERNEL_HAS_HOST_SERVICES, 2));
  hsadrv_kernel_destroy(reverse);
  hsadrv_kernel_destroy(sum);
}

void a_workgroup_is_suggested(void) {
  uint32_t size;
  uint64_t workgroups, per_unit, units;
  OK(hsadrv_kernel_suggest_workgroup(rig.store, 0, 0, &size, &workgroups));
  CHECK(size == NUMBER(kernel, rig.store, HSADRV_KERNEL_MAX_WORKGROUP_SIZE));
  OK(hsadrv_kernel_occupancy_get(rig.store, size, 0, HSADRV_OCCUPANCY_WORKGROUPS_PER_UNIT,
                                 &per_unit));
  OK(hsadrv_kernel_occupancy_get(rig.store, size, 0, HSADRV_OCCUPANCY_UNITS, &units));
  CHECK(per_unit > 0 && workgroups == per_unit * units);

  uint32_t room = NUMBER(agent, rig.agent, HSADRV_AGENT_GROUP_MEMORY);
  OK(hsadrv_kernel_suggest_workgroup(rig.store, 0, room / 128, &size, NULL));
  CHECK(size == 128);
  FAILS(LAUNCH, "group memory", hsadrv_kernel_suggest_workgroup(rig.store, room, 1, &size, NULL));
}

void the_host_defines_variables(void) {
  hsadrv_buffer_t *total = upload(WORDS(100));
  hsadrv_external_t externals[] = {{.name = "total", .buffer = total},
                                   {.name = "step", .address = upload_raw(WORDS(7))}};
  hsadrv_module_t *module;
  hsadrv_kernel_t *advance;
  hsadrv_variable_t *variable;
  size_t size;
  uint32_t word;
  const char *file = built("externals.hsaco");
  void *code = read_file(file, &size);
  FAILS(CODE_OBJECT, "hsadrv_module_load_with", hsadrv_module_load_file(rig.gpu, file, &module));
  FAILS(CODE_OBJECT, "step", hsadrv_module_load_file_with(rig.gpu, file, externals, 1, &module));
  OK(hsadrv_module_load_with(rig.gpu, code, size, externals, 2, &module));
  externals[1].buffer = total;
  FAILS(INVALID_ARGUMENT, "`externals[1]`",
        hsadrv_module_load_file_with(rig.gpu, file, externals, 2, &(hsadrv_module_t *){0}));
  hsadrv_buffer_destroy(total);
  free(code);

  OK(hsadrv_module_kernel(module, "advance", &advance));
  OK(hsadrv_module_variable(module, "total", &variable));
  OK(hsadrv_stream_launch(rig.stream, (hsadrv_launch_t[]){launch_of(advance, 1, NULL, 0)}));
  OK(hsadrv_variable_read(variable, 0, &word, 4));
  CHECK(word == 107);
  hsadrv_variable_destroy(variable);
  hsadrv_kernel_destroy(advance);
  hsadrv_module_destroy(module);
  OK(hsadrv_free_raw(rig.device, externals[1].address));
}
