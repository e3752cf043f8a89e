"""Runs AITER's hand-written kernels for $GPU_TARGET, from its installed wheel, against NumPy."""

import csv
import os
import sysconfig
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import hip
import ml_dtypes  # type: ignore
import numpy as np
from cases import Array, expect_close, main

KERNELS = Path(sysconfig.get_path("purelib"), "aiter_meta/hsa", os.environ["GPU_TARGET"])
BF16 = ml_dtypes.bfloat16
# Twice what rounding to bf16 can lose, since some kernels truncate.
BF16_ERROR = 2.0**-7


def launch(
    path: Path, name: str, grid: tuple[int, int, int], arguments: Sequence[Array | int | float]
) -> None:
    """Each of these kernels takes 256 work-items, and an argument every 16 bytes."""
    hip.launch(path.read_bytes(), name, grid, 256, arguments, alignment=16)


def random(dtype: object, shape: tuple[int, ...], seed: int, size: float = 1) -> Array:
    values: Array = np.random.default_rng(seed).uniform(-size, size, shape).astype(np.dtype(dtype))  # type: ignore
    return values


def wide(array: Array) -> Array:
    return array.astype(np.float64)


def in_tiles(weights: Array, rows: int) -> Array:
    """The order in which kernels load bytes of weights: 16 from each of `rows` rows in turn."""
    return weights.reshape(weights.shape[0] // rows, rows, -1, 16).transpose(0, 2, 1, 3)


def scales_in_tiles(scales: Array) -> Array:
    """A lane loads a dword: the scales of two rows, 16 apart, at two depths, 4 apart."""
    padded = np.pad(scales, [(0, -len(scales) % 256), (0, 0)])
    return padded.reshape(len(padded) // 32, 2, 16, -1, 2, 4).transpose(0, 3, 5, 2, 4, 1)


def gemm_arguments(
    result: Array, a: Array, b: Array, depth: int, strides: tuple[int, int]
) -> list[Array | int | float]:
    """`strides` are those of the result and of both factors."""
    pairs = [number for stride in (strides[0], strides[0], strides[1], strides[1]) for number in (stride, 0)]
    return [result, 0, a, b, 1.0, 0.0, *pairs, *result.shape, depth]


def f4gemm(path: Path, row: dict[str, str]) -> None:
    """Two workgroups high, the second of them partly empty, and two wide."""
    rows, columns, depth = 2 * int(row["tile_m"]) - 7, 2 * int(row["tile_n"]), 1024
    a, b = (
        random(ml_dtypes.float4_e2m1fn, (lines, depth), seed, 6) for seed, lines in enumerate([rows, columns])
    )
    scales = [
        np.random.default_rng(len(x)).integers(124, 131, (len(x), depth // 32), np.uint8) for x in (a, b)
    ]
    left, right = (x.view(np.uint8)[:, 0::2] | x.view(np.uint8)[:, 1::2] << 4 for x in (a, b))
    result = np.zeros((rows + -rows % 32, columns), BF16)[:rows]
    arguments = gemm_arguments(
        result, left, in_tiles(right, 16) if row["bpreshuffle"] == "1" else right, depth, (columns, depth)
    )
    arguments += [*map(scales_in_tiles, scales), depth // 32, 0, depth // 32, 0, 0]
    launch(path, row["knl_name"], (2, 2, 1), arguments)
    a, b = (
        wide(x) * np.repeat(2.0 ** (scale - 127.0), 32, axis=1)
        for x, scale in zip((a, b), scales, strict=True)
    )
    expect_close(result, a @ b.T, BF16_ERROR * np.abs(a @ b.T) + 0.01)


def bf16gemm(path: Path, row: dict[str, str], splits: int) -> None:
    rows, columns, depth = 2 * int(row["tileM"]) - 7, 2 * int(row["tileN"]), 1024
    a, b, result = (
        random(BF16, (rows, depth), 1),
        random(BF16, (columns, depth), 2),
        np.zeros((rows, columns), "f"),
    )
    launch(
        path,
        row["knl_name"],
        (2, 2, splits),
        [*gemm_arguments(result, a, b, depth, (4 * columns, 2 * depth)), splits],
    )
    expect_close(result, wide(a) @ wide(b).T, 1e-4)


def i8gemm(path: Path, row: dict[str, str]) -> None:
    rows, columns, depth = 2 * int(row["tile_m"]) - 7, 2 * int(row["tile_n"]), 1024
    a, b = random(np.int8, (rows, depth), 1, 127), random(np.int8, (columns, depth), 2, 127)
    a_scales, b_scales, bias = (random("f", shape, 3, 0.01) for shape in [(rows, 1), (columns,), (columns,)])
    result = np.zeros((rows, columns), BF16)
    arrays = [result, a, in_tiles(b, 32), a_scales, b_scales, bias]
    launch(path, row["knl_name"], (2, 2, 1), [*arrays, rows, columns, depth, depth, depth, 2 * columns, 1])
    expected = wide(a) @ wide(b).T * a_scales * b_scales + bias
    expect_close(result, expected, BF16_ERROR * np.abs(expected) + 1e-5)


def fp8gemm(path: Path, tile: int) -> None:
    """A has a scale for every 128 elements of a row, and B for every 128 by 128."""
    rows, columns, depth = 2 * tile, 512, 1024
    a, b = (
        random(ml_dtypes.float8_e4m3fn, (lines, depth), seed, 4) for seed, lines in enumerate([rows, columns])
    )
    a_scales, b_scales = random("f", (rows, depth // 128), 3), random("f", (columns // 128, depth // 128), 4)
    result = np.zeros((rows, columns), BF16)
    pointers: list[Array | int] = [result, a, in_tiles(b, 16), 0, a_scales.T, b_scales, 0, 0, 0]
    launch(
        path, path.stem, (2, 2, 1), [*pointers, depth, columns, rows, 1, depth, depth, 2 * columns, *[0] * 7]
    )
    expected = (wide(a) * a_scales.repeat(128, 1)) @ (wide(b) * b_scales.repeat(128, 0).repeat(128, 1)).T
    expect_close(result, expected, BF16_ERROR * np.abs(expected) + 1e-3)


def layer_norm(path: Path) -> None:
    values, residual = random(BF16, (4, 8192), 1), random(BF16, (4, 8192), 2)
    weights, bias = random(BF16, (8192,), 3), random(BF16, (8192,), 4)
    result, total = np.zeros_like(values), np.zeros_like(values)
    launch(
        path,
        "layer_norm_kernel_func",
        (2, 1, 1),
        [result, values, weights, bias, 1e-5, 4, 8192, total, residual, 0, 0],
    )
    exact = wide(values) + wide(residual)
    expect_close(total, exact, BF16_ERROR * np.abs(exact))
    normal = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    expect_close(result, normal * wide(weights) + wide(bias), 4 * BF16_ERROR)


def top_k_softmax(path: Path) -> None:
    tile, experts, count = map(int, path.stem.split("_")[1].split("x"))
    logits = random("f", (3 * tile, experts), 1, 4)
    chosen, weights = np.zeros((3 * tile, count), np.int32), np.zeros((3 * tile, count), "f")
    name = f"_ZN5aiter{len(path.stem)}{path.stem}E"
    launch(path, name, (3, 1, 1), [chosen, weights, logits, len(logits), experts, count, 0, 4 * count])
    shares = np.exp(wide(logits)) / np.exp(wide(logits)).sum(1, keepdims=True)
    expect_close(chosen, np.argsort(-shares)[:, :count], 0)
    expect_close(weights, np.take_along_axis(shares, chosen, 1), 1e-6)


def listed(folder: str) -> list[tuple[Path, dict[str, str]]]:
    """The kernels in a folder's index."""
    rows = [
        row
        for index in KERNELS.glob(f"{folder}/*.csv")
        for row in csv.DictReader(index.read_text().splitlines())
    ]
    paths = [(KERNELS / folder / (row.get("co_name") or row["knl_file"]), row) for row in rows]
    return [(path, row) for path, row in paths if path.exists()]


def cases() -> dict[str, Callable[[], None]]:
    found: dict[str, Callable[[], None]] = {}
    found |= {f"f4gemm/{path.stem}": partial(f4gemm, path, row) for path, row in listed("f4gemm")}
    found |= {f"i8gemm/{path.stem}": partial(i8gemm, path, row) for path, row in listed("i8gemm")}
    for splits in [1, 2]:
        found |= {
            f"bf16gemm/{path.stem}/{splits}": partial(bf16gemm, path, row, splits)
            for path, row in listed("bf16gemm")
        }
    # AITER itself launches only these two of the family.
    for tile in [32, 128]:
        found |= {
            f"fp8gemm/{path.stem}": partial(fp8gemm, path, tile)
            for path in KERNELS.glob(f"f8_block_scale_mi350_x{tile}.co")
        }
    found |= {path.stem: partial(layer_norm, path) for path in KERNELS.glob("layer_norm.co")}
    found |= {
        f"topksoftmax/{path.stem}": partial(top_k_softmax, path)
        for path in sorted(KERNELS.glob("topksoftmax/*.co"))
    }
    return found


if __name__ == "__main__":
    main(cases())
