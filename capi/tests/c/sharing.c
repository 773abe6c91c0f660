// Grants, IPC, dma-bufs, virtual memory management and shared virtual memory.

#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests.h"

extern char **environ;

static bool lacks(const char *test, uint32_t feature) {
  hsadrv_status_t status = hsadrv_gpu_require(rig.gpu, feature);
  if (status == HSADRV_OK) return false;
  FAILS(UNSUPPORTED, "", status);
  skip(test, "needs a feature that this machine lacks");
  return true;
}

static uint32_t access_to(const void *pointer) {
  uint32_t access;
  OK(hsadrv_pointer_access(rig.agent, pointer, &access));
  return access;
}

void a_grant_is_given_and_taken_back(void) {
  hsadrv_gpu_t *other = other_gpu();
  if (!other) {
    skip(__func__, "needs two GPUs");
    return;
  }
  hsadrv_allocator_options_t options = {.struct_size = sizeof options,
                                        .placement = HSADRV_PLACE_HOST};
  hsadrv_allocator_t *allocator;
  hsadrv_buffer_t *buffer, *pinned;
  OK(hsadrv_allocator_create(other, &options, &allocator));
  OK(hsadrv_buffer_create(allocator, 4, HSADRV_BUFFER_ZEROED, &buffer));
  FAILS(LAUNCH, "without a grant", SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(1)));
  OK(hsadrv_buffer_grant(buffer, rig.agent));
  CHECK(access_to(address_of(buffer)) == HSADRV_ACCESS_READ_WRITE);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(5)));
  OK(hsadrv_buffer_revoke(buffer, rig.agent));
  CHECK(access_to(address_of(buffer)) == HSADRV_ACCESS_NONE && holds(buffer, WORDS(5)));
  FAILS(LAUNCH, "without a grant", SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(1)));

  void *heap = calloc(1, 4);
  OK(hsadrv_buffer_pin(allocator, heap, 4, &pinned));
  FAILS(UNSUPPORTED, "as a peer", hsadrv_buffer_grant(pinned, rig.agent));
  hsadrv_buffer_destroy(pinned);
  free(heap);
  hsadrv_buffer_destroy(buffer);
  hsadrv_allocator_destroy(allocator);
  hsadrv_gpu_destroy(other);
}

void mix_imported_buffer(void) {
  hsadrv_ipc_handle_t handle;
  hsadrv_buffer_t *buffer;
  CHECK(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
  OK(hsadrv_buffer_import_ipc(rig.device, &handle, &buffer));
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(2)));
  OK(hsadrv_buffer_hand_over(buffer));
  hsadrv_buffer_destroy(buffer);
}

// The whole command line is repeated, since some builds of ROCr need a loader before the program.
static void run_importer(const hsadrv_ipc_handle_t *handle) {
  size_t size, count = 0;
  char *line = read_file("/proc/self/cmdline", &size), *words[32] = {NULL};
  for (char *word = line; word < line + size; word += strlen(word) + 1) {
    CHECK(count + 2 < COUNT(words));
    words[count++] = word;
  }
  words[count] = "--import";
  posix_spawn_file_actions_t actions;
  int ends[2], status;
  pid_t child;
  CHECK(pipe(ends) == 0 && write(ends[1], handle, sizeof *handle) == sizeof *handle);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  CHECK(posix_spawn(&child, words[0], &actions, NULL, words, environ) == 0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  posix_spawn_file_actions_destroy(&actions);
  CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
  free(line);
}

void another_process_imports_a_buffer(void) {
  if (lacks(__func__, HSADRV_FEATURE_IPC)) return;
  hsadrv_buffer_t *buffer = upload(WORDS(0)), *other;
  hsadrv_ipc_handle_t handle = {{0}};
  FAILS(INVALID_ARGUMENT, "not an IPC", hsadrv_buffer_import_ipc(rig.device, &handle, &other));
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(1)));
  OK(hsadrv_buffer_export_ipc(buffer, &handle));
  FAILS(INVALID_ARGUMENT, "this process", hsadrv_buffer_import_ipc(rig.device, &handle, &other));
  run_importer(&handle);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(3)));
  CHECK(holds(buffer, WORDS((1 * 31 + 2) * 31 + 3)));
  hsadrv_buffer_destroy(buffer);
}

