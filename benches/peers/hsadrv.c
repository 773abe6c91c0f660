// The workloads through our own C interface, as a C program calls it. The functions are those of
// `Side` in benches/costs/workload, and return false on failure.
#include "client.h"

// These repeat `Operator`, `Operation` and `Launch` of benches/costs/workload/plan.rs.
enum { MULTIPLY, SCALE_ADD, PROJECT, ROTATE_ROWS, OPERATORS };
enum operation { FILL, COPY, WRITE, EVENT, READ_BACK };
struct launch {
  uint32_t operator, stream, output, input, weight;
  uint32_t dimensions, groups[2], workgroup[2];
  uint32_t width, height;
  float scale;
  uint64_t stride;
};

// This repeats `Setup` of benches/costs/peers/client.rs.
struct setup {
  const char *object, *kernels[OPERATORS];
  const struct launch *launches;
  size_t launch_count, buffer_bytes, heap_bytes;
  float filler;
  uint32_t streams, activations, weights;
  bool is_dataflow, is_pm4;
};

struct client {
  struct setup setup;
  hsadrv_runtime_t *runtime;
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *memory;
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernels[OPERATORS];
  hsadrv_stream_t **streams;
  hsadrv_buffer_t **activations, **weights, *table;
  hsadrv_recording_t *recording;
  hsadrv_completion_t *event;
  void *heap;
};

static bool create_buffers(const struct client *client, hsadrv_buffer_t **buffers, uint32_t count) {
  const size_t bytes = client->setup.buffer_bytes;
  for (uint32_t index = 0; index < count; index++)
    TRY(hsadrv_buffer_create(client->memory, bytes, HSADRV_BUFFER_ZEROED, &buffers[index]));
  return true;
}

static bool create_handles(struct client *client) {
  const struct setup *setup = &client->setup;
  TRY(hsadrv_runtime_open(NULL, &client->runtime));
  TRY(hsadrv_gpu_open(client->runtime, "best", NULL, &client->gpu));
  TRY(hsadrv_allocator_create(client->gpu, NULL, &client->memory));
  TRY(hsadrv_module_load_file(client->gpu, setup->object, &client->module));
  for (int index = 0; index < OPERATORS; index++)
    TRY(hsadrv_module_kernel(client->module, setup->kernels[index], &client->kernels[index]));
  const hsadrv_stream_options_t options = {
      .struct_size = sizeof options, .flags = setup->is_dataflow ? HSADRV_STREAM_DATAFLOW : 0};
  for (uint32_t index = 0; index < setup->streams; index++)
    TRY(hsadrv_stream_create(client->gpu, &options, &client->streams[index]));
  return create_buffers(client, client->weights, setup->weights) &&
         create_buffers(client, &client->table, 1) &&
         create_buffers(client, client->activations, setup->activations);
}

void client_close(struct client *client) {
  const struct setup *setup = &client->setup;
  hsadrv_completion_destroy(client->event);
  hsadrv_recording_destroy(client->recording);
  for (uint32_t index = 0; index < setup->streams; index++)
    hsadrv_stream_destroy(client->streams[index]);
  for (uint32_t index = 0; index < setup->activations; index++)
    hsadrv_buffer_destroy(client->activations[index]);
  for (uint32_t index = 0; index < setup->weights; index++)
    hsadrv_buffer_destroy(client->weights[index]);
  hsadrv_buffer_destroy(client->table);
  for (int index = 0; index < OPERATORS; index++) hsadrv_kernel_destroy(client->kernels[index]);
  hsadrv_module_destroy(client->module);
  hsadrv_allocator_destroy(client->memory);
  hsadrv_gpu_destroy(client->gpu);
  hsadrv_runtime_destroy(client->runtime);
  free(client->streams);
  free(client->activations);
  free(client->weights);
  free(client->heap);
  free(client);
}

// Returns null on failure. The setup's launches must outlive the client.
struct client *client_open(const struct setup *setup) {
  struct client *client = allocate_zeroed(1, sizeof *client);
  client->setup = *setup;
  client->streams = allocate_zeroed(setup->streams, sizeof *client->streams);
  client->activations = allocate_zeroed(setup->activations, sizeof *client->activations);
  client->weights = allocate_zeroed(setup->weights, sizeof *client->weights);
  client->heap = allocate_zeroed(1, setup->heap_bytes);
  if (create_handles(client)) return client;
  client_close(client);
  return NULL;
}

#define VALUE(field) hsadrv_arg_value(&(field), sizeof(field))

