"""Runs the source of a HIP kernel on PoCL, as OpenCL C."""

import re
import time
from pathlib import Path

import numpy as np
import pyopencl as cl  # type: ignore
from peer_launch import ROUNDS, CannotRun, Launch, Outputs


def opencl(source: str) -> str:
    """What macros cannot do: constants become enumerators, and pointers get an address space."""
    source = re.sub(r"constexpr int (.*);", r"enum { \1 };", source)
    source = re.sub(r"\b((const )?\w+\* )", r"__global \1", source)
    return Path(__file__).with_name("peer_prelude.cl").read_text() + source


class Pocl:
    def __init__(self) -> None:
        (platform,) = (each for each in cl.get_platforms() if each.name == "Portable Computing Language")
        (device,) = platform.get_devices()
        if device.max_compute_units != 1:
            raise RuntimeError("PoCL would use several threads; set POCL_DEVICES=basic")
        self.queue = cl.CommandQueue(cl.Context([device]))

    def compile(self, source: str, launch: Launch, wave_size: int) -> cl.Kernel:
        defines = f"#define GRID {', '.join(map(str, launch.grid))}\n"
        if "warpSize" in source:
            defines += f"#define warpSize {wave_size}\n"
        try:
            (kernel,) = cl.Program(self.queue.context, defines + opencl(source)).build().all_kernels()
        except cl.Error as error:
            raise CannotRun(str(error)) from error
        return kernel

    def run(self, kernel: cl.Kernel, launch: Launch, grid: tuple[int, ...]) -> tuple[float, Outputs]:
        """Runs the workgroups below `grid`. The first run finishes the compilation, and is not timed."""
        flags = cl.mem_flags.COPY_HOST_PTR
        arguments = [
            cl.Buffer(self.queue.context, flags, hostbuf=value) if value.ndim else value
            for value in launch.arguments
        ]
        kernel.set_args(*arguments)
        size = [groups * items for groups, items in zip(grid, launch.block)]
        times = []
        for _ in range(1 + ROUNDS):
            for index in launch.outputs:
                cl.enqueue_copy(self.queue, arguments[index], launch.arguments[index])
            start = time.perf_counter()
            cl.enqueue_nd_range_kernel(self.queue, kernel, size, launch.block).wait()
            times.append(time.perf_counter() - start)
        outputs = {index: np.empty_like(launch.arguments[index]) for index in launch.outputs}
        for index, array in outputs.items():
            cl.enqueue_copy(self.queue, array, arguments[index])
        return min(times[1:]), outputs
