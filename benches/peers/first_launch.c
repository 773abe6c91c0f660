// first_launch OBJECT FIRST COUNT: runs saxpy once on COUNT GPUs from index FIRST, and then prints.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hsa.h"

enum { MOST_GPUS = 256, ELEMENTS = 1, BYTES = 4096 };
// As many as the library's default queue has.
enum { SLOTS = 4096 };

struct agents {
  hsa_agent_t cpu, gpus[MOST_GPUS];
  int count;
};

static hsa_status_t add_agent(hsa_agent_t agent, void *data) {
  struct agents *agents = data;
  hsa_device_type_t type;
  hsa_status_t status = hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
  if (status) return status;
  if (type == HSA_DEVICE_TYPE_CPU && !agents->cpu.handle) agents->cpu = agent;
  if (type == HSA_DEVICE_TYPE_GPU && agents->count < MOST_GPUS)
    agents->gpus[agents->count++] = agent;
  return HSA_STATUS_SUCCESS;
}

struct search {
  uint32_t flag;
  hsa_amd_memory_pool_t pool;
};

static hsa_status_t try_pool(hsa_amd_memory_pool_t pool, void *data) {
  struct search *search = data;
  hsa_amd_segment_t segment;
  uint32_t flags;
  if (hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment) ||
      segment != HSA_AMD_SEGMENT_GLOBAL ||
      hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags) ||
      !(flags & search->flag))
    return HSA_STATUS_SUCCESS;
  search->pool = pool;
  return HSA_STATUS_INFO_BREAK;
}

static void require(bool holds, const char *step) {
  if (holds) return;
  fprintf(stderr, "first_launch: cannot %s\n", step);
  exit(EXIT_FAILURE);
}

static hsa_amd_memory_pool_t find_pool(hsa_agent_t agent, uint32_t flag) {
  struct search search = {.flag = flag};
  hsa_status_t status = hsa_amd_agent_iterate_memory_pools(agent, try_pool, &search);
  require(status == HSA_STATUS_INFO_BREAK, "find a pool");
  return search.pool;
}

int main(int argc, char **argv) {
  require(argc == 4, "run without OBJECT FIRST COUNT");
  struct stat status;
  int file = open(argv[1], O_RDONLY), first = atoi(argv[2]), end = first + atoi(argv[3]);
  require(file >= 0 && !fstat(file, &status), "open the object");
  const void *object = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  require(object != MAP_FAILED, "map the object");

  struct agents agents = {0};
  require(!hsa_init() && !hsa_iterate_agents(add_agent, &agents), "start ROCr");
  require(first >= 0 && end <= agents.count, "find those GPUs");
  hsa_amd_memory_pool_t kernargs =
      find_pool(agents.cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
  for (int index = first; index < end; index++) {
    hsa_agent_t gpu = agents.gpus[index];
    hsa_amd_memory_pool_t own = find_pool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
    struct code code;
    require(peer_load(gpu, object, (size_t)status.st_size, &code), "load the object");
    uint64_t saxpy = peer_kernel(gpu, &code, "saxpy.kd");
    struct peer *peer = peer_open(gpu, kernargs, saxpy, SLOTS);
    require(saxpy && peer, "make a queue for saxpy");
    void *x, *y;
    require(!hsa_amd_memory_pool_allocate(own, BYTES, 0, &x) &&
                !hsa_amd_memory_pool_allocate(own, BYTES, 0, &y),
            "allocate");
    peer_round_trips(peer, 1, y, x, ELEMENTS, false);
  }
  require(write(STDOUT_FILENO, "\n", 1) == 1, "print");
  _exit(EXIT_SUCCESS);
}
