// What holds for every call: statuses, text, versions of structs, and unknown constants.

#include <pthread.h>

#include "tests.h"

void each_status_has_its_own_text(void) {
  const char *unknown = hsadrv_status_text(-1);
  CHECK(strcmp(unknown, "unknown status") == 0);
  for (hsadrv_status_t status = HSADRV_OK; status <= HSADRV_ERROR_HOST_CALL; status++) {
    for (hsadrv_status_t earlier = -1; earlier < status; earlier++) {
      CHECK(strcmp(hsadrv_status_text(status), hsadrv_status_text(earlier)) != 0);
    }
  }
  CHECK(strcmp(hsadrv_version(), PACKAGE_VERSION) == 0);
}

static void *fail_elsewhere(void *unused) {
  CHECK(strcmp(hsadrv_last_error(), "") == 0);
  FAILS(INVALID_ARGUMENT, "`gpu` is null", hsadrv_gpu_trim(NULL));
  return unused;
}

void the_last_error_belongs_to_a_thread(void) {
  hsadrv_kernel_t *kernel = rig.store;
  FAILS(NOT_FOUND, "missing", hsadrv_module_kernel(rig.module, "missing", &kernel));
  CHECK(kernel == NULL);
  const char *message = hsadrv_last_error();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  OK(hsadrv_gpu_trim(rig.gpu));
  CHECK(hsadrv_last_error() == message && strstr(message, "missing"));
}

void text_is_measured_and_cut(void) {
  const char *name = TEXT(agent, rig.agent, HSADRV_AGENT_NAME);
  size_t length = 0;
  char room[64] = "########";
  OK(hsadrv_agent_get_text(rig.agent, HSADRV_AGENT_NAME, NULL, 0, &length));
  CHECK(length == strlen(name));
  FAILS(TOO_SMALL, "has 4", hsadrv_agent_get_text(rig.agent, HSADRV_AGENT_NAME, room, 4, NULL));
  CHECK(memcmp(room, "gfx\0####", 8) == 0);
  FAILS(TOO_SMALL, "", hsadrv_agent_get_text(rig.agent, HSADRV_AGENT_NAME, room, length, NULL));
  OK(hsadrv_agent_get_text(rig.agent, HSADRV_AGENT_NAME, room, length + 1, NULL));
  CHECK(strcmp(room, name) == 0);

  hsadrv_kernel_t *kernel;
  hsadrv_gpu_t *gpu;
  FAILS(INVALID_ARGUMENT, "not UTF-8", hsadrv_module_kernel(rig.module, "st\xff", &kernel));
  FAILS(INVALID_ARGUMENT, "not UTF-8", hsadrv_gpu_open(rig.runtime, "\xc3", NULL, &gpu));
  FAILS(INVALID_ARGUMENT, "not UTF-8", hsadrv_stream_set_label(rig.stream, "\x80"));
}

void structs_of_other_versions_are_read(void) {
  struct {
    hsadrv_wait_t known;
    uint64_t newer;
  } wait = {{.struct_size = sizeof wait, .timeout_ns = HSADRV_NO_TIMEOUT}, 0};
  OK(hsadrv_stream_wait(rig.stream, &wait.known));
  wait.newer = 1;
  FAILS(UNSUPPORTED, "newer", hsadrv_stream_wait(rig.stream, &wait.known));
  wait.known.struct_size = 0;
  FAILS(INVALID_ARGUMENT, "struct_size of 0", hsadrv_stream_wait(rig.stream, &wait.known));
  wait.known.struct_size = UINT32_MAX;
  FAILS(INVALID_ARGUMENT, "struct_size", hsadrv_stream_wait(rig.stream, &wait.known));
}

void unknown_constants_are_refused(void) {
  uint64_t value;
  hsadrv_buffer_t *buffer;
  hsadrv_allocator_t *allocator;
  FAILS(UNSUPPORTED, "an agent's number", hsadrv_agent_get(rig.agent, HSADRV_POOL_SIZE, &value));
  FAILS(UNSUPPORTED, "an agent's number", hsadrv_agent_get(rig.agent, HSADRV_AGENT_NAME, &value));
  FAILS(UNSUPPORTED, "setting", hsadrv_gpu_set(rig.gpu, HSADRV_GPU_BYTES_IN_USE, 0));
  FAILS(UNSUPPORTED, "policy", hsadrv_runtime_set(rig.runtime, HSADRV_RUNTIME_FAULT_POLICY, 9));
  FAILS(UNSUPPORTED, "2147483648 is not a flag",
        hsadrv_buffer_create(rig.device, 4, 1u << 31, &buffer));
  hsadrv_allocator_options_t options = {.struct_size = sizeof options, .placement = 9};
  FAILS(UNSUPPORTED, "placement", hsadrv_allocator_create(rig.gpu, &options, &allocator));
}
