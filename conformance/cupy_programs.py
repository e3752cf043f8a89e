"""CuPy's own kernels, which it compiles at run time with hipRTC, and hipBLAS, against NumPy."""

from collections.abc import Callable

import cupy  # type: ignore
import numpy as np
import reference
from cases import expect_close, main


def functions() -> None:
    [x] = reference.random("float32", (1001,), scale=6)
    expect_close(cupy.tanh(cupy.asarray(x)).get(), np.tanh(x.astype(np.float64)), 1e-6)


def reduce() -> None:
    [x] = reference.random("int32", (37, 1001), scale=1000)
    expect_close(cupy.asarray(x).sum(1).get(), x.sum(1), 0)


def scan() -> None:
    [x] = reference.random("int64", (5003,), scale=1000)
    expect_close(cupy.asarray(x).cumsum().get(), x.cumsum(), 0)


def matmul() -> None:
    [x] = reference.random("float32", (4, 4), scale=2)
    on_gpu = cupy.asarray(x)
    expect_close((on_gpu @ on_gpu).get(), x.astype(np.float64) @ x, 1e-5)


CASES: dict[str, Callable[[], None]] = {case.__name__: case for case in [functions, reduce, scan, matmul]}

if __name__ == "__main__":
    main(CASES)
