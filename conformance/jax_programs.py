"""What XLA compiles for JAX at run time, against NumPy."""

from collections.abc import Callable

import jax  # type: ignore
import numpy as np
import reference
from cases import expect_close, main


def matmul() -> None:
    x = jax.random.normal(jax.random.key(0), (4, 4))
    host = np.asarray(x, np.float64)
    expect_close(np.asarray(x @ x), host @ host, 1e-5)


def random() -> None:
    """The generator works on integers, so every device must give the same bits."""
    on_gpu = jax.random.bits(jax.random.key(7), (1001,))
    with jax.default_device(jax.devices("cpu")[0]):
        expect_close(np.asarray(on_gpu), np.asarray(jax.random.bits(jax.random.key(7), (1001,))), 0)


def softmax() -> None:
    [x] = reference.random("float32", (37, 301), scale=6)
    weights = np.exp(x.astype(np.float64))
    expect_close(np.asarray(jax.jit(jax.nn.softmax)(x)), weights / weights.sum(1, keepdims=True), 1e-6)


CASES: dict[str, Callable[[], None]] = {case.__name__: case for case in [matmul, random, softmax]}

if __name__ == "__main__":
    main(CASES)
