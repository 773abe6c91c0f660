"""The kernels of `cargo xtask prove triton`. Each writes its first argument."""

import triton
import triton.language as tl


@triton.jit
def elementwise(out: tl.tensor, x: tl.tensor, y: tl.tensor, n: int) -> None:
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    a = tl.load(x + at, mask=at < n)
    b = tl.load(y + at, mask=at < n)
    wide = a.to(tl.float32)
    curve = tl.sigmoid(wide) + tl.sin(wide) / tl.sqrt(1 + wide * wide)
    tl.store(out + at, tl.maximum(a, b) * b + curve, mask=at < n)


@triton.jit
def cast(out: tl.tensor, x: tl.tensor) -> None:
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


@triton.jit
def softmax(out: tl.tensor, x: tl.tensor, n: int) -> None:
    column = tl.arange(0, 1024)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, mask=column < n, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=column < n)


@triton.jit
def layer_norm(out: tl.tensor, x: tl.tensor, gain: tl.tensor, n: int) -> None:
    column = tl.arange(0, 1024)
    at, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(x + at, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / n, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred, 0) / n + 1e-5)
    tl.store(out + at, normal * tl.load(gain + column, mask=inside), mask=inside)


@triton.jit
def atomics(out: tl.tensor, x: tl.tensor, largest: tl.constexpr) -> None:
    column = tl.arange(0, 512)
    row = tl.load(x + tl.program_id(0) * 512 + column)
    if largest:
        tl.atomic_max(out + column, row)
    else:
        tl.atomic_add(out + column, row)


@triton.jit
def scan(out: tl.tensor, x: tl.tensor, axis: tl.constexpr) -> None:
    at = tl.arange(0, 32)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(out + at, tl.cumsum(tl.load(x + at), axis))


@triton.jit
def matmul(
    out: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    width: int,
    depth: int,
    tile: tl.constexpr,
    transposed: tl.constexpr,
    precision: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile[0] + tl.arange(0, tile[0])[:, None]
    columns = tl.program_id(1) * tile[1] + tl.arange(0, tile[1])[None, :]
    total = tl.zeros((tile[0], tile[1]), out.dtype.element_ty)
    for start in range(0, depth, tile[2]):
        k = start + tl.arange(0, tile[2])
        if transposed:
            in_b = columns * depth + k[:, None]
        else:
            in_b = k[:, None] * width + columns
        left = tl.load(a + rows * depth + k[None, :], k[None, :] < depth, other=0.0)
        right = tl.load(b + in_b, k[:, None] < depth, other=0.0)
        total = tl.dot(left, right, total, precision, out_dtype=out.dtype.element_ty)
    tl.store(out + rows * width + columns, total)


@triton.jit
def load_tile(x: tl.tensor, rows: tl.constexpr, columns: tl.constexpr) -> tl.tensor:
    down = tl.arange(0, rows)[:, None]
    return tl.load(x + down * columns + tl.arange(0, columns)[None, :])


@triton.jit
def scaled_matmul(
    out: tl.tensor,
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    b_format: tl.constexpr,
    b_rows: tl.constexpr,
) -> None:
    total = tl.dot_scaled(
        load_tile(a, 64, 128),
        load_tile(a_scales, 64, 4),
        "e4m3",
        load_tile(b, b_rows, 64),
        load_tile(b_scales, 64, 4),
        b_format,
    )
    tl.store(out + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :], total)


@triton.jit
def attention(out: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor) -> None:
    """Causal attention with heads of 64, whose softmax is built up block by block."""
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    features = tl.arange(0, 64)[None, :]
    queries = tl.load(q + rows * 64 + features)
    peak = tl.full((64,), -float("inf"), tl.float32)
    mass = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * 64, 32):
        seen = start + tl.arange(0, 32)
        at = seen[:, None] * 64 + features
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) / 8
        scores = tl.where(seen[None, :] <= rows, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        peak, mass = new_peak, mass * decay + tl.sum(weights, 1)
        values = tl.load(v + at)
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
    tl.store(out + rows * 64 + features, total / mass[:, None])
