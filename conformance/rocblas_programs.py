"""A few of rocBLAS's routines on small inputs, against NumPy. The mutation campaign takes its kernels from them."""

import ctypes
from collections.abc import Callable
from functools import cache, partial

import hip
import numpy as np
import reference
from cases import Array, expect_close, main

LIBRARY = ctypes.CDLL("librocblas.so.5")
PREFIXES = {"float16": "h", "float32": "s", "float64": "d"}
PLAIN, TRANSPOSED, LOWER, NON_UNIT, LEFT = 111, 112, 122, 131, 141


@cache
def handle() -> ctypes.c_void_p:
    created = ctypes.c_void_p()
    if LIBRARY.rocblas_create_handle(ctypes.byref(created)) != 0:
        raise RuntimeError("rocblas_create_handle failed")
    return created


def call(name: str, *arguments: Array | int) -> None:
    """Arrays of no dimension stay on the host. The others are in column-major order, and get their contents back."""
    pointers = {
        id(array): hip.upload(array.T) if array.ndim else ctypes.c_void_p(array.ctypes.data)
        for array in arguments
        if isinstance(array, np.ndarray)
    }
    status = getattr(LIBRARY, f"rocblas_{name}")(handle(), *[pointers.get(id(it), it) for it in arguments])
    if status != 0:
        raise RuntimeError(f"rocblas_{name} gave the status {status}")
    for array in arguments:
        if isinstance(array, np.ndarray) and array.ndim:
            copy, size = np.empty(array.T.shape, array.dtype), ctypes.c_size_t(array.nbytes)
            hip.call("hipMemcpy", ctypes.c_void_p(copy.ctypes.data), pointers[id(array)], size, hip.TO_HOST)
            array[...] = copy.T


def gemm(dtype: str, rows: int, columns: int, depth: int, operation: int) -> None:
    a, b, c = reference.random(dtype, (rows, depth), (depth, columns), (rows, columns))
    expected, one = reference.product(a, b)[0] + c, np.array(1, dtype)
    a = a if operation == PLAIN else a.T
    shape = (rows, columns, depth)
    call(f"{PREFIXES[dtype]}gemm", operation, PLAIN, *shape, one, a, len(a), b, depth, one, c, rows)
    expect_close(c, expected, 0.2 if dtype == "float16" else 1e-4)


def gemv(operation: int) -> None:
    a, x, y = reference.random("float32", (150, 150), (150,), (150,))
    expected, one = (a if operation == PLAIN else a.T) @ x + y, np.array(1, np.float32)
    call("sgemv", operation, *a.shape, one, a, len(a), x, 1, one, y, 1)
    expect_close(y, expected, 1e-4)


def symv() -> None:
    a, x, y = reference.random("float32", (100, 100), (100,), (100,))
    expected, one = (a + a.T) @ x + y, np.array(1, np.float32)
    call("ssymv", LOWER, len(a), one, a + a.T, len(a), x, 1, one, y, 1)
    expect_close(y, expected, 1e-4)


def solve(columns: int) -> None:
    a, b = reference.random("float32", (100, 100), (100, columns))
    a = np.tril(a) + 50 * np.eye(len(a), dtype=np.float32)
    expected = np.linalg.solve(a, b)
    if columns == 1:
        call("strsv", LOWER, PLAIN, NON_UNIT, len(a), a, len(a), b, 1)
    else:
        call("strsm", LEFT, LOWER, PLAIN, NON_UNIT, *b.shape, np.array(1, np.float32), a, len(a), b, len(b))
    expect_close(b, expected, 1e-5)


def reduction(name: str, dtype: str, expected: Callable[[Array], float]) -> None:
    [x], result = reference.random("float32", (5000,)), np.zeros((), dtype)
    second: list[Array | int] = [x.copy(), 1] if name == "sdot" else []
    call(name, len(x), x, 1, *second, result)
    expect_close(result.reshape(1), np.array([expected(x)]), 1e-2)


CASES: dict[str, Callable[[], None]] = {
    "gemm/float32": partial(gemm, "float32", 128, 96, 160, PLAIN),
    "gemm/transposed": partial(gemm, "float32", 100, 77, 131, TRANSPOSED),
    "gemm/float16": partial(gemm, "float16", 128, 128, 128, PLAIN),
    "gemm/float64": partial(gemm, "float64", 96, 64, 100, PLAIN),
    "gemv/plain": partial(gemv, PLAIN),
    "gemv/transposed": partial(gemv, TRANSPOSED),
    "symv": symv,
    "trsv": partial(solve, 1),
    "trsm": partial(solve, 20),
    "dot": partial(reduction, "sdot", "float32", lambda x: float(x @ x)),
    "nrm2": partial(reduction, "snrm2", "float32", lambda x: float(np.linalg.norm(x))),
    "iamax": partial(reduction, "isamax", "int32", lambda x: float(np.abs(x).argmax() + 1)),
}

if __name__ == "__main__":
    main(CASES)
