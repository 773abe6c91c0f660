// Kernels on AMD's grid-wide barrier. The tests compile them, with AMD's device libraries.

void __ockl_grid_sync(void);
int __ockl_grid_is_valid(void);
size_t __ockl_get_global_linear_id(void);

// In each round, every one of the n work-items takes the cell of its mirror image, and adds its own
// index to three times that. Without either barrier, some would read the wrong round's value.
kernel void mirror(global uint *cells, uint n, uint rounds) {
  uint me = __ockl_get_global_linear_id();
  for (uint round = 0; round < rounds; round++) {
    uint theirs = cells[n - 1 - me];
    __ockl_grid_sync();
    cells[me] = 3 * theirs + me;
    __ockl_grid_sync();
  }
}

kernel void is_cooperative(global uint *answers, uint index) {
  answers[index] = __ockl_grid_is_valid();
}
