// The host's program. With no arguments it lists its kernels. Given a kernel's name and a wave
// size, it reads the operands, runs the kernel, and writes the results and the common buffer.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

enum { MOST_KERNELS = 256 };

static Kernel kernels[MOST_KERNELS];
static u32 kernel_count;

void enrol(Kernel kernel) { kernels[kernel_count++] = kernel; }

static void describe(const Kernel *kernel) {
  Triple grid = kernel->grid, group = kernel->workgroup;
  printf("%s %s %s %u ", kernel->name, kernel->operand_type, kernel->result_type, kernel->ulps);
  printf("%u %u %u %u %u %u\n", grid.x, grid.y, grid.z, group.x, group.y, group.z);
}

static int run(const Kernel *kernel) {
  size_t items = kernel->grid.x * kernel->grid.y * kernel->grid.z;
  Operands *in = malloc(items * sizeof *in);
  Results *out = malloc(items * sizeof *out);
  u64 *common = calloc(1, COMMON_SIZE);
  if (!in || !out || !common || fread(in, sizeof *in, items, stdin) != items) return EXIT_FAILURE;
  memset(out, UNWRITTEN, items * sizeof *out);
  run_grid(kernel, in, out, common);
  fwrite(out, sizeof *out, items, stdout);
  fwrite(common, 1, COMMON_SIZE, stdout);
  return EXIT_SUCCESS;
}

int main(int count, char **arguments) {
  if (count < 3) {
    for (u32 i = 0; i < kernel_count; i++) describe(&kernels[i]);
    return EXIT_SUCCESS;
  }
  wave_size = atoi(arguments[2]);
  for (u32 i = 0; i < kernel_count; i++)
    if (strcmp(kernels[i].name, arguments[1]) == 0) return run(&kernels[i]);
  return EXIT_FAILURE;
}
