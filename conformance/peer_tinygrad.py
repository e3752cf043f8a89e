"""Runs the first workgroups of a code object's kernel on the emulator in a checkout of tinygrad."""

import functools
import importlib
import multiprocessing
import signal
import struct
import sys
import time
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from peer_launch import ROUNDS, CannotRun, Launch, Outputs

# The part of the grid is chosen to take about this long.
ROUND_SECONDS = 0.15
LIMIT_SECONDS = 120
# The bits of a descriptor's kernel_code_properties that ask for user SGPRs, and the one for the arguments.
USER_SGPRS, KERNARG_POINTER = 0x7F, 0x08


class Emulator:
    """The emulator follows the kernel's pointers unchecked, so it gets a process of its own.

    Kernels share that process, because it compiles each kind of instruction when it first meets it.
    """

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.worker = self.start()

    def start(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), load, (self.checkout,))

    def run(self, code: Path, target: str, kernel: Any, launch: Launch) -> tuple[float, int, Outputs]:
        """Gives the time, the number of workgroups run, and their result. `kernel` is from `inspect --json`."""
        try:
            return self.worker.submit(emulate, code, target, kernel, launch).result()
        except BrokenProcessPool as error:
            self.worker = self.start()
            raise CannotRun(f"the emulator crashed, or took over {LIMIT_SECONDS} s") from error
        except Exception as error:
            raise CannotRun(str(error) or repr(error)) from error


def load(checkout: Path) -> None:
    sys.path.insert(0, str(checkout))


def kernel_arguments(kernel: Any, launch: Launch) -> bytearray:
    values = [each.ctypes.data if each.ndim else int(each.view(np.uint32)) for each in launch.arguments]
    hidden = {"hidden_grid_dims": 3}
    for axis, groups, items in zip("xyz", launch.grid, launch.block):
        hidden |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": items}
    segment = bytearray(kernel["kernarg_bytes"])
    for index, argument in enumerate(kernel["arguments"]):
        value = values[index] if index < len(values) else hidden.get(argument["kind"], 0)
        offset, size = argument["offset"], argument["size"]
        segment[offset : offset + size] = value.to_bytes(size, "little")
    return segment


def emulate(code: Path, target: str, kernel: Any, launch: Launch) -> tuple[float, int, Outputs]:
    emulator: Any = importlib.import_module("test.mockgpu.amd.emu")
    architecture = importlib.import_module("test.amd.helpers").TARGET_TO_ARCH.get(target)
    if not architecture:
        raise CannotRun(f"it does not emulate {target}")
    loaded, sections, _ = importlib.import_module("tinygrad.runtime.support.elf").elf_loader(
        code.read_bytes()
    )
    (descriptor,) = (section.content for section in sections if section.name == ".rodata")
    resources, properties = struct.unpack_from("<IH", descriptor, 52)
    if properties & USER_SGPRS != KERNARG_POINTER:
        raise CannotRun("the kernel needs user SGPRs other than the pointer to its arguments")
    # The driver fills in the size of LDS, in units of 512 bytes.
    resources |= (kernel["lds_bytes"] + 511) // 512 << 15
    image, segment = (np.frombuffer(each, np.uint8) for each in (loaded, kernel_arguments(kernel, launch)))
    entry = image.ctypes.data + kernel["address"]
    initial = {index: launch.arguments[index].copy() for index in launch.outputs}

    def seconds(groups: int) -> float:
        for index, array in initial.items():
            launch.arguments[index][:] = array
        shape = (groups, 1, 1, *launch.block)
        state = (segment.ctypes.data, resources, kernel["scratch_bytes"], architecture)
        start = time.perf_counter()
        emulator.run_asm(entry, kernel["code_bytes"], *shape, *state)
        return time.perf_counter() - start

    # It decodes anew in each launch. Scaling the time up to the whole grid must not multiply that.
    decode = emulator._decode_at
    emulator._decode_at = functools.cache(decode)
    signal.alarm(LIMIT_SECONDS)
    try:
        seconds(1)
        quickest = min(seconds(1) for _ in range(ROUNDS))
        groups = min(max(1, round(ROUND_SECONDS / quickest)), launch.grid[0])
        best = quickest if groups == 1 else min(seconds(groups) for _ in range(ROUNDS))
    finally:
        signal.alarm(0)
        emulator._decode_at = decode
    return best, groups, {index: launch.arguments[index] for index in launch.outputs}
