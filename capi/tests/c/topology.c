// Listing GPUs without ROCr, and the links between agents.

#include <dlfcn.h>

#include "tests.h"

#define NODE(index, key) \
  (OK(hsadrv_node_get(topology, index, HSADRV_NODE_##key, &got_number)), got_number)
#define NODE_TEXT(index, key) \
  (OK(hsadrv_node_get_text(topology, index, HSADRV_NODE_##key, text, sizeof text, NULL)), text)

void gpus_are_listed_without_rocr(void) {
  hsadrv_topology_t *topology;
  FAILS(NOT_FOUND, "no-such", hsadrv_topology_read("/no-such-topology", &topology));
  OK(hsadrv_topology_read(NULL, &topology));
  CHECK(NUMBER(topology, topology, HSADRV_TOPOLOGY_GPU_COUNT) > 0);
  CHECK(dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD) == NULL);
  hsadrv_topology_destroy(topology);
}

void nodes_agree_with_agents(void) {
  hsadrv_topology_t *topology;
  char text[256];
  uint64_t value, found = 0;
  OK(hsadrv_topology_read(NULL, &topology));
  size_t gpus = NUMBER(topology, topology, HSADRV_TOPOLOGY_GPU_COUNT);
  size_t nodes = NUMBER(topology, topology, HSADRV_TOPOLOGY_NODE_COUNT);
  for (size_t gpu = 0; gpu < gpus; gpu++) {
    NODE_TEXT(gpu, PCI_ADDRESS);
    if (strcmp(text, TEXT(agent, rig.agent, HSADRV_AGENT_PCI_ADDRESS)) != 0) continue;
    found++;
    CHECK(strcmp(NODE_TEXT(gpu, PROCESSOR), TEXT(agent, rig.agent, HSADRV_AGENT_NAME)) == 0);
    CHECK(strncmp(NODE_TEXT(gpu, RENDER_NODE), "/dev/dri/renderD", 16) == 0);
    value = NODE(gpu, COMPUTE_UNITS);
    CHECK(NUMBER(agent, rig.agent, HSADRV_AGENT_COMPUTE_UNITS) == value);
    value = NODE(gpu, IS_INTEGRATED);
    CHECK(NUMBER(agent, rig.agent, HSADRV_AGENT_IS_INTEGRATED) == value);
    OK(hsadrv_node_property(topology, gpu, "device_id", &value));
    CHECK(NODE(gpu, CHIP_ID) == value && NUMBER(agent, rig.agent, HSADRV_AGENT_CHIP_ID) == value);
    OK(hsadrv_node_link_get(topology, gpu, 0, HSADRV_LINK_TO_NODE, &value));
    CHECK(value < nodes && NODE(gpu, NUMBER) != value);
    OK(hsadrv_node_link_get(topology, gpu, 0, HSADRV_LINK_IS_DIRECT, &value));
    CHECK(value == 1);
    size_t links = NODE(gpu, LINK_COUNT);
    FAILS(OUT_OF_RANGE, "no link", hsadrv_node_link_get(topology, gpu, links, 0, &value));
  }
  CHECK(found == 1 && nodes > gpus && NODE(gpus, CPU_THREADS) > 0);
  FAILS(NOT_AVAILABLE, "no device id",
        hsadrv_node_get(topology, gpus, HSADRV_NODE_CHIP_ID, &value));
  FAILS(NOT_AVAILABLE, "\"missing\"", hsadrv_node_property(topology, 0, "missing", &value));
  FAILS(OUT_OF_RANGE, "no node", hsadrv_node_get(topology, nodes, HSADRV_NODE_NUMBER, &value));
  hsadrv_topology_destroy(topology);
}

void links_are_those_of_rocr(void) {
  hsadrv_allocator_t *host = allocator_in(HSADRV_PLACE_HOST);
  hsadrv_pool_t *own, *far;
  uint32_t reach;
  size_t links;
  OK(hsadrv_allocator_pool(rig.device, &own));
  OK(hsadrv_pool_reach(own, rig.agent, &reach, &links));
  CHECK(reach == HSADRV_REACH_ALWAYS && links == 0);
  FAILS(OUT_OF_RANGE, "no link 0",
        hsadrv_pool_link_get(own, rig.agent, 0, HSADRV_LINK_BUS, &got_number));

  OK(hsadrv_allocator_pool(host, &far));
  OK(hsadrv_pool_reach(far, rig.agent, &reach, &links));
  CHECK(reach == HSADRV_REACH_WHEN_GRANTED && links == 1);
  hsa_agent_t agent = {NUMBER(agent, rig.agent, HSADRV_AGENT_RAW)};
  hsa_amd_memory_pool_t pool = {NUMBER(pool, far, HSADRV_POOL_RAW)};
  hsa_amd_memory_pool_link_info_t link;
  CHECK(!ROCR(hsa_amd_agent_memory_pool_get_info)(agent, pool,
                                                  HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, &link));
  const uint32_t expected[][2] = {
      {HSADRV_LINK_BUS, link.link_type},
      {HSADRV_LINK_DISTANCE, link.numa_distance},
      {HSADRV_LINK_MIN_BANDWIDTH, link.min_bandwidth},
      {HSADRV_LINK_MAX_BANDWIDTH, link.max_bandwidth},
      {HSADRV_LINK_MIN_LATENCY, link.min_latency},
      {HSADRV_LINK_MAX_LATENCY, link.max_latency},
      {HSADRV_LINK_HAS_ATOMICS_32, link.atomic_support_32bit},
      {HSADRV_LINK_HAS_ATOMICS_64, link.atomic_support_64bit},
      {HSADRV_LINK_IS_COHERENT, link.coherent_support}};
  for (size_t index = 0; index < COUNT(expected); index++) {
    OK(hsadrv_pool_link_get(far, rig.agent, 0, expected[index][0], &got_number));
    CHECK(got_number == expected[index][1]);
  }
  hsadrv_pool_destroy(own);
  hsadrv_pool_destroy(far);
  hsadrv_allocator_destroy(host);
}