void a_dma_buf_is_exported_and_imported(void) {
  if (lacks(__func__, HSADRV_FEATURE_DMA_BUF_EXPORT)) return;
  hsadrv_buffer_t *buffer = upload(WORDS(1, 2)), *second, *host;
  int32_t file;
  size_t offset;
  OK(hsadrv_buffer_create(rig.coherent, 4, 0, &host));
  if (POINTER(address_of(host), IS_ON_HOST)) {
    FAILS(UNSUPPORTED, "own pool", hsadrv_buffer_export_dma_buf(host, &file, &offset));
  }
  OK(hsadrv_buffer_create(rig.device, 8, HSADRV_BUFFER_FOR_EXPORT | HSADRV_BUFFER_ZEROED, &second));
  const void *address = address_of(second);
  OK(hsadrv_buffer_export_dma_buf(second, &file, &offset));
  CHECK(close(file) == 0 && address_of(second) == address && holds(second, WORDS(0, 0)));
  hsadrv_buffer_destroy(second);
  OK(hsadrv_buffer_export_dma_buf(buffer, &file, &offset));
  FAILS(OUT_OF_RANGE, "do not fit",
        hsadrv_buffer_import_dma_buf(rig.device, file, 1 << 30, 4, &second));
  FAILS(INVALID_ARGUMENT, "-1 is not", hsadrv_buffer_import_dma_buf(rig.device, -1, 0, 4, &second));
  OK(hsadrv_buffer_import_dma_buf(rig.device, file, offset + 4, 4, &second));
  CHECK(close(file) == 0 && POINTER(address_of(second), KIND) == HSADRV_MEMORY_DMA_BUF);
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(second), U32(1)));
  OK(hsadrv_buffer_hand_over(second));
  CHECK(holds(buffer, WORDS(1, 63)));
  hsadrv_buffer_destroy(second);
  hsadrv_buffer_destroy(buffer);
  hsadrv_buffer_destroy(host);
}

void a_mapped_buffer_grows_and_shrinks(void) {
  if (lacks(__func__, HSADRV_FEATURE_VMM)) return;
  hsadrv_pool_t *pool;
  hsadrv_reservation_t *addresses;
  hsadrv_physical_t *memory;
  hsadrv_buffer_t *buffer, *moved;
  OK(hsadrv_allocator_pool(rig.device, &pool));
  const size_t granule = NUMBER(pool, pool, HSADRV_POOL_GRANULE), alignment = 1 << 22;
  FAILS(INVALID_ARGUMENT, "granules", hsadrv_reservation_create(rig.device, 1, 0, &addresses));
  FAILS(INVALID_ARGUMENT, "granules", hsadrv_physical_create(rig.device, 1, 0, &memory));
  OK(hsadrv_reservation_create(rig.device, 3 * granule, alignment, &addresses));
  char *start = (char *)(uintptr_t)NUMBER(reservation, addresses, HSADRV_RESERVATION_ADDRESS);
  CHECK((uintptr_t)start % alignment == 0);
  CHECK(NUMBER(reservation, addresses, HSADRV_RESERVATION_SIZE) == 3 * granule);

  OK(hsadrv_physical_create(rig.device, granule, HSADRV_BUFFER_ZEROED, &memory));
  FAILS(OUT_OF_RANGE, "do not fit",
        hsadrv_reservation_map(addresses, 3 * granule, &memory, &buffer));
  CHECK(NUMBER(physical, memory, HSADRV_PHYSICAL_SIZE) == granule);
  OK(hsadrv_reservation_map(addresses, 0, &memory, &buffer));
  CHECK(memory == NULL && address_of(buffer) == start);
  CHECK(POINTER(start, KIND) == HSADRV_MEMORY_MAPPED && raw_holds(start, WORDS(0, 0)));
  OK(hsadrv_physical_create(rig.device, granule, 0, &memory));
  OK(hsadrv_buffer_grow(buffer, &memory));
  CHECK(memory == NULL && NUMBER(buffer, buffer, HSADRV_BUFFER_SIZE) == 2 * granule);
  OK(SUBMIT(rig.stream, rig.store, 1, WRITES(buffer), U32(granule / 4), U32(8)));

  FAILS(UNSUPPORTED, "use hsadrv_buffer_read or hsadrv_buffer_write, or HSADRV_PLACE_HOST",
        hsadrv_buffer_view(buffer, &(const void *){NULL}));

  OK(hsadrv_buffer_set_read_only(buffer, rig.agent, true));
  CHECK(access_to(start + granule) == HSADRV_ACCESS_READ);
  OK(hsadrv_buffer_set_read_only(buffer, rig.agent, false));
  CHECK(access_to(start + granule) == HSADRV_ACCESS_READ_WRITE);

  // The memory keeps its contents at another address.
  OK(hsadrv_buffer_shrink(buffer, &memory));
  FAILS(INVALID_ARGUMENT, "has a mapping", hsadrv_reservation_map(addresses, 0, &memory, &moved));
  OK(hsadrv_reservation_map(addresses, 2 * granule, &memory, &moved));
  hsadrv_reservation_destroy(addresses);
  CHECK(raw_holds(start + 2 * granule, WORDS(8)));
  OK(hsadrv_buffer_shrink(buffer, &memory));
  hsadrv_physical_destroy(memory);
  OK(hsadrv_buffer_shrink(buffer, &memory));
  CHECK(memory == NULL && NUMBER(buffer, buffer, HSADRV_BUFFER_SIZE) == 0);
  hsadrv_buffer_destroy(buffer);
  hsadrv_buffer_destroy(moved);

  buffer = upload(WORDS(0));
  FAILS(UNSUPPORTED, "reservation", hsadrv_buffer_shrink(buffer, &memory));
  hsadrv_buffer_destroy(buffer);
  hsadrv_pool_destroy(pool);
}

