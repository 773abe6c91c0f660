// rocBLAS's GEMMs against the CPU. The elements are small whole numbers, so every sum is exact.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

#define CHECK(call)                                                                                \
  if (call) {                                                                                      \
    fprintf(stderr, "%s failed\n", #call);                                                         \
    exit(1);                                                                                       \
  }

typedef struct {
  const char *name;
  rocblas_datatype id;
  size_t size;
} Type;

static const Type F16 = {"f16", rocblas_datatype_f16_r, 2}, BF16 = {"bf16", rocblas_datatype_bf16_r, 2},
                  F32 = {"f32", rocblas_datatype_f32_r, 4}, F64 = {"f64", rocblas_datatype_f64_r, 8},
                  I8 = {"i8", rocblas_datatype_i8_r, 1}, I32 = {"i32", rocblas_datatype_i32_r, 4};

// The bytes of `value`, in the low end of the result.
static uint64_t encode(const Type *type, int value) {
  union { uint64_t bits; _Float16 f16; float f32; double f64; } as = {(uint32_t)value};
  if (type == &F16) as.f16 = value;
  if (type == &F32 || type == &BF16) as.f32 = value;
  if (type == &F64) as.f64 = value;
  if (type == &BF16) return (as.bits + 0x7fff + (as.bits >> 16 & 1)) >> 16;
  return as.bits;
}

// Fills `values` at random, and returns a copy on the GPU.
static void *random_matrix(const Type *type, int *values, int count) {
  char *bytes = malloc(count * type->size);
  for (int at = 0; at < count; at++) {
    uint64_t bits = encode(type, values[at] = rand() % 7 - 3);
    memcpy(bytes + at * type->size, &bits, type->size);
  }
  void *copy;
  CHECK(hipMalloc(&copy, count * type->size));
  CHECK(hipMemcpy(copy, bytes, count * type->size, hipMemcpyHostToDevice));
  free(bytes);
  return copy;
}

// C = A x B + 2 C, by columns. `types` are those of the factors, of C and of the sums.
static bool agrees(rocblas_handle handle, const Type *types[3], const int size[3], int flips) {
  int m = size[0], n = size[1], k = size[2];
  bool flips_a = flips & 1, flips_b = flips & 2;
  int *a = malloc((m * k + k * n + m * n) * sizeof *a), *b = a + m * k, *c = b + k * n;
  void *gpu_a = random_matrix(types[0], a, m * k), *gpu_b = random_matrix(types[0], b, k * n),
       *gpu_c = random_matrix(types[1], c, m * n);
  uint64_t alpha = encode(types[2], 1), beta = encode(types[2], 2);
  rocblas_operation operations[] = {rocblas_operation_none, rocblas_operation_transpose};
  CHECK(rocblas_gemm_ex(handle, operations[flips_a], operations[flips_b], m, n, k, &alpha, gpu_a,
                        types[0]->id, flips_a ? k : m, gpu_b, types[0]->id, flips_b ? n : k, &beta,
                        gpu_c, types[1]->id, m, gpu_c, types[1]->id, m, types[2]->id,
                        rocblas_gemm_algo_standard, 0, 0));
  char *result = malloc(m * n * types[1]->size);
  CHECK(hipMemcpy(result, gpu_c, m * n * types[1]->size, hipMemcpyDeviceToHost));

  int wrong = 0;
  for (int at = 0; at < m * n; at++) {
    int row = at % m, column = at / m, sum = 2 * c[at];
    for (int i = 0; i < k; i++)
      sum += a[flips_a ? row * k + i : i * m + row] * b[flips_b ? i * n + column : column * k + i];
    uint64_t expected = encode(types[1], sum);
    wrong += memcmp(result + at * types[1]->size, &expected, types[1]->size) != 0;
  }
  if (wrong)
    printf("FAILED %s to %s, %d x %d x %d, %c%c: %d differ\n", types[0]->name, types[1]->name, m, n,
           k, "NT"[flips_a], "NT"[flips_b], wrong);
  CHECK(hipFree(gpu_a) || hipFree(gpu_b) || hipFree(gpu_c));
  free(a);
  free(result);
  return !wrong;
}

int main(void) {
  const Type *types[][3] = {{&F32, &F32, &F32}, {&F64, &F64, &F64},   {&F16, &F16, &F32},
                            {&F16, &F16, &F16}, {&BF16, &BF16, &F32}, {&I8, &I32, &I32}};
  const int sizes[][3] = {{256, 256, 128}, {131, 67, 101}};
  rocblas_handle handle;
  CHECK(rocblas_create_handle(&handle));
  setvbuf(stdout, NULL, _IOLBF, 0);
  int good = 0, all = 0;
  for (size_t type = 0; type < sizeof types / sizeof *types; type++)
    for (int variant = 0; variant < 8; variant++, all++)
      good += agrees(handle, types[type], sizes[variant / 4], variant % 4);
  printf("%d of %d GEMMs agree with the CPU\n", good, all);
  CHECK(rocblas_destroy_handle(handle));
  return good != all;
}
