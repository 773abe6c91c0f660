// What a careful C programmer would write on raw HSA, with no checks and no tracking.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdbool.h>

// A queue that launches saxpy. It serves `peer_launch` or `peer_round_trips`, never both.
struct peer;

// Returns null on failure.
struct peer *peer_open(hsa_agent_t gpu, hsa_amd_memory_pool_t kernargs, uint64_t saxpy,
                       uint32_t slots);
void peer_close(struct peer *peer);

// Makes `count` launches, which is a multiple of the ring's size, and waits for them. Returns how
// many quarters of the ring it had to wait for on the way.
uint64_t peer_launch(struct peer *peer, uint64_t count, float *y, const float *x, uint32_t n);

// Makes `count` launches, and waits for each.
void peer_round_trips(struct peer *peer, uint64_t count, float *y, const float *x, uint32_t n,
                      bool spins);

// Allocates and frees, `count` times.
bool peer_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint64_t count);

struct code {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
};

bool peer_load(hsa_agent_t gpu, const void *bytes, size_t size, struct code *code);
void peer_unload(const struct code *code);

// The kernel object of a symbol such as "saxpy.kd", or 0.
uint64_t peer_kernel(hsa_agent_t gpu, const struct code *code, const char *symbol);
