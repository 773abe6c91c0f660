// A null handle, result or array is a status, at every call.

#include "tests.h"

#define REFUSES(name, call) FAILS(INVALID_ARGUMENT, name " is null", call)

static uint64_t number;
static int64_t value;
static size_t place;
static char text[8];

static void of_devices(void) {
  hsadrv_agent_t *agent;
  hsadrv_pool_t *pool;
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *allocator;
  REFUSES("result", hsadrv_runtime_open(NULL, NULL));
  REFUSES("result", hsadrv_agent_get(rig.agent, HSADRV_AGENT_RAW, NULL));
  REFUSES("`text`", hsadrv_agent_get_text(rig.agent, HSADRV_AGENT_NAME, NULL, 8, NULL));
  REFUSES("`runtime`", hsadrv_runtime_shut_down(NULL, NULL));
  REFUSES("`runtime`", hsadrv_runtime_get(NULL, 0, &number));
  REFUSES("`runtime`", hsadrv_runtime_set(NULL, 0, 0));
  REFUSES("`runtime`", hsadrv_runtime_get_text(NULL, 0, text, sizeof text, NULL));
  REFUSES("`runtime`", hsadrv_runtime_agent(NULL, 0, &agent));
  REFUSES("`runtime`", hsadrv_agent_borrow(NULL, 0, &agent));
  REFUSES("`runtime`", hsadrv_gpu_open(NULL, NULL, NULL, &gpu));
  REFUSES("`agent`", hsadrv_agent_get(NULL, 0, &number));
  REFUSES("`agent`", hsadrv_agent_get_text(NULL, 0, text, sizeof text, NULL));
  REFUSES("`agent`", hsadrv_agent_pool(NULL, 0, &pool));
  REFUSES("`agent`", hsadrv_gpu_open_agent(NULL, NULL, &gpu));
  REFUSES("`pool`", hsadrv_pool_get(NULL, 0, &number));
  REFUSES("`gpu`", hsadrv_gpu_agent(NULL, &agent));
  REFUSES("`gpu`", hsadrv_gpu_get(NULL, 0, &number));
  REFUSES("`gpu`", hsadrv_gpu_set(NULL, 0, 0));
  REFUSES("`gpu`", hsadrv_gpu_trim(NULL));
  REFUSES("`gpu`", hsadrv_allocator_create(NULL, NULL, &allocator));
  REFUSES("`allocator`", hsadrv_allocator_pool(NULL, &pool));
  hsadrv_allocator_options_t options = {.struct_size = sizeof options, .peer_count = 1};
  REFUSES("`peers`", hsadrv_allocator_create(rig.gpu, &options, &allocator));
}

static void of_memory(hsadrv_buffer_t *buffer) {
  hsadrv_buffer_t *made;
  const void *view;
  void *writable;
  REFUSES("`allocator`", hsadrv_buffer_create(NULL, 4, 0, &made));
  REFUSES("`stream`", hsadrv_buffer_create_on(rig.device, NULL, 4, &made));
  REFUSES("`data`", hsadrv_buffer_pin(rig.device, NULL, 4, &made));
  REFUSES("`pointer`", hsadrv_buffer_borrow(rig.device, NULL, 4, &made));
  REFUSES("`buffer`", hsadrv_buffer_part(NULL, 0, 4, &made));
  REFUSES("`buffer`", hsadrv_buffer_get(NULL, 0, &number));
  REFUSES("`label`", hsadrv_buffer_set_label(buffer, NULL));
  REFUSES("`data`", hsadrv_buffer_write(buffer, 0, NULL, 4));
  REFUSES("`data`", hsadrv_buffer_read(buffer, 0, NULL, 4));
  REFUSES("`to`", hsadrv_buffer_copy(NULL, 0, NULL, 0, 4));
  REFUSES("`from`", hsadrv_buffer_copy(buffer, 0, NULL, 0, 4));
  REFUSES("`pattern`", hsadrv_buffer_fill(buffer, 0, 4, NULL, 4));
  REFUSES("`buffer`", hsadrv_buffer_view(NULL, &view));
  REFUSES("`buffer`", hsadrv_buffer_view_writable(NULL, &writable));
  REFUSES("`buffer`", hsadrv_buffer_view_atomic(NULL, &writable));
}

