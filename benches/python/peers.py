"""HIP as Python programs use it: through ctypes, under Triton, and under tinygrad."""

import ctypes
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Tensor:
    """What Triton needs of a tensor."""

    address: int
    dtype: str = "float32"

    def data_ptr(self) -> int:
        return self.address

    def ptr_range(self) -> int:
        return 4096


class Hip:
    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        # What launches hold only the addresses of.
        self.arguments: list[object] = []
        os.environ |= {"TRITON_LIBHIP_PATH": path, "HIP_PATH": path}
        # tinygrad would load the system's C library beside the newer one that this HIP may bring.
        mapped = Path("/proc/self/maps").read_text().split()
        os.environ["LIBC_PATH"] = next(file for file in mapped if file.endswith("/libc.so.6"))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name} gave {status}")

    def make(self, name: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        if status := getattr(self.library, name)(ctypes.byref(handle), *arguments):
            raise RuntimeError(f"{name} gave {status}")
        return handle

    def saxpy(self, code: bytes, stream: ctypes.c_void_p) -> Callable[[], object]:
        """Makes a launch whose arguments are built once, which is HIP's best case."""
        function = self.make("hipModuleGetFunction", self.make("hipModuleLoadData", code), b"saxpy")
        values = [self.allocate(4096), self.allocate(4096), ctypes.c_float(2), ctypes.c_uint(1024)]
        self.arguments.append(values)
        pointers = (ctypes.c_void_p * 4)(*map(ctypes.addressof, values))
        submit = self.library.hipModuleLaunchKernel
        return lambda: submit(function, 4, 1, 1, 256, 1, 1, 0, stream, pointers, None)

    def stream(self) -> ctypes.c_void_p:
        return self.make("hipStreamCreateWithFlags", 1)

    def allocate(self, size: int) -> ctypes.c_void_p:
        return self.make("hipMalloc", ctypes.c_size_t(size))

    def tensor(self, size: int) -> Tensor:
        return Tensor(self.allocate(size).value or 0)

    def wait(self) -> None:
        if status := self.library.hipDeviceSynchronize() or self.library.hipGetLastError():
            raise RuntimeError(f"HIP gave {status}")


def hip_driver_for_triton() -> object:
    """Triton's own driver and launcher. Constants stand for the two questions that it asks torch."""
    from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

    driver = HIPDriver.__new__(HIPDriver)
    driver.utils, driver.launcher_cls = HIPUtils(), HIPLauncher
    # Triton unloads every kernel through the driver that is active at exit.
    driver.utils.unload_module = lambda module: None
    driver.get_current_device, driver.get_current_stream = lambda: 0, lambda device: 0
    return driver


def vector_add() -> Any:
    """A kernel with a cache of its own, since a compiled kernel keeps its launcher."""
    import triton
    import triton.language as tl

    @triton.jit
    def add(out: tl.tensor, x: tl.tensor, y: tl.tensor, n: int, block: tl.constexpr) -> None:
        at = tl.program_id(0) * block + tl.arange(0, block)
        tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)

    return add


def model_on(device: str) -> Callable[[], object]:
    sys.path.append(str(Path(__file__).parents[2] / "python/examples"))
    from gpt2 import CONTEXT, Model
    from hsa_driver.tinygrad import HSARenderer
    from tinygrad import Context, Device
    from tinygrad.runtime import ops_hip

    # Both devices then run the same code, and HIP's needs no comgr.
    vars(ops_hip)["HIPRenderer"] = HSARenderer
    Device[device].arch = Device["HSA"].arch
    with Context(DEV=device):
        model = Model()
        for position in range(3):
            model.after(position, position)
    positions = iter(range(3, 1 << 30))
    return lambda: model.after(1, next(positions) % CONTEXT)
