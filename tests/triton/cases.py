"""The launches of those kernels, each with the result that numpy computes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import kernels

Array = NDArray[Any]

# By Triton's names.
TYPES: dict[str, Any] = {
    "fp64": np.float64,
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "i32": np.int32,
    "i8": np.int8,
    "u8": np.uint8,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}

# Two roundings to each type.
TOLERANCES = {"fp32": 1e-5, "fp16": 2e-3, "bf16": 2e-2}


@dataclass
class Case:
    """One launch. The kernel's first argument starts as zeros, and ends as `expected`."""

    name: str
    kernel: Any
    groups: tuple[int, int]
    result_type: str
    expected: Array
    arguments: list[Array | int]
    # Both absolute and relative.
    tolerance: float = 0
    constants: dict[str, object] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)


def all_for(processor: str) -> Iterator[Case]:
    """The same cases and inputs at each call."""
    rng = np.random.default_rng(0)
    yield from by_rows(rng)
    yield from casts(rng, processor)
    yield from matmuls(rng, processor)
    yield from scaled_matmuls(rng, processor)
    yield from attentions(rng)


def random(rng: np.random.Generator, kind: str, *shape: int) -> Array:
    if kind.startswith("i"):
        return rng.integers(-128, 128, shape).astype(TYPES[kind])
    values = rng.standard_normal(shape)
    # The matrix unit of gfx90a takes a denormal `f16` for zero.
    return np.where(abs(values) < 2**-14, 0, values).astype(TYPES[kind])


def wide(values: Array) -> Array:
    return values.astype(np.float64)


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def fp8_types(processor: str) -> tuple[str, str]:
    return ("fp8e4b8", "fp8e5b16") if processor == "gfx942" else ("fp8e4nv", "fp8e5")


def by_rows(rng: np.random.Generator) -> Iterator[Case]:
    for kind, tolerance in TOLERANCES.items():
        x, y = random(rng, kind, 3000), random(rng, kind, 3000)
        a, b = wide(x), wide(y)
        curve = 1 / (1 + np.exp(-a)) + np.sin(a) / np.sqrt(1 + a * a)
        want = np.maximum(a, b) * b + curve
        name, kernel = f"elementwise-{kind}", kernels.elementwise
        yield Case(name, kernel, (6, 1), kind, want, [x, y, 3000], tolerance)

    x = random(rng, "fp32", 5, 781)
    yield Case("softmax", kernels.softmax, (5, 1), "fp32", softmax(wide(x)), [x, 781], 1e-7)

    x, gain = random(rng, "fp16", 5, 784), random(rng, "fp16", 784)
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    want = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * wide(gain)
    yield Case("layer-norm", kernels.layer_norm, (5, 1), "fp16", want, [x, gain, 784], 2e-3)

    # Small whole numbers add up exactly in any order.
    for kind in ["i32", "fp32", "fp16", "bf16"]:
        x = rng.integers(-9, 10, (8, 512)).astype(TYPES[kind])
        name, want = f"atomic-add-{kind}", wide(x).sum(0)
        yield Case(name, kernels.atomics, (8, 1), kind, want, [x], 0, {"largest": False})
    x = random(rng, "fp32", 8, 512)
    want = wide(x).max(0, initial=0)
    yield Case("atomic-max", kernels.atomics, (8, 1), "fp32", want, [x], 0, {"largest": True})

    for axis, kind in enumerate(["i32", "fp32"]):
        x = random(rng, kind, 32, 64)
        want = wide(x).cumsum(axis)
        yield Case(f"scan-{kind}", kernels.scan, (1, 1), kind, want, [x], 1e-5, {"axis": axis})


def casts(rng: np.random.Generator, processor: str) -> Iterator[Case]:
    pairs = [("fp32", "bf16"), ("fp32", "fp16"), ("fp32", "i8")]
    for small in fp8_types(processor):
        for large in ["fp32", "fp16", "bf16"]:
            pairs += [(large, small), (small, large)]
    for source, result in pairs:
        if source.startswith("fp8"):
            x = np.arange(2048).astype(np.uint8).view(TYPES[source])
            x = np.where(np.isfinite(wide(x)), x, x[0])
        else:
            # From below the denormals of `fp8` up to 112, with many ties.
            steps = rng.integers(-448, 449, 2048)
            x = (steps * 2.0 ** rng.integers(-24, -1, 2048)).astype(TYPES[source])
        want = wide(wide(x).astype(TYPES[result]))
        yield Case(f"cast-{source}-{result}", kernels.cast, (2, 1), result, want, [x])


