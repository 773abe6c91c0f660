// Takes the sines of some angles on the best GPU.

#include <hsadrv.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(hsadrv_status_t status) {
  if (status != HSADRV_OK) {
    fprintf(stderr, "%s\n", hsadrv_last_error());
    exit(EXIT_FAILURE);
  }
}

static hsadrv_kernel_t *load_kernel(const hsadrv_gpu_t *gpu, const char *name) {
  hsadrv_agent_t *agent;
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  char processor[64], path[4096];
  check(hsadrv_gpu_agent(gpu, &agent));
  check(hsadrv_agent_get_text(agent, HSADRV_AGENT_NAME, processor, sizeof processor, NULL));
  snprintf(path, sizeof path, "%s/%s.hsaco", KERNEL_FOLDER, processor);
  if (access(path, F_OK) != 0)
    fprintf(stderr, "Add %s to GPU_TARGETS, and build again.\n", processor);
  check(hsadrv_module_load_file(gpu, path, &module));
  check(hsadrv_module_kernel(module, name, &kernel));
  hsadrv_module_destroy(module);  // The kernel keeps the code.
  hsadrv_agent_destroy(agent);
  return kernel;
}

int main(void) {
  hsadrv_runtime_t *runtime;
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *memory;
  hsadrv_stream_t *stream;
  check(hsadrv_runtime_open(NULL, &runtime));
  check(hsadrv_gpu_open(runtime, "best", NULL, &gpu));
  check(hsadrv_allocator_create(gpu, NULL, &memory));
  check(hsadrv_stream_create(gpu, NULL, &stream));
  hsadrv_kernel_t *sines = load_kernel(gpu, "sines");

  float values[] = {0, 30, 90, 210};
  const uint32_t count = sizeof values / sizeof *values;
  hsadrv_buffer_t *buffer;
  check(hsadrv_buffer_create(memory, sizeof values, 0, &buffer));
  check(hsadrv_buffer_write(buffer, 0, values, sizeof values));

  hsadrv_argument_t arguments[] = {hsadrv_arg_writes(buffer, 0),
                                   hsadrv_arg_value(&count, sizeof count)};
  hsadrv_launch_t launch = {.struct_size = sizeof launch, .kernel = sines, .dimensions = 1,
                            .grid = {count}, .arguments = arguments, .argument_count = 2};
  check(hsadrv_stream_launch(stream, &launch));
  check(hsadrv_buffer_read(buffer, 0, values, sizeof values));  // This waits for the launch.
  printf("sines = %.3f %.3f %.3f %.3f\n", values[0], values[1], values[2], values[3]);

  hsadrv_buffer_destroy(buffer);
  hsadrv_kernel_destroy(sines);
  hsadrv_stream_destroy(stream);
  hsadrv_allocator_destroy(memory);
  hsadrv_gpu_destroy(gpu);
  hsadrv_runtime_destroy(runtime);
  return EXIT_SUCCESS;
}
