"""Calls that wait release the GIL, and Ctrl-C ends them. A timeout is in seconds."""

import sys
from collections.abc import Callable, Iterable, Sequence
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
    """The GPU to use when any will do: discrete before integrated, then most compute units."""

def find_gpu(choice: int | str) -> Gpu:
    """The GPU with this index, UUID or PCI address, or "nearest" or "best"."""

class Error(RuntimeError):
    """Any failure that has no built-in exception, such as ValueError or TimeoutError."""

class Fault(Error):
    """Work has failed on the GPU. The message names the kernel, and the buffer if there is one."""

@final
class Gpu:
    """Makes buffers and streams, and loads code.

    `memory` is "device" for the GPU's own memory, "host" for pinned host memory, "shared" for
    memory that the host and kernels use in turns, or "coherent" for both to use at once.
    """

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
    def total_memory(self) -> int:
        """The size of the GPU's memory in bytes."""
    @property
    def free_memory(self) -> int:
        """The bytes of the GPU's memory that are free."""
    @property
    def default_stream(self) -> Stream:
        """A stream for the whole program to share. The Triton and tinygrad adapters use it.

        After a trap it starts afresh, as soon as any call has raised that `Fault`.
        """
    def empty(self, shape: _Shape, dtype: object = None, *, memory: _Memory = "device") -> Buffer:
        """An uninitialised buffer. `dtype` is a numpy dtype or its name, by default uint8."""
    def zeros(self, shape: _Shape, dtype: object = None, *, memory: _Memory = "device") -> Buffer:
        """Like `empty`, filled with zeros."""
    def upload(self, array: object, *, memory: _Memory = "device") -> Buffer:
        """A copy of a numpy array, or of anything that has the buffer protocol."""
    def from_dlpack(self, array: object) -> Buffer:
        """A buffer over another library's contiguous array, with no copy. Host memory is pinned.

        The other library's work on the array must have finished.
        """
    def empty_for_ipc(self, shape: _Shape, dtype: object = None) -> tuple[Buffer, bytes]:
        """An uninitialised buffer in the GPU's own memory, and its handle for other processes.

        Keep the buffer until their calls of `from_ipc` have returned. The processes must take
        turns with the memory, unless all only read. A turn ends with `Buffer.hand_over`.
        """
    def from_ipc(self, handle: bytes) -> Buffer:
        """The bytes of another process's buffer, with no copy. `Buffer.view` gives them a shape."""
    def load(self, code: object) -> Module:
        """Loads a code object, an offload bundle or a HIP library, from bytes or from a path.

        It trusts the code. A file is mapped, so it must not be written while the code is loaded.
        """
    def stream(self, *, dataflow: bool = False) -> Stream:
        """A new stream.

        With `dataflow`, launches may overlap unless one writes a buffer that the other uses. A
        launch that is given a raw address stays in order. All other launches must touch only the
        buffers that they are passed.
        """
    def recording(self, *, dataflow: bool = False, pm4: bool | None = None) -> Recording:
        """An empty recording. `dataflow` is as for `stream`.

        With `pm4`, a replay uses PM4, the GPU's lower-level commands, instead of one AQL packet for
        each launch. By default the variable HSA_DRIVER_REPLAY decides.
        """
    def wait(self, timeout: float | None = None) -> None:
        """Waits for all work that has been submitted to this GPU so far."""
    def trim(self) -> None:
        """Frees the memory of dropped buffers that is cached for reuse."""

