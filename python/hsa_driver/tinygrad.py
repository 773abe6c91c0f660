"""Importing this adds the device "HSA" to tinygrad. It compiles with LLVM and lld, and needs no HIP.

It is the default device unless `DEV` names another, and "HSA:1" is the second GPU.
The graphs of `TinyJit` are recordings in dataflow order. `HSA_DRIVER_REPLAY=pm4` replays them as PM4.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from tinygrad.device import (
    ALL_DEVICES,
    Allocator,
    BufferSpec,
    Compiled,
    CompileError,
    Device,
    MultiBuffer,
    Program,
    TinyELF,
)
from tinygrad.engine.jit import GraphRunner
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support.compiler_llvm import AMDLLVMCompiler
from tinygrad.uop.ops import UOp

import hsa_driver
from hsa_driver import Buffer

_LINKERS = ["ld.lld", *(f"ld.lld-{n}" for n in range(30, 17, -1)), "/opt/rocm/llvm/bin/ld.lld"]


class HSADevice(Compiled):
    def __init__(self, device: str) -> None:
        self.gpu = hsa_driver.find_gpu(device.partition(":")[2] or 0)
        self.stream = self.gpu.default_stream
        super().__init__(
            device, HSAAllocator(self), [HSARenderer], HSAProgram, HSAGraph, self.gpu.processor
        )

    def count(self) -> int:
        return len(hsa_driver.gpus())

    def synchronize(self) -> None:
        self.gpu.wait()

    def timed(self, submit: Callable[[], None]) -> float:
        start = self.stream.mark()
        submit()
        return self.stream.mark().seconds_since(start)


class HSAAllocator(Allocator[HSADevice]):
    """The library caches memory and orders its uses, so nothing here waits or keeps a list."""

    def _alloc(self, size: int, options: BufferSpec) -> Buffer:
        make = self.dev.gpu.zeros if options.zero else self.dev.gpu.empty
        return make(size, memory="host" if options.host or options.cpu_access else "device")

    def _copyin(self, dest: Buffer, src: memoryview) -> None:
        self.dev.stream.copy(dest, src)

    def _copyout(self, dest: memoryview, src: Buffer) -> None:
        src.copy_to(dest)

    def _transfer(
        self, dest: Buffer, src: Buffer, sz: int, src_dev: HSADevice, dest_dev: HSADevice
    ) -> None:
        dest_dev.stream.copy(dest, src)

    def _offset(self, buf: Buffer, size: int, offset: int) -> Buffer:
        return buf.view(offset, size)


class HSACompiler(AMDLLVMCompiler):
    """ROCr loads shared objects, where tinygrad's own driver takes relocatable ones."""

    def __init__(self, arch: str) -> None:
        super().__init__(arch)
        self.cachekey = self.cachekey and f"{self.cachekey}_linked"

    def __reduce__(self) -> tuple[type[HSACompiler], tuple[str]]:
        return HSACompiler, (self.arch,)

    def compile(self, src: str) -> bytes:
        linker = next(filter(None, map(shutil.which, _LINKERS)), None)
        if linker is None:
            raise CompileError("the HSA device needs ld.lld, as from `apt install lld`")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.o").write_bytes(super().compile(src))
            subprocess.run([linker, "-shared", "in.o", "-o", "out.so"], cwd=folder, check=True)
            return Path(folder, "out.so").read_bytes()


class HSARenderer(AMDLLVMRenderer):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.compiler = HSACompiler(target.arch)


class HSAProgram(Program[HSADevice]):
    def __init__(self, dev: HSADevice, obj: TinyELF) -> None:
        self.dev, self.kernel = dev, dev.gpu.load(obj.lib).kernel(obj.name)

    def __call__(
        self,
        *bufs: Buffer,
        global_size: tuple[int, int, int] = (1, 1, 1),
        local_size: tuple[int, int, int] = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        **_: object,
    ) -> float | None:
        launch = (self.kernel, global_size, local_size, bufs + vals)
        if wait:
            return self.dev.timed(lambda: self.dev.stream.launch(*launch))
        self.dev.stream.launch(*launch)
        return None


class HSAGraph(GraphRunner):
    def __init__(self, linear: UOp, input_uops: tuple[UOp, ...] = ()) -> None:
        super().__init__(linear, input_uops)
        self.dev = cast(HSADevice, Device[self.calls[0][2][0].device])
        self.recording = self.dev.gpu.recording(dataflow=True)
        changing = self.var_vals_replace.keys() | self.launch_dims_replace.keys()
        self.changing = sorted(
            changing | {j for j, inputs in enumerate(self.uop_replace) if inputs}
        )
        # What each step of the recording has now.
        self.launches: list[tuple[Any, ...]] = []

    def _launch(
        self, step: int, input_uops: tuple[UOp, ...], var_vals: dict[str, int]
    ) -> tuple[Any, ...]:
        index, ast, buffers, device_vars = self.calls[step]
        buffers, values = list(buffers), var_vals | device_vars
        for position, slot in self.uop_replace[step]:
            given = input_uops[slot].buffer
            buffers[position] = given.bufs[index] if isinstance(given, MultiBuffer) else given
        arguments = (
            *(buffers[position]._buf for position in ast.arg.globals),
            *ast.arg.vals(values),
        )
        program: Any = self.runtimes[step]
        return program.kernel, *ast.arg.launch_dims(values), arguments

    def __call__(
        self, input_uops: tuple[UOp, ...], var_vals: dict[str, int], wait: bool = False
    ) -> float | None:
        for step in range(len(self.launches), len(self.calls)):
            self.launches.append(self._launch(step, input_uops, var_vals))
            self.recording.launch(*self.launches[step])
        for step in self.changing:
            if (launch := self._launch(step, input_uops, var_vals)) != self.launches[step]:
                self.recording.launch(*launch, step=step)
                self.launches[step] = launch
        if wait:
            return self.dev.timed(lambda: self.dev.stream.replay(self.recording))
        self.dev.stream.replay(self.recording)
        return None


# tinygrad finds a device by the name of its module.
sys.modules["tinygrad.runtime.ops_hsa"] = sys.modules[__name__]
ALL_DEVICES.insert(0, "HSA")
