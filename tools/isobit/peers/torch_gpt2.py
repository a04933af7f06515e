"""GPT-2 in PyTorch, as the group `models` runs it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from peer import Way

torch = import_module("torch")
functional = torch.nn.functional
HEAD_WIDTH = 64


class Model:
    """The network, with random weights."""

    def __init__(self, device: Any, *, layers: int, width: int, vocabulary: int, length: int, bits: int) -> None:
        self.layers, self.width, self.length = layers, width, length
        self.on = {"device": device, "dtype": torch.bfloat16 if bits == 16 else torch.float32}
        own = {"norm1": (width,), "mix": (3 * width, width), "join": (width, width)}
        own |= {"norm2": (width,), "up": (4 * width, width), "down": (width, 4 * width)}
        shapes = {f"{layer}{name}": shape for layer in range(layers) for name, shape in own.items()} | {
            "norm": (width,)
        }
        self.pairs = {
            name: (self._random(shape) + (len(shape) == 1), self._random(shape[:1])) for name, shape in shapes.items()
        }
        self.tokens, self.positions = self._random((vocabulary, width)), self._random((2 * length, width))

    def _random(self, shape: tuple[int, ...]) -> Any:
        return torch.empty(shape, **self.on).uniform_(-0.04, 0.04)

    def _logits(self, tokens: Any, positions: slice, attend: Callable[..., Any]) -> Any:
        def norm(x: Any, name: str) -> Any:
            return functional.layer_norm(x, (self.width,), *self.pairs[name])

        x = functional.embedding(tokens, self.tokens) + self.positions[positions]
        for n in range(self.layers):
            parts = functional.linear(norm(x, f"{n}norm1"), *self.pairs[f"{n}mix"]).split(self.width, -1)
            heads = attend(n, *(it.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for it in parts))
            x = x + functional.linear(heads.transpose(1, 2).flatten(2), *self.pairs[f"{n}join"])
            inner = functional.gelu(functional.linear(norm(x, f"{n}norm2"), *self.pairs[f"{n}up"]), approximate="tanh")
            x = x + functional.linear(inner, *self.pairs[f"{n}down"])
        return functional.linear(norm(x, "norm"), self.tokens)

    def token_step(self, *, by_products: bool) -> Way:
        """Return a step over a cache. For one query, two products may be quicker than PyTorch's attention."""
        cache = self._random((self.layers, 2, 1, self.width // HEAD_WIDTH, 2 * self.length, HEAD_WIDTH))
        new = slice(self.length, self.length + 1)
        places = [
            (keys[:, :, new], values[:, :, new], keys[:, :, : new.stop], values[:, :, : new.stop])
            for keys, values in cache
        ]
        token = torch.full((1, 1), 5, device=self.on["device"])

        def attend(layer: int, query: Any, key: Any, value: Any) -> Any:
            new_key, new_value, keys, values = places[layer]
            new_key.copy_(key)
            new_value.copy_(value)
            if by_products:
                return (query @ keys.mT * HEAD_WIDTH**-0.5).softmax(-1) @ values
            return functional.scaled_dot_product_attention(query, keys, values)

        step: Way = torch.inference_mode()(lambda: self._logits(token, new, attend))
        return step

    def training_step(self, batch: int, rate: float) -> Way:
        """Return a step of fused AdamW, whose state has the weights' type."""
        weights = [self.tokens, self.positions, *(it for pair in self.pairs.values() for it in pair)]
        optimizer = torch.optim.AdamW([it.requires_grad_() for it in weights], rate, fused=True)
        text = torch.randint(len(self.tokens), (batch, self.length + 1), device=self.on["device"])

        def attend(_: int, *parts: Any) -> Any:
            return functional.scaled_dot_product_attention(*parts, is_causal=True)

        def step() -> None:
            optimizer.zero_grad()
            functional.cross_entropy(
                self._logits(text[:, :-1], slice(self.length), attend).flatten(0, 1), text[:, 1:].flatten()
            ).backward()
            optimizer.step()

        return step
