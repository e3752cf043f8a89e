"""Judges matrix instructions and FP8 conversions: Triton's code for $GPU_TARGET against NumPy and ml_dtypes."""

import itertools
import os
from collections.abc import Callable
from functools import partial

import ml_dtypes  # type: ignore
import numpy as np
import triton.language as tl  # type: ignore
import triton_matrix_kernels as kernels
from cases import Array, expect_close, main
from triton_launch import Kernel

TARGET = os.environ["GPU_TARGET"]
IS_CDNA = TARGET.startswith("gfx9")
OCP, FNUZ = ["float8_e4m3fn", "float8_e5m2"], ["float8_e4m3fnuz", "float8_e5m2fnuz"]
FP8 = {"gfx942": FNUZ, "gfx950": OCP, "gfx1201": OCP, "gfx1250": OCP}.get(TARGET, [])
WIDE = ["float32"] * (IS_CDNA or TARGET == "gfx1250") + ["float64"] * (IS_CDNA and TARGET != "gfx908")
MX = {"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2", "e2m1": "float4_e2m1fn", "bf16": "bfloat16"}


def random(dtype: str, shape: tuple[int, int], seed: int) -> Array:
    values = np.random.default_rng(seed).uniform(-1, 1, shape)
    return (values * (127 if dtype == "int8" else 6)).astype(dtype)


def check_product(kernel: Kernel, a: Array, b: Array, precision: float) -> None:
    assert kernel.uses("v_mfma") or kernel.uses("v_wmma"), "Triton used no matrix instruction"
    a, b = a.astype(np.float64), b.astype(np.float64)
    expect_close(kernel.run()[0], a @ b, precision * (np.abs(a) @ np.abs(b)))


def dot(types: tuple[str, str], size: int, b_by_columns: bool, precision: str = "ieee") -> None:
    """`size` is the side of the instruction's result."""
    tile = (4, 64, 64) if size == 4 else (64, 64, 32 if types[0] == "float64" else 128)
    shape = (tile[0], tile[1], 2 * tile[2])
    a, b = random(types[0], (shape[0], shape[2]), 1), random(types[1], (shape[2], shape[1]), 2)
    result, error = {"int8": ("int32", 0), "float64": ("float64", 1e-15)}.get(types[0], ("float32", 1e-6))
    arrays = [a, b.T if b_by_columns else b, np.zeros(shape[:2], result)]
    constants = {"SHAPE": shape, "TILE": tile, "B_BY_COLUMNS": b_by_columns, "PRECISION": precision}
    constants["SUM"] = getattr(tl, result)
    side = size if IS_CDNA and size > 4 else 0
    kernel = Kernel(kernels.matmul, TARGET, arrays, constants, matrix_instr_nonkdim=side, num_stages=1)
    check_product(kernel, a, b, 2e-3 if precision == "tf32" else error)


def stored(values: Array, axis: int) -> Array:
    """Packs 4-bit elements along an axis."""
    if values.dtype != ml_dtypes.float4_e2m1fn:
        return values
    codes = np.moveaxis(values.view(np.uint8), axis, 0)
    return np.moveaxis(codes[0::2] | codes[1::2] << 4, 0, axis)


def scaled_dot(formats: tuple[str, str], size: int, packed_by_depth: bool = True) -> None:
    a, b = random(MX[formats[0]], (64, 256), 1), random(MX[formats[1]], (256, 64), 2)
    scales = np.random.default_rng(3).integers(123, 132, (2, 64, 8), np.uint8)
    factors = np.repeat(2.0 ** (scales - 127.0), 32, axis=2)
    left, right = stored(a, 1), stored(b, 0 if packed_by_depth else 1)
    arrays = [left, scales[0], right, scales[1], np.zeros((64, 64), np.float32)]
    constants = {
        "A_SHAPE": left.shape,
        "B_SHAPE": right.shape,
        "FORMATS": formats,
        "B_PACKED_BY_DEPTH": packed_by_depth,
    }
    kernel = Kernel(kernels.scaled_matmul, TARGET, arrays, constants, matrix_instr_nonkdim=size * IS_CDNA)
    a_factors = 1 if formats[0] == "bf16" else factors[0]
    check_product(kernel, a.astype(np.float64) * a_factors, b.astype(np.float64) * factors[1].T, 1e-6)


def cast(source: str, result: str) -> None:
    """Every finite code of 16 bits or fewer, within the result's range."""
    codes = np.arange(1 << 16, dtype=np.uint16)
    with np.errstate(invalid="ignore"):
        values = codes.view("bfloat16").astype(source) if source == "float32" else codes.view(source)
        values = np.resize(
            values[np.abs(values.astype(np.float64)) <= float(ml_dtypes.finfo(result).max)], 1 << 17
        )
    actual, _ = Kernel(kernels.cast, TARGET, [values, np.zeros(values.shape, result)], {}).run((64,))
    expect_close(actual, values.astype(np.float32).astype(result).astype(np.float64), 0)


def cases() -> dict[str, Callable[[], None]]:
    found: dict[str, Callable[[], None]] = {}
    sizes = [16, 32] if IS_CDNA else [16]
    pairs = [(name, name) for name in ["float16", "bfloat16", "int8", *WIDE]] + list(
        itertools.product(FP8, FP8)
    )
    for types, size, by_columns in itertools.product(pairs, sizes, [False, True]):
        if types[0] != "float64" or size == 16:
            order = "columns" if by_columns else "rows"
            found[f"dot/{'-'.join(types)}/{size}/{order}"] = partial(dot, types, size, by_columns)
    for name in ["float16", "float32"] if TARGET in ["gfx942", "gfx950"] else []:
        found[f"dot/{name}/4"] = partial(dot, (name, name), 4, True)
    for size in sizes if TARGET == "gfx942" else []:
        found[f"dot/xf32/{size}"] = partial(dot, ("float32", "float32"), size, True, "tf32")
    for size in sizes if TARGET in ["gfx950", "gfx1250"] else []:
        for formats in itertools.product(MX, list(MX)[:3]):
            found[f"scaled/{'-'.join(formats)}/{size}"] = partial(scaled_dot, formats, size)
        found[f"scaled/transposed-e2m1/{size}"] = partial(scaled_dot, ("e4m3", "e2m1"), size, False)
    for small, wide in itertools.product(FP8, ["float32", "float16", "bfloat16"]):
        found[f"cast/{wide}-to-{small}"] = partial(cast, wide, small)
        found[f"cast/{small}-to-{wide}"] = partial(cast, small, wide)
    return found


if __name__ == "__main__":
    main(cases())
