// The workloads' kernels. They are here for their signatures, so the arithmetic is only plausible.

#define X (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + \
           __builtin_amdgcn_workitem_id_x())
#define Y (__builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + \
           __builtin_amdgcn_workitem_id_y())

kernel void multiply(global float *output, global const float *input, global const float *weight,
                     uint width) {
  if (X < width) output[X] = input[X] * weight[X];
}

kernel void scale_add(global float *output, global const float *input, global const float *weight,
                      float scale, uint width) {
  if (X < width) output[X] = scale * input[X] + weight[X];
}

// The input and the output have `height` rows of `width`, and the weight is square.
kernel void project(global float *output, global const float *input, global const float *weight,
                    uint width, uint height, float scale) {
  if (X >= width || Y >= height) return;
  float sum = 0;
  for (uint k = 0; k < width; k++) sum += input[Y * width + k] * weight[k * width + X];
  output[Y * width + X] = scale * sum;
}

// The rows of the input lie `stride` apart.
kernel void rotate_rows(global float *output, global const float *input, global const float *weight,
                        global const float *table, uint width, ulong stride, uint height,
                        float scale) {
  if (X >= width * height) return;
  uint row = X / width, column = X % width;
  output[X] = scale * input[row * stride + column] * table[column] + weight[X];
}
