// The sweep's calls through our own C interface. The functions are those of `Caller` and
// `Allocating` in benches/costs/sweep, and return false on failure.
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "client.h"

// These repeat `Call` and the constants beside it.
enum call {
  UPLOAD, DOWNLOAD, WRITE, FROM_PINNED, TO_PINNED, FEED, FETCH, FETCH_TO_HEAP, COPY, FILL, PIN,
  EXPORT, CALLBACK, FILL_AND_CALLBACK, ELAPSED, NEW_STREAM, DMA_BUF, RESERVE, PHYSICAL, GRANT,
  REMAP, COPY_RECT, COPY_FROM_PEER, COPY_RAW, ALLOCATE_RAW, ALLOCATE_PINNED, ALLOCATE_SVM, PREFETCH,
  POLL, IDLE_WAIT, GPU_WAIT, POINTER_INFO, FREE_MEMORY, ATTRIBUTE, FIND_KERNEL, FIND_VARIABLE,
  OCCUPANCY, SUGGEST_WORKGROUP, UPDATE, COOPERATIVE, COOPERATIVE_AND_WAIT, PRINT
};
enum { LIVE_BUFFERS = 64, WORKGROUP = 64, ROWS = 64 };
static const char KERNEL[] = "run", SETTER[] = "set", VARIABLE[] = "count";

struct caller {
  enum call call;
  size_t bytes;
  hsadrv_runtime_t *runtime;
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *memory, *other_memory;
  hsadrv_stream_t *stream;
  hsadrv_buffer_t *buffer, *other;
  hsadrv_agent_t *agent;
  void *raw;
  hsadrv_completion_t *event;
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  hsadrv_recording_t *recording;
};

static hsadrv_status_t fill(const struct caller *it, hsadrv_stream_t *stream) {
  const uint8_t one = 1;
  return hsadrv_stream_fill(stream, it->buffer, 0, it->bytes, &one, sizeof one);
}

static bool map_buffer(struct caller *it) {
  hsadrv_reservation_t *reservation;
  hsadrv_physical_t *memory;
  TRY(hsadrv_reservation_create(it->memory, it->bytes, 0, &reservation));
  TRY(hsadrv_physical_create(it->memory, it->bytes, HSADRV_BUFFER_ZEROED, &memory));
  TRY(hsadrv_reservation_map(reservation, 0, &memory, &it->buffer));
  hsadrv_reservation_destroy(reservation);
  return true;
}

static bool create_peer_memory(struct caller *it) {
  uint64_t count;
  char last[24];
  hsadrv_gpu_t *peer;
  const hsadrv_allocator_options_t granted = {
      .struct_size = sizeof granted, .peers = &it->agent, .peer_count = 1};
  TRY(hsadrv_runtime_get(it->runtime, HSADRV_RUNTIME_GPU_COUNT, &count));
  snprintf(last, sizeof last, "%" PRIu64, count - 1);
  TRY(hsadrv_gpu_open(it->runtime, last, NULL, &peer));
  TRY(hsadrv_allocator_create(peer, &granted, &it->other_memory));
  hsadrv_gpu_destroy(peer);
  return true;
}

static bool create_handles(struct caller *it) {
  const bool is_pinned =
      (it->call >= FROM_PINNED && it->call <= FETCH) || it->call == ALLOCATE_PINNED;
  const hsadrv_allocator_options_t other = {
      .struct_size = sizeof other, .placement = is_pinned ? HSADRV_PLACE_HOST : HSADRV_PLACE_DEVICE};
  TRY(hsadrv_runtime_open(NULL, &it->runtime));
  TRY(hsadrv_gpu_open(it->runtime, "best", NULL, &it->gpu));
  TRY(hsadrv_allocator_create(it->gpu, NULL, &it->memory));
  TRY(hsadrv_stream_create(it->gpu, NULL, &it->stream));
  TRY(hsadrv_gpu_agent(it->gpu, &it->agent));
  if (it->call != COPY_FROM_PEER) TRY(hsadrv_allocator_create(it->gpu, &other, &it->other_memory));
  else if (!create_peer_memory(it)) return false;
  const bool is_copy = it->call == COPY || it->call == COPY_RECT || it->call == COPY_FROM_PEER;
  const size_t other_bytes = is_pinned || is_copy ? it->bytes : 0;
  TRY(hsadrv_buffer_create(it->other_memory, other_bytes, HSADRV_BUFFER_ZEROED, &it->other));
  if (it->call == COPY_RAW || it->call == POINTER_INFO)
    TRY(hsadrv_allocate_raw(it->memory, 2 * it->bytes, &it->raw));
  if (it->call == GRANT || it->call == REMAP) return map_buffer(it);
  TRY(it->call == PREFETCH
          ? hsadrv_buffer_create_svm(it->memory, it->bytes, &it->buffer)
          : hsadrv_buffer_create(it->memory, it->bytes, HSADRV_BUFFER_ZEROED, &it->buffer));
  if (it->call != POLL && it->call != IDLE_WAIT) return true;
  TRY(fill(it, it->stream));
  TRY(hsadrv_stream_mark(it->stream, &it->event));
  TRY(hsadrv_completion_wait(it->event, NULL));
  return true;
}

