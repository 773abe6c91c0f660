// The code that runs on the GPU, in OpenCL C. get_global_id, radians and sin are in AMD's device
// libraries, which CMakeLists.txt links.

kernel void sines(global float *values, uint count) {
  size_t index = get_global_id(0);
  if (index < count) values[index] = sin(radians(values[index]));
}
