// ggml's quantised matmuls on the GPU, against its own on the CPU. The argument is the folder of
// its backends.

#include <stdio.h>
#include <stdlib.h>

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

enum { ROWS = 128, DEPTH = 512, MOST_COLUMNS = 32 };

// The two round the second matrix differently. This bounds the squared error, as a share.
static const double TOLERANCE = 5e-4;

static float weights[ROWS * DEPTH], inputs[MOST_COLUMNS * DEPTH];
static char quantised[sizeof weights];

static void multiply(ggml_backend_t backend, enum ggml_type type, int columns, float *result) {
  struct ggml_context *context =
      ggml_init((struct ggml_init_params){.mem_size = 4 << 20, .no_alloc = true});
  struct ggml_tensor *a = ggml_new_tensor_2d(context, type, DEPTH, ROWS),
                     *b = ggml_new_tensor_2d(context, GGML_TYPE_F32, DEPTH, columns),
                     *product = ggml_mul_mat(context, a, b);
  struct ggml_cgraph *graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, product);
  ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
  ggml_backend_tensor_set(a, quantised, 0, ggml_nbytes(a));
  ggml_backend_tensor_set(b, inputs, 0, ggml_nbytes(b));
  if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) exit(1);
  ggml_backend_tensor_get(product, result, 0, ggml_nbytes(product));
  ggml_backend_buffer_free(buffer);
  ggml_free(context);
}

static bool agrees(ggml_backend_t gpu, ggml_backend_t cpu, enum ggml_type type, int columns) {
  static float got[ROWS * MOST_COLUMNS], expected[ROWS * MOST_COLUMNS];
  ggml_quantize_chunk(type, weights, quantised, 0, ROWS, DEPTH, NULL);
  multiply(gpu, type, columns, got);
  multiply(cpu, type, columns, expected);
  double error = 0, size = 0;
  for (int at = 0; at < ROWS * columns; at++) {
    error += (got[at] - expected[at]) * (got[at] - expected[at]);
    size += expected[at] * expected[at];
  }
  if (error < TOLERANCE * size) return true;
  printf("FAILED %s by %d columns: the error is %g\n", ggml_type_name(type), columns, error / size);
  return false;
}

int main(int count, char **arguments) {
  if (count != 2) return 2;
  ggml_backend_load_all_from_path(arguments[1]);
  ggml_backend_t gpu = ggml_backend_init_by_name("ROCm0", NULL),
                 cpu = ggml_backend_init_by_name("CPU", NULL);
  if (!gpu || !cpu) {
    fputs("ggml lacks the GPU or the CPU\n", stderr);
    return 1;
  }
  for (int at = 0; at < ROWS * DEPTH; at++) weights[at] = 2 * drand48() - 1;
  for (int at = 0; at < MOST_COLUMNS * DEPTH; at++) inputs[at] = 2 * drand48() - 1;

  const enum ggml_type types[] = {GGML_TYPE_Q4_0, GGML_TYPE_Q4_1,   GGML_TYPE_Q5_0, GGML_TYPE_Q8_0,
                                  GGML_TYPE_Q2_K, GGML_TYPE_Q3_K,   GGML_TYPE_Q4_K, GGML_TYPE_Q5_K,
                                  GGML_TYPE_Q6_K, GGML_TYPE_IQ4_NL, GGML_TYPE_MXFP4};
  int good = 0, all = 0;
  // A single column has kernels of its own.
  for (size_t at = 0; at < sizeof types / sizeof *types; at++, all += 2)
    good += agrees(gpu, cpu, types[at], 1) + agrees(gpu, cpu, types[at], MOST_COLUMNS);
  printf("%d of %d quantised matmuls agree with the CPU\n", good, all);
  return good != all;
}