static void of_code(void) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  hsadrv_variable_t *variable;
  REFUSES("`data`", hsadrv_module_load(rig.gpu, NULL, 4, &module));
  REFUSES("`path`", hsadrv_module_load_file(rig.gpu, NULL, &module));
  REFUSES("`raw`", hsadrv_module_borrow(rig.gpu, 0, &module));
  REFUSES("`gpu`", hsadrv_kernel_borrow(NULL, 0, &kernel));
  REFUSES("`module`", hsadrv_module_raw(NULL, 0, &number));
  REFUSES("`name`", hsadrv_module_kernel(rig.module, NULL, &kernel));
  REFUSES("`name`", hsadrv_module_variable(rig.module, NULL, &variable));
  REFUSES("`kernel`", hsadrv_kernel_get(NULL, 0, &number));
  REFUSES("`kernel`", hsadrv_kernel_set(NULL, 0, 0));
  REFUSES("`kernel`", hsadrv_kernel_argument(NULL, 0, NULL, NULL));
  REFUSES("`kernel`", hsadrv_kernel_occupancy(NULL, 64, 0, &number));
  REFUSES("`variable`", hsadrv_variable_get(NULL, 0, &number));
  REFUSES("`variable`", hsadrv_variable_read(NULL, 0, text, 1));
  REFUSES("`variable`", hsadrv_variable_write(NULL, 0, text, 1));
}

static void of_work(hsadrv_buffer_t *buffer) {
  hsadrv_stream_t *stream;
  hsadrv_recording_t *recording;
  REFUSES("`gpu`", hsadrv_stream_create(NULL, NULL, &stream));
  REFUSES("`stream`", hsadrv_stream_get(NULL, 0, &number));
  REFUSES("`label`", hsadrv_stream_set_label(rig.stream, NULL));
  REFUSES("`stream`", SUBMIT(NULL, rig.mix, 1, WRITES(buffer), U32(0)));
  REFUSES("`launch`", hsadrv_stream_launch(rig.stream, NULL));
  REFUSES("`kernel`", SUBMIT(rig.stream, NULL, 1, WRITES(buffer), U32(0)));
  REFUSES("`arguments[0]`: `object`", SUBMIT(rig.stream, rig.mix, 1, WRITES(NULL), U32(0)));
  REFUSES("`arguments[1]`: `object`",
          SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), hsadrv_arg_value(NULL, 4)));
  hsadrv_launch_t launch = launch_of(rig.mix, 1, NULL, 2);
  REFUSES("`arguments`", hsadrv_stream_launch(rig.stream, &launch));
  REFUSES("`from`", hsadrv_stream_copy(rig.stream, buffer, 0, NULL, 0, 4));
  REFUSES("`buffer`", hsadrv_stream_write(rig.stream, NULL, 0, text, 4));
  REFUSES("`buffer`", hsadrv_stream_fill(rig.stream, NULL, 0, 4, text, 4));
  REFUSES("`callback`", hsadrv_stream_call(rig.stream, NULL, NULL, NULL));
  REFUSES("`recording`", hsadrv_stream_replay(rig.stream, NULL));
  REFUSES("`gpu`", hsadrv_recording_create(NULL, &recording));
  REFUSES("`recording`", hsadrv_recording_get(NULL, 0, &number));
  REFUSES("`recording`", hsadrv_recording_launch(NULL, 0, &launch));
  REFUSES("`recording`", hsadrv_recording_copy(NULL, 0, buffer, 0, buffer, 0, 4));
  REFUSES("`recording`", hsadrv_recording_write(NULL, 0, buffer, 0, text, 4));
  REFUSES("`recording`", hsadrv_recording_fill(NULL, 0, buffer, 0, 4, text, 4));
  REFUSES("`recording`", hsadrv_recording_set_argument(NULL, 0, 0, NULL));
}

