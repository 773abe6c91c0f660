// Kernels that print, for the comparison with HIP. It builds them as HIP, with either kind of
// printf, and as OpenCL. They link AMD's device libraries, so their objects are not kept.

#ifdef __HIP__
#define KERNEL extern "C" __attribute__((global)) void
#define __device__ __attribute__((device))
#define GLOBAL
extern "C" __device__ int printf(const char *, ...);
#else
#define KERNEL kernel void
#define GLOBAL global
#endif

#define ID \
  ((int)(__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + \
         __builtin_amdgcn_workitem_id_x()))

// What one work-item is given, and what printf returned to it.
typedef struct {
  long result;
  unsigned long arguments[3];
  char text[480];
} Row;

// Formats that the compiler sees. Neighbours take different branches.
KERNEL literals(GLOBAL Row *rows) {
  int id = ID, result;
  long wide = -0x123456789L * id;
  if (id % 4 == 0) {
    result = printf("%d: %5u|%-6x|%#o|%+i|%c|%hd|%hhu\n", id, id * 7, id * 99, id, -id,
                    'a' + id % 26, id * 999, id * 3);
  } else if (id % 4 == 1) {
    result = printf("%d: 100%% %ld %#018lX %p\n", id, wide, wide, (GLOBAL void *)(4096L * id));
  } else if (id % 4 == 2) {
    result = printf("%d: %f %8.2e %G %a %f\n", id, id * 0.3f, id / 7.0, id * 1e-7, id / 3.0,
                    id / 9.0);
  } else {
    result = printf("%d: %s|%7s|%-4s|\a\b\f\r\t\v\\ \xff é\n", id, "a literal", "right", "l");
  }
  rows[id].result = result;
  if (id % 64 == 0) printf("no arguments\n");
}

// OpenCL's vectors. As HIP, it prints what they stand for.
KERNEL vectors(GLOBAL Row *rows) {
  int id = ID;
  float x = id / 4.0f;
#ifdef __HIP__
  printf("%d: %.2f,%.2f,%.2f,%.2f %3hd,%3hd,%3hd %#hhx,%#hhx %ld,%ld %g,%g %u,%u\n", id, x, -x,
         x * x, 1.0f, id, -id, 7, id, 255, -(1L << 40), (long)id, x / 3.0, 1e100, id, ~0u);
#else
  printf("%d: %.2v4hlf %3v3hd %#v2hhx %v2ld %v2lg %v2hlu\n", id, (float4)(x, -x, x * x, 1),
         (short3)(id, -id, 7), (uchar2)(id, 255), (long2)(-(1L << 40), id),
         (double2)(x / 3.0, 1e100), (uint2)(id, ~0u));
#endif
}

#ifdef __HIP__
// Each row has a format. Every argument travels as a word, whatever its type.
KERNEL table(Row *rows) {
  Row *row = &rows[ID];
  row->result = printf(row->text, row->arguments[0], row->arguments[1], row->arguments[2]);
}

// Each row has a string, and a packet holds 56 bytes.
KERNEL strings(Row *rows) {
  Row *row = &rows[ID];
  row->result = printf("%d: <%s> %d <%s>\n", ID, row->text, -ID, rows[ID / 2].text);
}

// HIP's own `assert`, but for its trap. That ends HIP's process, and other waves in mid-line.
#define __builtin_trap __builtin_amdgcn_endpgm
extern "C" __device__ unsigned long __ockl_fprintf_stderr_begin();
extern "C" __device__ unsigned long __ockl_fprintf_append_string_n(unsigned long, const char *,
                                                                   unsigned long, unsigned);
extern "C" __device__ unsigned long __ockl_fprintf_append_args(
    unsigned long, unsigned, unsigned long, unsigned long, unsigned long, unsigned long,
    unsigned long, unsigned long, unsigned long, unsigned);
#include <hip/amd_detail/hip_assert.h>

KERNEL asserts(Row *rows) {
  if (ID % 8 == 0) __assert_fail("id % 8 != 0", "printing.c", ID, __PRETTY_FUNCTION__);
}
#endif
