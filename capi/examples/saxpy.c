// y = 2x + y on the best GPU.
//
//   cc saxpy.c $(pkg-config --cflags --libs hsadrv) -o saxpy
//   ./saxpy FOLDER    # it has a code object for each processor, such as gfx942.hsaco

#include <hsadrv.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hsadrv_status_t status) {
  if (status != HSADRV_OK) {
    fprintf(stderr, "%s: %s\n", hsadrv_status_text(status), hsadrv_last_error());
    exit(EXIT_FAILURE);
  }
}

static hsadrv_kernel_t *load_saxpy(const hsadrv_gpu_t *gpu, const char *folder) {
  hsadrv_agent_t *agent;
  char processor[64], path[4096];
  check(hsadrv_gpu_agent(gpu, &agent));
  check(hsadrv_agent_get_text(agent, HSADRV_AGENT_NAME, processor, sizeof processor, NULL));
  hsadrv_agent_destroy(agent);
  snprintf(path, sizeof path, "%s/%s.hsaco", folder, processor);

  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  check(hsadrv_module_load_file(gpu, path, &module));
  check(hsadrv_module_kernel(module, "saxpy", &kernel));
  hsadrv_module_destroy(module);  // The kernel keeps the code.
  return kernel;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: saxpy FOLDER\n", stderr);
    return EXIT_FAILURE;
  }
  hsadrv_runtime_t *runtime;
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *memory;
  hsadrv_stream_t *stream;
  check(hsadrv_runtime_open(NULL, &runtime));
  check(hsadrv_gpu_open(runtime, "best", NULL, &gpu));
  check(hsadrv_allocator_create(gpu, NULL, &memory));
  check(hsadrv_stream_create(gpu, NULL, &stream));
  hsadrv_kernel_t *saxpy = load_saxpy(gpu, argv[1]);

  const float a = 2, host_x[] = {1, 2, 3, 4};
  float host_y[] = {10, 20, 30, 40};
  const uint32_t n = 4;
  hsadrv_buffer_t *x, *y;
  check(hsadrv_buffer_create(memory, sizeof host_x, 0, &x));
  check(hsadrv_buffer_create(memory, sizeof host_y, 0, &y));
  check(hsadrv_buffer_write(x, 0, host_x, sizeof host_x));
  check(hsadrv_buffer_write(y, 0, host_y, sizeof host_y));

  hsadrv_argument_t arguments[] = {hsadrv_arg_writes(y, 0), hsadrv_arg_reads(x, 0),
                                   hsadrv_arg_value(&a, sizeof a), hsadrv_arg_value(&n, sizeof n)};
  hsadrv_launch_t launch = {.struct_size = sizeof launch, .kernel = saxpy, .dimensions = 1,
                            .grid = {n}, .arguments = arguments, .argument_count = 4};
  check(hsadrv_stream_launch(stream, &launch));
  check(hsadrv_buffer_read(y, 0, host_y, sizeof host_y));  // This waits for the launch.
  printf("y = %g %g %g %g\n", host_y[0], host_y[1], host_y[2], host_y[3]);

  hsadrv_buffer_destroy(x);
  hsadrv_buffer_destroy(y);
  hsadrv_kernel_destroy(saxpy);
  hsadrv_stream_destroy(stream);
  hsadrv_allocator_destroy(memory);
  hsadrv_gpu_destroy(gpu);
  hsadrv_runtime_destroy(runtime);
  return EXIT_SUCCESS;
}
