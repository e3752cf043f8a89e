"""One matrix product in PyTorch, if this Python has a ROCm build of it. Needs no other package."""

import importlib
import importlib.util
import sys


def matmul() -> str:
    if (
        importlib.util.find_spec("torch") is None
        or not (torch := importlib.import_module("torch")).version.hip
    ):
        return "SKIP matmul **untested**, as no ROCm build of PyTorch was installed"
    x = torch.randn(4, 4, device="cuda")
    actual, expected = (x @ x).cpu(), x.cpu() @ x.cpu()
    if x.std() > 0 and torch.allclose(actual, expected, atol=1e-5):
        return "PASS matmul"
    return f"FAIL matmul {actual.tolist()} is not {expected.tolist()}"


if __name__ == "__main__":
    print("matmul" if sys.argv[1:] == ["--list"] else matmul())
