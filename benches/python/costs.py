"""The host's time through Python, beside HIP. `cargo xtask bench python` runs it.

Usage: costs.py CODE_FOLDER HIP_LIBRARY [--brief] [--printf]. It prints one line of JSON, and tables
to stderr. With --printf it times only printing, for which the kernels must run.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import hsa_driver
import hsa_driver.triton
import printing
import sweep
from peers import Hip, hip_driver_for_triton, model_on, vector_add

IS_BRIEF = "--brief" in sys.argv
ROUNDS = int(os.environ.get("HSA_BENCH_ROUNDS", "1" if IS_BRIEF else "21"))
ONLY = os.environ.get("HSA_BENCH_ONLY")
# As for the workloads in Rust and C: the launches between two waits, and the steps of a turn.
STEP, TURN = 320, 32


@dataclass
class Side:
    """Only `call` is timed. `before` starts a turn, and `after` ends each of its steps."""

    call: Callable[[], object]
    after: Callable[[], object]
    before: Callable[[], object] = lambda: None
    clock: Callable[[], int] = time.perf_counter_ns

    def time(self, count: int, steps: int) -> float:
        """The mean of `count` calls in each of so many steps."""
        call, elapsed = self.call, 0
        self.before()
        for _ in range(steps):
            start = self.clock()
            for _ in range(count):
                call()
            elapsed += self.clock() - start
            self.after()
        return elapsed / (count * steps)


# Ours, and HIP's.
Sides = tuple[Side, Side]


def launch(hip: Hip, code: bytes) -> Sides:
    """Two buffers and two scalars."""
    gpu = hsa_driver.find_gpu(0)
    stream, kernel = gpu.default_stream, gpu.load(code).kernel("saxpy")
    y, x = gpu.zeros(1024, "float32"), gpu.zeros(1024, "float32")
    ours = Side(lambda: stream.launch(kernel, 4, 256, (y, x, 2.0, 1024)), stream.wait)
    return ours, Side(hip.saxpy(code, hip.stream()), hip.wait)


def triton_launch(hip: Hip, code: bytes) -> Sides:
    import triton

    def side(driver: object, buffer: object, wait: Callable[[], object]) -> Side:
        kernel = vector_add()
        return Side(
            lambda: kernel[(4,)](buffer, buffer, buffer, 1000, block=256),
            wait,
            lambda: triton.runtime.driver.set_active(driver),
        )

    gpu = hsa_driver.find_gpu(0)
    ours = side(hsa_driver.triton.Driver(gpu), gpu.zeros(1024, "float32"), gpu.wait)
    return ours, side(hip_driver_for_triton(), hip.tensor(4096), hip.wait)


def token(hip: Hip, code: bytes) -> Sides:
    """A step of distilgpt2 under tinygrad's JIT, and the read of its token."""
    return Side(model_on("HSA"), lambda: None), Side(model_on("HIP"), lambda: None)


def contests(hip: Hip, code: bytes) -> Iterator[tuple[str, Callable[[], Sides], int, int]]:
    """Each figure's name, what makes its sides, and the calls of a step and the steps of a turn."""
    for make, count, steps in [(launch, STEP, TURN), (triton_launch, STEP, 2), (token, 5, 1)]:
        yield f"python_{make.__name__}", partial(make, hip, code), count, steps
    wait = hsa_driver.find_gpu(0).default_stream.wait

    def sides(ours: sweep.Call, theirs: sweep.Call) -> Sides:
        return Side(ours, wait), Side(theirs, hip.wait)

    for name, count, ours, theirs in sweep.calls(hip, code, IS_BRIEF):
        yield f"python_{name}", partial(sides, ours, theirs), count, 1


def printf_contests(hip: Hip) -> Iterator[tuple[str, Callable[[], Sides], int, int]]:
    side = partial(Side, after=lambda: None, clock=printing.host_cpu_ns)

    def sides(ours: sweep.Call, theirs: sweep.Call) -> Sides:
        return side(ours), side(theirs)

    for name, count, ours, theirs in printing.calls(hip, IS_BRIEF):
        yield f"python_{name}", partial(sides, ours, theirs), count, 1


def main() -> None:
    hip = Hip(sys.argv[2])
    code = Path(sys.argv[1], f"{hsa_driver.find_gpu(0).processor}.hsaco").read_bytes()
    figures: dict[str, float] = {}
    ratios: dict[str, float] = {}
    skipped = []
    results = os.fdopen(os.dup(1), "w")
    chosen = printf_contests(hip) if "--printf" in sys.argv else contests(hip, code)
    for name, make, count, steps in chosen:
        if ONLY is not None and name not in ONLY.split(","):
            continue
        try:
            sides = make()
            rounds = [[side.time(count, steps) for side in sides] for _ in range(ROUNDS + 1)][1:]
        except Exception as error:  # noqa: BLE001 - A peer may fail in any way.
            skipped.append(f"{name}: {error!r}")
            print(f"SKIPPED {skipped[-1]}", file=sys.stderr)
            continue
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median(own / other for own, other in rounds)
        figures |= {name: ours, f"{name}_hip": theirs}
        ratios[f"{name}_vs_hip"] = ratio
        share = f"1/{1 / ratio:.1f}" if ratio < 0.5 else f"{ratio:.2f}"
        print(f"{name:30}{ours:12.0f} ns   HIP {theirs:12.0f} ns   {share}", file=sys.stderr)
    report = {"figures": figures, "ratios": ratios, "skipped": skipped}
    print(json.dumps(report), file=results, flush=True)


if __name__ == "__main__":
    main()
