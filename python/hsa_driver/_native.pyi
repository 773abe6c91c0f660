"""Calls that wait release the GIL, and Ctrl-C ends them. A timeout is in seconds."""

import sys
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, final

from ._dtype import DType

_Shape: TypeAlias = int | Sequence[int]
_Extent: TypeAlias = int | tuple[int, ...] | list[int]
_Arguments: TypeAlias = tuple[Any, ...] | list[Any]
_Memory: TypeAlias = Literal["device", "shared", "coherent", "host"]

__all__ = [
    "Buffer",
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

def gpus() -> list[Gpu]:
    """Every GPU. If there is none, the Error says why."""

def best_gpu() -> Gpu:
    """A discrete GPU before an integrated one, and then the one with the most compute units."""

def find_gpu(choice: int | str) -> Gpu:
    """The GPU with this index, UUID or PCI address, or "nearest" or "best"."""

class Error(RuntimeError):
    """Any failure but a ValueError, TypeError, MemoryError or TimeoutError."""

class Fault(Error):
    """Work has failed on the GPU. The message names the kernel, and the buffer if there is one."""

@final
class Gpu:
    @property
    def index(self) -> int: ...
    @property
    def name(self) -> str:
        """The product, such as "AMD Instinct MI300A"."""
    @property
    def processor(self) -> str:
        """What to compile for, such as "gfx942"."""
    @property
    def compute_units(self) -> int: ...
    @property
    def wavefront_size(self) -> int: ...
    @property
    def group_memory(self) -> int:
        """The most bytes of group memory (LDS) that a workgroup can have."""
    @property
    def total_memory(self) -> int: ...
    @property
    def free_memory(self) -> int: ...
    @property
    def default_stream(self) -> Stream:
        """The stream that the adapters use."""
    def empty(self, shape: _Shape, dtype: object = None, *, memory: _Memory = "device") -> Buffer:
        """A buffer that holds junk. The dtype is numpy's or its name, and by default uint8."""
    def zeros(
        self, shape: _Shape, dtype: object = None, *, memory: _Memory = "device"
    ) -> Buffer: ...
    def upload(self, array: object, *, memory: _Memory = "device") -> Buffer:
        """A copy of a numpy array, or of anything that has the buffer protocol."""
    def from_dlpack(self, array: object) -> Buffer:
        """A buffer over another library's contiguous array, with no copy. Host memory is pinned.

        The array's own work must have finished.
        """
    def load(self, code: object) -> Module:
        """Loads the bytes of a code object, a bundle or a HIP library, which it trusts."""
    def stream(self, *, dataflow: bool = False) -> Stream:
        """With `dataflow`, launches overlap unless one writes a buffer that the other uses.

        A launch that is given an address stays in order. The others must touch only their buffers.
        """
    def recording(self, *, dataflow: bool = False, pm4: bool | None = None) -> Recording:
        """`pm4` replays it as one buffer of commands. By default HSA_DRIVER_REPLAY decides."""
    def wait(self, timeout: float | None = None) -> None:
        """Waits for the work so far of every stream."""
    def trim(self) -> None:
        """Gives back the memory that it keeps for reuse."""

@final
class Buffer:
    """An array in C's order. Each use comes after the earlier work that conflicts with it.

    The buffer protocol needs memory that is host-visible. It and DLPack wait for the buffer's work,
    and give the memory itself. Call `wait` before you use such a view after later work.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def is_host_visible(self) -> bool: ...
    def data_ptr(self) -> int:
        """The address for GPUs. Work that uses only the address is not tracked."""
    def ptr_range(self) -> int:
        """The size of the memory that it is a view of. Triton addresses up to 2 GiB faster."""
    def view(self, offset: int, shape: _Shape, dtype: object = None) -> Buffer:
        """The elements from `offset` bytes on, with no copy."""
    def numpy(self) -> Any: ...
    def tobytes(self) -> bytes: ...
    def copy_to(self, destination: object) -> None:
        """Copies to a writable array of as many bytes."""
    def copy_(self, source: object) -> None:
        """Starts a copy from a buffer of any GPU, or from an array, which is read at once."""
    def zero_(self) -> None: ...
    def clone(self) -> Buffer: ...
    def wait(self, timeout: float | None = None) -> None:
        """Waits for all work on the buffer."""
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...
        def __release_buffer__(self, view: memoryview, /) -> None: ...

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Module:
    def kernel(self, name: str) -> Kernel: ...
    @property
    def kernel_names(self) -> list[str]: ...

@final
class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def vector_registers(self) -> int: ...
    @property
    def private_memory(self) -> int:
        """The bytes of scratch memory for each work-item."""
    @property
    def max_workgroup_size(self) -> int: ...

@final
class Stream:
    """Runs work in order. Threads can share it."""

    def launch(
        self,
        kernel: Kernel,
        groups: _Extent,
        workgroup: _Extent,
        arguments: _Arguments,
        group_memory: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Submits `groups` workgroups, as HIP counts them. Nothing checks what the kernel touches.

        A pointer takes a Buffer, or else None, an address or an object with `data_ptr()`, which are
        not tracked. A value takes an int, a float, or bytes such as a numpy scalar's. Most compilers
        give only a value's size, so write 1.0 for a float and 1 for an integer.
        """
    def copy(self, destination: Buffer, source: object) -> None:
        """Submits a copy from a buffer, or from an array, which is read at once."""
    def fill(self, destination: Buffer, pattern: object) -> None:
        """Submits a fill with repeats of some bytes, such as a numpy scalar's."""
    def replay(self, recording: Recording) -> None: ...
    def mark(self) -> Event:
        """The end of the work so far."""
    def wait_for(self, event: Event) -> None:
        """Makes later work wait for the event, on the GPU. Buffers need no such call."""
    def wait(self, timeout: float | None = None) -> None: ...
    def begin_capture(self) -> None:
        """Records the stream's launches, copies, fills and replays in place of running them."""
    def end_capture(self) -> Recording: ...

@final
class Event:
    @property
    def done(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> None: ...
    def seconds_since(self, earlier: Event) -> float:
        """Waits for both events, and returns the GPU's time between them."""

@final
class Recording:
    """Steps that are checked once, and replayed many times. It keeps its buffers and kernels."""

    def launch(
        self,
        kernel: Kernel,
        groups: _Extent,
        workgroup: _Extent,
        arguments: _Arguments,
        group_memory: int = 0,
        *,
        step: int | None = None,
    ) -> None:
        """Adds a launch as `Stream.launch` takes it, or puts it in the place of `step`."""
    def copy(self, destination: Buffer, source: object) -> None: ...
    def fill(self, destination: Buffer, pattern: object) -> None: ...
    def set_argument(self, step: int, index: int, value: object) -> None:
        """Changes one argument of a launch, for later replays."""
    def why_aql(self, step: int) -> str | None:
        """Why the step does not run as PM4, or None if it does."""
    def __len__(self) -> int: ...
