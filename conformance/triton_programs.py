"""Triton's compiler and its own launcher, through HIP, against NumPy."""

import ctypes
from collections.abc import Callable
from functools import partial

import hip
import ml_dtypes  # type: ignore # noqa: F401 (gives NumPy bfloat16)
import numpy as np
import reference
import triton  # type: ignore
import triton_program_kernels as kernels
from cases import Array, expect_close, main
from triton.backends.amd import driver  # type: ignore


class Driver(driver.HIPDriver):  # type: ignore[misc]
    """Triton's driver asks PyTorch for the current device and stream. These are always the first."""

    def __init__(self) -> None:
        self.utils = driver.HIPUtils()
        self.launcher_cls = driver.HIPLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda _device: 0


class Tensor:
    """A copy of an array on the GPU, with what Triton needs of a PyTorch tensor."""

    def __init__(self, array: Array) -> None:
        self.array, self.dtype, self.address = array, array.dtype, hip.upload(array)

    def data_ptr(self) -> int | None:
        return self.address.value

    def ptr_range(self) -> int:
        return self.array.nbytes

    def read(self) -> Array:
        copy = np.empty_like(self.array)
        size = ctypes.c_size_t(copy.nbytes)
        hip.call("hipMemcpy", ctypes.c_void_p(copy.ctypes.data), self.address, size, hip.TO_HOST)
        return copy


def matmul(dtype: str, shape: tuple[int, int, int], splits: int = 1) -> None:
    rows, columns, depth = shape
    a, b = reference.random(dtype, (rows, depth), (depth, columns))
    c = Tensor(np.zeros((rows, columns), np.float32))
    grid = (triton.cdiv(rows, 64), triton.cdiv(columns, 64), splits)
    kernels.matmul[grid](Tensor(a), Tensor(b), c, *shape, TILE=64, STEP=32, SPLITS=splits)
    expect_close(c.read(), *reference.product(a, b))


def softmax(dtype: str, columns: int) -> None:
    [x] = reference.random(dtype, (37, columns), scale=8)
    y = Tensor(np.zeros(x.shape, np.float32))
    kernels.softmax[(len(x),)](Tensor(x), y, columns, WIDTH=triton.next_power_of_2(columns))
    expected = reference.softmax(x)
    expect_close(y.read(), expected, 1e-5 * expected)


def attention(dtype: str, length: int, is_causal: bool) -> None:
    q, k, v = reference.random(dtype, *[(2, length, 64)] * 3, scale=2)
    result = Tensor(np.zeros(q.shape, np.float32))
    launch = kernels.attention[(triton.cdiv(length, 64), len(q))]
    launch(
        Tensor(q),
        Tensor(k),
        Tensor(v),
        result,
        length,
        1 / 8,
        WIDTH=64,
        TILE=64,
        STEP=32,
        IS_CAUSAL=is_causal,
    )
    expect_close(result.read(), *reference.attention(q, k, v, is_causal))


CASES: dict[str, Callable[[], None]] = {
    "matmul/float16": partial(matmul, "float16", (128, 192, 256)),
    "matmul/bfloat16": partial(matmul, "bfloat16", (128, 128, 160)),
    "matmul/float32": partial(matmul, "float32", (64, 128, 96)),
    "matmul/ragged": partial(matmul, "float16", (100, 77, 131)),
    "matmul/split-depth": partial(matmul, "float16", (64, 80, 512), 4),
    "softmax/float32": partial(softmax, "float32", 1024),
    "softmax/ragged": partial(softmax, "float32", 781),
    "softmax/float16": partial(softmax, "float16", 48),
    "attention/float16": partial(attention, "float16", 128, False),
    "attention/causal-ragged": partial(attention, "float16", 150, True),
    "attention/causal-bfloat16": partial(attention, "bfloat16", 128, True),
}

if __name__ == "__main__":
    triton.runtime.driver.set_active(Driver())
    main(CASES)