void caller_close(struct caller *it) {
  hsadrv_kernel_destroy(it->kernel);
  hsadrv_recording_destroy(it->recording);
  hsadrv_module_destroy(it->module);
  hsadrv_completion_destroy(it->event);
  if (it->raw) hsadrv_free_raw(it->memory, it->raw);
  hsadrv_agent_destroy(it->agent);
  hsadrv_buffer_destroy(it->buffer);
  hsadrv_buffer_destroy(it->other);
  hsadrv_stream_destroy(it->stream);
  hsadrv_allocator_destroy(it->memory);
  hsadrv_allocator_destroy(it->other_memory);
  hsadrv_gpu_destroy(it->gpu);
  hsadrv_runtime_destroy(it->runtime);
  free(it);
}

// Returns null on failure.
struct caller *caller_open(enum call call, size_t bytes) {
  struct caller *it = allocate_zeroed(1, sizeof *it);
  it->call = call;
  it->bytes = bytes;
  if (create_handles(it)) return it;
  caller_close(it);
  return NULL;
}

static bool record_setters(struct caller *it) {
  hsadrv_kernel_t *setter;
  const uint32_t zero = 0;
  const hsadrv_argument_t argument = hsadrv_arg_value(&zero, sizeof zero);
  TRY(hsadrv_module_kernel(it->module, SETTER, &setter));
  TRY(hsadrv_recording_create(it->gpu, &it->recording));
  hsadrv_launch_t launch = hsadrv_launch_of(setter, &argument, 1);
  launch.grid[0] = launch.workgroup[0] = WORKGROUP;
  for (size_t step = 0; step < it->bytes; step++)
    TRY(hsadrv_recording_launch(it->recording, HSADRV_NEW_STEP, &launch));
  hsadrv_kernel_destroy(setter);
  return true;
}

bool caller_load(struct caller *it, const char *object) {
  TRY(hsadrv_module_load_file(it->gpu, object, &it->module));
  TRY(hsadrv_module_kernel(it->module, KERNEL, &it->kernel));
  return it->call != UPDATE || record_setters(it);
}

static void do_nothing(void *data, hsadrv_status_t status) { (void)data, (void)status; }

