"""Tests of share.hip, whose result is right although it has a race."""

import subprocess
from pathlib import Path

import pytest
from conftest import Gpu


@pytest.fixture(scope="module")
def share(tmp_path_factory: pytest.TempPathFactory) -> Path:
    source, program = Path(__file__).parent.parent / "share.hip", tmp_path_factory.mktemp("build") / "share"
    flags = ["-O2", "-gline-tables-only", "--offload-arch=gfx950"]
    subprocess.run(["hipcc", *flags, source, "-o", program], check=True)
    return program


def test_the_result_is_right(gpu: Gpu, share: Path) -> None:
    assert gpu(share).stdout == "each share is 1/256\n"


def test_memory_is_used_rightly(gpu: Gpu, share: Path) -> None:
    assert gpu(share, checker="memcheck").findings == []


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="docs/race-tutorial.md fixes the race")
def test_there_is_no_race(gpu: Gpu, share: Path) -> None:
    assert gpu(share).findings == []
