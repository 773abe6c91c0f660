// Runs a grid on the host. A work-item runs until it ends or must wait for its wave or workgroup.

#include <ucontext.h>

#include "kernel.h"

enum { MOST_ITEMS = 1024, STACK_SIZE = 64 * 1024 };

typedef enum { READY, AT_EXCHANGE, AT_BARRIER, ENDED } State;

typedef struct {
  ucontext_t context;
  State state;
  Triple id;
  u32 shown;
} Item;

u32 wave_size, current_lane;
Triple current_item, current_group;

static Item items[MOST_ITEMS];
static char stacks[MOST_ITEMS][STACK_SIZE];
static Lanes waves[MOST_ITEMS / 32];
static u32 item_count, running;
static ucontext_t scheduler;

static struct {
  const Kernel *kernel;
  const Operands *in;
  Results *out;
  u64 *common;
} dispatch;

static void suspend(State state) {
  items[running].state = state;
  swapcontext(&items[running].context, &scheduler);
}

void barrier(void) { suspend(AT_BARRIER); }

const Lanes *exchange(u32 value) {
  items[running].shown = value;
  suspend(AT_EXCHANGE);
  return &waves[running / wave_size];
}

static void run_item(void) {
  dispatch.kernel->entry(dispatch.in, dispatch.out, dispatch.common);
  suspend(ENDED);
}

static void add_item(Triple id) {
  Item *item = &items[item_count];
  *item = (Item){.state = READY, .id = id};
  getcontext(&item->context);
  item->context.uc_stack = (stack_t){.ss_sp = stacks[item_count++], .ss_size = STACK_SIZE};
  makecontext(&item->context, run_item, 0);
}

static void publish_lanes(void) {
  for (u32 i = 0; i < item_count; i++) {
    Lanes *wave = &waves[i / wave_size];
    u32 lane = i % wave_size;
    if (lane == 0) *wave = (Lanes){};
    if (items[i].state != AT_EXCHANGE) continue;
    wave->active |= 1ul << lane;
    wave->value[lane] = items[i].shown;
  }
}

// Resumes the work-items that are in `state`, and tells whether there were any.
static bool resume(State state) {
  bool any = false;
  for (running = 0; running < item_count; running++) {
    if (items[running].state != state) continue;
    current_item = items[running].id;
    current_lane = running % wave_size;
    swapcontext(&scheduler, &items[running].context);
    any = true;
  }
  return any;
}

static void run_group(Triple grid, Triple size) {
  item_count = 0;
  for (u32 z = 0; z < size.z && current_group.z * size.z + z < grid.z; z++)
    for (u32 y = 0; y < size.y && current_group.y * size.y + y < grid.y; y++)
      for (u32 x = 0; x < size.x && current_group.x * size.x + x < grid.x; x++)
        add_item((Triple){x, y, z});
  resume(READY);
  do publish_lanes();
  while (resume(AT_EXCHANGE) || resume(AT_BARRIER));
}

void run_grid(const Kernel *kernel, PARAMETERS) {
  dispatch = (typeof(dispatch)){kernel, in, out, common};
  Triple grid = kernel->grid, size = kernel->workgroup;
  for (u32 z = 0; z * size.z < grid.z; z++)
    for (u32 y = 0; y * size.y < grid.y; y++)
      for (u32 x = 0; x * size.x < grid.x; x++) {
        current_group = (Triple){x, y, z};
        run_group(grid, size);
      }
}
