// Kernels that show what a launch gave them. The tests and the comparison with HIP compile them
// when they run, for each version of the format. They need none of HIP's headers.

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE static __attribute__((device))
#define SHARED __attribute__((shared))
#define CONSTANT __attribute__((address_space(4)))

typedef unsigned int uint;
typedef unsigned long ulong;

#define ITEM(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()

// From the packet, which has a whole workgroup's size in every version.
#define GROUP_SIZE(axis) \
  ((const CONSTANT unsigned short *)__builtin_amdgcn_dispatch_ptr())[2 + axis]

// The work-item's place in a row-major grid.
DEVICE __attribute__((always_inline)) uint cell() {
  uint x = GROUP(x) * GROUP_SIZE(0) + ITEM(x);
  uint y = GROUP(y) * GROUP_SIZE(1) + ITEM(y);
  uint z = GROUP(z) * GROUP_SIZE(2) + ITEM(z);
  return (z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x;
}

// An array as a language runtime passes it.
struct View {
  uint *data;
  uint length;
  uint step;
};

KERNEL gather(View to, View from, unsigned char bias) {
  uint i = cell();
  if (i < to.length) to.data[i * to.step] += from.data[i * from.step] + bias;
}

KERNEL store_or(uint *__restrict out, const uint *optional, uint fallback) {
  *out = optional ? *optional : fallback;
}

#define TEN(each, n) \
  each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
  each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define PARAMETER(name) uint name,
#define STORE(name) *out++ = name;

KERNEL thirty(TEN(PARAMETER, a) TEN(PARAMETER, b) TEN(PARAMETER, c) uint *out) {
  TEN(STORE, a) TEN(STORE, b) TEN(STORE, c)
}

extern SHARED uint dynamic[];

// Each workgroup swaps its values end for end, half by way of each kind of group memory.
KERNEL mirror(uint *values) {
  SHARED uint fixed[256];
  uint me = ITEM(x), other = GROUP_SIZE(0) - 1 - me, value = values[cell()];
  fixed[me] = value & 0xffff;
  dynamic[me] = value & ~0xffff;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  values[cell()] = fixed[other] | dynamic[other];
}

// The compiler cannot know `count`, so the array stays in scratch memory.
KERNEL spill(uint *out, uint count) {
  volatile uint array[600];
  uint sum = 0;
  for (uint i = 0; i < count; i++) array[i] = cell() + i;
  for (uint i = count; i > 0; i--) sum = sum * 3 + array[i - 1];
  out[cell()] = sum;
}

// Each level keeps a little over 256 bytes.
DEVICE __attribute__((noinline)) uint descend(uint seed, uint depth) {
  if (depth == 0) return seed;
  volatile uint frame[64];
  frame[depth % 64] = depth;
  uint below = descend(seed, depth - 1);
  return below * 3 + frame[depth % 64];
}

KERNEL recurse(uint *out, uint depth) { out[cell()] = descend(cell(), depth); }

DEVICE uint square(uint n) { return n * n; }
DEVICE uint negate(uint n) { return -n; }

KERNEL call_indirectly(uint *out) {
  uint (*volatile function)(uint) = cell() % 2 ? square : negate;
  out[cell()] = function(cell());
}

// Copies words of the hidden arguments. The compiler lists the ones that it sees read.
template <uint from, uint to> DEVICE __attribute__((always_inline)) void copy_hidden(uint *out) {
#pragma unroll
  for (uint word = from / 4; word < to / 4; word++) {
    out[word] = ((const CONSTANT uint *)__builtin_amdgcn_implicitarg_ptr())[word];
  }
}

struct Sight {
  // All but the pointers to the host's services.
  uint hidden[64];
  uint packet[8];
  ulong packet_address;
  uint dynamic_offset;
  uint misalignment;
};

DEVICE __attribute__((always_inline)) void look(Sight *sight) {
  if (cell() != 0) return;
#if VERSION == 4
  copy_hidden<0, 24>(sight->hidden);
  copy_hidden<32, 56>(sight->hidden);
#else
  copy_hidden<0, 72>(sight->hidden);
  copy_hidden<88, 96>(sight->hidden);
  copy_hidden<104, 124>(sight->hidden);
  copy_hidden<192, 208>(sight->hidden);
#endif
  for (uint word = 0; word < 8; word++) {
    sight->packet[word] = ((const CONSTANT uint *)__builtin_amdgcn_dispatch_ptr())[word];
  }
  sight->packet_address = (ulong)__builtin_amdgcn_dispatch_ptr();
  sight->misalignment = (ulong)__builtin_amdgcn_kernarg_segment_ptr() % 128;
  // Only this makes the compiler list the queue's address.
  asm volatile("" ::"s"(__builtin_amdgcn_queue_ptr()));
  sight->dynamic_offset = (uint)(ulong)dynamic;
}

KERNEL observe(Sight *sight) {
  SHARED volatile uint fixed[5];
  fixed[ITEM(x) % 5] = 0;
  look(sight);
}

KERNEL observe_with_stack(Sight *sight) {
  look(sight);
  if (!sight) descend(0, cell());
}

struct Page {
  uint words[1024];
};

KERNEL ignore(Page) {}

// These only take registers, for the occupancy that they leave. HIP rounds to the blocks of 24 that
// gfx1100 has as if that were a power of two. With these counts it gets the right answer even so.
#define HOG(name, ...)                                                \
  KERNEL __attribute__((amdgpu_flat_work_group_size(1, 256))) name() { \
    asm volatile("" ::: __VA_ARGS__);                                  \
  }

HOG(vector_48, "v47")
HOG(vector_192, "v191")
HOG(vector_240, "v239")
HOG(scalar_102, "s101")
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
HOG(accumulating, "v60", "a100")
#endif
KERNEL wide_96() { asm volatile("" ::: "v95"); }
