"""JAX, with every operation compiled."""

import functools
import os
from importlib import import_module
from typing import Any

import sparse_ways
from peer import Peer, Routine, Way

jax = import_module("jax")
jnp, lax = jax.numpy, jax.lax


def _conv2d(x: Any, weights: Any, bias: Any, **layer: int) -> Any:
    layout = "NHWC" if layer["nhwc"] else "NCHW"
    padding = (layer["top"], layer["bottom"]), (layer["left"], layer["right"])
    y = lax.conv_general_dilated(
        x, weights, (layer["stride"],) * 2, padding, None, None, (layout, "OIHW", layout), layer["groups"]
    )
    return jax.nn.relu(y + (bias if layer["nhwc"] else bias[:, None, None])) if layer["relu"] else y


def _training_step(key: Any, images: Any, labels: Any, *state: Any, learning_rate: float) -> Any:
    def loss(parameters: Any) -> Any:
        x = images.astype(jnp.float32) / 255
        for layer in (0, 2):
            x = _conv2d(
                x, *parameters[layer : layer + 2], nhwc=1, top=1, bottom=1, left=1, right=1, stride=1, groups=1, relu=1
            )
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        x = jax.nn.relu(x.reshape(len(x), -1) @ parameters[4].T + parameters[5])
        x = jnp.where(jax.random.uniform(key, x.shape, x.dtype) < 0.75, x / 0.75, 0) @ parameters[6].T + parameters[7]
        return -jax.nn.log_softmax(x)[jnp.arange(len(x)), labels].mean()

    def adamw(x: Any, gradient: Any, mean: Any, square: Any) -> Any:
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient * gradient
        return x - learning_rate * (mean / 0.1 / (jnp.sqrt(square / 0.001) + 1e-8) + 0.01 * x), mean, square

    value, gradients = jax.value_and_grad(loss)(state[:8])
    return value, [adamw(*it) for it in zip(state[:8], gradients, state[8:16], state[16:], strict=True)]


def _lu(a: Any) -> Any:
    packed, _, permutation = lax.linalg.lu(a)
    return jnp.tril(packed, -1) + jnp.eye(len(a), dtype=a.dtype), jnp.triu(packed), permutation


def _resize(x: Any, *, rows: int, columns: int, bilinear: int) -> Any:
    return jax.image.resize(x, (rows, columns), "linear" if bilinear else "nearest", antialias=False)


class Jax(Peer):
    """A loop of steps is compiled too, but for the one that the case gives to the host."""

    takes_out = False
    compiles = True

    def __init__(self) -> None:
        super().__init__(jnp, f"JAX {jax.__version__}")
        # The key must be an argument, or the numbers would be constants.
        self.key = jax.random.key(0)
        self.add_elementwise(jnp, import_module("jax.scipy.special"))
        sparse_ways.add_jax(self)
        for operation in ("ones", "eye", "arange"):
            self.add(operation, lambda *, size, bits, name=operation: getattr(jnp, name)(size, dtype=f"float{bits}"))
        self.add("uniform", lambda *, size, bits: jax.random.uniform(self.key, (size,), f"float{bits}"))
        self.add("normal", lambda *, size, bits: jax.random.normal(self.key, (size,), f"float{bits}"))
        self.add("cumulative_sum", lambda x, *, axis: jnp.cumsum(x, axis))
        self.add("histogram", lambda x: jnp.bincount(x.astype(jnp.int32).ravel(), length=256))
        self.add("convolve", lambda x, weights: import_module("jax.scipy.signal").convolve2d(x, weights, "same"))
        self.add("erode", lambda x, *, side: lax.reduce_window(x, jnp.inf, lax.min, (side, side), (1, 1), "SAME"))
        self.add("resize", _resize)
        self.add("fft", lambda x: jnp.fft.fftn(x))
        self.add("matmul", lambda a: a @ a)
        self.add("cholesky", lambda a: lax.linalg.cholesky(a, symmetrize_input=False))
        self.add("lu", _lu)
        self.add("conv2d", _conv2d)
        self.add(
            "training_step", lambda *given, learning_rate: _training_step(self.key, *given, learning_rate=learning_rate)
        )

    def candidates(self, operation: str) -> list[Routine]:
        # The formula's result has a length that depends on the values.
        return self.routines[operation] if operation == "histogram" else super().candidates(operation)

    def plainly(self, operation: str, routine: Routine, paths: list[str]) -> Way:
        inputs = self.inputs(paths)
        if operation == "sum_in_a_loop":
            write = jax.jit(lambda sums, i, x: sums.at[i].set(x[i].sum()), donate_argnums=0)
            return lambda: functools.reduce(
                lambda sums, i: write(sums, i, *inputs), range(len(inputs[0])), inputs[0][:, 0, 0]
            )
        if operation == "training_step":
            inputs += [jnp.zeros_like(x) for x in 2 * inputs[2:]]

        def keyed(key: Any, *given: Any) -> Any:
            stored, self.key = self.key, key
            try:
                return routine(*given)
            finally:
                self.key = stored

        return functools.partial(jax.jit(keyed), self.key, *inputs)

    def wait(self, results: Any) -> None:
        jax.block_until_ready(results)

    def repeat(self, step: Routine, state: Any, count: int) -> Any:
        return lax.fori_loop(0, count, lambda _, before: step(before), state)

    def written(self, array: Any, index: Any, value: Any) -> Any:
        return array.at[index].set(value)


def start(variant: str, gpu: int) -> Peer:
    """Return JAX at full precision, with no more of the GPU's memory than it needs."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_platforms", "cpu" if gpu < 0 else "cuda")
    jax.config.update("jax_default_device", jax.devices()[max(gpu, 0)])
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    return Jax()
