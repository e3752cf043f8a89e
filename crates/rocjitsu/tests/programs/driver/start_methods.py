"""Uses the GPU in a parent, and then in two children of `multiprocessing`.

Arguments: the start method, HIP's library, and a command that starts Python with that library's loader.
"""

import ctypes
import multiprocessing
import sys


def fill_and_read(library: str, value: int) -> None:
    hip = ctypes.CDLL(library)
    device, host, size = ctypes.c_void_p(), ctypes.c_uint8(), ctypes.c_size_t(1)
    device_to_host = 2
    assert hip.hipMalloc(ctypes.byref(device), size) == 0
    assert hip.hipMemset(device, value, size) == 0
    assert hip.hipMemcpy(ctypes.byref(host), device, size, device_to_host) == 0
    assert host.value == value


if __name__ == "__main__":
    method, library, python = sys.argv[1:]
    multiprocessing.set_executable(python)
    multiprocessing.set_start_method(method)
    fill_and_read(library, 1)
    children = [multiprocessing.Process(target=fill_and_read, args=(library, value)) for value in (2, 3)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    print([child.exitcode for child in children])