// Gives a launch to `recording`, or to the launch's stream if `recording` is null.
static inline hsadrv_status_t submit(const struct client *client, hsadrv_recording_t *recording,
                                     const struct launch *planned, hsadrv_buffer_t *output,
                                     const hsadrv_buffer_t *input) {
  hsadrv_argument_t arguments[8], *next = arguments;
  *next++ = hsadrv_arg_writes(output, 0);
  *next++ = hsadrv_arg_reads(input, 0);
  *next++ = hsadrv_arg_reads(client->weights[planned->weight], 0);
  switch (planned->operator) {
  case MULTIPLY:
    *next++ = VALUE(planned->width);
    break;
  case SCALE_ADD:
    *next++ = VALUE(planned->scale);
    *next++ = VALUE(planned->width);
    break;
  case PROJECT:
    *next++ = VALUE(planned->width);
    *next++ = VALUE(planned->height);
    *next++ = VALUE(planned->scale);
    break;
  case ROTATE_ROWS:
    *next++ = hsadrv_arg_reads(client->table, 0);
    *next++ = VALUE(planned->width);
    *next++ = VALUE(planned->stride);
    *next++ = VALUE(planned->height);
    *next++ = VALUE(planned->scale);
    break;
  }
  hsadrv_launch_t launch =
      hsadrv_launch_of(client->kernels[planned->operator], arguments, next - arguments);
  launch.flags = HSADRV_LAUNCH_GROUPS;
  launch.dimensions = planned->dimensions;
  for (int axis = 0; axis < 2; axis++) {
    launch.grid[axis] = planned->groups[axis];
    launch.workgroup[axis] = planned->workgroup[axis];
  }
  return recording ? hsadrv_recording_launch(recording, HSADRV_NEW_STEP, &launch)
                   : hsadrv_stream_launch(client->streams[planned->stream], &launch);
}

static inline bool submit_all(const struct client *client, hsadrv_recording_t *recording) {
  hsadrv_buffer_t **activations = client->activations;
  for (size_t index = 0; index < client->setup.launch_count; index++) {
    const struct launch *launch = &client->setup.launches[index];
    TRY(submit(client, recording, launch, activations[launch->output], activations[launch->input]));
  }
  return true;
}

bool client_launch(struct client *client) { return submit_all(client, NULL); }

bool client_launch_eagerly(struct client *client) {
  const struct setup *setup = &client->setup;
  for (size_t index = 0; index < setup->launch_count; index++) {
    hsadrv_buffer_t *input = client->activations[0], *output;
    TRY(hsadrv_buffer_create_on(client->memory, client->streams[0], setup->buffer_bytes, &output));
    const hsadrv_status_t status = submit(client, NULL, &setup->launches[index], output, input);
    client->activations[0] = output;
    hsadrv_buffer_destroy(input);
    TRY(status);
  }
  return true;
}

bool client_launch_with(struct client *client, enum operation operation) {
  const struct setup *setup = &client->setup;
  for (size_t index = 0; index < setup->launch_count; index++) {
    const struct launch *launch = &setup->launches[index];
    hsadrv_stream_t *stream = client->streams[launch->stream];
    hsadrv_buffer_t *output = client->activations[launch->output];
    hsadrv_buffer_t *input = client->activations[launch->input];
    switch (operation) {
    case FILL:
      TRY(hsadrv_stream_fill(stream, input, 0, setup->buffer_bytes, &setup->filler, sizeof(float)));
      break;
    case COPY:
      TRY(hsadrv_stream_copy(stream, input, 0, client->table, 0, setup->buffer_bytes));
      break;
    case WRITE:
      TRY(hsadrv_stream_write(stream, input, 0, client->heap, setup->heap_bytes));
      break;
    case EVENT:
      hsadrv_completion_destroy(client->event);
      client->event = NULL;
      TRY(hsadrv_stream_mark(stream, &client->event));
      break;
    case READ_BACK:
      break;
    }
    TRY(submit(client, NULL, launch, output, input));
    if (operation == READ_BACK) TRY(hsadrv_buffer_read(output, 0, client->heap, sizeof(float)));
  }
  return true;
}

bool client_record(struct client *client) {
  TRY(hsadrv_recording_create(client->gpu, &client->recording));
  TRY(hsadrv_recording_set(client->recording, HSADRV_RECORDING_DATAFLOW, client->setup.is_dataflow));
  TRY(hsadrv_recording_set(client->recording, HSADRV_RECORDING_PM4, client->setup.is_pm4));
  return submit_all(client, client->recording);
}

bool client_replay(struct client *client) {
  TRY(hsadrv_stream_replay(client->streams[0], client->recording));
  return true;
}

void client_drop_recording(struct client *client) {
  hsadrv_recording_destroy(client->recording);
  client->recording = NULL;
}

bool client_wait(struct client *client) {
  for (uint32_t index = 0; index < client->setup.streams; index++)
    TRY(hsadrv_stream_wait(client->streams[index], NULL));
  return true;
}
