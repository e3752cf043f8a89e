"""Inputs, and results in double precision. Most come with the error that sums in single precision may have."""

import numpy as np
from cases import Array
from numpy.lib.stride_tricks import sliding_window_view

# Twice the greatest relative error of rounding to each type; for float32, of a chain of operations.
ROUNDING = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 1e-5}


def random(dtype: str, *shapes: tuple[int, ...], scale: float = 1) -> list[Array]:
    """An array of each shape, uniform between -scale and scale."""
    generator = np.random.default_rng(1)
    return [generator.uniform(-scale, scale, shape).astype(dtype) for shape in shapes]


def product(a: Array, b: Array) -> tuple[Array, Array]:
    precision = 0 if a.dtype.kind == "i" else 1e-6
    a, b = a.astype(np.float64), b.astype(np.float64)
    return a @ b, precision * (np.abs(a) @ np.abs(b))


def convolution(images: Array, filters: Array, stride: int) -> tuple[Array, Array]:
    """The axes are image, row, column and channel; those of `filters` are row, column, channel and filter."""
    windows = sliding_window_view(images, filters.shape[:2], (1, 2))[:, ::stride, ::stride]
    patches = np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], -1)
    return product(patches, filters.reshape(-1, filters.shape[-1]))


def softmax(x: Array) -> Array:
    weights = np.exp(x.astype(np.float64) - x.astype(np.float64).max(-1, keepdims=True))
    result: Array = weights / weights.sum(-1, keepdims=True)
    return result


def attention(q: Array, k: Array, v: Array, is_causal: bool) -> tuple[Array, Array]:
    """Kernels round the weights to the type of the inputs."""
    precision = ROUNDING[q.dtype.name]
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    weights = softmax(np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf) if is_causal else scores)
    return weights @ v, precision * (weights @ np.abs(v))
