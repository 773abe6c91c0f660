"""A pytest plug-in that gives tinygrad's tests the device "HSA", and sees that HIP stays out."""

from pathlib import Path

import hsa_driver.tinygrad  # noqa: F401
import pytest


def pytest_sessionfinish() -> None:
    if "libamdhip64" in Path("/proc/self/maps").read_text():
        pytest.exit("HIP is in the process", returncode=1)
