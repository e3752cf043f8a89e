"""Lists and runs the cases of a suite written in Python, as docs/conformance.md describes."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def expect_close(actual: Array, expected: Array, tolerance: float | Array) -> None:
    """Fails unless every element is within `tolerance` of the expected one."""
    wrong = ~(np.abs(actual.astype(np.float64) - expected) <= tolerance)
    if wrong.any():
        first = tuple(int(index) for index in np.argwhere(wrong)[0])
        count = f"{wrong.sum()} of {wrong.size} elements are wrong"
        raise AssertionError(f"{count}; {first} is {actual[first]}, not {expected[first]}")


def main(cases: Mapping[str, Callable[[], None]]) -> None:
    """A case fails by raising an exception."""
    if sys.argv[1:] == ["--list"]:
        print("\n".join(cases))
        return
    for name in sys.argv[1:] or cases:
        try:
            cases[name]()
        except Exception as error:  # noqa: BLE001 (any error fails the case)
            print("FAIL", name, " ".join(str(error).split())[:400], flush=True)
        else:
            print("PASS", name, flush=True)
