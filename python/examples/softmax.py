"""An autotuned Triton kernel, with no HIP and no torch. It needs `pip install './python[triton]'`."""

import hsa_driver
import hsa_driver.triton
import numpy as np
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=n) for n in (1, 4)], key=["width"])
@triton.jit
def softmax(out: tl.tensor, x: tl.tensor, width: int, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, mask=columns < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), mask=columns < width)


hsa_driver.triton.activate()
gpu = hsa_driver.best_gpu()
scores = np.random.default_rng(0).standard_normal((8, 781), np.float32)
out = gpu.empty(scores.shape, scores.dtype)
softmax[(8,)](out, gpu.upload(scores), 781, block=1024)

expected = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
np.testing.assert_allclose(out.numpy(), expected, rtol=1e-5)  # numpy() waits for the kernel
print(f"softmax on {gpu.name}: right, with {softmax.best_config.num_warps} warps")
