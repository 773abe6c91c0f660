"""Drive AMD GPUs directly through the HSA runtime (ROCr), with no HIP.

`hsa_driver.triton` and `hsa_driver.tinygrad` put those libraries on top of it.
"""

from ._dtype import DType
from ._native import (
    Buffer,
    Error,
    Event,
    Fault,
    Gpu,
    Kernel,
    Module,
    Recording,
    Stream,
    best_gpu,
    find_gpu,
    gpus,
)

__all__ = [
    "Buffer",
    "DType",
    "Error",
    "Event",
    "Fault",
    "Gpu",
    "Kernel",
    "Module",
    "Recording",
    "Stream",
    "best_gpu",
    "find_gpu",
    "gpus",
]
