"""PyOpenCL's own kernels, and a few of ours, on ROCm's OpenCL runtime against NumPy."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl  # type: ignore
import reference
from cases import Array, expect_close, main
from pyopencl import algorithm, array, clmath

SOURCE = """
kernel void matmul(global const float* a, global const float* b, global float* c, int depth) {
  local float left[8][8], right[8][8];
  int x = get_local_id(0), y = get_local_id(1), width = get_global_size(0);
  float total = 0;
  for (int start = 0; start < depth; start += 8) {
    left[y][x] = a[get_global_id(1) * depth + start + x];
    right[y][x] = b[(start + y) * width + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < 8; ++i) total += left[y][i] * right[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[get_global_id(1) * width + get_global_id(0)] = total;
}

kernel void histogram(global const uchar* bytes, global int* counts) { atomic_inc(counts + bytes[get_global_id(0)]); }
"""


@cache
def queue() -> Any:
    [platform] = [platform for platform in cl.get_platforms() if "AMD" in platform.name]
    return cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.GPU)[:1]))


@cache
def program() -> Any:
    return cl.Program(queue().context, SOURCE).build("-cl-std=CL2.0")


def upload(values: Array) -> Any:
    return array.to_device(queue(), values)


def matmul() -> None:
    a, b = reference.random("float32", (40, 96), (96, 72))
    left, right, result = upload(a), upload(b), upload(np.zeros((40, 72), np.float32))
    program().matmul(queue(), (72, 40), (8, 8), left.data, right.data, result.data, np.int32(96))
    expect_close(result.get(), *reference.product(a, b))


def histogram() -> None:
    """OpenCL 2.0 lets the last workgroup be smaller than the others."""
    x = reference.random("int8", (10_007,), scale=128)[0].view(np.uint8)
    values, counts = upload(x), upload(np.zeros(256, np.int32))
    program().histogram(queue(), x.shape, (256,), values.data, counts.data)
    expect_close(counts.get(), np.bincount(x, minlength=256), 0)


def functions() -> None:
    [x] = reference.random("float64", (1001,), scale=20)
    expect_close(clmath.sin(upload(x)).get(), np.sin(x), 1e-15)
    expect_close(clmath.exp(upload(x)).get(), np.exp(x), 1e-15 * np.exp(x))


def reduce() -> None:
    [x] = reference.random("int64", (50_001,), scale=1e9)
    assert array.sum(upload(x)).get() == x.sum(), "the sum differs"


def scan() -> None:
    [x] = reference.random("int32", (50_001,), scale=1000)
    expect_close(array.cumsum(upload(x)).get(), x.cumsum(), 0)


def sort() -> None:
    x = np.abs(reference.random("int32", (5003,), scale=1 << 16)[0])
    radix_sort = algorithm.RadixSort(queue().context, "int *keys", "keys[i]", ["keys"])
    [keys], _event = radix_sort(upload(x), key_bits=16)
    expect_close(keys.get(), np.sort(x), 0)


CASES: dict[str, Callable[[], None]] = {
    case.__name__: case for case in [matmul, histogram, functions, reduce, scan, sort]
}

if __name__ == "__main__":
    main(CASES)