static void of_waits(void) {
  hsadrv_completion_t *none = NULL;
  hsadrv_signal_t *signal;
  hsadrv_fault_t *fault;
  bool finished;
  REFUSES("`stream`", hsadrv_stream_mark(NULL, &none));
  REFUSES("`stream`", hsadrv_stream_wait(NULL, NULL));
  REFUSES("`gpu`", hsadrv_gpu_wait(NULL, NULL));
  REFUSES("`buffer`", hsadrv_buffer_wait(NULL, HSADRV_FOR_READING, NULL));
  REFUSES("`completion`", hsadrv_completion_poll(NULL, &finished));
  REFUSES("`completion`", hsadrv_completion_wait(NULL, NULL));
  REFUSES("`start`", hsadrv_completion_elapsed(NULL, NULL, &(uint64_t){0}));
  REFUSES("`completions`", hsadrv_completion_wait_all(NULL, 1, NULL));
  REFUSES("`completions[0]`", hsadrv_completion_wait_any(&none, 1, NULL, &place));
  REFUSES("`completions[0]`", hsadrv_stream_wait_for(rig.stream, &none, 1));
  REFUSES("`runtime`", hsadrv_signal_create(NULL, 0, 0, &signal));
  REFUSES("`raw`", hsadrv_signal_borrow(rig.runtime, 0, &signal));
  REFUSES("`signal`", hsadrv_signal_get(NULL, 0, &number));
  REFUSES("`signal`", hsadrv_signal_load(NULL, &value));
  REFUSES("`signal`", hsadrv_signal_store(NULL, 0));
  REFUSES("`signal`", hsadrv_signal_add(NULL, 0));
  REFUSES("`signal`", hsadrv_signal_compare_and_swap(NULL, 0, 0, &value));
  REFUSES("`signal`", hsadrv_signal_wait(NULL, 0, 0, NULL, NULL));
  REFUSES("`conditions`", hsadrv_signal_wait_all(NULL, 1, NULL));
  REFUSES("`signal`", hsadrv_signal_wait_any(&(hsadrv_condition_t){0}, 1, NULL, &place));
  REFUSES("`signal`", hsadrv_completion_of_signal(NULL, &none));
  REFUSES("`signal`", hsadrv_stream_signal(rig.stream, NULL));
  REFUSES("`buffer`", hsadrv_buffer_lend(NULL, NULL));
  REFUSES("`buffer`", hsadrv_buffer_lend_writable(NULL, NULL));
  REFUSES("result", hsadrv_last_fault(NULL));
  REFUSES("`gpu`", hsadrv_gpu_fault(NULL, &fault));
  REFUSES("`stream`", hsadrv_stream_fault(NULL, &fault));
  REFUSES("`fault`", hsadrv_fault_get(NULL, 0, &number));
  REFUSES("`fault`", hsadrv_fault_get_text(NULL, 0, text, sizeof text, NULL));
  REFUSES("`fault`", hsadrv_fault_kernel(NULL, 0, text, sizeof text, NULL));
}

static void of_descriptions(void) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *kernel;
  hsadrv_variable_t *variable;
  hsadrv_external_t unnamed = {.address = text};
  uint32_t word;
  REFUSES("result", hsadrv_topology_read(NULL, NULL));
  REFUSES("`topology`", hsadrv_topology_get(NULL, 0, &number));
  REFUSES("`topology`", hsadrv_node_get(NULL, 0, 0, &number));
  REFUSES("`topology`", hsadrv_node_get_text(NULL, 0, 0, text, sizeof text, NULL));
  REFUSES("`topology`", hsadrv_node_property(NULL, 0, "", &number));
  REFUSES("`topology`", hsadrv_node_link_get(NULL, 0, 0, 0, &number));
  REFUSES("`pool`", hsadrv_pool_reach(NULL, rig.agent, &word, NULL));
  REFUSES("`pool`", hsadrv_pool_link_get(NULL, rig.agent, 0, 0, &number));
  REFUSES("`runtime`", hsadrv_pointer_get(NULL, text, 0, &number));
  REFUSES("`agent`", hsadrv_pointer_access(NULL, text, &word));
  REFUSES("`externals`", hsadrv_module_load_file_with(rig.gpu, rig.kernels_file, NULL, 1, &module));
  REFUSES("`externals[0]`: `name`",
          hsadrv_module_load_file_with(rig.gpu, rig.kernels_file, &unnamed, 1, &module));
  REFUSES("`gpu`", hsadrv_module_load_with(NULL, text, 4, NULL, 0, &module));
  REFUSES("`module`", hsadrv_module_get(NULL, 0, &number));
  REFUSES("`module`", hsadrv_module_kernel_at(NULL, 0, &kernel));
  REFUSES("`name`", hsadrv_module_kernel_in(rig.module, 0, NULL, &kernel));
  REFUSES("`name`", hsadrv_module_variable_in(rig.module, 0, NULL, &variable));
  REFUSES("`module`", hsadrv_module_variable_name(NULL, 0, text, sizeof text, NULL));
  REFUSES("`kernel`", hsadrv_kernel_get_text(NULL, 0, text, sizeof text, NULL));
  REFUSES("`kernel`", hsadrv_kernel_argument_get(NULL, 0, 0, &number));
  REFUSES("`kernel`", hsadrv_kernel_argument_get_text(NULL, 0, 0, text, sizeof text, NULL));
  REFUSES("`kernel`", hsadrv_kernel_occupancy_get(NULL, 64, 0, 0, &number));
  REFUSES("`kernel`", hsadrv_kernel_suggest_workgroup(NULL, 0, 0, &word, NULL));
}

