// What the tests of the C interface share. `cargo xtask capi check` builds and runs them.
#ifndef RIG_H
#define RIG_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsadrv.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND UINT64_C(1000000)
#define PATIENCE (60000 * MILLISECOND)

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) expect((call), HSADRV_OK, "", #call, __FILE__, __LINE__)
// The call fails with HSADRV_ERROR_<code>, and its message has `words`.
#define FAILS(code, words, call) \
  expect((call), HSADRV_ERROR_##code, words, #call, __FILE__, __LINE__)

// What hsadrv_<kind>_get and hsadrv_<kind>_get_text give. Text lasts until the next such call.
#define NUMBER(kind, object, key) (OK(hsadrv_##kind##_get(object, key, &got_number)), got_number)
#define TEXT(kind, object, key) \
  (OK(hsadrv_##kind##_get_text(object, key, got_text, sizeof got_text, NULL)), got_text)
#define POINTER(pointer, key) \
  (OK(hsadrv_pointer_get(rig.runtime, pointer, HSADRV_POINTER_##key, &got_number)), got_number)

// A launch of one dimension, which lasts until the end of the enclosing block.
#define LAUNCH(kernel, items, ...)                            \
  launch_of(kernel, items, (hsadrv_argument_t[]){__VA_ARGS__}, \
            COUNT(((hsadrv_argument_t[]){__VA_ARGS__})))
#define SUBMIT(stream, kernel, items, ...) \
  hsadrv_stream_launch(stream, (hsadrv_launch_t[]){LAUNCH(kernel, items, __VA_ARGS__)})
#define U32(value) hsadrv_arg_value(&(uint32_t){value}, sizeof(uint32_t))
#define READS(buffer) hsadrv_arg_reads(buffer, 0)
#define WRITES(buffer) hsadrv_arg_writes(buffer, 0)

#define WORDS(...) (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__})
#define WITHIN(time) (&(hsadrv_wait_t){.struct_size = sizeof(hsadrv_wait_t), .timeout_ns = time})

// A function of the ROCr that the library opened, to play the part of its other users.
#define ROCR(name) ((__typeof__(name) *)rocr_function(#name))

extern __thread uint64_t got_number;
extern __thread char got_text[4096];

// Made anew for each test, on the best GPU.
extern struct rig {
  const char *kernels_file, *folder;
  bool is_simulated;
  hsadrv_runtime_t *runtime;
  hsadrv_gpu_t *gpu;
  hsadrv_agent_t *agent;
  hsadrv_allocator_t *device, *coherent;
  hsadrv_module_t *module;
  hsadrv_kernel_t *store, *mix, *copy, *gated_store;
  hsadrv_stream_t *stream;
} rig;

void rig_open(void);
void rig_close(void);

void check(bool holds, const char *text, const char *file, int line);
void expect(hsadrv_status_t status, hsadrv_status_t wanted, const char *words, const char *text,
            const char *file, int line);
void *rocr_function(const char *name);
// The path of a file in the folder that the check builds in. It lasts until the next call.
const char *built(const char *name);
// The bytes of a file and a NUL, to free.
char *read_file(const char *path, size_t *size);

hsadrv_launch_t launch_of(const hsadrv_kernel_t *kernel, size_t items,
                          const hsadrv_argument_t *arguments, size_t count);
hsadrv_kernel_t *kernel_named(const char *name);
hsadrv_allocator_t *allocator_in(uint32_t placement);
// Null if the machine has one GPU.
hsadrv_gpu_t *other_gpu(void);
hsadrv_stream_t *own_queue(uint32_t slots);
hsadrv_buffer_t *upload(const uint32_t *words, size_t size);
bool holds(const hsadrv_buffer_t *buffer, const uint32_t *words, size_t size);
void *address_of(const hsadrv_buffer_t *buffer);
// Both copy in the order of the rig's stream.
void *upload_raw(const uint32_t *words, size_t size);
bool raw_holds(const void *pointer, const uint32_t *words, size_t size);

// A kernel that holds up its stream until the host lets it store 1 in `out`.
typedef struct {
  hsadrv_buffer_t *flag, *out;
  uint32_t *word;
} gate_t;

gate_t gate_close(hsadrv_stream_t *stream);
void gate_open(const gate_t *gate);
void gate_destroy(gate_t *gate);

#endif
