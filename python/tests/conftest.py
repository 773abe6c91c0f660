import subprocess
import sys
from pathlib import Path

import hsa_driver
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def gpu():
    return hsa_driver.best_gpu()


@pytest.fixture(scope="session")
def code(gpu):
    return ROOT / f"kernels/objects/{gpu.processor}.hsaco"


@pytest.fixture(scope="session")
def kernel(gpu, code):
    return gpu.load(code.read_bytes()).kernel


@pytest.fixture
def stream(gpu):
    return gpu.stream()


@pytest.fixture
def gate(gpu, kernel, stream):
    """Holds the stream until the result is called."""
    flag = gpu.zeros(1, "uint32", memory="coherent")
    view = np.asarray(flag)
    stream.launch(kernel("gated_store"), 1, 1, (gpu.empty(4), flag, 0))
    yield lambda: view.fill(1)
    view.fill(1)


@pytest.fixture
def python():
    """Runs Python in a process of its own."""

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-B", *map(str, arguments)],
            capture_output=True,
            text=True,
            check=False,
            cwd=ROOT / "kernels",
        )

    return run