def matmuls(rng: np.random.Generator, processor: str) -> Iterator[Case]:
    def case(
        kinds: tuple[str, str],
        tile: tuple[int, int, int],
        transposed: bool = False,
        precision: str = "ieee",
    ) -> Case:
        # The last step along the depth is partly masked.
        height, width, depth = 2 * tile[0], 2 * tile[1], 3 * tile[2] + 16
        a, b = random(rng, kinds[0], height, depth), random(rng, kinds[1], depth, width)
        result = {"i8": "i32", "fp64": "fp64"}.get(kinds[0], "fp32")
        tolerance = {"i32": 0, "fp64": 1e-12}.get(result, 1e-4)
        if precision == "tf32":
            tolerance = 5e-2
        words = ["matmul", *dict.fromkeys(kinds), "x".join(map(str, tile))]
        words += ["transposed"] * transposed + ["tf32"] * (precision == "tf32")
        return Case(
            "-".join(words),
            kernels.matmul,
            (2, 2),
            result,
            wide(a) @ wide(b),
            [a, b.T.copy() if transposed else b, width, depth],
            tolerance,
            {"tile": tile, "transposed": transposed, "precision": precision},
        )

    fp8, bf8 = fp8_types(processor)
    for kind in ["fp16", "bf16", "fp32", "i8", fp8]:
        depth = 64 if kind in ["i8", fp8] else 32
        yield case((kind, kind), (64, 64, depth))
        yield case((kind, kind), (16, 32, 2 * depth), transposed=True)
    yield case(("fp16", "fp16"), (128, 128, 64))
    yield case(("fp16", "fp16"), (32, 16, 16))
    yield case(("fp16", "fp16"), (4, 64, 64))
    yield case((fp8, bf8), (32, 32, 32))
    yield case((bf8, fp8), (16, 16, 32))
    yield case((bf8, bf8), (16, 16, 128))
    if processor.startswith("gfx9"):
        yield case(("fp64", "fp64"), (32, 32, 16))
    if processor == "gfx942":
        yield case(("fp32", "fp32"), (32, 32, 16), precision="tf32")
        yield case(("fp32", "fp32"), (16, 16, 16), precision="tf32")


def scaled_matmuls(rng: np.random.Generator, processor: str) -> Iterator[Case]:
    if processor != "gfx950":
        return
    for b_format, size in [("e5m2", 16), ("e5m2", 32), ("e2m1", 16), ("e2m1", 32)]:
        a = random(rng, "fp8e4nv", 64, 128)
        if b_format == "e2m1":
            codes = rng.integers(0, 16, (128, 64), np.uint8)
            b, packed = codes.view(ml_dtypes.float4_e2m1fn), codes[::2] | codes[1::2] << 4
        else:
            b = packed = random(rng, "fp8e5", 128, 64)
        scales = rng.integers(124, 130, (2, 64, 4), np.uint8)
        factors = (2 ** (wide(scales) - 127)).repeat(32, 2)
        yield Case(
            f"scaled-matmul-{b_format}-{size}",
            kernels.scaled_matmul,
            (1, 1),
            "fp32",
            (wide(a) * factors[0]) @ (wide(b) * factors[1].T),
            [a, scales[0], packed, scales[1]],
            1e-4,
            {"b_format": b_format, "b_rows": len(packed)},
            {"matrix_instr_nonkdim": size},
        )


def attentions(rng: np.random.Generator) -> Iterator[Case]:
    for kind in ["fp16", "bf16"]:
        q, k, v = (random(rng, kind, 128, 64) for _ in range(3))
        scores = np.where(np.tri(128, dtype=bool), wide(q) @ wide(k).T / 8, -np.inf)
        want, name = softmax(scores) @ wide(v), f"attention-{kind}"
        yield Case(name, kernels.attention, (2, 1), kind, want, [q, k, v], TOLERANCES[kind])