static bool call_once(const struct caller *it, uint32_t turn, void *heap) {
  uint64_t number;
  switch (it->call) {
  case UPLOAD:
    TRY(hsadrv_buffer_write(it->buffer, 0, heap, it->bytes));
    break;
  case DOWNLOAD:
    TRY(hsadrv_buffer_read(it->buffer, 0, heap, it->bytes));
    break;
  case WRITE:
    TRY(hsadrv_stream_write(it->stream, it->buffer, 0, heap, it->bytes));
    break;
  case FROM_PINNED:
  case COPY:
  case COPY_FROM_PEER:
    TRY(hsadrv_stream_copy(it->stream, it->buffer, 0, it->other, 0, it->bytes));
    break;
  case TO_PINNED:
    TRY(hsadrv_stream_copy(it->stream, it->other, 0, it->buffer, 0, it->bytes));
    break;
  case FEED:
    TRY(hsadrv_stream_copy(it->stream, it->buffer, 0, it->other, 0, it->bytes));
    TRY(fill(it, it->stream));
    break;
  case FETCH:
    TRY(fill(it, it->stream));
    TRY(hsadrv_stream_copy(it->stream, it->other, 0, it->buffer, 0, it->bytes));
    TRY(hsadrv_stream_wait(it->stream, NULL));
    break;
  case FETCH_TO_HEAP: {
    uint64_t address;
    TRY(hsadrv_buffer_get(it->buffer, HSADRV_BUFFER_ADDRESS, &address));
    TRY(fill(it, it->stream));
    TRY(hsadrv_stream_copy_raw(it->stream, heap, (const void *)(uintptr_t)address, it->bytes));
    TRY(hsadrv_stream_wait(it->stream, NULL));
    break;
  }
  case FILL:
    TRY(fill(it, it->stream));
    break;
  case PIN: {
    hsadrv_buffer_t *pinned;
    TRY(hsadrv_buffer_pin(it->memory, heap, it->bytes, &pinned));
    hsadrv_buffer_destroy(pinned);
    break;
  }
  case EXPORT: {
    hsadrv_ipc_handle_t handle;
    TRY(hsadrv_buffer_export_ipc(it->buffer, &handle));
    break;
  }
  case FILL_AND_CALLBACK:
    TRY(fill(it, it->stream));
    // fall through
  case CALLBACK:
    TRY(hsadrv_stream_call(it->stream, do_nothing, NULL, NULL));
    break;
  case ELAPSED: {
    hsadrv_completion_t *start, *end;
    uint64_t nanoseconds;
    TRY(hsadrv_stream_mark(it->stream, &start));
    TRY(fill(it, it->stream));
    TRY(hsadrv_stream_mark(it->stream, &end));
    TRY(hsadrv_completion_wait(end, NULL));
    TRY(hsadrv_completion_elapsed(start, end, &nanoseconds));
    hsadrv_completion_destroy(start);
    hsadrv_completion_destroy(end);
    break;
  }
  case NEW_STREAM: {
    hsadrv_stream_t *stream;
    TRY(hsadrv_stream_create(it->gpu, NULL, &stream));
    TRY(fill(it, stream));
    TRY(hsadrv_stream_wait(stream, NULL));
    hsadrv_stream_destroy(stream);
    break;
  }
  case DMA_BUF: {
    int32_t file;
    size_t offset;
    TRY(hsadrv_buffer_export_dma_buf(it->buffer, &file, &offset));
    close(file);
    break;
  }
  case RESERVE: {
    hsadrv_reservation_t *reservation;
    TRY(hsadrv_reservation_create(it->memory, it->bytes, 0, &reservation));
    hsadrv_reservation_destroy(reservation);
    break;
  }
  case PHYSICAL: {
    hsadrv_physical_t *memory;
    TRY(hsadrv_physical_create(it->memory, it->bytes, 0, &memory));
    hsadrv_physical_destroy(memory);
    break;
  }
  case GRANT:
    TRY(hsadrv_buffer_set_read_only(it->buffer, it->agent, true));
    TRY(hsadrv_buffer_set_read_only(it->buffer, it->agent, false));
    break;
  case REMAP: {
    hsadrv_physical_t *memory;
    TRY(hsadrv_buffer_shrink(it->buffer, &memory));
    TRY(hsadrv_buffer_grow(it->buffer, &memory));
    break;
  }
  case COPY_RECT: {
    const hsadrv_window_t array = {.pitch = it->bytes / ROWS};
    const hsadrv_rect_t rect = {sizeof rect, 2, {array.pitch / 2, ROWS}, array, array};
    TRY(hsadrv_stream_copy_rect(it->stream, it->buffer, it->other, &rect));
    break;
  }
  case COPY_RAW:
    TRY(hsadrv_stream_copy_raw(it->stream, it->raw, (char *)it->raw + it->bytes, it->bytes));
    break;
  case ALLOCATE_RAW: {
    void *pointer;
    TRY(hsadrv_allocate_raw(it->memory, it->bytes, &pointer));
    TRY(hsadrv_free_raw(it->memory, pointer));
    break;
  }
  case ALLOCATE_PINNED:
  case ALLOCATE_SVM: {
    hsadrv_buffer_t *buffer;
    TRY(it->call == ALLOCATE_SVM ? hsadrv_buffer_create_svm(it->memory, it->bytes, &buffer)
                                 : hsadrv_buffer_create(it->other_memory, it->bytes, 0, &buffer));
    hsadrv_buffer_destroy(buffer);
    break;
  }
  case PREFETCH: {
    hsadrv_completion_t *moved;
    TRY(hsadrv_buffer_prefetch(it->buffer, 0, it->bytes, it->agent, &moved));
    TRY(hsadrv_completion_wait(moved, NULL));
    hsadrv_completion_destroy(moved);
    break;
  }
  case POLL: {
    bool is_finished;
    TRY(hsadrv_completion_poll(it->event, &is_finished));
    break;
  }
  case IDLE_WAIT:
    TRY(hsadrv_stream_wait(it->stream, NULL));
    break;
  case GPU_WAIT:
    TRY(fill(it, it->stream));
    TRY(hsadrv_gpu_wait(it->gpu, NULL));
    break;
  case POINTER_INFO:
    TRY(hsadrv_pointer_get(it->runtime, it->raw, HSADRV_POINTER_KIND, &number));
    break;
  case FREE_MEMORY:
    TRY(hsadrv_agent_get(it->agent, HSADRV_AGENT_FREE_MEMORY, &number));
    break;
  case ATTRIBUTE:
    TRY(hsadrv_agent_get(it->agent, HSADRV_AGENT_COMPUTE_UNITS, &number));
    break;
  case FIND_KERNEL: {
    hsadrv_kernel_t *kernel;
    TRY(hsadrv_module_kernel(it->module, KERNEL, &kernel));
    hsadrv_kernel_destroy(kernel);
    break;
  }
  case FIND_VARIABLE: {
    hsadrv_variable_t *variable;
    TRY(hsadrv_module_variable(it->module, VARIABLE, &variable));
    hsadrv_variable_destroy(variable);
    break;
  }
  case OCCUPANCY:
    TRY(hsadrv_kernel_occupancy(it->kernel, WORKGROUP, 0, &number));
    break;
  case SUGGEST_WORKGROUP: {
    uint32_t size;
    TRY(hsadrv_kernel_suggest_workgroup(it->kernel, 0, 0, &size, &number));
    break;
  }
  case UPDATE: {
    const hsadrv_argument_t argument = hsadrv_arg_value(&turn, sizeof turn);
    TRY(hsadrv_recording_set_argument(it->recording, it->bytes / 2, 0, &argument));
    TRY(hsadrv_stream_replay(it->stream, it->recording));
    break;
  }
  case COOPERATIVE:
  case COOPERATIVE_AND_WAIT: {
    hsadrv_launch_t launch = hsadrv_launch_of(it->kernel, NULL, 0);
    launch.grid[0] = launch.workgroup[0] = WORKGROUP;
    TRY(hsadrv_stream_launch_cooperative(it->stream, &launch));
    if (it->call == COOPERATIVE_AND_WAIT) TRY(hsadrv_stream_wait(it->stream, NULL));
    break;
  }
  case PRINT: {
    hsadrv_launch_t launch = hsadrv_launch_of(it->kernel, NULL, 0);
    launch.grid[0] = it->bytes;
    launch.workgroup[0] = it->bytes < WORKGROUP ? it->bytes : WORKGROUP;
    TRY(hsadrv_stream_launch(it->stream, &launch));
    TRY(hsadrv_stream_wait(it->stream, NULL));
    break;
  }
  }
  return true;
}

bool caller_call(const struct caller *it, uint32_t count, void *heap) {
  for (; count > 0; count--)
    if (!call_once(it, count, heap)) return false;
  return true;
}

bool caller_wait(const struct caller *it) {
  TRY(hsadrv_stream_wait(it->stream, NULL));
  return true;
}

bool caller_churn(const struct caller *it, const size_t *sizes, size_t count) {
  hsadrv_buffer_t *live[LIVE_BUFFERS] = {0}, *buffer;
  for (size_t index = 0; index < count; index++) {
    TRY(hsadrv_buffer_create(it->memory, sizes[index], 0, &buffer));
    hsadrv_buffer_destroy(live[index % LIVE_BUFFERS]);
    live[index % LIVE_BUFFERS] = buffer;
  }
  for (int index = 0; index < LIVE_BUFFERS; index++) hsadrv_buffer_destroy(live[index]);
  return true;
}