static void of_bare_pointers_and_boxes(hsadrv_buffer_t *buffer) {
  void *pointer;
  REFUSES("`allocator`", hsadrv_allocate_raw(NULL, 4, &pointer));
  REFUSES("`stream`", hsadrv_allocate_raw_on(rig.device, NULL, 4, &pointer));
  REFUSES("`pitch`", hsadrv_allocate_pitched_raw(rig.device, 4, 4, &pointer, NULL));
  REFUSES("`allocator`", hsadrv_free_raw(NULL, text));
  REFUSES("`stream`", hsadrv_stream_free_raw(NULL, text));
  REFUSES("`to`", hsadrv_stream_copy_raw(rig.stream, NULL, text, 4));
  REFUSES("`from`", hsadrv_stream_copy_raw(rig.stream, text, NULL, 4));
  REFUSES("`to`", hsadrv_stream_fill_raw(rig.stream, NULL, 4, text, 4));
  REFUSES("`from`", hsadrv_stream_copy_rect_raw(rig.stream, text, NULL, NULL));
  REFUSES("`rect`", hsadrv_stream_fill_rect_raw(rig.stream, text, NULL, text, 4));
  REFUSES("`rect`", hsadrv_stream_copy_rect(rig.stream, buffer, buffer, NULL));
  REFUSES("`recording`", hsadrv_recording_copy_rect(NULL, 0, buffer, buffer, NULL));
  REFUSES("`recording`", hsadrv_recording_copy_raw(NULL, 0, text, text, 4));
  REFUSES("`recording`", hsadrv_recording_copy_rect_raw(NULL, 0, text, text, NULL));
  REFUSES("`recording`", hsadrv_recording_fill_raw(NULL, 0, text, 4, text, 4));
  REFUSES("`recording`", hsadrv_recording_fill_rect_raw(NULL, text, NULL, text, 4));
}

static void of_captures_and_services(void) {
  hsadrv_recording_t *recording;
  hsadrv_host_function_t *function;
  hsadrv_trace_t *trace;
  hsadrv_timings_t *timings;
  REFUSES("`launch`", hsadrv_stream_launch_cooperative(rig.stream, NULL));
  REFUSES("`stream`", hsadrv_stream_begin_batch(NULL));
  REFUSES("`stream`", hsadrv_stream_end_batch(NULL));
  REFUSES("`stream`", hsadrv_stream_begin_capture(NULL));
  REFUSES("`stream`", hsadrv_stream_end_capture(NULL, &recording));
  OK(hsadrv_recording_create(rig.gpu, &recording));
  REFUSES("`callback`", hsadrv_recording_call(recording, NULL, NULL));
  REFUSES("`other`", hsadrv_recording_append(recording, NULL));
  hsadrv_recording_destroy(recording);
  REFUSES("`gpu`", hsadrv_gpu_set_sink(NULL, NULL, NULL));
  REFUSES("`gpu`", hsadrv_gpu_check_host_calls(NULL));
  REFUSES("`call`", hsadrv_host_function_create(rig.gpu, NULL, NULL, &function));
  REFUSES("`function`", hsadrv_host_function_get(NULL, 0, &number));
  REFUSES("`gpu`", hsadrv_trace_start(NULL, 0, &trace));
  REFUSES("`trace`", hsadrv_trace_finish(NULL, NULL, &timings));
  REFUSES("`timings`", hsadrv_timings_get(NULL, 0, &number));
  REFUSES("`timings`", hsadrv_timings_write_json(NULL, ""));
  REFUSES("`timings`", hsadrv_span_get(NULL, 0, 0, &number));
  REFUSES("`timings`", hsadrv_span_get_text(NULL, 0, HSADRV_SPAN_NAME, text, sizeof text, NULL));
}

