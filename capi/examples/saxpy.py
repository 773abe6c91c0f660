"""y = 2x + y on the best GPU, with nothing but ctypes.

    python3 saxpy.py FOLDER [LIBRARY]

FOLDER has a code object for each processor, such as gfx942.hsaco.
"""

import ctypes
import os
import sys
from contextlib import ExitStack
from ctypes import addressof, byref, c_char_p, c_float, c_size_t, c_uint32, c_void_p, sizeof

AGENT_NAME = 250
ARGUMENT_VALUE, ARGUMENT_READS, ARGUMENT_WRITES = 1, 2, 3


class Argument(ctypes.Structure):
    """hsadrv_argument_t"""

    _fields_ = [
        ("kind", c_uint32),
        ("flags", c_uint32),
        ("object", c_void_p),
        ("offset", c_size_t),
        ("size", c_size_t),
    ]


class Launch(ctypes.Structure):
    """hsadrv_launch_t"""

    _fields_ = [
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("kernel", c_void_p),
        ("dimensions", c_uint32),
        ("group_memory", c_uint32),
        ("grid", c_size_t * 3),
        ("workgroup", c_size_t * 3),
        ("arguments", ctypes.POINTER(Argument)),
        ("argument_count", c_size_t),
        ("declared", ctypes.POINTER(Argument)),
        ("declared_count", c_size_t),
        ("packed", c_void_p),
        ("packed_size", c_size_t),
    ]


class Error(Exception):
    """A call's failure, with the library's message."""


class Driver(ExitStack):
    """Calls the library, and destroys on exit the handles that it has made."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.library = ctypes.CDLL(path)
        self.library.hsadrv_last_error.restype = c_char_p

    def call(self, name: str, *arguments: object) -> None:
        """ctypes passes a plain integer as an int, so a size must be a c_size_t."""
        if self.library[f"hsadrv_{name}"](*arguments) != 0:
            raise Error(self.library.hsadrv_last_error().decode())

    def make(self, kind: str, name: str, *arguments: object) -> c_void_p:
        """Calls a function whose last parameter gets a handle of this kind."""
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        self.callback(self.library[f"hsadrv_{kind}_destroy"], handle)
        return handle


def saxpy(driver: Driver, folder: str, a: float, x: list[float], y: list[float]) -> list[float]:
    """Gives ax + y."""
    runtime = driver.make("runtime", "runtime_open", None)
    gpu = driver.make("gpu", "gpu_open", runtime, b"best", None)
    memory = driver.make("allocator", "allocator_create", gpu, None)
    stream = driver.make("stream", "stream_create", gpu, None)

    agent = driver.make("agent", "gpu_agent", gpu)
    processor = ctypes.create_string_buffer(64)
    driver.call("agent_get_text", agent, AGENT_NAME, processor, c_size_t(len(processor)), None)
    path = os.path.join(os.fsencode(folder), processor.value + b".hsaco")
    module = driver.make("module", "module_load_file", gpu, path)
    kernel = driver.make("kernel", "module_kernel", module, b"saxpy")

    array = c_float * len(x)
    start, size = c_size_t(0), c_size_t(sizeof(array))

    def upload(values: list[float]) -> c_void_p:
        buffer = driver.make("buffer", "buffer_create", memory, size, 0)
        driver.call("buffer_write", buffer, start, array(*values), size)
        return buffer

    device_x, device_y = upload(x), upload(y)
    factor, count = c_float(a), c_uint32(len(x))
    arguments = (Argument * 4)(
        Argument(ARGUMENT_WRITES, object=device_y),
        Argument(ARGUMENT_READS, object=device_x),
        Argument(ARGUMENT_VALUE, object=addressof(factor), size=sizeof(factor)),
        Argument(ARGUMENT_VALUE, object=addressof(count), size=sizeof(count)),
    )
    launch = Launch(
        sizeof(Launch),
        kernel=kernel,
        dimensions=1,
        grid=(len(x),),
        arguments=arguments,
        argument_count=len(arguments),
    )
    driver.call("stream_launch", stream, byref(launch))

    result = array()
    driver.call("buffer_read", device_y, start, result, size)  # This waits for the launch.
    return list(result)


def main(folder: str, library: str = "libhsadrv.so.1") -> None:
    """Prints the result, or exits with the reason why there is none."""
    try:
        with Driver(library) as driver:
            y = saxpy(driver, folder, 2, [1, 2, 3, 4], [10, 20, 30, 40])
    except Error as error:
        sys.exit(str(error))
    print("y =", *(f"{value:g}" for value in y))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
