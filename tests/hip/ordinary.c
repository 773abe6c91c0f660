// An ordinary HIP program, which checks its own results on every GPU. It knows nothing of the
// simulator. `cargo xtask prove hip` builds and runs it.

#include <hip/hip_runtime_api.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// HIP picks a way to copy by the size: these go through its kernels, its staging buffers and
// pinned pages.
static const size_t LENGTHS[] = {1, 1000, 70001, 600011};
enum { GROUP = 256, ITEMS = 20011, MAX_GPUS = 16 };

#define FOR_EACH_LENGTH(n) \
  for (size_t at = 0, n; at < sizeof LENGTHS / sizeof *LENGTHS && (n = LENGTHS[at]); at++)

#define FAIL(...)                                  \
  do {                                             \
    fprintf(stderr, "ordinary.c:%d: ", __LINE__);  \
    fprintf(stderr, __VA_ARGS__);                  \
    fputc('\n', stderr);                           \
    _exit(1); /* HIP's destructors could hang. */  \
  } while (0)

#define EXPECT(condition)                               \
  do {                                                  \
    if (!(condition)) FAIL("expected %s", #condition);  \
  } while (0)

#define HIP(call)                                                                \
  do {                                                                           \
    hipError_t error = (call);                                                   \
    if (error != hipSuccess) FAIL("%s gave %s", #call, hipGetErrorName(error));  \
  } while (0)

// Fails unless each of the first `n` values equals `expected`, which may use its index `i`.
#define EXPECT_EACH(values, n, expected)                                                  \
  for (size_t i = 0; i < (n); i++)                                                        \
    if ((values)[i] != (expected))                                                        \
  FAIL("%s[%zu] of %zu is %.10g, not %.10g", #values, i, (size_t)(n), (double)(values)[i], \
       (double)(expected))

// Each use has a salt of its own, so that what an earlier one left in memory cannot pass.
static uint32_t new_salt(void) {
  static uint32_t salt;
  return ++salt;
}

static uint32_t word(uint32_t salt, size_t i) { return i * 2654435761u + salt * 40503u; }

static uint32_t fill(uint32_t *words, size_t n) {
  uint32_t salt = new_salt();
  for (size_t i = 0; i < n; i++) words[i] = word(salt, i);
  return salt;
}

static void *pageable(size_t n) {
  void *words = calloc(n, 4);
  EXPECT(words);
  return words;
}

static void *pinned(size_t n) {
  void *words;
  HIP(hipHostMalloc(&words, n * 4, hipHostMallocDefault));
  return words;
}

static void *on_device(size_t n) {
  void *words;
  HIP(hipMalloc(&words, n * 4));
  return words;
}

static void launch(hipModule_t module, const char *name, size_t items, hipStream_t stream,
                   void **arguments) {
  hipFunction_t kernel;
  HIP(hipModuleGetFunction(&kernel, module, name));
  unsigned group = items < GROUP ? items : GROUP, groups = (items + group - 1) / group;
  HIP(hipModuleLaunchKernel(kernel, groups, 1, 1, group, 1, 1, 0, stream, arguments, NULL));
}

// The GPU's own code object, or else its family's: gfx1036 is of gfx10-3.
static hipModule_t load_kernels(const char *folder, const char *target) {
  char path[4096];
  int length = strcspn(target, ":");
  snprintf(path, sizeof path, "%s/%.*s.hsaco", folder, length, target);
  if (access(path, R_OK) != 0) {
    snprintf(path, sizeof path, "%s/%.*s-%c-generic.hsaco", folder, length - 2, target,
             target[length - 2]);
  }
  hipModule_t module;
  HIP(hipModuleLoad(&module, path));
  return module;
}

static hipDeviceProp_t describe(int gpu) {
  hipDeviceProp_t properties;
  size_t available, total;
  HIP(hipGetDeviceProperties(&properties, gpu));
  HIP(hipMemGetInfo(&available, &total));
  printf("GPU %d: %s, %s, %zu MiB\n", gpu, properties.name, properties.gcnArchName, total >> 20);
  EXPECT(properties.warpSize == (strncmp(properties.gcnArchName, "gfx9", 4) == 0 ? 64 : 32));
  EXPECT(properties.multiProcessorCount > 0 && properties.maxThreadsPerBlock == 1024);
  EXPECT(0 < available && available <= total && total == properties.totalGlobalMem);
  return properties;
}

static void set_memory(void) {
  FOR_EACH_LENGTH(n) {
    uint8_t *device = on_device(n + 1), *bytes = pageable(n + 1);
    HIP(hipMemsetD32(device, 0x11111111, n + 1));
    HIP(hipMemset(device + 1, 0xab, 4 * n + 1));
    HIP(hipMemcpy(bytes, device, 4 * n + 4, hipMemcpyDeviceToHost));
    EXPECT_EACH(bytes, 4 * n + 4, 1 <= i && i <= 4 * n + 1 ? 0xab : 0x11);
    HIP(hipFree(device));
    free(bytes);
  }
}

// Sends words to the device, across it and back.
static void round_trip(uint32_t *from, uint32_t *to, size_t n) {
  uint32_t *first = on_device(n), *second = on_device(n), salt = fill(from, n);
  HIP(hipMemcpy(first, from, n * 4, hipMemcpyHostToDevice));
  HIP(hipMemcpy(second, first, n * 4, hipMemcpyDeviceToDevice));
  HIP(hipMemcpy(to, second, n * 4, hipMemcpyDeviceToHost));
  EXPECT_EACH(to, n, word(salt, i));
  HIP(hipFree(first));
  HIP(hipFree(second));
}

static void copy_every_way(void) {
  FOR_EACH_LENGTH(n) {
    uint32_t *heap = pageable(n), *locked = pinned(n);
    round_trip(heap, locked, n);
    round_trip(locked, heap, n);
    uint32_t salt = fill(heap, n);
    HIP(hipMemcpy(locked, heap, n * 4, hipMemcpyHostToHost));
    EXPECT_EACH(locked, n, word(salt, i));
    HIP(hipHostFree(locked));
    free(heap);
  }
}

// The second round has new inputs at old addresses, which a cache may still hold.
static void run_saxpy(hipModule_t module) {
  uint32_t n = ITEMS;
  float *x = on_device(n), *y = on_device(n), *host = pageable(n), a = 3;
  for (int round = 1; round <= 2; round++) {
    for (size_t i = 0; i < n; i++) host[i] = i * round;
    HIP(hipMemcpy(x, host, n * 4, hipMemcpyHostToDevice));
    HIP(hipMemcpy(y, host, n * 4, hipMemcpyHostToDevice));
    launch(module, "saxpy", n, NULL, (void *[]){&y, &x, &a, &n});
    launch(module, "saxpy", n, NULL, (void *[]){&y, &x, &a, &n});
    HIP(hipMemcpy(host, y, n * 4, hipMemcpyDeviceToHost));
    EXPECT_EACH(host, n, 7.0f * i * round);
  }
  HIP(hipFree(x));
  HIP(hipFree(y));
  free(host);
}

// These launches do not commute, and nothing but the stream orders them.
static void launch_in_order(hipModule_t module) {
  uint32_t *state = on_device(1), expected = 0, result;
  HIP(hipMemset(state, 0, 4));
  for (uint32_t value = 1; value <= 300; value++) {
    launch(module, "mix", 1, NULL, (void *[]){&state, &value});
    expected = expected * 31 + value;
  }
  HIP(hipMemcpy(&result, state, 4, hipMemcpyDeviceToHost));
  EXPECT(result == expected);
  HIP(hipFree(state));
}

// One stream uploads, and another waits for its event, sums and downloads.
static void pass_between_streams(hipModule_t module) {
  hipStream_t uploads, work;
  hipEvent_t uploaded, done;
  HIP(hipStreamCreateWithFlags(&uploads, hipStreamNonBlocking));
  HIP(hipStreamCreateWithFlags(&work, hipStreamNonBlocking));
  HIP(hipEventCreate(&uploaded));
  HIP(hipEventCreate(&done));
  uint32_t n = ITEMS, *host = pinned(n), *result = pinned(1), expected = 0;
  uint32_t *values = on_device(n), *total = on_device(1);
  fill(host, n);
  for (size_t i = 0; i < n; i++) expected += host[i];

  HIP(hipMemcpyAsync(values, host, n * 4, hipMemcpyHostToDevice, uploads));
  HIP(hipEventRecord(uploaded, uploads));
  HIP(hipMemsetAsync(total, 0, 4, work));
  HIP(hipStreamWaitEvent(work, uploaded, 0));
  launch(module, "sum", n, work, (void *[]){&total, &values, &n});
  HIP(hipMemcpyAsync(result, total, 4, hipMemcpyDeviceToHost, work));
  HIP(hipEventRecord(done, work));
  HIP(hipEventSynchronize(done));
  EXPECT(*result == expected);

  float milliseconds;
  HIP(hipEventSynchronize(uploaded));
  HIP(hipEventElapsedTime(&milliseconds, uploaded, done));
  EXPECT(milliseconds >= 0);
  HIP(hipEventDestroy(uploaded));
  HIP(hipEventDestroy(done));
  HIP(hipStreamDestroy(uploads));
  HIP(hipStreamDestroy(work));
  HIP(hipHostFree(host));
  HIP(hipHostFree(result));
  HIP(hipFree(values));
  HIP(hipFree(total));
}

// Copies to a peer, and where the link allows it has a kernel there read our memory as well.
static void share_with_peer(int gpu, int peer, hipModule_t peers_module) {
  size_t n = 80 * GROUP;
  uint32_t *host = pageable(n), salt = fill(host, n);
  HIP(hipSetDevice(gpu));
  uint32_t *ours = on_device(n);
  HIP(hipMemcpy(ours, host, n * 4, hipMemcpyHostToDevice));
  HIP(hipSetDevice(peer));
  uint32_t *copied = on_device(n), *fetched = on_device(n);
  HIP(hipMemcpyPeer(copied, peer, ours, gpu, n * 4));
  HIP(hipMemcpy(memset(host, 0, n * 4), copied, n * 4, hipMemcpyDeviceToHost));
  EXPECT_EACH(host, n, word(salt, i));

  int is_linked;
  HIP(hipDeviceCanAccessPeer(&is_linked, peer, gpu));
  if (is_linked) {
    HIP(hipDeviceEnablePeerAccess(gpu, 0));
    launch(peers_module, "copy", n, NULL, (void *[]){&fetched, &ours});
    HIP(hipMemcpy(memset(host, 0, n * 4), fetched, n * 4, hipMemcpyDeviceToHost));
    EXPECT_EACH(host, n, word(salt, i));
  }
  printf("GPU %d to %d: copied, %s\n", gpu, peer,
         is_linked ? "and read by a kernel" : "but no link lets a kernel read it");
  HIP(hipFree(ours));
  HIP(hipFree(copied));
  HIP(hipFree(fetched));
  free(host);
}

int main(int count, char **arguments) {
  if (count != 3) FAIL("usage: ordinary FOLDER_OF_CODE_OBJECTS NUMBER_OF_GPUS");
  setlinebuf(stdout);
  int gpus = 0;
  hipError_t status = hipGetDeviceCount(&gpus);
  EXPECT(gpus == atoi(arguments[2]) && gpus <= MAX_GPUS);
  EXPECT(status == (gpus > 0 ? hipSuccess : hipErrorNoDevice));

  hipModule_t modules[MAX_GPUS];
  for (int gpu = 0; gpu < gpus; gpu++) {
    HIP(hipSetDevice(gpu));
    hipDeviceProp_t properties = describe(gpu);
    modules[gpu] = load_kernels(arguments[1], properties.gcnArchName);
    set_memory();
    copy_every_way();
    run_saxpy(modules[gpu]);
    launch_in_order(modules[gpu]);
    pass_between_streams(modules[gpu]);
  }
  for (int gpu = 0; gpus > 1 && gpu < gpus; gpu++) {
    int peer = (gpu + 1) % gpus;
    share_with_peer(gpu, peer, modules[peer]);
  }
  for (int gpu = 0; gpu < gpus; gpu++) HIP(hipModuleUnload(modules[gpu]));
  printf("All results are right on %d GPUs.\n", gpus);
}