static void of_sharing(hsadrv_buffer_t *buffer) {
  hsadrv_buffer_t *made;
  hsadrv_reservation_t *reservation;
  hsadrv_physical_t *memory = NULL;
  hsadrv_completion_t *completion;
  REFUSES("`gpu`", hsadrv_gpu_require(NULL, 0));
  REFUSES("`peer`", hsadrv_buffer_grant(buffer, NULL));
  REFUSES("`peer`", hsadrv_buffer_revoke(buffer, NULL));
  REFUSES("`buffer`", hsadrv_buffer_hand_over(NULL));
  REFUSES("result", hsadrv_buffer_export_ipc(buffer, NULL));
  REFUSES("`handle`", hsadrv_buffer_import_ipc(rig.device, NULL, &made));
  REFUSES("`offset`", hsadrv_buffer_export_dma_buf(buffer, &(int32_t){0}, NULL));
  REFUSES("`allocator`", hsadrv_buffer_import_dma_buf(NULL, 0, 0, 4, &made));
  REFUSES("`allocator`", hsadrv_reservation_create(NULL, 0, 0, &reservation));
  REFUSES("`reservation`", hsadrv_reservation_get(NULL, 0, &number));
  REFUSES("`reservation`", hsadrv_reservation_map(NULL, 0, &memory, &made));
  REFUSES("`allocator`", hsadrv_physical_create(NULL, 0, 0, &memory));
  REFUSES("`memory`", hsadrv_physical_get(NULL, 0, &number));
  REFUSES("`memory`", hsadrv_buffer_grow(buffer, &memory));
  REFUSES("`memory`", hsadrv_buffer_grow(buffer, NULL));
  REFUSES("`buffer`", hsadrv_buffer_shrink(NULL, &memory));
  REFUSES("`agent`", hsadrv_buffer_set_read_only(buffer, NULL, true));
  REFUSES("`allocator`", hsadrv_buffer_create_svm(NULL, 4, &made));
  REFUSES("`pointer`", hsadrv_buffer_borrow_svm(rig.device, NULL, 4, &made));
  REFUSES("`buffer`", hsadrv_buffer_set_svm_grain(NULL, 0));
  REFUSES("`to`", hsadrv_buffer_prefetch(buffer, 0, 4, NULL, &completion));
  REFUSES("`pointer`", hsadrv_stream_prefetch_raw(rig.stream, NULL, 4, rig.agent));
  REFUSES("`pointer`", hsadrv_svm_set(rig.runtime, NULL, 4, 0, 0));
  REFUSES("`pointer`", hsadrv_svm_get(rig.runtime, NULL, 4, 0, &number));
  REFUSES("`agent`", hsadrv_svm_set_access(NULL, text, 4, 0));
  REFUSES("`agent`", hsadrv_svm_get_access(NULL, text, 4, &(uint32_t){0}));
}

static void destroy_nothing(void) {
  const char *before = hsadrv_last_error();
  hsadrv_runtime_destroy(NULL);
  hsadrv_agent_destroy(NULL);
  hsadrv_pool_destroy(NULL);
  hsadrv_gpu_destroy(NULL);
  hsadrv_allocator_destroy(NULL);
  hsadrv_buffer_destroy(NULL);
  hsadrv_module_destroy(NULL);
  hsadrv_kernel_destroy(NULL);
  hsadrv_variable_destroy(NULL);
  hsadrv_stream_destroy(NULL);
  hsadrv_recording_destroy(NULL);
  hsadrv_completion_destroy(NULL);
  hsadrv_signal_destroy(NULL);
  hsadrv_fault_destroy(NULL);
  hsadrv_topology_destroy(NULL);
  hsadrv_reservation_destroy(NULL);
  hsadrv_physical_destroy(NULL);
  hsadrv_host_function_destroy(NULL);
  hsadrv_trace_destroy(NULL);
  hsadrv_timings_destroy(NULL);
  CHECK(hsadrv_last_error() == before);
}

void null_is_refused_by_every_call(void) {
  hsadrv_buffer_t *buffer = upload(WORDS(7));
  of_devices();
  of_memory(buffer);
  of_code();
  of_work(buffer);
  of_waits();
  of_descriptions();
  of_bare_pointers_and_boxes(buffer);
  of_captures_and_services();
  of_sharing(buffer);
  destroy_nothing();
  CHECK(holds(buffer, WORDS(7)));
  hsadrv_buffer_destroy(buffer);
}
