"""What a kernel's `printf` costs the host through Python. It follows `parts/printing.rs`."""

import ctypes
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import hsa_driver
from peers import Hip
from sweep import Call, Contest, compiled

SOURCE = r"""
extern "C" __attribute__((device)) int printf(const char *, ...);
extern "C" __attribute__((global)) void print() {
  int group = __builtin_amdgcn_workgroup_id_x(), item = __builtin_amdgcn_workitem_id_x();
  printf("group %d, item %d: x = %f\n", group, item, (group + item) * 0.37);
}"""
OPTIONS = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -O2 -mcode-object-version=5"
SCHEDULE_BLOCKING_SYNC = 4


def host_cpu_ns() -> int:
    """The CPU time of every thread but the simulator's, once they have stopped spinning."""
    time.sleep(0.001)
    simulated = 0
    for task in Path("/proc/self/task").iterdir():
        try:
            # Linux's id for a thread's clock. The process's clock lags until that has been read.
            used = time.clock_gettime_ns(~int(task.name) << 3 | 6)
            simulated += used if (task / "comm").read_text() == "hsa-sim\n" else 0
        except OSError:
            continue
    return time.process_time_ns() - simulated


def calls(hip: Hip, is_brief: bool) -> Iterator[Contest]:
    """Each call launches and waits. From now on, standard output goes to a file."""
    gpu = hsa_driver.find_gpu(0)
    hip.call("hipSetDeviceFlags", SCHEDULE_BLOCKING_SYNC)
    with tempfile.TemporaryFile("ab") as file:
        os.dup2(file.fileno(), 1)
    for kind in "hostcall", "buffered":
        code = compiled(SOURCE, f"{OPTIONS} --offload-arch={gpu.processor} -mprintf-kind={kind}")
        for lines, count in [(1, 20)] if is_brief else [(1, 20), (16_384, 1)]:
            yield f"printf_{kind}_{lines}", count, *sides(gpu, hip, code, lines)


def sides(gpu: hsa_driver.Gpu, hip: Hip, code: bytes, lines: int) -> tuple[Call, Call]:
    stream, kernel = gpu.default_stream, gpu.load(code).kernel("print")
    function = hip.make("hipModuleGetFunction", hip.make("hipModuleLoadData", code), b"print")
    queue, width, flush = hip.stream(), min(lines, 64), ctypes.CDLL(None).fflush

    def ours() -> None:
        stream.launch(kernel, lines // width, width, ())
        stream.wait()

    def theirs() -> None:
        shape = lines // width, 1, 1, width, 1, 1
        hip.call("hipModuleLaunchKernel", function, *shape, 0, queue, None, None)
        hip.call("hipStreamSynchronize", queue)
        flush(None)

    def checked(call: Call) -> Call:
        def run() -> None:
            before = os.fstat(1).st_size
            call()
            if os.fstat(1).st_size - before < lines * len("group 0, item 0: x = 0.000000"):
                raise RuntimeError("some lines were not printed")

        return run

    return checked(ours), checked(theirs)
