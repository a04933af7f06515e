"""Continue a text with GPT-2, one token at a time over a cache of keys and values.

Usage: python gpt2.py "A text" [--model distilbert/distilgpt2] [--tokens 40] [--temperature 0] [--seed 0]

The model is a folder or a name on the Hugging Face Hub. It needs `pip install huggingface_hub "tokenizers>=1"`.
"""

import argparse
import json
from importlib import import_module
from pathlib import Path
from typing import Any

import isobit as ib
from isobit import nn

Cache = list[ib.Array]


class GPT2:
    """The network, on the default device. `step` is `logits`, captured."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        if self.config.get("model_type") != "gpt2":
            raise ValueError(f"{folder} holds no GPT-2")
        self.weights = {}
        for name, x in ib.load_safetensors(folder / "model.safetensors").items():
            # The file has a layer's matrix as (inputs, outputs), which is the transpose of what `linear` takes.
            self.weights[name.removeprefix("transformer.")] = ib.copy(x.T) if ".c_" in name and x.ndim == 2 else x
        ib.eval(*self.weights.values())
        self.length: int = self.config["n_positions"]
        self.step = ib.capture(self.logits)

    def new_cache(self) -> Cache:
        """Return room for each layer's keys and values, as (heads, tokens, width)."""
        shape = self.config["n_head"], self.length, self.config["n_embd"] // self.config["n_head"]
        return [ib.zeros(shape, dtype=self.weights["wte.weight"].dtype) for _ in range(2 * self.config["n_layer"])]

    def logits(self, tokens: ib.Array, first: ib.Array, cache: Cache) -> ib.Array:
        """Return the scores for what follows each token. They stand from the position `first`, and join the cache.

        A token's scores have the same bits however many tokens come with it.
        """

        def of(layer: str) -> tuple[ib.Array, ib.Array]:
            return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

        def norm(x: ib.Array, layer: str) -> ib.Array:
            return nn.layer_norm(x, *of(layer), eps=self.config["layer_norm_epsilon"])

        count = tokens.shape[0]
        positions = first + ib.arange(count)
        x = nn.embedding(tokens, self.weights["wte.weight"]) + nn.embedding(positions, self.weights["wpe.weight"])
        for layer, (keys, values) in enumerate(zip(cache[::2], cache[1::2], strict=True)):
            mixed = nn.linear(norm(x, f"h.{layer}.ln_1"), *of(f"h.{layer}.attn.c_attn"))
            parts = ib.permute_dims(ib.reshape(mixed, (count, 3, self.config["n_head"], -1)), (1, 2, 0, 3))
            keys[:, positions], values[:, positions] = parts[1], parts[2]
            heads = nn.scaled_dot_product_attention(parts[0], keys, values, is_causal=True, causal_offset=first)
            x = x + nn.linear(ib.reshape(ib.moveaxis(heads, 0, 1), (count, -1)), *of(f"h.{layer}.attn.c_proj"))
            inner = nn.gelu(nn.linear(norm(x, f"h.{layer}.ln_2"), *of(f"h.{layer}.mlp.c_fc")), approximate="tanh")
            x = x + nn.linear(inner, *of(f"h.{layer}.mlp.c_proj"))
        return nn.linear(norm(x, "ln_f"), self.weights["wte.weight"])


def load(name: str) -> tuple[GPT2, Any]:
    """Return a model and its tokenizer."""
    folder = Path(name)
    if not folder.is_dir() and name.startswith((".", "/")):
        raise NotADirectoryError(f"{name} is no folder")
    if not folder.is_dir():
        files = ["config.json", "model.safetensors", "tokenizer.json"]
        folder = Path(import_module("huggingface_hub").snapshot_download(name, allow_patterns=files))
    return GPT2(folder), import_module("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json")).compile()


def generate(model: GPT2, prompt: list[int], count: int, temperature: float = 0, seed: int = 0) -> list[int]:
    """Return `count` more tokens: the likeliest ones, or draws at a temperature above 0."""
    prompt = prompt or [model.config["bos_token_id"]]
    if len(prompt) + count > model.length:
        raise ValueError(f"the model takes {model.length} tokens, and these would be {len(prompt)} and {count} more")
    generator, cache = ib.Generator(seed), model.new_cache()
    logits = model.logits(ib.asarray(prompt), ib.asarray(0), cache)[-1:]
    made = []
    for position in range(len(prompt), len(prompt) + count):
        token = generator.categorical(logits / temperature) if temperature > 0 else ib.argmax(logits, axis=-1)
        made.append(int(token[0]))
        logits = model.step(token, ib.asarray(position), cache)
    return made


def main() -> None:
    """Print the text and its continuation."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    try:
        model, tokenizer = load(given.model)
        prompt = tokenizer.encode(given.text).ids
        print(tokenizer.decode(prompt + generate(model, prompt, given.tokens, given.temperature, given.seed)))
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
