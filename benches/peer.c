// The benchmark's peer: saxpy launched by a hand-written loop on raw HSA, with no checks or
// tracking. It writes the same packets and hidden arguments as the library, and bears the same
// back-pressure.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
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

struct peer *peer_open(hsa_agent_t gpu, hsa_amd_memory_pool_t pool, uint64_t kernel,
                       uint32_t slots) {
  struct peer *peer = calloc(1, sizeof *peer);
  if (!peer ||
      hsa_queue_create(gpu, slots, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX,
                       &peer->queue) ||
      hsa_signal_create(START, 0, NULL, &peer->timeline) ||
      hsa_amd_memory_pool_allocate(pool, (size_t)slots * STRIDE, 0, (void **)&peer->kernargs) ||
      hsa_amd_agents_allow_access(1, &gpu, NULL, peer->kernargs))
    return NULL;
  peer->kernel = kernel;
  peer->room_until = slots - 1;
  return peer;
}

// Every quarter of the ring ends with a packet that takes 1 from the timeline.
static void wait_for_quarters(const struct peer *peer, uint64_t quarters) {
  int64_t bound = START - (int64_t)quarters + 1;
  while (hsa_signal_wait_scacquire(peer->timeline, HSA_SIGNAL_CONDITION_LT, bound, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) >= bound) {
  }
}

// Makes `count` launches, which is a multiple of the ring's size, and waits for them.
void peer_run(struct peer *peer, uint64_t count, float *y, const float *x, uint32_t n) {
  hsa_queue_t *queue = peer->queue;
  hsa_kernel_dispatch_packet_t *ring = queue->base_address;
  const hsa_signal_t doorbell = queue->doorbell_signal, none = {0};
  const uint64_t slots = queue->size, quarter = slots / 4, first = peer->next;

  for (uint64_t id = first; id < first + count; id++) {
    if (id >= peer->room_until) {
      wait_for_quarters(peer, (id + 1 - slots) / quarter + 1);
      uint64_t finished = (uint64_t)(START - hsa_signal_load_scacquire(peer->timeline)) * quarter;
      uint64_t taken;
      while ((taken = hsa_queue_load_read_index_scacquire(queue)) + slots - 1 <= id) {
      }
      peer->room_until = (taken < finished ? taken : finished) + slots - 1;
    }
    uint64_t slot = id & (slots - 1);
    struct arguments *arguments = (void *)(peer->kernargs + slot * STRIDE);
    // Only the hidden arguments that saxpy has are written; the rest of its block is still zero.
    arguments->y = y;
    arguments->x = x;
    arguments->a = (float)(uint32_t)id;
    arguments->n = n;
    for (int axis = 0; axis < 3; axis++) {
      arguments->block_count[axis] = axis ? 1 : n / GROUP;
      arguments->group_size[axis] = axis ? 1 : GROUP;
      arguments->remainder[axis] = axis ? 0 : n % GROUP;
      arguments->global_offset[axis] = 0;
    }
    arguments->dimensions = 1;

    hsa_queue_store_write_index_relaxed(queue, id + 1);
    bool closes = ((id + 1) & (quarter - 1)) == 0;
    hsa_kernel_dispatch_packet_t *packet = &ring[slot];
    // The same early fetches as the library makes.
    __builtin_prefetch((char *)packet + 8 * sizeof *packet, 1);
    __builtin_prefetch((char *)arguments + 4 * STRIDE, 1);
    __builtin_prefetch((char *)arguments + 4 * STRIDE + 64, 1);
    packet->workgroup_size_x = GROUP;
    packet->workgroup_size_y = packet->workgroup_size_z = 1;
    packet->reserved0 = 0;
    packet->grid_size_x = n;
    packet->grid_size_y = packet->grid_size_z = 1;
    packet->private_segment_size = packet->group_segment_size = 0;
    packet->kernel_object = peer->kernel;
    packet->kernarg_address = arguments;
    packet->reserved2 = 0;
    packet->completion_signal = closes ? peer->timeline : none;
    uint32_t acquire = (id & (quarter - 1)) == 0 ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
    uint32_t release = closes ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
    uint32_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER |
                      acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                      release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    __atomic_store_n((uint32_t *)packet, header | 1 << 16, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(doorbell, (hsa_signal_value_t)id);
  }
  peer->next = first + count;
  wait_for_quarters(peer, peer->next / quarter);
}
