// Agents, pools and the choice of a GPU, compared with what ROCr says of their raw handles.

#include <stdio.h>

#include "tests.h"

static uint32_t attribute(const hsadrv_agent_t *agent, int name) {
  hsa_agent_t raw = {NUMBER(agent, agent, HSADRV_AGENT_RAW)};
  uint32_t value;
  CHECK(ROCR(hsa_agent_get_info)(raw, (hsa_agent_info_t)name, &value) == HSA_STATUS_SUCCESS);
  return value;
}

static void agrees(const hsadrv_agent_t *agent, uint32_t key, int name) {
  uint32_t expected = attribute(agent, name);
  CHECK(NUMBER(agent, agent, key) == expected);
}

static void agrees_in_text(const hsadrv_agent_t *agent, uint32_t key, int name) {
  hsa_agent_t raw = {NUMBER(agent, agent, HSADRV_AGENT_RAW)};
  char expected[65] = "";
  CHECK(ROCR(hsa_agent_get_info)(raw, (hsa_agent_info_t)name, expected) == HSA_STATUS_SUCCESS);
  CHECK(strcmp(TEXT(agent, agent, key), expected) == 0);
}

void agents_are_those_of_rocr(void) {
  size_t count = NUMBER(runtime, rig.runtime, HSADRV_RUNTIME_AGENT_COUNT), gpus = 0;
  hsadrv_agent_t *agent;
  hsadrv_gpu_t *gpu;
  for (size_t index = 0; index < count; index++) {
    OK(hsadrv_runtime_agent(rig.runtime, index, &agent));
    agrees(agent, HSADRV_AGENT_KIND, HSA_AGENT_INFO_DEVICE);
    agrees(agent, HSADRV_AGENT_NODE, HSA_AGENT_INFO_NODE);
    if (NUMBER(agent, agent, HSADRV_AGENT_KIND) == HSADRV_KIND_GPU) {
      gpus++;
      OK(hsadrv_gpu_open_agent(agent, NULL, &gpu));
      hsadrv_gpu_destroy(gpu);
    } else {
      FAILS(INVALID_ARGUMENT, "is not a GPU", hsadrv_gpu_open_agent(agent, NULL, &gpu));
      CHECK(NUMBER(agent, agent, HSADRV_AGENT_IS_INTEGRATED) == 0);
    }
    hsadrv_agent_destroy(agent);
  }
  CHECK(gpus > 0 && gpus < count && NUMBER(runtime, rig.runtime, HSADRV_RUNTIME_GPU_COUNT) == gpus);
  FAILS(OUT_OF_RANGE, "no agent", hsadrv_runtime_agent(rig.runtime, count, &agent));

  uint64_t raw = NUMBER(agent, rig.agent, HSADRV_AGENT_RAW);
  FAILS(INVALID_ARGUMENT, "not an agent", hsadrv_agent_borrow(rig.runtime, raw + 1, &agent));
  OK(hsadrv_agent_borrow(rig.runtime, raw, &agent));
  CHECK(NUMBER(agent, agent, HSADRV_AGENT_RAW) == raw);
  agrees(agent, HSADRV_AGENT_COMPUTE_UNITS, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  agrees(agent, HSADRV_AGENT_WAVEFRONT_SIZE, HSA_AGENT_INFO_WAVEFRONT_SIZE);
  agrees(agent, HSADRV_AGENT_MAX_WORKGROUP_SIZE, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
  agrees(agent, HSADRV_AGENT_MAX_CLOCK_MHZ, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY);
  agrees_in_text(agent, HSADRV_AGENT_NAME, HSA_AGENT_INFO_NAME);
  agrees_in_text(agent, HSADRV_AGENT_PRODUCT_NAME, HSA_AMD_AGENT_INFO_PRODUCT_NAME);
  agrees_in_text(agent, HSADRV_AGENT_UUID, HSA_AMD_AGENT_INFO_UUID);
  CHECK(strncmp(TEXT(agent, agent, HSADRV_AGENT_TARGET), "gfx", 3) == 0);
  hsadrv_agent_destroy(agent);
}

void attributes_are_those_of_rocr(void) {
  agrees(rig.agent, HSADRV_AGENT_DRIVER_NODE, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
  agrees(rig.agent, HSADRV_AGENT_CHIP_ID, HSA_AMD_AGENT_INFO_CHIP_ID);
  agrees(rig.agent, HSADRV_AGENT_PCI_DOMAIN, HSA_AMD_AGENT_INFO_DOMAIN);
  agrees(rig.agent, HSADRV_AGENT_PCI_BDF, HSA_AMD_AGENT_INFO_BDFID);
  agrees(rig.agent, HSADRV_AGENT_ASIC_REVISION, HSA_AMD_AGENT_INFO_ASIC_REVISION);
  agrees(rig.agent, HSADRV_AGENT_FEATURES, HSA_AGENT_INFO_FEATURE);
  agrees(rig.agent, HSADRV_AGENT_MACHINE_MODEL, HSA_AGENT_INFO_MACHINE_MODEL);
  agrees(rig.agent, HSADRV_AGENT_PROFILE, HSA_AGENT_INFO_PROFILE);
  agrees(rig.agent, HSADRV_AGENT_ROUNDING_MODE, HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE);
  agrees(rig.agent, HSADRV_AGENT_SIMDS_PER_COMPUTE_UNIT, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
  agrees(rig.agent, HSADRV_AGENT_MAX_WAVES_PER_COMPUTE_UNIT, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU);
  agrees(rig.agent, HSADRV_AGENT_SHADER_ENGINES, HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
  agrees(rig.agent, HSADRV_AGENT_SHADER_ARRAYS_PER_ENGINE,
         HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE);
  agrees(rig.agent, HSADRV_AGENT_WATCH_POINTS, HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS);
  agrees(rig.agent, HSADRV_AGENT_MAX_GRID_SIZE, HSA_AGENT_INFO_GRID_MAX_SIZE);
  agrees(rig.agent, HSADRV_AGENT_MAX_FBARRIERS, HSA_AGENT_INFO_FBARRIER_MAX_SIZE);
  agrees(rig.agent, HSADRV_AGENT_MAX_QUEUES, HSA_AGENT_INFO_QUEUES_MAX);
  agrees(rig.agent, HSADRV_AGENT_MIN_QUEUE_SIZE, HSA_AGENT_INFO_QUEUE_MIN_SIZE);
  agrees(rig.agent, HSADRV_AGENT_MAX_QUEUE_SIZE, HSA_AGENT_INFO_QUEUE_MAX_SIZE);
  agrees(rig.agent, HSADRV_AGENT_QUEUE_KIND, HSA_AGENT_INFO_QUEUE_TYPE);
  agrees(rig.agent, HSADRV_AGENT_CACHE_LINE_SIZE, HSA_AMD_AGENT_INFO_CACHELINE_SIZE);
  agrees(rig.agent, HSADRV_AGENT_MEMORY_BUS_WIDTH, HSA_AMD_AGENT_INFO_MEMORY_WIDTH);
  agrees(rig.agent, HSADRV_AGENT_MAX_MEMORY_CLOCK_MHZ, HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY);
  agrees_in_text(rig.agent, HSADRV_AGENT_VENDOR_NAME, HSA_AGENT_INFO_VENDOR_NAME);

  hsa_agent_t raw = {NUMBER(agent, rig.agent, HSADRV_AGENT_RAW)};
  uint32_t grid[3], caches[4];
  uint16_t workgroup[3], minor;
  CHECK(!ROCR(hsa_agent_get_info)(raw, HSA_AGENT_INFO_GRID_MAX_DIM, grid));
  CHECK(!ROCR(hsa_agent_get_info)(raw, HSA_AGENT_INFO_WORKGROUP_MAX_DIM, workgroup));
  for (uint32_t axis = 0; axis < 3; axis++) {
    CHECK(NUMBER(agent, rig.agent, HSADRV_AGENT_MAX_GRID_X + axis) == grid[axis]);
    CHECK(NUMBER(agent, rig.agent, HSADRV_AGENT_MAX_WORKGROUP_X + axis) == workgroup[axis]);
  }
  CHECK(!ROCR(hsa_agent_get_info)(raw, HSA_AGENT_INFO_CACHE_SIZE, caches));
  CHECK(caches[1] > 0 && NUMBER(agent, rig.agent, HSADRV_AGENT_L2_CACHE_SIZE) == caches[1]);
  CHECK(!ROCR(hsa_system_get_info)(HSA_SYSTEM_INFO_VERSION_MINOR, &minor));
  CHECK(NUMBER(runtime, rig.runtime, HSADRV_RUNTIME_VERSION_MINOR) == minor);
}

void pools_are_those_of_rocr(void) {
  size_t count = NUMBER(agent, rig.agent, HSADRV_AGENT_POOL_COUNT), coarse = 0, groups = 0;
  hsadrv_pool_t *pool;
  for (size_t index = 0; index < count; index++) {
    OK(hsadrv_agent_pool(rig.agent, index, &pool));
    hsa_amd_memory_pool_t raw = {NUMBER(pool, pool, HSADRV_POOL_RAW)};
    size_t size = 0;
    ROCR(hsa_amd_memory_pool_get_info)(raw, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size);
    CHECK(size > 0 && NUMBER(pool, pool, HSADRV_POOL_SIZE) == size);
    CHECK(!NUMBER(pool, pool, HSADRV_POOL_IS_ON_HOST));
    CHECK(!NUMBER(pool, pool, HSADRV_POOL_IS_KERNARG));
    if (NUMBER(pool, pool, HSADRV_POOL_IS_GROUP)) {
      groups++;
      CHECK(!NUMBER(pool, pool, HSADRV_POOL_IS_ALLOCATABLE));
      FAILS(NOT_AVAILABLE, "no grain", hsadrv_pool_get(pool, HSADRV_POOL_GRAIN, &got_number));
    } else if (NUMBER(pool, pool, HSADRV_POOL_GRAIN) == HSADRV_GRAIN_COARSE) {
      coarse++;
      CHECK(NUMBER(pool, pool, HSADRV_POOL_IS_ALLOCATABLE));
    }
    hsadrv_pool_destroy(pool);
  }
  CHECK(coarse == 1 && groups == 1);
  FAILS(OUT_OF_RANGE, "no pool", hsadrv_agent_pool(rig.agent, count, &pool));
}

static hsadrv_agent_t *chosen(const char *choice) {
  hsadrv_gpu_t *gpu;
  hsadrv_agent_t *agent;
  OK(hsadrv_gpu_open(rig.runtime, choice, NULL, &gpu));
  OK(hsadrv_gpu_agent(gpu, &agent));
  hsadrv_gpu_destroy(gpu);
  return agent;
}

static uint64_t raw_of(hsadrv_agent_t *agent) {
  uint64_t raw = NUMBER(agent, agent, HSADRV_AGENT_RAW);
  hsadrv_agent_destroy(agent);
  return raw;
}

void a_gpu_is_chosen_by_any_name(void) {
  uint64_t count = NUMBER(runtime, rig.runtime, HSADRV_RUNTIME_GPU_COUNT), previous = 0;
  uint64_t best = raw_of(chosen("best"));
  CHECK(NUMBER(agent, rig.agent, HSADRV_AGENT_RAW) == best);
  char index[24];
  for (unsigned number = 0; number < count; number++) {
    snprintf(index, sizeof index, "%u", number);
    hsadrv_agent_t *agent = chosen(index);
    uint64_t by_address = raw_of(chosen(TEXT(agent, agent, HSADRV_AGENT_PCI_ADDRESS)));
    CHECK(raw_of(agent) == by_address && by_address != previous);
    previous = by_address;
  }
  hsadrv_gpu_t *gpu;
  FAILS(NO_GPU, "no GPU 999", hsadrv_gpu_open(rig.runtime, "999", NULL, &gpu));
  FAILS(INVALID_ARGUMENT, "fastest", hsadrv_gpu_open(rig.runtime, "fastest", NULL, &gpu));
}

static void is_kept(uint32_t key, uint64_t value) {
  uint64_t before = NUMBER(runtime, rig.runtime, key);
  OK(hsadrv_runtime_set(rig.runtime, key, value));
  CHECK(value != before && NUMBER(runtime, rig.runtime, key) == value);
  OK(hsadrv_runtime_set(rig.runtime, key, before));
}

void settings_are_kept(void) {
  is_kept(HSADRV_RUNTIME_FAULT_POLICY, HSADRV_CLAIM_OWN_WORK);
  is_kept(HSADRV_RUNTIME_TIMEOUT_AFTER_FAULT, 5 * MILLISECOND);
  is_kept(HSADRV_RUNTIME_TIMEOUT_AFTER_FAULT, HSADRV_NO_TIMEOUT);
  OK(hsadrv_gpu_set(rig.gpu, HSADRV_GPU_CACHE_LIMIT, 12345));
  CHECK(NUMBER(gpu, rig.gpu, HSADRV_GPU_CACHE_LIMIT) == 12345);
}