@final
class Buffer:
    """A C-contiguous array for a GPU. Reads wait for earlier writes, and writes for earlier uses.

    The buffer protocol and DLPack wait for the buffer's work, and then share its memory with no
    copy. If you submit more work afterwards, call `wait` before you use the shared view again. The
    buffer protocol needs memory that is host-visible.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def is_host_visible(self) -> bool:
        """Whether the CPU can use the memory in place."""
    def data_ptr(self) -> int:
        """The address for GPUs. Work that uses only the address is not tracked."""
    def ptr_range(self) -> int:
        """The size in bytes of the whole buffer that this is a view of.

        Triton asks for it, to use faster addressing for buffers of up to 2 GiB.
        """
    def view(self, offset: int, shape: _Shape, dtype: object = None) -> Buffer:
        """The elements from `offset` bytes on, with no copy."""
    def numpy(self) -> Any:
        """Downloads a copy as a numpy array."""
    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any: ...
    def tobytes(self) -> bytes:
        """Downloads a copy as bytes."""
    def copy_to(self, destination: object) -> None:
        """Downloads to a writable host array of the same size in bytes."""
    def copy_(self, source: object) -> None:
        """Starts a copy from any GPU's buffer, or from a host array, which is read in the call."""
    def zero_(self) -> None:
        """Starts to fill the buffer with zeros."""
    def clone(self) -> Buffer:
        """A copy in the same kind of memory."""
    def wait(self, timeout: float | None = None) -> None:
        """Waits for all work on the buffer."""
    def hand_over(self) -> None:
        """Ends this process's turn with a buffer of `Gpu.empty_for_ipc` or `Gpu.from_ipc`.

        It waits for the buffer's work. Later work sees what other processes write meanwhile.
        """
    def __len__(self) -> int:
        """`shape[0]`, as in numpy. Raises TypeError if the shape is ()."""
    def __bool__(self) -> bool:
        """True, even for an empty buffer."""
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
        """Submits `groups` workgroups of `workgroup` work-items: HIP's <<<groups, workgroup>>>.

        Nothing checks what the kernel touches. `group_memory` is the bytes of dynamic shared memory
        for each workgroup. `cooperative` lets the kernel synchronise the whole grid.

        For a pointer parameter, pass a Buffer. None, an address or an object with `data_ptr()` also
        works, but is not tracked. For a value parameter, pass an int, a float, or bytes such as a
        numpy scalar's. Most compilers record only a parameter's size and not its type, so write 1.0
        for a float and 1 for an integer.
        """
    def copy(self, destination: Buffer, source: object) -> None:
        """Submits a copy from a buffer, or from a host array, which is read in the call."""
    def fill(self, destination: Buffer, pattern: object) -> None:
        """Submits a fill with a number, or with repeats of some bytes, such as a numpy scalar's.

        A Python number needs a buffer of integers, of float32 or of float64.
        """
    def replay(self, recording: Recording) -> None:
        """Submits the recording's steps."""
    def mark(self) -> Event:
        """Records an event that finishes when the work submitted so far has finished."""
    def wait_for(self, event: Event | Iterable[Event]) -> None:
        """Makes later work wait for one event or several, on the GPU.

        Uses of a Buffer need no such call.
        """
    def call(self, callback: Callable[[Exception | None], object]) -> Event:
        """Calls `callback` on a library thread once the work so far has ended.

        It is passed that work's exception, or None. Later work and the returned event wait for it
        to return. What it raises goes to `sys.unraisablehook`. Callbacks run one at a time, so a
        callback must not wait for later work. A capture refuses it. Python's exit waits for a
        callback that has started, and leaves out the others.
        """
    def wait(self, timeout: float | None = None) -> None:
        """Waits for the work submitted so far."""
    def begin_capture(self) -> None:
        """Records the stream's launches, copies, fills and replays in place of running them."""
    def end_capture(self) -> Recording:
        """Ends the capture and returns its recording. Raises Error if there is no capture."""

@final
class Event:
    @property
    def done(self) -> bool:
        """Whether the work has finished, without blocking. Raises Fault if it has failed."""
    def wait(self, timeout: float | None = None) -> None: ...
    def seconds_since(self, earlier: Event) -> float:
        """Waits for both events, and returns the GPU's time between them."""

@final
class Recording:
    """Launches, copies and fills that are checked once and replayed many times, like a HIP graph.

    Its steps count from 0. It keeps their buffers and kernels alive.
    """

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
        """Adds a launch, given as for `Stream.launch`. With `step`, replaces that step instead."""
    def copy(self, destination: Buffer, source: object) -> None: ...
    def fill(self, destination: Buffer, pattern: object) -> None: ...
    def set_argument(self, step: int, index: int, value: object) -> None:
        """Changes one argument of a launch, for later replays."""
    def why_aql(self, step: int) -> str | None:
        """Why the step does not run as PM4, or None if it does."""
    def __len__(self) -> int: ...
