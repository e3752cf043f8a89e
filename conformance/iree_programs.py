"""IREE's code for $GPU_TARGET, through its `hip` driver, against NumPy."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import reference
from cases import Array, expect_close, main
from iree import compiler, runtime  # type: ignore

TYPES = {"float32": "f32", "float16": "f16", "int32": "i32", "int8": "i8"}


@cache
def device() -> Any:
    return runtime.Config("hip")


def tensor(array: Array) -> str:
    return f"tensor<{'x'.join(map(str, array.shape))}x{TYPES[array.dtype.name]}>"


def run(operation: str, inputs: list[Array], like: Array, scalar: str = "", region: str = "") -> Array:
    """Compiles and runs one operation on `inputs` and an optional f32 `scalar`. One with a `region` overwrites its result; the others add to it."""
    names, types = [f"%input{index}" for index in range(len(inputs))], [tensor(array) for array in inputs]
    parameters = ", ".join(f"{name}: {kind}" for name, kind in zip(names, types, strict=True))
    if scalar:
        names, types = [*names, "%scalar"], [*types, "f32"]
    result, element = tensor(like), TYPES[like.dtype.name]
    source = f"""
        func.func @main({parameters}) -> {result} {{
          %scalar = arith.constant {scalar or "0.0"} : f32
          %zero = arith.constant {like.dtype.type(0)} : {element}
          %empty = tensor.empty() : {result}
          %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {result}) -> {result}
          %result = {operation} ins({", ".join(names)} : {", ".join(types)})
              outs({"%empty" if region else "%zeros"} : {result}) {region} -> {result}
          return %result : {result}
        }}"""
    flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={os.environ['GPU_TARGET']}"]
    image = compiler.compile_str(source, extra_args=flags)
    module = runtime.load_vm_module(runtime.VmModule.copy_buffer(device().vm_instance, image), device())
    return np.array(module.main(*inputs).to_host())


def matmul(dtype: str, rows: int, columns: int, depth: int) -> None:
    a, b = reference.random(dtype, (rows, depth), (depth, columns), scale=127 if dtype == "int8" else 1)
    expected, tolerance = reference.product(a, b)
    like = expected.astype("int32" if dtype == "int8" else "float32")
    expect_close(run("linalg.matmul", [a, b], like), expected, tolerance)


def convolution(dtype: str, image: tuple[int, ...], filters: tuple[int, ...], stride: int) -> None:
    inputs = reference.random(dtype, image, filters)
    expected, tolerance = reference.convolution(inputs[0], inputs[1], stride)
    steps = f"dilations = dense<1> : tensor<2xi64>, strides = dense<{stride}> : tensor<2xi64>"
    actual = run(f"linalg.conv_2d_nhwc_hwcf {{{steps}}}", inputs, expected.astype(np.float32))
    expect_close(actual, expected, tolerance)


def attention(dtype: str, length: int) -> None:
    q, k, v = reference.random(dtype, *[(2, length, 64)] * 3, scale=2)
    expected, tolerance = reference.attention(q, k, v, False)
    axes = ["head, row, feature", "head, key, feature", "head, key, column", "", "head, row, column"]
    maps = ", ".join(f"affine_map<(head, row, feature, key, column) -> ({used})>" for used in axes)
    region = "{ ^bb0(%score: f32): iree_linalg_ext.yield %score : f32 }"
    operation = f"iree_linalg_ext.attention <indexing_maps = [{maps}]>"
    expect_close(
        run(operation, [q, k, v], expected.astype(np.float32), "0.125", region), expected, 2 * tolerance
    )


CASES: dict[str, Callable[[], None]] = {
    "matmul/float32": partial(matmul, "float32", 128, 64, 96),
    "matmul/float16": partial(matmul, "float16", 128, 192, 256),
    "matmul/int8": partial(matmul, "int8", 64, 128, 256),
    "matmul/ragged": partial(matmul, "float16", 100, 77, 131),
    "matmul/vector": partial(matmul, "float32", 1, 200, 1024),
    "convolution/float16": partial(convolution, "float16", (2, 18, 18, 32), (3, 3, 32, 64), 1),
    "convolution/strided": partial(convolution, "float32", (1, 23, 21, 3), (5, 5, 3, 10), 2),
    "attention/float16": partial(attention, "float16", 128),
    "attention/float32": partial(attention, "float32", 64),
}

if __name__ == "__main__":
    main(CASES)
