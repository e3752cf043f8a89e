"""Generates text with distilgpt2 twice: with tinygrad on the device that $DEV names, and with NumPy."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import reference
from cases import Array, expect_close, main
from huggingface_hub import hf_hub_download  # type: ignore
from safetensors.numpy import load_file  # type: ignore
from tinygrad import Tensor, TinyJit  # type: ignore

# Each word is one token. The vocabulary writes a space as Ġ.
PROMPT, NEW_TOKENS = "The Ġcapital Ġof ĠFrance Ġis", 6
LAYERS, HEADS, WIDTH, CONTEXT = 6, 12, 768, 16


def download(name: str) -> str:
    return str(hf_hub_download("distilbert/distilgpt2", name, cache_dir="huggingface"))


def cpu_scores(weights: dict[str, Array], tokens: list[int]) -> Array:
    """The score of each possible next token. All positions are worked out afresh."""

    def norm(x: Any, name: str) -> Any:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x: Any, name: str) -> Any:
        return x.astype(np.float32) @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens] + weights["wpe.weight"][: len(tokens)]
    for layer in (f"h.{index}" for index in range(LAYERS)):
        mixed = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = mixed.reshape(len(tokens), 3, HEADS, -1).transpose(1, 2, 0, 3)
        attended, _ = reference.attention(q, k, v, True)
        x = x + linear(attended.swapaxes(0, 1).reshape(x.shape), f"{layer}.attn.c_proj")
        y = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x = x + linear(
            y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3))), f"{layer}.mlp.c_proj"
        )
    return np.asarray(weights["wte.weight"] @ norm(x[-1], "ln_f"))


class GpuModel:
    """Reads one token at a time and keeps the keys and values, so every step runs the same kernels."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.host = weights
        self.weights = {name: Tensor(array).realize() for name, array in weights.items()}
        empty = np.zeros((2, HEADS, CONTEXT, WIDTH // HEADS), np.float32)
        self.memories = [Tensor(empty.copy()).realize() for _ in range(LAYERS)]
        self.position = 0
        self.step = TinyJit(self.run_layers)

    def norm(self, x: Tensor, name: str) -> Tensor:
        return (x.layernorm() * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]).contiguous()

    def linear(self, x: Tensor, name: str) -> Tensor:
        return (x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]).contiguous()

    def run_layers(self, x: Tensor, ages: Tensor) -> Tensor:
        """`ages` tells how many steps ago each position was read."""
        for index, memory in enumerate(self.memories):
            layer = f"h.{index}"
            mixed = self.linear(self.norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").reshape(
                3, HEADS, 1, -1
            )
            memory.assign((ages == 0).reshape(CONTEXT, 1).where(mixed[1:], memory)).realize()
            attended = mixed[0].scaled_dot_product_attention(memory[0], memory[1], ages >= 0)
            x = x + self.linear(attended.reshape(WIDTH).contiguous(), f"{layer}.attn.c_proj")
            y = self.linear(self.norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc").gelu().contiguous()
            x = (x + self.linear(y, f"{layer}.mlp.c_proj")).realize()
        return self.norm(x, "ln_f").realize()

    def scores(self, tokens: list[int]) -> Array:
        """`tokens` must extend those of the previous call."""
        for token in tokens[self.position :]:
            x = Tensor(self.host["wte.weight"][token] + self.host["wpe.weight"][self.position])
            ages = Tensor(self.position - np.arange(CONTEXT, dtype=np.int32))
            state = self.step(x.realize(), ages.realize())
            self.position += 1
        return np.asarray((self.weights["wte.weight"] @ state).numpy())


def generate() -> None:
    stored = load_file(download("model.safetensors")).items()
    # Each layer's `attn.bias` is a mask, not a weight.
    weights = {
        name.removeprefix("transformer."): array for name, array in stored if not name.endswith(".attn.bias")
    }
    vocabulary = json.loads(Path(download("tokenizer.json")).read_bytes())["model"]["vocab"]
    model, tokens = GpuModel(weights), [vocabulary[word] for word in PROMPT.split()]
    for _ in range(NEW_TOKENS):
        actual, expected = model.scores(tokens), cpu_scores(weights, tokens)
        expect_close(actual, expected, 1e-3)
        assert actual.argmax() == expected.argmax(), f"token {len(tokens)} differs"
        tokens.append(int(actual.argmax()))
    words = {token: word for word, token in vocabulary.items()}
    print("".join(words[token] for token in tokens).replace("Ġ", " "))


if __name__ == "__main__":
    main({"generate": generate})
