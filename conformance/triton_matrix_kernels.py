"""Matrix products and casts in Triton, whose compiler decides where in the registers each element goes."""

import triton  # type: ignore
import triton.language as tl  # type: ignore


@triton.jit  # type: ignore[untyped-decorator]
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    SHAPE: tl.constexpr,
    TILE: tl.constexpr,
    B_BY_COLUMNS: tl.constexpr,
    PRECISION: tl.constexpr,
    SUM: tl.constexpr,
) -> None:
    """SHAPE and TILE are rows, columns and depth."""
    rows = tl.program_id(0) * TILE[0] + tl.arange(0, TILE[0])[:, None]
    columns = tl.program_id(1) * TILE[1] + tl.arange(0, TILE[1])[None, :]
    depths = tl.arange(0, TILE[2])
    b_step: tl.constexpr = 1 if B_BY_COLUMNS else SHAPE[1]
    a += rows * SHAPE[2] + depths[None, :]
    b += depths[:, None] * b_step + columns * (SHAPE[2] if B_BY_COLUMNS else 1)
    total = tl.zeros((TILE[0], TILE[1]), SUM)
    for _ in range(SHAPE[2] // TILE[2]):
        total = tl.dot(tl.load(a), tl.load(b), total, input_precision=PRECISION, out_dtype=SUM)
        a += TILE[2]
        b += TILE[2] * b_step
    tl.store(c + rows * SHAPE[1] + columns, total.to(c.dtype.element_ty))


@triton.jit  # type: ignore[untyped-decorator]
def whole(ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit  # type: ignore[untyped-decorator]
def scaled_matmul(
    a: tl.tensor,
    a_scales: tl.tensor,
    b: tl.tensor,
    b_scales: tl.tensor,
    c: tl.tensor,
    A_SHAPE: tl.constexpr,
    B_SHAPE: tl.constexpr,
    FORMATS: tl.constexpr,
    B_PACKED_BY_DEPTH: tl.constexpr,
) -> None:
    """A product of 64 by 256 and 256 by 64 elements. The shapes count bytes where two elements share one."""
    left, right = tl.load(a + whole(A_SHAPE[0], A_SHAPE[1])), tl.load(b + whole(B_SHAPE[0], B_SHAPE[1]))
    left_scales = None if FORMATS[0] == "bf16" else tl.load(a_scales + whole(64, 8))
    right_scales = tl.load(b_scales + whole(64, 8))
    total = tl.dot_scaled(
        left, left_scales, FORMATS[0], right, right_scales, FORMATS[1], rhs_k_pack=B_PACKED_BY_DEPTH
    )
    tl.store(c + whole(64, 64), total)


@triton.jit  # type: ignore[untyped-decorator]
def cast(source: tl.tensor, result: tl.tensor) -> None:
    places = tl.program_id(0) * 2048 + tl.arange(0, 2048)
    tl.store(result + places, tl.load(source + places).to(result.dtype.element_ty))
