// The kernels of linked.hip: output, host functions, the heap and cooperative launches.

#include <stdio.h>
#include <unistd.h>

#include "tests.h"

// Null if the test has been skipped.
static hsadrv_kernel_t *linked_kernel(const char *test, const char *name) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  if (access(built("linked.hsaco"), F_OK) != 0) {
    skip(test, "needs AMD's device libraries");
    return NULL;
  }
  OK(hsadrv_module_load_file(rig.gpu, built("linked.hsaco"), &module));
  OK(hsadrv_module_kernel(module, name, &kernel));
  hsadrv_module_destroy(module);
  return kernel;
}

static void collect(void *log, int32_t descriptor, const char *text, size_t size) {
  sprintf(strchr(log, 0), "%d:%.*s ", descriptor, (int)size, text);
}

void output_goes_to_a_sink(void) {
  hsadrv_kernel_t *say = linked_kernel(__func__, "say");
  if (!say) return;
  hsadrv_kernel_t *print_count = linked_kernel(__func__, "print_count");
  char log[256] = "";
  OK(hsadrv_gpu_set_sink(rig.gpu, collect, log));
  OK(SUBMIT(rig.stream, say, 1, U32(42)));
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  CHECK(strcmp(log, "1:42! 2:aside ") == 0);
  OK(hsadrv_gpu_check_host_calls(rig.gpu));

  OK(SUBMIT(rig.stream, print_count, 1, hsadrv_arg_address(NULL)));
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  FAILS(HOST_CALL, "%n", hsadrv_gpu_check_host_calls(rig.gpu));
  OK(hsadrv_gpu_check_host_calls(rig.gpu));
  OK(hsadrv_gpu_set_sink(rig.gpu, NULL, NULL));

  OK(hsadrv_gpu_set(rig.gpu, HSADRV_GPU_PRINTF_BUFFER_SIZE, 4096));
  FAILS(INVALID_ARGUMENT, "64", hsadrv_gpu_set(rig.gpu, HSADRV_GPU_PRINTF_BUFFER_SIZE, 1));
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_PRINTF_BUFFER_SIZE) == 4096);
  hsadrv_kernel_destroy(say);
  hsadrv_kernel_destroy(print_count);
}

static void join_digits(void *extra, const uint64_t *arguments, uint64_t *results) {
  for (int index = 0; index < 7; index++) results[0] = 10 * results[0] + arguments[index];
  results[1] = *(uint64_t *)extra;
}

void a_kernel_calls_a_host_function(void) {
  hsadrv_kernel_t *call = linked_kernel(__func__, "call");
  if (!call) return;
  hsadrv_host_function_t *function;
  hsadrv_buffer_t *reply = upload(WORDS(0, 0, 0, 0));
  uint64_t extra = 89;
  OK(hsadrv_host_function_create(rig.gpu, join_digits, &extra, &function));
  uint64_t token = NUMBER(host_function, function, HSADRV_HOST_FUNCTION_TOKEN);
  OK(SUBMIT(rig.stream, call, 1, WRITES(reply), hsadrv_arg_value(&token, sizeof token)));
  CHECK(holds(reply, WORDS(1234567, 0, 89, 0)));
  hsadrv_host_function_destroy(function);
  hsadrv_buffer_destroy(reply);
  hsadrv_kernel_destroy(call);
}

void the_heap_has_a_limit(void) {
  hsadrv_kernel_t *allocate = linked_kernel(__func__, "allocate");
  if (!allocate) return;
  hsadrv_buffer_t *is_granted = upload(WORDS(9));
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_HEAP_LIMIT) == UINT64_MAX);
  uint64_t before = NUMBER(gpu, rig.gpu, HSADRV_GPU_HEAP_SIZE);
  OK(hsadrv_gpu_set(rig.gpu, HSADRV_GPU_HEAP_LIMIT, before + 12288));
  for (uint32_t round = 0; round < 2; round++) {
    OK(SUBMIT(rig.stream, allocate, 1, WRITES(is_granted), U32(8192)));
    CHECK(holds(is_granted, WORDS(round == 0)));
  }
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_HEAP_SIZE) == before + 8192);
  OK(hsadrv_gpu_set(rig.gpu, HSADRV_GPU_HEAP_LIMIT, UINT64_MAX));
  OK(SUBMIT(rig.stream, allocate, 1, WRITES(is_granted), U32(8192)));
  CHECK(holds(is_granted, WORDS(1)));
  hsadrv_buffer_destroy(is_granted);
  hsadrv_kernel_destroy(allocate);
}

void a_cooperative_launch_has_a_barrier(void) {
  if (!NUMBER(agent, rig.agent, HSADRV_AGENT_HAS_COOPERATIVE_QUEUES)) {
    skip(__func__, "needs a cooperative queue");
    return;
  }
  hsadrv_kernel_t *mirror = linked_kernel(__func__, "mirror");
  if (!mirror) return;
  hsadrv_buffer_t *cells = upload(WORDS(1, 2, 3, 4, 5, 6));
  hsadrv_launch_t launch = LAUNCH(mirror, 3, WRITES(cells), U32(6));
  launch.flags = HSADRV_LAUNCH_GROUPS;
  launch.workgroup[0] = 2;
  OK(hsadrv_stream_launch_cooperative(rig.stream, &launch));
  CHECK(holds(cells, WORDS(6, 5, 4, 3, 2, 1)));

  OK(hsadrv_kernel_occupancy(mirror, 2, 0, &got_number));
  launch.grid[0] = got_number + 1;
  FAILS(LAUNCH, "workgroups", hsadrv_stream_launch_cooperative(rig.stream, &launch));
  launch.flags |= HSADRV_LAUNCH_NON_BLOCKING;
  FAILS(UNSUPPORTED, "no flag", hsadrv_stream_launch_cooperative(rig.stream, &launch));
  hsadrv_buffer_destroy(cells);
  hsadrv_kernel_destroy(mirror);
}
