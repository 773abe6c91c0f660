"""Runs the cases on the machine's GPU, for `cargo xtask prove triton`.

Usage: main.py [PATTERN...]
"""

import sys
from fnmatch import fnmatch
from pathlib import Path

import hsa_driver
import hsa_driver.triton
import numpy as np
from cases import TYPES, Case, all_for, wide


def problem(case: Case, gpu: hsa_driver.Gpu) -> str | None:
    """What is wrong with the result, if anything."""
    result = gpu.zeros(case.expected.shape, TYPES[case.result_type])
    arguments = [value if isinstance(value, int) else gpu.upload(value) for value in case.arguments]
    case.kernel[case.groups](result, *arguments, **case.constants, **case.options)
    got, want = wide(result.numpy()).ravel(), case.expected.ravel()
    wrong = np.flatnonzero(~np.isclose(got, want, case.tolerance, case.tolerance))
    if wrong.size == 0:
        return None
    at = wrong[0]
    return f"{wrong.size} of {want.size} differ: element {at} is {got[at]}, not {want[at]}"


def main() -> int:
    gpu, patterns = hsa_driver.best_gpu(), sys.argv[1:] or ["*"]
    hsa_driver.triton.activate(gpu)
    cases = [
        case
        for case in all_for(gpu.processor)
        if any(fnmatch(case.name, pattern) for pattern in patterns)
    ]
    if not cases:
        sys.exit(f"no case of {gpu.processor} matches {patterns}")
    wrong = {case.name: text for case in cases if (text := problem(case, gpu))}
    for name, text in wrong.items():
        print(f"FAILED {name}: {text}")
    print(f"{len(cases) - len(wrong)} of {len(cases)} agree with numpy")
    if "libamdhip64" in Path("/proc/self/maps").read_text():
        sys.exit("HIP is in the process")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
