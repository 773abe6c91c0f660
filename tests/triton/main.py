"""Compiles the cases before `cargo xtask prove triton` launches them, and checks them after.

Usage: main.py compile|check PROCESSOR FOLDER [PATTERN...]
"""

import json
import sys
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from cases import TYPES, Case, all_for, wide


def compile_case(case: Case, processor: str, folder: Path) -> None:
    """Writes the code object, a file for each buffer, and how to launch them."""
    result = np.zeros(case.expected.shape, TYPES[case.result_type])
    names = {np.dtype(dtype): name for name, dtype in TYPES.items()}
    signature = dict.fromkeys(case.kernel.arg_names, "constexpr")
    # What Triton's own launcher would tell the compiler of each value.
    hints: dict[tuple[int], list[list[object]]] = {}
    arguments: list[dict[str, object]] = []
    folder.mkdir(parents=True)
    for index, value in enumerate([result, *case.arguments]):
        name = case.kernel.arg_names[index]
        if isinstance(value, int):
            signature[name] = "i32"
            hints[index,] = [["tt.divisibility", 16]] if value % 16 == 0 else []
            arguments.append({"integer": value})
        else:
            signature[name] = "*" + names[value.dtype]
            hints[index,] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
            (folder / name).write_bytes(value.tobytes())
            arguments.append({"buffer": name})

    lanes = 64 if processor.startswith("gfx9") else 32
    source = ASTSource(case.kernel, signature, case.constants, hints)
    kernel = triton.compile(source, GPUTarget("hip", processor, lanes), case.options)
    (folder / "kernel.hsaco").write_bytes(kernel.asm["hsaco"])
    launch = {
        "kernel": kernel.metadata.name,
        "groups": case.groups,
        "workgroup": kernel.metadata.num_warps * lanes,
        "group_memory": kernel.metadata.shared,
        "arguments": arguments,
    }
    (folder / "launch.json").write_text(json.dumps(launch))


def problem(case: Case, folder: Path) -> str | None:
    """What is wrong with the result, if anything."""
    if not (folder / "result").exists():
        return "it did not finish"
    got = wide(np.frombuffer((folder / "result").read_bytes(), TYPES[case.result_type]))
    want = case.expected.ravel()
    wrong = np.flatnonzero(~np.isclose(got, want, case.tolerance, case.tolerance))
    if wrong.size == 0:
        return None
    at = wrong[0]
    return f"{wrong.size} of {want.size} differ: element {at} is {got[at]}, not {want[at]}"


def main() -> int:
    step, processor, folder, *patterns = sys.argv[1:]
    cases = [
        case
        for case in all_for(processor)
        if any(fnmatch(case.name, pattern) for pattern in patterns or ["*"])
    ]
    if not cases:
        print(f"no case of {processor} matches {patterns}", file=sys.stderr)
        return 1
    if step == "compile":
        for case in cases:
            compile_case(case, processor, Path(folder, case.name))
        return 0
    problems = {case.name: problem(case, Path(folder, case.name)) for case in cases}
    wrong = {name: text for name, text in problems.items() if text}
    for name, text in wrong.items():
        print(f"FAILED {name}: {text}")
    print(f"{len(cases) - len(wrong)} of {len(cases)} agree with numpy")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
