// Launches write the same packets and hidden arguments as the library, make the same prefetches,
// and bear the same back-pressure.
#include "hsa.h"

#include <stdlib.h>

#ifdef __x86_64__
#pragma GCC target("prfchw")
#endif

struct arguments {
  float *y;
  const float *x;
  float a;
  uint32_t n;
  uint32_t block_count[3];
  uint16_t group_size[3], remainder[3];
  uint64_t reserved[2], global_offset[3];
  uint16_t dimensions, unused[95];
};
_Static_assert(sizeof(struct arguments) == 280, "saxpy's kernarg size");

enum { STRIDE = 384, GROUP = 256 };
#define START ((int64_t)1 << 62)

struct peer {
  hsa_queue_t *queue;
  hsa_signal_t timeline;
  char *kernargs;
  uint64_t kernel, next, room_until;
};

struct peer *peer_open(hsa_agent_t gpu, hsa_amd_memory_pool_t kernargs, uint64_t saxpy,
                       uint32_t slots) {
  struct peer *peer = calloc(1, sizeof *peer);
  if (!peer ||
      hsa_queue_create(gpu, slots, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX,
                       &peer->queue) ||
      hsa_signal_create(START, 0, NULL, &peer->timeline) ||
      hsa_amd_memory_pool_allocate(kernargs, (size_t)slots * STRIDE, 0, (void **)&peer->kernargs) ||
      hsa_amd_agents_allow_access(1, &gpu, NULL, peer->kernargs))
    return NULL;
  peer->kernel = saxpy;
  peer->room_until = slots - 1;
  return peer;
}

void peer_close(struct peer *peer) {
  hsa_queue_destroy(peer->queue);
  hsa_signal_destroy(peer->timeline);
  hsa_amd_memory_pool_free(peer->kernargs);
  free(peer);
}

// How many packets have each taken 1 from the timeline.
static uint64_t signalled(const struct peer *peer) {
  return (uint64_t)(START - hsa_signal_load_scacquire(peer->timeline));
}

static void sleep_until(const struct peer *peer, uint64_t count) {
  int64_t bound = START - (int64_t)count + 1;
  while (hsa_signal_wait_scacquire(peer->timeline, HSA_SIGNAL_CONDITION_LT, bound, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) >= bound) {
  }
}

// What a loop of launches keeps in registers.
struct saxpy {
  hsa_kernel_dispatch_packet_t *ring;
  hsa_signal_t doorbell;
  uint64_t slots;
  float *y;
  const float *x;
  uint32_t n;
};

static struct saxpy prepare(const struct peer *peer, float *y, const float *x, uint32_t n) {
  const hsa_queue_t *queue = peer->queue;
  return (struct saxpy){queue->base_address, queue->doorbell_signal, queue->size, y, x, n};
}

// A launch that `opens` acquires at system scope. One that `closes` releases there, and signals.
static inline __attribute__((always_inline)) void
submit(const struct peer *peer, struct saxpy saxpy, uint64_t id, bool opens, bool closes) {
  uint64_t slot = id & (saxpy.slots - 1);
  struct arguments *arguments = (void *)(peer->kernargs + slot * STRIDE);
  // Only the hidden arguments that saxpy has are written; the rest of its block is still zero.
  arguments->y = saxpy.y;
  arguments->x = saxpy.x;
  arguments->a = (float)(uint32_t)id;
  arguments->n = saxpy.n;
  for (int axis = 0; axis < 3; axis++) {
    arguments->block_count[axis] = axis ? 1 : saxpy.n / GROUP;
    arguments->group_size[axis] = axis ? 1 : GROUP;
    arguments->remainder[axis] = axis ? 0 : saxpy.n % GROUP;
    arguments->global_offset[axis] = 0;
  }
  arguments->dimensions = 1;

  hsa_queue_store_write_index_relaxed(peer->queue, id + 1);
  hsa_kernel_dispatch_packet_t *packet = &saxpy.ring[slot];
  __builtin_prefetch((char *)packet + 8 * sizeof *packet, 1);
  __builtin_prefetch((char *)arguments + 4 * STRIDE, 1);
  __builtin_prefetch((char *)arguments + 4 * STRIDE + 64, 1);
  packet->workgroup_size_x = GROUP;
  packet->workgroup_size_y = packet->workgroup_size_z = 1;
  packet->reserved0 = 0;
  packet->grid_size_x = saxpy.n;
  packet->grid_size_y = packet->grid_size_z = 1;
  packet->private_segment_size = packet->group_segment_size = 0;
  packet->kernel_object = peer->kernel;
  packet->kernarg_address = arguments;
  packet->reserved2 = 0;
  packet->completion_signal = closes ? peer->timeline : (hsa_signal_t){0};
  uint32_t acquire = opens ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
  uint32_t release = closes ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
  uint32_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER |
                    acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                    release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  __atomic_store_n((uint32_t *)packet, header | 1 << 16, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(saxpy.doorbell, (hsa_signal_value_t)id);
}

// Every quarter of the ring ends with a signal, and gives its room back.
uint64_t peer_launch(struct peer *peer, uint64_t count, float *y, const float *x, uint32_t n) {
  const struct saxpy saxpy = prepare(peer, y, x, n);
  const uint64_t slots = saxpy.slots, quarter = slots / 4, first = peer->next;
  uint64_t stalls = 0;
  for (uint64_t id = first; id < first + count; id++) {
    if (id >= peer->room_until) {
      const uint64_t needed = (id + 1 - slots) / quarter + 1;
      if (signalled(peer) < needed) {
        stalls++;
        sleep_until(peer, needed);
      }
      uint64_t finished = signalled(peer) * quarter, taken;
      while ((taken = hsa_queue_load_read_index_scacquire(peer->queue)) + slots - 1 <= id) {
      }
      peer->room_until = (taken < finished ? taken : finished) + slots - 1;
    }
    submit(peer, saxpy, id, (id & (quarter - 1)) == 0, ((id + 1) & (quarter - 1)) == 0);
  }
  peer->next = first + count;
  sleep_until(peer, peer->next / quarter);
  return stalls;
}

// It knows that it will wait, so each launch has the signal itself.
void peer_round_trips(struct peer *peer, uint64_t count, float *y, const float *x, uint32_t n,
                      bool spins) {
  const struct saxpy saxpy = prepare(peer, y, x, n);
  while (count--) {
    submit(peer, saxpy, peer->next++, true, true);
    if (!spins) sleep_until(peer, peer->next);
    else
      while (signalled(peer) < peer->next) {
      }
  }
}

bool peer_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint64_t count) {
  for (void *address; count--;)
    if (hsa_amd_memory_pool_allocate(pool, bytes, 0, &address) || hsa_amd_memory_pool_free(address))
      return false;
  return true;
}

bool peer_load(hsa_agent_t gpu, const void *bytes, size_t size, struct code *code) {
  return !hsa_code_object_reader_create_from_memory(bytes, size, &code->reader) &&
         !hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                    &code->executable) &&
         !hsa_executable_load_agent_code_object(code->executable, gpu, code->reader, NULL, NULL) &&
         !hsa_executable_freeze(code->executable, NULL);
}

void peer_unload(const struct code *code) {
  hsa_executable_destroy(code->executable);
  hsa_code_object_reader_destroy(code->reader);
}

uint64_t peer_kernel(hsa_agent_t gpu, const struct code *code, const char *symbol) {
  hsa_executable_symbol_t found;
  uint64_t kernel = 0;
  if (!hsa_executable_get_symbol_by_name(code->executable, symbol, &gpu, &found))
    hsa_executable_symbol_get_info(found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);
  return kernel;
}
