// Kernels that differ from the host's on purpose, to show what the comparison catches.

#include "kernel.h"

#define FLOAT(on_gpu, on_host) AS(f32, ON_GPU(on_gpu, on_host))

EACH(last_item, u32, u64, a, ON_GPU(row == ITEMS - 1, 0))
EACH(sign_of_zero, f32, f32, ON_GPU(0.0f, -0.0f))
EACH(nan_for_infinity, f32, f32, FLOAT(0x7f800001, 0x7f800000))
APPROXIMATE(beyond_tolerance, f32, f32, 2, FLOAT(0x3f800003, 0x3f800000))
KERNEL(common_word, u32, u32) { common[3] = ON_GPU(1, 2); }
KERNEL(overrun, u32, u32) { out[row + ON_GPU(1, 0)].word[0] = a; }

EACH(harmless_sum, u32, u32, a + b)
EACH(harmless_other_nan, f32, f32, FLOAT(0x7fc00000, 0xffc00001))
APPROXIMATE(harmless_within_tolerance, f32, f32, 2, FLOAT(0x3f800002, 0x3f800000))