#define SVM(pointer, key) \
  (OK(hsadrv_svm_get(rig.runtime, pointer, 4, HSADRV_SVM_##key, &got_number)), got_number)

void shared_pages_are_advised_and_prefetched(void) {
  if (lacks(__func__, HSADRV_FEATURE_SVM)) return;
  hsadrv_buffer_t *buffer;
  hsadrv_completion_t *moved;
  const uint64_t gpu = NUMBER(agent, rig.agent, HSADRV_AGENT_RAW);
  OK(hsadrv_buffer_create_svm(rig.device, 8192, &buffer));
  uint32_t *first = address_of(buffer), *second = first + 1024;
  const uint64_t settings[][2] = {{HSADRV_SVM_PREFERRED_LOCATION, gpu},
                                  {HSADRV_SVM_IS_READ_MOSTLY, 1},
                                  {HSADRV_SVM_IS_HIVE_LOCAL, 1},
                                  {HSADRV_SVM_MIGRATION_SIZE, 65536}};
  for (size_t index = 0; index < COUNT(settings); index++) {
    const uint64_t key = settings[index][0], value = settings[index][1];
    OK(hsadrv_svm_set(rig.runtime, first, 4, key, value));
    OK(hsadrv_svm_get(rig.runtime, first, 4, key, &got_number));
    CHECK(got_number == value);
    OK(hsadrv_svm_get(rig.runtime, second, 4, key, &got_number));
    CHECK(got_number != value);
  }
  FAILS(INVALID_ARGUMENT, "not an agent",
        hsadrv_svm_set(rig.runtime, first, 4, HSADRV_SVM_PREFERRED_LOCATION, 1));

  *second = 2;
  OK(hsadrv_buffer_prefetch(buffer, 0, 4, rig.agent, &moved));
  OK(hsadrv_completion_wait(moved, WITHIN(PATIENCE)));
  CHECK(SVM(first, PREFETCH_LOCATION) == gpu && SVM(second, PREFETCH_LOCATION) != gpu);
  gate_t gate = gate_close(rig.stream);
  OK(hsadrv_stream_prefetch_raw(rig.stream, second, 4, rig.agent));
  OK(SUBMIT(rig.stream, rig.mix, 1, hsadrv_arg_address(second), U32(1)));
  gate_open(&gate);
  OK(hsadrv_stream_wait(rig.stream, WITHIN(PATIENCE)));
  CHECK(*second == 63 && SVM(second, PREFETCH_LOCATION) == gpu);

  OK(hsadrv_buffer_set_svm_grain(buffer, HSADRV_GRAIN_COARSE));
  CHECK(SVM(second, GRAIN) == HSADRV_GRAIN_COARSE);
  FAILS(INVALID_ARGUMENT, "cannot migrate",
        hsadrv_stream_prefetch_raw(rig.stream, address_of(gate.out), 4, rig.agent));
  gate_destroy(&gate);
  hsadrv_completion_destroy(moved);
  hsadrv_buffer_destroy(buffer);
}

void the_callers_pages_are_shared(void) {
  if (lacks(__func__, HSADRV_FEATURE_SVM)) return;
  uint32_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  hsadrv_buffer_t *buffer;
  *page = 1;
  const uint32_t accesses[] = {HSADRV_SVM_ACCESS_IN_PLACE, HSADRV_SVM_ACCESS_NONE};
  for (size_t index = 0; index < COUNT(accesses); index++) {
    uint32_t access;
    OK(hsadrv_svm_set_access(rig.agent, page, 4, accesses[index]));
    OK(hsadrv_svm_get_access(rig.agent, page, 4, &access));
    CHECK(access == accesses[index]);
  }
  OK(hsadrv_svm_set(rig.runtime, page, 4, HSADRV_SVM_IS_READ_ONLY, 1));
  CHECK(SVM(page, IS_READ_ONLY) == 1);
  FAILS(UNSUPPORTED, "9 is not", hsadrv_svm_set_access(rig.agent, page, 4, 9));

  OK(hsadrv_buffer_borrow_svm(rig.device, page, 4, &buffer));
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(buffer), U32(1)));
  OK(hsadrv_buffer_wait(buffer, HSADRV_FOR_WRITING, NULL));
  hsadrv_buffer_destroy(buffer);
  CHECK(*page == 32 && munmap(page, 4096) == 0);
  FAILS(INVALID_ARGUMENT, "mapped", hsadrv_svm_set_access(rig.agent, (void *)4096, 4, 0));
}
