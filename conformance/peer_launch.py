"""Takes a launch from a program of corpus/bench, and lets that program judge a peer's result."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from cases import Array

TYPES = {"float": np.float32, "int": np.int32, "uint32_t": np.uint32}
ROUNDS = 3

# The buffers that a kernel may write, by their place among its arguments.
Outputs = dict[int, Array]


class CannotRun(Exception):
    """Says why a peer has no time for a kernel."""


@dataclass
class Launch:
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: list[Any]
    outputs: list[int]


def device_source(path: Path) -> str:
    """All from the last #include to the end of the kernel."""
    found = re.search(r".*#include[^\n]*(.*?__global__.*?\n}\n)", path.read_text(), re.DOTALL)
    if not found:
        raise ValueError(f"{path} has no kernel")
    return found[1]


class PausedProgram:
    """Runs a program over peer_hip.c, built as $PEER_HIP, up to its launch."""

    def __init__(self, program: Path, source: str) -> None:
        (signature,) = re.findall(r"__global__.* void \w+\((.*?)\)", source)
        parameters = re.findall(r"(const )?(\w+)(\*?) \w+", signature)
        self.folder = tempfile.TemporaryDirectory()
        environment = os.environ | {
            "LD_PRELOAD": os.environ["PEER_HIP"],
            "CORPUS_CHECK_ONLY": "1",
            "PEER_BUFFERS": self.folder.name,
            "PEER_PARAMETERS": "".join("b" if pointer else "w" for _, _, pointer in parameters),
        }
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program], env=environment, stdin=pipe, stdout=pipe, stderr=pipe)
        assert self.process.stdout
        words = [int(word) for word in self.process.stdout.readline().split()]
        if not words:
            raise RuntimeError(f"{program} launched nothing: {self.process.communicate()[1].decode()}")
        self.launch = Launch(tuple(words[:3]), tuple(words[3:6]), [], [])
        self.files: dict[int, Path] = {}
        for index, ((const, kind, pointer), word) in enumerate(zip(parameters, words[6:], strict=True)):
            if not pointer:
                self.launch.arguments.append(np.uint32(word).view(TYPES[kind]))
                continue
            self.files[index] = Path(self.folder.name, str(word))
            self.launch.arguments.append(np.fromfile(self.files[index], TYPES[kind]))
            if not const:
                self.launch.outputs.append(index)

    def judge(self, outputs: Outputs) -> None:
        """Resumes the program, which compares `outputs` with its host loop's."""
        for index, array in outputs.items():
            with self.files[index].open("r+b") as file:
                array.tofile(file)
        verdict, complaint = self.process.communicate(b"\n")
        if b"result=ok" not in verdict:
            raise CannotRun(f"wrong result: {complaint.decode()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()
