"""Everyday kernels in Triton. Their sizes are known only at run time, so the edges are masked."""

import triton  # type: ignore
import triton.language as tl  # type: ignore


@triton.jit  # type: ignore[untyped-decorator]
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    rows: int,
    columns: int,
    depth: int,
    TILE: tl.constexpr,
    STEP: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    """SPLITS programs share each tile of the result, and add to it with atomics."""
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(tl.program_id(2) * STEP, depth, STEP * SPLITS):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + row * depth + inner[None, :], (row < rows) & (inner[None, :] < depth), 0.0)
        right = tl.load(
            b + inner[:, None] * columns + column, (inner[:, None] < depth) & (column < columns), 0.0
        )
        total = tl.dot(left, right, total, input_precision="ieee")
    if SPLITS == 1:
        tl.store(c + row * columns + column, total, (row < rows) & (column < columns))
    else:
        tl.atomic_add(c + row * columns + column, total, (row < rows) & (column < columns))


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x: tl.tensor, y: tl.tensor, columns: int, WIDTH: tl.constexpr) -> None:
    column = tl.arange(0, WIDTH)
    places = tl.program_id(0) * columns + column
    values = tl.load(x + places, column < columns, -float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values))
    tl.store(y + places, weights / tl.sum(weights), column < columns)


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    result: tl.tensor,
    length: int,
    scale: float,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    STEP: tl.constexpr,
    IS_CAUSAL: tl.constexpr,
) -> None:
    """Takes STEP keys at a time, and rescales the sums whenever a row's greatest score grows."""
    features = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    queries = tl.load(q + row * WIDTH + features, row < length, 0.0)
    greatest = tl.full((TILE,), -float("inf"), tl.float32)
    weight_sum, total = tl.zeros((TILE,), tl.float32), tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, STEP):
        key = start + tl.arange(0, STEP)
        places, exists = key[:, None] * WIDTH + features, key[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + places, exists, 0.0))) * scale
        is_seen = key[None, :] <= row if IS_CAUSAL else key[None, :] < length
        scores = tl.where(is_seen, scores, -float("inf"))
        new_greatest = tl.maximum(greatest, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_greatest[:, None]), tl.exp(greatest - new_greatest)
        total = tl.dot(weights.to(queries.dtype), tl.load(v + places, exists, 0.0), total * shrink[:, None])
        greatest, weight_sum = new_greatest, weight_sum * shrink + tl.sum(weights, 1)
    tl.store(result + row * WIDTH + features, total / weight_sum[:, None], row < length)
