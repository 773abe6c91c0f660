"""Runs Triton's kernels with no HIP and no torch. Pass them `hsa_driver.Buffer`s.

Triton compiles as it does for HIP. This module takes the place of its driver and its launcher.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import triton
from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase, decompose_descriptor, expand_signature
from triton.runtime import _allocation

import hsa_driver
from hsa_driver import Buffer, Gpu, Kernel, Stream

# Larger than any GPU's L2 cache, which a benchmark clears between its runs.
_CACHE_BYTES = 16 << 20

# The scalars for which Python's own number is not enough.
_ENCODINGS: dict[str, Callable[[Any], object]] = {
    "fp16": struct.Struct("e").pack,
    "bf16": lambda value: struct.pack("f", value)[2:],
    "fp32": float,
    "fp64": float,
}


def activate(gpu: Gpu | None = None) -> None:
    """Has Triton launch on the default stream of `gpu`, or of the best GPU."""
    triton.runtime.driver.set_active(Driver(gpu or hsa_driver.best_gpu()))


class Driver(DriverBase):
    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.stream = gpu, gpu.default_stream
        # Triton asks `utils` for modules and properties.
        self.utils, self.launcher_cls = self, Launcher

    @classmethod
    def is_active(cls) -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("hip", self.gpu.processor, self.gpu.wavefront_size)

    def get_current_device(self) -> int:
        return self.gpu.index

    def get_current_stream(self, device: int | None = None) -> Stream:
        return self.stream

    def get_active_torch_device(self) -> Gpu:
        return self.gpu

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_device_properties(self, device: int) -> dict[str, object]:
        gpu = hsa_driver.gpus()[device]
        return {
            "arch": gpu.processor,
            "max_shared_mem": gpu.group_memory,
            "multiprocessor_count": gpu.compute_units,
            "warpSize": gpu.wavefront_size,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[object, ...]:
        module = hsa_driver.gpus()[device].load(code)
        kernel = module.kernel(name)
        spills = kernel.private_memory // 4
        return module, kernel, kernel.vector_registers, spills, kernel.max_workgroup_size

    def unload_module(self, module: hsa_driver.Module) -> None:
        """A module is unloaded when it is dropped and its work has finished."""

    # The autotuner times kernels with these.

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_device_interface(self) -> Driver:
        return self

    def synchronize(self) -> None:
        self.stream.wait()

    def Event(self, enable_timing: bool = True) -> Event:
        return Event(self.stream)

    def get_empty_cache_for_benchmark(self) -> Buffer:
        return self.gpu.empty(_CACHE_BYTES)

    def clear_cache(self, cache: Buffer) -> None:
        self.stream.fill(cache, b"\0")


class Event:
    """What Triton's benchmarks use of `torch.cuda.Event`."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    def record(self) -> None:
        self.mark = self.stream.mark()

    def elapsed_time(self, end: Event) -> float:
        return 1000 * end.mark.seconds_since(self.mark)


class Launcher:
    """Launches one compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self.metadata, self.workgroup = metadata, metadata.num_warps * metadata.warp_size
        types = list(source.signature.values())
        self.declared = types
        lowered = list(_leaves(expand_signature(types, None, "tensordesc")))
        self.is_flat = lowered == types
        self.kept = [index for index, kind in enumerate(lowered) if kind != "constexpr"]
        kinds = enumerate(lowered[index] for index in self.kept)
        self.encodings = [(index, _ENCODINGS[kind]) for index, kind in kinds if kind in _ENCODINGS]

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: Stream,
        kernel: Kernel,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Callable[[object], None] | None,
        exit_hook: Callable[[object], None] | None,
        *values: Any,
    ) -> None:
        metadata, programs = self.metadata, x * y * z
        flat = values if self.is_flat else list(_flatten(self.declared, values))
        arguments = [flat[index] for index in self.kept]
        for index, encode in self.encodings:
            arguments[index] = encode(arguments[index])
        scratch = profile = None
        if size := programs * metadata.global_scratch_size:
            scratch = _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        if size := programs * metadata.profile_scratch_size:
            profile = triton.runtime.driver.active.gpu.zeros(size)
        arguments += (scratch, profile)
        if enter_hook:
            enter_hook(launch_metadata)
        if programs:
            shared, cooperative = metadata.shared, metadata.launch_cooperative_grid
            stream.launch(kernel, (x, y, z), self.workgroup, arguments, shared, cooperative)
        if exit_hook:
            exit_hook(launch_metadata)


def _leaves(types: Sequence[Any]) -> Iterator[str]:
    for kind in types:
        yield from _leaves(kind) if isinstance(kind, tuple) else [kind]


def _flatten(types: Sequence[Any], values: Sequence[Any]) -> Iterator[Any]:
    """Takes tuples and tensor descriptors apart."""
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flatten(kind, value)
        else:
            yield from decompose_descriptor(value) if kind.startswith("tensordesc") else [value]
