// Saxpy through our own C interface, as a C program calls it.
#include <hsadrv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct client {
  hsadrv_stream_t *stream;
  hsadrv_kernel_t *saxpy;
  hsadrv_buffer_t *x, *y;
};

static bool failed(hsadrv_status_t status) {
  if (status != HSADRV_OK) fprintf(stderr, "%s\n", hsadrv_last_error());
  return status != HSADRV_OK;
}

// Returns null on failure. What it makes lasts until the process ends.
struct client *client_open(const char *choice, const char *object, size_t bytes) {
  struct client *client = calloc(1, sizeof *client);
  hsadrv_runtime_t *runtime;
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *memory;
  hsadrv_module_t *module;
  hsadrv_stream_options_t own = {.struct_size = sizeof own, .flags = HSADRV_STREAM_OWN_QUEUE};
  if (!client || failed(hsadrv_runtime_open(NULL, &runtime)) ||
      failed(hsadrv_gpu_open(runtime, choice, NULL, &gpu)) ||
      failed(hsadrv_allocator_create(gpu, NULL, &memory)) ||
      failed(hsadrv_stream_create(gpu, &own, &client->stream)) ||
      failed(hsadrv_module_load_file(gpu, object, &module)) ||
      failed(hsadrv_module_kernel(module, "saxpy", &client->saxpy)) ||
      failed(hsadrv_buffer_create(memory, bytes, 0, &client->x)) ||
      failed(hsadrv_buffer_create(memory, bytes, 0, &client->y)))
    return NULL;
  return client;
}

// Makes `count` launches, and waits for them.
bool client_launch(struct client *client, uint64_t count, uint32_t n) {
  float a;
  hsadrv_argument_t arguments[] = {hsadrv_arg_writes(client->y, 0), hsadrv_arg_reads(client->x, 0),
                                   hsadrv_arg_value(&a, sizeof a), hsadrv_arg_value(&n, sizeof n)};
  hsadrv_launch_t launch = {.struct_size = sizeof launch, .kernel = client->saxpy, .dimensions = 1,
                            .grid = {n}, .arguments = arguments, .argument_count = 4};
  for (uint64_t index = 0; index < count; index++) {
    a = (float)(uint32_t)index;
    if (failed(hsadrv_stream_launch(client->stream, &launch))) return false;
  }
  return !failed(hsadrv_stream_wait(client->stream, NULL));
}
