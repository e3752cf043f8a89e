"""A pytest fixture that runs a program on a simulated GPU, and returns what the checkers found."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Run:
    stdout: str
    findings: list[str]


Gpu = Callable[..., Run]


@pytest.fixture
def gpu(tmp_path: Path) -> Gpu:
    def run(*command: str | Path, target: str = "gfx950", checker: str = "race") -> Run:
        log = tmp_path / "findings.jsonl"
        launcher = ["rocjitsu", "--target", target, "--plugin", f"{checker}:jsonl={log}", "--"]
        # The full reports go to standard error, which pytest shows when a test fails.
        done = subprocess.run([*launcher, *command], stdout=subprocess.PIPE, text=True, check=True)
        records = map(json.loads, log.read_text().splitlines())
        return Run(done.stdout, [record["kind"] for record in records if record["record"] == "finding"])

    return run
