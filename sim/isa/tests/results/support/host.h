// What kernel.h means on the host. Workgroups run in turn, and their work-items are coroutines.
#pragma once

#define GLOBAL
#define CONSTANT
#define SHARED static

typedef struct { u32 x, y, z; } Triple;

typedef struct {
  const char *name;
  void (*entry)(PARAMETERS);
  const char *operand_type, *result_type;
  u32 ulps;
  Triple grid, workgroup;
} Kernel;

void enrol(Kernel kernel);
void run_grid(const Kernel *kernel, PARAMETERS);

#define DISPATCH(name, In, Out, ulps, ...)                                                         \
  static void kernel_##name(PARAMETERS);                                                           \
  __attribute__((constructor)) static void enrol_##name(void) {                                    \
    enrol((Kernel){#name, kernel_##name, #In, #Out, ulps, __VA_ARGS__});                           \
  }                                                                                                \
  static void kernel_##name(PARAMETERS)

extern u32 wave_size, current_lane;
extern Triple current_item, current_group;

#define ON_GPU(builtin, meaning) (meaning)
#define WAVE_SIZE wave_size
#define BY_FAMILY(cdna, rdna) (wave_size == 64 ? (cdna) : (rdna))
#define LOCAL_ID_IN(axis) current_item.axis
#define GROUP_ID_IN(axis) current_group.axis
#define FENCE(order, scope) __atomic_thread_fence(order)

void barrier(void);

// What the active lanes of a wave hold.
typedef struct {
  u64 active;
  u32 value[64];
} Lanes;

// Shows `value` to the wave. Lanes that have ended are inactive; all others must make the same
// call, because nothing here tells where divergent lanes would meet again.
const Lanes *exchange(u32 value);
