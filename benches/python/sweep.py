"""The calls besides launches, from small to large, beside HIP's through ctypes."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import hsa_driver
import numpy as np
from peers import Hip

SIZES = (4, 100_000, 40 << 20)
TO_DEVICE, TO_HOST, WITHIN_DEVICE = 1, 2, 3

Call = Callable[[], object]
# A name, the calls of a turn, our call and HIP's.
Contest = tuple[str, int, Call, Call]


def calls(hip: Hip, code: bytes, is_brief: bool) -> Iterator[Contest]:
    gpu, library = hsa_driver.find_gpu(0), hip.library
    for size in SIZES:
        yield from transfers(gpu, hip, size)
    event = hip.make("hipEventCreate")
    yield "event", 100, gpu.default_stream.mark, lambda: library.hipEventRecord(event, None)
    yield from allocations(gpu, hip)
    yield from queries(gpu, hip, code)
    yield callback(gpu, hip)
    for steps in (10,) if is_brief else (10, 1000):
        yield from recordings(gpu, hip, code, steps)
    for size in 4096, 40 << 20:
        yield export(gpu, hip, size)
    for kernels in (1,) if is_brief else (1, 1000):
        yield load(gpu, hip, kernels)


def transfers(gpu: hsa_driver.Gpu, hip: Hip, size: int) -> Iterator[Contest]:
    heap = np.ones(size, np.uint8)
    stream, to, source = gpu.default_stream, gpu.upload(heap), gpu.upload(heap)
    address, length = ctypes.c_void_p(heap.ctypes.data), ctypes.c_size_t(size)
    hip_to, hip_source = hip.allocate(size), hip.allocate(size)
    copy, fill = hip.library.hipMemcpyAsync, hip.library.hipMemsetAsync
    yield (
        f"write_{size}",
        1 if size > 1 << 20 else 100,
        lambda: stream.copy(to, heap),
        lambda: copy(hip_to, address, length, TO_DEVICE, None),
    )
    yield (
        f"download_{size}",
        1 if size > 1 << 20 else 100,
        lambda: source.copy_to(heap),
        lambda: hip.library.hipMemcpy(address, hip_source, length, TO_HOST),
    )
    yield (
        f"copy_{size}",
        100,
        lambda: stream.copy(to, source),
        lambda: copy(hip_to, hip_source, length, WITHIN_DEVICE, None),
    )
    pinned, hip_pinned = gpu.upload(heap, memory="host"), hip.make("hipHostMalloc", length, 0)
    yield (
        f"from_pinned_{size}",
        1 if size > 1 << 20 else 100,
        lambda: stream.copy(to, pinned),
        lambda: copy(hip_to, hip_pinned, length, TO_DEVICE, None),
    )
    yield (
        f"fill_{size}",
        100,
        lambda: stream.fill(to, 1),
        lambda: fill(hip_to, 1, length, None),
    )


def allocations(gpu: hsa_driver.Gpu, hip: Hip) -> Iterator[Contest]:
    """Each has 4 KiB, and is freed at once."""

    def theirs() -> None:
        hip.library.hipFree(hip.allocate(4096))

    dtype = np.dtype(np.float32)
    yield "allocation", 1000, lambda: gpu.empty(4096, "uint8"), theirs
    yield "allocation_like_array", 1000, lambda: gpu.empty((32, 32), dtype), theirs


def queries(gpu: hsa_driver.Gpu, hip: Hip, code: bytes) -> Iterator[Contest]:
    """The event has finished, and the stream is idle."""
    library, stream, queue = hip.library, gpu.stream(), hip.stream()
    event, hip_event = stream.mark(), hip.make("hipEventCreate")
    hip.call("hipEventRecord", hip_event, queue)
    hip.wait()
    yield "poll", 1000, lambda: event.done, lambda: library.hipEventQuery(hip_event)
    yield "idle_wait", 1000, stream.wait, lambda: library.hipStreamSynchronize(queue)
    module, hip_module = gpu.load(code), hip.make("hipModuleLoadData", code)
    found = ctypes.byref(ctypes.c_void_p())
    yield (
        "find_kernel",
        1000,
        lambda: module.kernel("saxpy"),
        lambda: library.hipModuleGetFunction(found, hip_module, b"saxpy"),
    )


def callback(gpu: hsa_driver.Gpu, hip: Hip) -> Contest:
    """A callback that does nothing, until it has run."""
    stream, queue = gpu.default_stream, hip.stream()
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda data: None)

    def ours() -> None:
        stream.call(lambda error: None).wait()

    def theirs() -> None:
        hip.call("hipLaunchHostFunc", queue, function, None)
        hip.call("hipStreamSynchronize", queue)

    return "callback", 100, ours, theirs


def recordings(gpu: hsa_driver.Gpu, hip: Hip, code: bytes, steps: int) -> Iterator[Contest]:
    """Making one includes its first replay and its release, since a side may leave work to those."""
    stream, kernel = gpu.default_stream, gpu.load(code).kernel("saxpy")
    y, x = gpu.zeros(1024, "float32"), gpu.zeros(1024, "float32")
    queue = hip.stream()
    launch = hip.saxpy(code, queue)

    def record() -> hsa_driver.Recording:
        recording = gpu.recording()
        for _ in range(steps):
            recording.launch(kernel, 4, 256, (y, x, 2.0, 1024))
        stream.replay(recording)
        return recording

    def capture() -> ctypes.c_void_p:
        graph = ctypes.c_void_p()
        hip.call("hipStreamBeginCapture", queue, 0)
        for _ in range(steps):
            launch()
        hip.call("hipStreamEndCapture", queue, ctypes.byref(graph))
        ready = hip.make("hipGraphInstantiate", graph, None, None, ctypes.c_size_t(0))
        hip.call("hipGraphDestroy", graph)
        hip.call("hipGraphLaunch", ready, queue)
        return ready

    yield f"record_{steps}", 1, record, lambda: hip.call("hipGraphExecDestroy", capture())
    recording, graph, replay = record(), capture(), hip.library.hipGraphLaunch
    # A turn fits in the ring, so that nobody waits for the simulator.
    count = max(1, 320 // steps)
    yield f"replay_{steps}", count, lambda: stream.replay(recording), lambda: replay(graph, queue)


def export(gpu: hsa_driver.Gpu, hip: Hip, size: int) -> Contest:
    """A new buffer, its handle for other processes, and its free."""
    handle = ctypes.create_string_buffer(64)

    def theirs() -> None:
        buffer = hip.allocate(size)
        hip.call("hipIpcGetMemHandle", handle, buffer)
        hip.call("hipFree", buffer)

    return f"export_{size}", 1 if size > 1 << 20 else 10, lambda: gpu.empty_for_ipc(size), theirs


def load(gpu: hsa_driver.Gpu, hip: Hip, kernels: int) -> Contest:
    """Loading a module, finding one of its kernels, and unloading it."""
    source = "".join(
        f"kernel void kernel_{number}(global float *y, float a, uint n) {{ y[n] = a; }}"
        for number in range(kernels)
    )
    options = f"-x cl -target amdgcn-amd-amdhsa -nogpulib -O1 -mcpu={gpu.processor}"
    code = compiled(source, options)

    def theirs() -> None:
        module = hip.make("hipModuleLoadData", code)
        hip.make("hipModuleGetFunction", module, b"kernel_0")
        hip.call("hipModuleUnload", module)

    return f"load_{kernels}", 1, lambda: gpu.load(code).kernel("kernel_0"), theirs


def compiled(source: str, options: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "object")
        command = ["clang-19", *options.split(), "-", "-o", str(file)]
        subprocess.run(command, input=source.encode(), check=True)
        return file.read_bytes()
