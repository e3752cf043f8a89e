"""tinygrad, on the device that $DEV names, against NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import reference
from cases import expect_close, main
from tinygrad import Tensor, TinyJit, dtypes  # type: ignore


def copy() -> None:
    """Large enough to be cut into several packets."""
    x = np.arange(3_000_001, dtype=np.int32)
    expect_close(Tensor(x).realize().numpy(), x, 0)


def functions() -> None:
    [x] = reference.random("float32", (1001,), scale=6)
    t, wide = Tensor(x), x.astype(np.float64)
    actual = t.sin() + (t.abs() + 1).log() * t.tanh() + (t * t + 1).rsqrt() + (t / 4).exp()
    expected = (
        np.sin(wide) + np.log(np.abs(wide) + 1) * np.tanh(wide) + (wide**2 + 1) ** -0.5 + np.exp(wide / 4)
    )
    expect_close(actual.numpy(), expected, 1e-5)


def integers(dtype: str) -> None:
    a, b = (np.abs(x) + 1 for x in reference.random(dtype, (777,), (777,), scale=np.iinfo(dtype).max / 2))
    b = (b >> (np.iinfo(dtype).bits // 2)) + 1
    x, y = Tensor(a), Tensor(b)
    assert np.array_equal(((x // y) ^ (x % y) * 3 + (x >> 2)).numpy(), (a // b) ^ (a % b) * 3 + (a >> 2)), (
        "differs"
    )


def matmul(dtype: str, rows: int, columns: int, depth: int) -> None:
    a, b = reference.random(dtype, (rows, depth), (depth, columns))
    expected, tolerance = reference.product(a, b)
    # Without a matrix instruction, tinygrad rounds each product to the type of the inputs.
    slack = reference.ROUNDING[dtype] / 1e-6 if dtype == "float16" else 1
    expect_close(Tensor(a).matmul(Tensor(b), dtype=dtypes.float32).numpy(), expected, tolerance * slack)


def convolution() -> None:
    images, filters = reference.random("float32", (2, 17, 17, 8), (3, 3, 8, 16))
    actual = Tensor(images).permute(0, 3, 1, 2).conv2d(Tensor(filters).permute(3, 2, 0, 1), stride=2)
    expect_close(actual.permute(0, 2, 3, 1).numpy(), *reference.convolution(images, filters, 2))


def attention() -> None:
    q, k, v = reference.random("float32", *[(1, 2, 48, 32)] * 3, scale=2)
    actual = Tensor(q).scaled_dot_product_attention(Tensor(k), Tensor(v), is_causal=True)
    expect_close(actual.numpy(), *reference.attention(q, k, v, True))


def reductions() -> None:
    [x] = reference.random("int32", (5003,), scale=1000)
    t = Tensor(x)
    expect_close(t.cumsum().numpy(), x.cumsum(), 0)
    assert t.argmax().item() == x.argmax(), "argmax differs"


def gradient() -> None:
    x, w = reference.random("float32", (32, 20), (20, 10))
    labels, weights = np.arange(32, dtype=np.int32) % 10, Tensor(w)
    [actual] = (Tensor(x) @ weights).sparse_categorical_crossentropy(Tensor(labels)).gradient(weights)
    expect_close(actual.numpy(), x.T @ (reference.softmax(x @ w) - np.eye(10)[labels]) / 32, 1e-6)


def replay() -> None:
    """From the third call on, tinygrad replays the recorded launches with other buffers."""
    step = TinyJit(lambda t: ((t + 1).contiguous() * 3).contiguous().sum(1).realize())
    for x in reference.random("int32", *[(64, 100)] * 5, scale=1000):
        expect_close(step(Tensor(x).realize()).numpy(), ((x + 1) * 3).sum(1), 0)


CASES: dict[str, Callable[[], None]] = {
    "copy": copy,
    "functions": functions,
    "integers/int16": partial(integers, "int16"),
    "integers/int64": partial(integers, "int64"),
    "matmul/float16": partial(matmul, "float16", 128, 64, 128),
    "matmul/float32": partial(matmul, "float32", 45, 67, 89),
    "convolution": convolution,
    "attention": attention,
    "reductions": reductions,
    "gradient": gradient,
    "replay": replay,
}

if __name__ == "__main__":
    main(CASES)
