// Runs the tests, and stops at the first failure.
//
//   tests --processor                    names the best GPU's processor
//   tests KERNELS FOLDER [--simulated]   takes the committed code object, and the others' folder
//   tests KERNELS FOLDER ... --import    is the second process of the test of IPC

#include <stdio.h>
#include <stdlib.h>

#include "tests.h"

static int tests, skipped;

void skip(const char *name, const char *reason) {
  printf("SKIPPED: %s, which %s\n", name, reason);
  skipped++;
}

static void run(void (*test)(void)) {
  rig_open();
  test();
  rig_close();
  tests++;
}

static void print_processor(void) {
  OK(hsadrv_runtime_open(NULL, &rig.runtime));
  OK(hsadrv_gpu_open(rig.runtime, NULL, NULL, &rig.gpu));
  OK(hsadrv_gpu_agent(rig.gpu, &rig.agent));
  puts(TEXT(agent, rig.agent, HSADRV_AGENT_NAME));
}

// After the other tests, it also shows that their handles have let go of everything.
static void only_the_last_handle_shuts_down(void) {
  hsadrv_runtime_t *other;
  bool released = true;
  OK(hsadrv_runtime_open(NULL, &rig.runtime));
  __typeof__(hsa_system_get_info) *get_info = ROCR(hsa_system_get_info);
  uint64_t now;
  OK(hsadrv_runtime_open(TEXT(runtime, rig.runtime, HSADRV_RUNTIME_LIBRARY_PATH), &other));
  OK(hsadrv_runtime_shut_down(other, &released));
  CHECK(!released && get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now) == HSA_STATUS_SUCCESS);
  OK(hsadrv_runtime_shut_down(rig.runtime, &released));
  CHECK(released && get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now) == HSA_STATUS_ERROR_NOT_INITIALIZED);
  tests++;
}

static void a_wrong_path_finds_no_runtime(void) {
  FAILS(NO_RUNTIME, "no-such-rocr", hsadrv_runtime_open("/no-such-rocr", &rig.runtime));
  tests++;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "--processor") == 0) {
    print_processor();
    return EXIT_SUCCESS;
  }
  CHECK(argc >= 3);
  rig.kernels_file = argv[1];
  rig.folder = argv[2];
  if (strcmp(argv[argc - 1], "--import") == 0) {
    run(mix_imported_buffer);
    return EXIT_SUCCESS;
  }
  rig.is_simulated = argc > 3;
  CHECK(!rig.is_simulated || strcmp(argv[3], "--simulated") == 0);

#define RUN(name) run(name);
#define SKIP(name) tests++, skip(#name, "harms a real GPU");
  a_wrong_path_finds_no_runtime();
  gpus_are_listed_without_rocr();
  tests++;
  TESTS(RUN)
  only_the_last_handle_shuts_down();
  if (rig.is_simulated) {
    HARMFUL_TESTS(RUN)
  } else {
    HARMFUL_TESTS(SKIP)
  }
  printf("%d tests passed, and %d skipped\n", tests - skipped, skipped);
  return EXIT_SUCCESS;
}
