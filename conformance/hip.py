"""Launches a kernel of a code object on NumPy arrays, through HIP's module interface."""

import ctypes
import struct
from collections.abc import Sequence

import numpy as np
from cases import Array

LIBRARY = ctypes.CDLL("libamdhip64.so.7")
LIBRARY.hipGetErrorString.restype = ctypes.c_char_p
TO_DEVICE, TO_HOST = 1, 2
# The keys of hipModuleLaunchKernel's `extra` list.
BUFFER_POINTER, BUFFER_SIZE, END = 1, 2, 3


def call(name: str, *arguments: object) -> None:
    status = getattr(LIBRARY, name)(*arguments)
    if status != 0:
        raise RuntimeError(f"{name}: {LIBRARY.hipGetErrorString(status).decode()}")


def upload(array: Array) -> ctypes.c_void_p:
    address, size, dense = ctypes.c_void_p(), ctypes.c_size_t(array.nbytes), np.ascontiguousarray(array)
    call("hipMalloc", ctypes.byref(address), size)
    call("hipMemcpy", address, ctypes.c_void_p(dense.ctypes.data), size, TO_DEVICE)
    return address


def launch(
    image: bytes,
    name: str,
    grid: tuple[int, int, int],
    block: int,
    arguments: Sequence[Array | int | float],
    alignment: int = 1,
    lds_bytes: int = 0,
) -> None:
    """Numbers are 32 bits wide. Every contiguous array gets its contents back."""
    module, function, packed = ctypes.c_void_p(), ctypes.c_void_p(), b""
    call("hipModuleLoadData", ctypes.byref(module), image)
    call("hipModuleGetFunction", ctypes.byref(function), module, name.encode())
    arrays = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            arrays.append((argument, upload(argument)))
            field = bytes(arrays[-1][1])
        else:
            field = struct.pack("f" if isinstance(argument, float) else "i", argument)
        packed += bytes(-len(packed) % max(alignment, len(field))) + field
    packed += bytes(-len(packed) % alignment)
    buffer, size = ctypes.create_string_buffer(packed), ctypes.c_size_t(len(packed))
    extra = (ctypes.c_void_p * 5)(
        BUFFER_POINTER, ctypes.addressof(buffer), BUFFER_SIZE, ctypes.addressof(size), END
    )
    call("hipModuleLaunchKernel", function, *grid, block, 1, 1, lds_bytes, None, None, extra)
    call("hipDeviceSynchronize")
    for array, address in arrays:
        if array.flags.c_contiguous:
            call(
                "hipMemcpy",
                ctypes.c_void_p(array.ctypes.data),
                address,
                ctypes.c_size_t(array.nbytes),
                TO_HOST,
            )
        call("hipFree", address)
    call("hipModuleUnload", module)
