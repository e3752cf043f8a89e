"""Times programs of corpus/bench on PoCL and tinygrad's emulator, for `cargo xtask bench peers`.

The argument is a JSON list of jobs. Each gets a line of JSON, with a time or a reason for each peer.
"""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from cases import expect_close
from peer_launch import CannotRun, Outputs, PausedProgram, device_source
from peer_pocl import Pocl
from peer_tinygrad import Emulator

# The widest of the corpus's own, and applied in the same way.
FLOAT_TOLERANCE = 1e-4


def compare(actual: Outputs, expected: Outputs) -> None:
    for index, array in expected.items():
        tolerance = FLOAT_TOLERANCE * np.maximum(1, np.abs(array)) if array.dtype == np.float32 else 0
        try:
            expect_close(actual[index], array, tolerance)
        except AssertionError as error:
            raise CannotRun(f"wrong result: {error}") from error


def reason(error: CannotRun) -> dict[str, str]:
    return {"reason": " ".join(str(error).split())[:400]}


def measure(job: dict[str, str], pocl: Pocl, emulator: Emulator | None) -> dict[str, Any]:
    code, source = Path(job["code"]), device_source(Path(job["source"]))
    listing = json.loads(subprocess.check_output([os.environ["ROCJITSU"], "inspect", "--json", code]))
    (kernel,) = listing["code_objects"][0]["kernels"]
    with PausedProgram(Path(job["program"]), source) as program:
        launch = program.launch
        try:
            compiled = pocl.compile(source, launch, kernel["wave_size"])
            seconds, outputs = pocl.run(compiled, launch, launch.grid)
            program.judge(outputs)
        except CannotRun as error:
            return {"pocl": reason(error), "tinygrad": {"reason": "PoCL gave no result to check it against"}}
    result: dict[str, Any] = {"pocl": {"seconds": seconds}}
    if emulator:
        try:
            seconds, groups, outputs = emulator.run(code, job["target"], kernel, launch)
            compare(outputs, pocl.run(compiled, launch, (groups, 1, 1))[1])
            total = math.prod(launch.grid)
            result["tinygrad"] = {"seconds": seconds * total / groups, "part": f"{groups}/{total}"}
        except CannotRun as error:
            result["tinygrad"] = reason(error)
    return result


if __name__ == "__main__":
    checkout = os.environ.get("TINYGRAD_CHECKOUT")
    peers = Pocl(), Emulator(Path(checkout)) if checkout else None
    for each in json.loads(sys.argv[1]):
        print(json.dumps(measure(each, *peers)), flush=True)
