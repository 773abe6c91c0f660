#include "rig.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct rig rig;
__thread uint64_t got_number;
__thread char got_text[4096];

void check(bool holds, const char *text, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s\nThe last error: %s\n", file, line, text, hsadrv_last_error());
  _Exit(EXIT_FAILURE);
}

void expect(hsadrv_status_t status, hsadrv_status_t wanted, const char *words, const char *text,
            const char *file, int line) {
  bool holds = status == wanted && strstr(hsadrv_last_error(), words);
  if (!holds) {
    fprintf(stderr, "Got \"%s\", and wanted \"%s\" with \"%s\".\n", hsadrv_status_text(status),
            hsadrv_status_text(wanted), words);
  }
  check(holds, text, file, line);
}

void *rocr_function(const char *name) {
  void *rocr = dlopen(TEXT(runtime, rig.runtime, HSADRV_RUNTIME_LIBRARY_PATH),
                      RTLD_LAZY | RTLD_NOLOAD);
  CHECK(rocr && dlsym(rocr, name));
  return dlsym(rocr, name);
}

const char *built(const char *name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", rig.folder, name);
  return path;
}

char *read_file(const char *path, size_t *size) {
  const size_t capacity = 1 << 20;
  char *bytes = calloc(capacity, 1);
  FILE *file = fopen(path, "rb");
  CHECK(bytes && file);
  *size = fread(bytes, 1, capacity, file);
  CHECK(*size < capacity && fclose(file) == 0);
  return bytes;
}

void rig_open(void) {
  hsadrv_gpu_options_t patient = {.struct_size = sizeof patient, .timeout_ns = PATIENCE};
  OK(hsadrv_runtime_open(NULL, &rig.runtime));
  OK(hsadrv_gpu_open(rig.runtime, NULL, &patient, &rig.gpu));
  OK(hsadrv_gpu_agent(rig.gpu, &rig.agent));
  OK(hsadrv_allocator_create(rig.gpu, NULL, &rig.device));
  OK(hsadrv_module_load_file(rig.gpu, rig.kernels_file, &rig.module));
  OK(hsadrv_stream_create(rig.gpu, NULL, &rig.stream));
  rig.coherent = allocator_in(HSADRV_PLACE_COHERENT);
  rig.store = kernel_named("store");
  rig.mix = kernel_named("mix");
  rig.copy = kernel_named("copy");
  rig.gated_store = kernel_named("gated_store");
}

// Each goes before what was made from it, since any order must do.
void rig_close(void) {
  hsadrv_runtime_destroy(rig.runtime);
  hsadrv_gpu_destroy(rig.gpu);
  hsadrv_agent_destroy(rig.agent);
  hsadrv_allocator_destroy(rig.device);
  hsadrv_allocator_destroy(rig.coherent);
  hsadrv_module_destroy(rig.module);
  hsadrv_kernel_destroy(rig.store);
  hsadrv_kernel_destroy(rig.mix);
  hsadrv_kernel_destroy(rig.copy);
  hsadrv_kernel_destroy(rig.gated_store);
  hsadrv_stream_destroy(rig.stream);
}

hsadrv_launch_t launch_of(const hsadrv_kernel_t *kernel, size_t items,
                          const hsadrv_argument_t *arguments, size_t count) {
  return (hsadrv_launch_t){.struct_size = sizeof(hsadrv_launch_t), .kernel = kernel,
                           .dimensions = 1, .grid = {items}, .arguments = arguments,
                           .argument_count = count};
}

hsadrv_kernel_t *kernel_named(const char *name) {
  hsadrv_kernel_t *kernel;
  OK(hsadrv_module_kernel(rig.module, name, &kernel));
  return kernel;
}

hsadrv_allocator_t *allocator_in(uint32_t placement) {
  hsadrv_allocator_options_t options = {.struct_size = sizeof options, .placement = placement};
  hsadrv_allocator_t *allocator;
  OK(hsadrv_allocator_create(rig.gpu, &options, &allocator));
  return allocator;
}

hsadrv_gpu_t *other_gpu(void) {
  uint64_t own = NUMBER(agent, rig.agent, HSADRV_AGENT_RAW);
  hsadrv_gpu_t *gpu = NULL;
  hsadrv_agent_t *agent;
  for (size_t index = 0; !gpu && !hsadrv_runtime_agent(rig.runtime, index, &agent); index++) {
    if (NUMBER(agent, agent, HSADRV_AGENT_RAW) != own) hsadrv_gpu_open_agent(agent, NULL, &gpu);
    hsadrv_agent_destroy(agent);
  }
  return gpu;
}

hsadrv_stream_t *own_queue(uint32_t slots) {
  hsadrv_stream_options_t options = {
      .struct_size = sizeof options, .flags = HSADRV_STREAM_OWN_QUEUE, .slots = slots};
  hsadrv_stream_t *stream;
  OK(hsadrv_stream_create(rig.gpu, &options, &stream));
  return stream;
}

hsadrv_buffer_t *upload(const uint32_t *words, size_t size) {
  hsadrv_buffer_t *buffer;
  OK(hsadrv_buffer_create(rig.device, size, 0, &buffer));
  OK(hsadrv_buffer_write(buffer, 0, words, size));
  return buffer;
}

bool holds(const hsadrv_buffer_t *buffer, const uint32_t *words, size_t size) {
  uint32_t found[64];
  CHECK(size <= sizeof found && size == NUMBER(buffer, buffer, HSADRV_BUFFER_SIZE));
  OK(hsadrv_buffer_read(buffer, 0, found, size));
  return memcmp(found, words, size) == 0;
}

void *address_of(const hsadrv_buffer_t *buffer) {
  return (void *)(uintptr_t)NUMBER(buffer, buffer, HSADRV_BUFFER_ADDRESS);
}

void *upload_raw(const uint32_t *words, size_t size) {
  void *pointer;
  OK(hsadrv_allocate_raw(rig.device, size, &pointer));
  OK(hsadrv_stream_copy_raw(rig.stream, pointer, words, size));
  return pointer;
}

bool raw_holds(const void *pointer, const uint32_t *words, size_t size) {
  uint32_t found[64];
  CHECK(size <= sizeof found);
  OK(hsadrv_stream_copy_raw(rig.stream, found, pointer, size));
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  return memcmp(found, words, size) == 0;
}

gate_t gate_close(hsadrv_stream_t *stream) {
  gate_t gate;
  void *word;
  OK(hsadrv_buffer_create(rig.coherent, 4, HSADRV_BUFFER_ZEROED, &gate.flag));
  OK(hsadrv_buffer_create(rig.coherent, 4, HSADRV_BUFFER_ZEROED, &gate.out));
  OK(SUBMIT(stream, rig.gated_store, 1, WRITES(gate.out), READS(gate.flag), U32(1)));
  OK(hsadrv_buffer_view_atomic(gate.flag, &word));
  gate.word = word;
  return gate;
}

void gate_open(const gate_t *gate) { __atomic_store_n(gate->word, 1, __ATOMIC_RELEASE); }

void gate_destroy(gate_t *gate) {
  CHECK(holds(gate->out, WORDS(1)));
  hsadrv_buffer_destroy(gate->flag);
  hsadrv_buffer_destroy(gate->out);
}
