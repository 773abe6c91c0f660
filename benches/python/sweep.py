"""The calls besides launches, from small to large, beside HIP's through ctypes."""

import ctypes
from collections.abc import Callable, Iterator

import hsa_driver
import numpy as np
from peers import Hip

SIZES = (4, 100_000, 40 << 20)
TO_DEVICE, TO_HOST, WITHIN_DEVICE = 1, 2, 3

Call = Callable[[], object]


def calls(hip: Hip) -> Iterator[tuple[str, int, Call, Call]]:
    """Each call's name and the bytes that the host moves, with ours and HIP's.

    All use the default stream.
    """
    gpu, library = hsa_driver.find_gpu(0), hip.library
    for size in SIZES:
        yield from transfers(gpu, hip, size)
    event = hip.make("hipEventCreate")
    yield "event", 0, gpu.default_stream.mark, lambda: library.hipEventRecord(event, None)
    yield (
        "allocation",
        0,
        lambda: gpu.empty(4096, "uint8"),
        lambda: library.hipFree(hip.allocate(4096)),
    )


def transfers(gpu: hsa_driver.Gpu, hip: Hip, size: int) -> Iterator[tuple[str, int, Call, Call]]:
    heap = np.ones(size, np.uint8)
    stream, to, source = gpu.default_stream, gpu.upload(heap), gpu.upload(heap)
    address, length = ctypes.c_void_p(heap.ctypes.data), ctypes.c_size_t(size)
    hip_to, hip_source = hip.allocate(size), hip.allocate(size)
    copy, fill = hip.library.hipMemcpyAsync, hip.library.hipMemsetAsync
    yield (
        f"write_{size}",
        size,
        lambda: stream.copy(to, heap),
        lambda: copy(hip_to, address, length, TO_DEVICE, None),
    )
    yield (
        f"download_{size}",
        size,
        lambda: source.copy_to(heap),
        lambda: hip.library.hipMemcpy(address, hip_source, length, TO_HOST),
    )
    yield (
        f"copy_{size}",
        0,
        lambda: stream.copy(to, source),
        lambda: copy(hip_to, hip_source, length, WITHIN_DEVICE, None),
    )
    yield (
        f"fill_{size}",
        0,
        lambda: stream.fill(to, 1),
        lambda: fill(hip_to, 1, length, None),
    )
