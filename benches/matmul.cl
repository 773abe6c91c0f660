// C = A x B in f16 on the matrix unit, with sums in f32. B is given by columns. Each workgroup is
// one wave, which computes 32 x 32 elements in four tiles.

#if defined(__GFX9__)
enum { LANES = 64, SHARE = 4, SUMS = 4 };
#define PRODUCT(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#define ROW(group, index) (4 * (group) + (index))
#elif defined(__GFX11__)
enum { LANES = 32, SHARE = 16, SUMS = 8 };
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define ROW(group, index) (2 * (index) + (group))
#else
enum { LANES = 32, SHARE = 8, SUMS = 8 };
#define PRODUCT __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define ROW(group, index) (8 * (group) + (index))
#endif

typedef _Float16 Factors __attribute__((ext_vector_type(SHARE)));
typedef float Sums __attribute__((ext_vector_type(SUMS)));

kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void
matmul(global float *c, global const Factors *a, global const Factors *b, uint size) {
  uint line = __builtin_amdgcn_workitem_id_x() % 16, group = __builtin_amdgcn_workitem_id_x() / 16;
  uint top = 32 * __builtin_amdgcn_workgroup_id_y(), left = 32 * __builtin_amdgcn_workgroup_id_x();
  Sums sums[4] = {0};
  for (uint k = group * SHARE % 16; k < size; k += 16) {
#pragma unroll
    for (uint tile = 0; tile < 4; tile++) {
      uint row = top + tile / 2 * 16 + line, column = left + tile % 2 * 16 + line;
      sums[tile] = PRODUCT(a[(row * size + k) / SHARE], b[(column * size + k) / SHARE], sums[tile]);
    }
  }
#pragma unroll
  for (uint at = 0; at < 4 * SUMS; at++) {
    uint tile = at / SUMS, row = top + tile / 2 * 16 + ROW(group, at % SUMS);
    c[row * size + left + tile % 2 * 16 + line] = sums[tile][at % SUMS];
  }
}
