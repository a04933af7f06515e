"""PyTorch, eager and compiled."""

import functools
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import signals
import sparse_ways
from peer import Peer, Routine, Way
from torch_gpt2 import Model

torch = import_module("torch")
functional = torch.nn.functional


def _dtype(bits: int) -> Any:
    return {16: torch.bfloat16, 32: torch.float32, 64: torch.float64}[bits]


def _conv2d(x: Any, weights: Any, bias: Any, **layer: int) -> Any:
    x = x.permute(0, 3, 1, 2) if layer["nhwc"] else x
    padding = layer["top"], layer["left"]
    if padding != (layer["bottom"], layer["right"]):
        x, padding = functional.pad(x, [layer[side] for side in ("left", "right", "top", "bottom")]), (0, 0)
    y = functional.conv2d(x, weights, bias if layer["relu"] else None, layer["stride"], padding, 1, layer["groups"])
    y = y.relu_() if layer["relu"] else y
    return y.permute(0, 2, 3, 1) if layer["nhwc"] else y


def _loss(images: Any, labels: Any, parameters: list[Any]) -> Any:
    x = images.permute(0, 3, 1, 2) / 255
    for layer in (0, 2):
        x = functional.max_pool2d(functional.conv2d(x, *parameters[layer : layer + 2], padding=1).relu_(), 2)
    x = functional.linear(x.permute(0, 2, 3, 1).flatten(1), *parameters[4:6]).relu_()
    return functional.cross_entropy(functional.linear(functional.dropout(x, 0.25), *parameters[6:]), labels.long())


def _interpolate(x: Any, *, rows: int, columns: int, bilinear: int) -> Any:
    return functional.interpolate(x[None, None], (rows, columns), mode="bilinear" if bilinear else "nearest-exact")[
        0, 0
    ]


def _antialias(x: Any) -> Any:
    size = [side // 4 for side in x.shape[:2]]
    return functional.interpolate(x.permute(2, 0, 1)[None], size, mode="bilinear", antialias=True)[0].permute(1, 2, 0)


def _causal_attention(queries: Any, keys: Any, values: Any, *, bits: int) -> Any:
    return functional.scaled_dot_product_attention(queries, keys, values, is_causal=queries.shape[2] > 1)


def _transforms(x: Any, *, axes: int) -> Any:
    return torch.fft.rfft(x) if not x.is_complex() else torch.fft.fft(x) if axes == 1 else torch.fft.fft2(x)


def _lu_factor(a: Any) -> Any:
    packed, pivots, _ = torch.linalg.lu_factor_ex(a)
    return packed.tril(-1).fill_diagonal_(1), packed.triu(), pivots


def _as_graph(prepare: Callable[[], Way]) -> Way:
    way, graph, stream = prepare(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        way()
    with torch.cuda.graph(graph, stream=stream):
        results = way()
    return lambda: (graph.replay(), results, way)[1]


class Eager(Peer):
    """It runs each call at once."""

    def __init__(self, gpu: int) -> None:
        super().__init__(torch, f"PyTorch {torch.__version__}")
        self.device = torch.device("cpu" if gpu < 0 else f"cuda:{gpu}")
        # On a GPU, a first call may search for an algorithm.
        self.compiles |= gpu >= 0
        on = {"device": self.device}
        self.add_elementwise(torch)
        sparse_ways.add_torch(self)
        # These two take no `out`.
        self.routines["isinf"] = [lambda x: torch.isinf(x)]
        self.routines["isnan"] = [lambda x: torch.isnan(x)]
        self.add("isnan", lambda x, out=None: torch.ne(x, x, out=out))
        for operation, name in {
            "ones": "ones",
            "eye": "eye",
            "arange": "arange",
            "uniform": "rand",
            "normal": "randn",
        }.items():
            make = getattr(torch, name)
            self.add(
                operation, lambda *, size, bits, out=None, make=make: make(size, dtype=_dtype(bits), out=out, **on)
            )
        self.add("copy", lambda x, out=None: x.clone() if out is None else out.copy_(x))
        self.add("cumulative_sum", lambda x, *, axis, out=None: torch.cumsum(x, axis, out=out))
        self.add("histogram", lambda x: torch.histc(x, 256, 0, 256))
        self.add(
            "convolve",
            lambda x, weights: functional.conv2d(x[None, None], weights.flip(0, 1)[None, None], padding="same")[0, 0],
        )
        self.add("resize", _interpolate)
        self.add("photo_ANTIALIAS", _antialias)
        self.add("fft", lambda x, out=None: torch.fft.fftn(x, out=out))
        self.add("matmul", lambda a, out=None: torch.matmul(a, a, out=out))
        self.add("cholesky", lambda a: torch.linalg.cholesky_ex(a)[0])
        self.add("lu", _lu_factor)
        self.add("softmax", lambda x, out=None: torch.softmax(x, -1, out=out))
        self.add(
            "layer_norm",
            lambda x, weight, bias, *, epsilon: functional.layer_norm(x, weight.shape, weight, bias, epsilon),
        )
        self.add("attention", lambda *given: functional.scaled_dot_product_attention(*(x[None] for x in given))[0])
        self.add("conv2d", _conv2d)
        self.add("product", lambda x, weights, *, transposed, bits: x @ (weights.T if transposed else weights))
        self.add("causal_attention", _causal_attention)
        self.add("transforms", _transforms)
        self.add("qr", lambda a: torch.linalg.qr(a))
        signals.add_torchs(self)

    def ways(
        self, operation: str, paths: list[str], settings: dict[str, Any]
    ) -> Iterator[tuple[str, Callable[[], Way]]]:
        yield from super().ways(operation, paths, settings)
        if operation == "upload" and self.device.type == "cuda":
            yield (
                "pinned",
                lambda: functools.partial(self.inputs(paths)[0].cpu().pin_memory().to, self.device, non_blocking=True),
            )
        if operation == "training_step":
            for name in ("contiguous_format", "channels_last"):
                yield name, functools.partial(self._training, paths, getattr(torch, name), **settings)
        if operation == "gpt2_token":
            for name, by_products in (("attention", False), ("products", True)):
                prepare = functools.partial(self._token, by_products, **settings)
                is_graph = settings["captured"] and self.device.type == "cuda"
                yield (
                    (f"{name} in a CUDA graph", functools.partial(_as_graph, prepare)) if is_graph else (name, prepare)
                )
        if operation == "gpt2_training":
            yield "training", functools.partial(self._learning, **settings)

    def _token(self, by_products: bool, *, captured: int, **sizes: int) -> Way:
        return Model(self.device, **sizes).token_step(by_products=by_products)

    def _learning(self, *, batch: int, rate: float, **sizes: int) -> Way:
        return Model(self.device, **sizes).training_step(batch, rate)

    def plainly(self, operation: str, routine: Routine, paths: list[str]) -> Way:
        inputs = self.inputs(paths)
        if operation == "conv2d" and getattr(routine, "keywords", {})["nhwc"]:
            inputs[1] = inputs[1].contiguous(memory_format=torch.channels_last)
        if getattr(routine, "keywords", {}).get("bits") == 16:
            inputs = [x.to(torch.bfloat16) for x in inputs]
        return functools.partial(self.compiled(operation, routine), *inputs)

    def tolerance(self, result: Any) -> float:
        return 2**-7 if result.dtype in (torch.bfloat16, torch.uint8) else super().tolerance(result)

    def compiled(self, operation: str, routine: Routine) -> Routine:
        """Return the routine as this peer runs it."""
        return routine

    def _training(self, paths: list[str], memory_format: Any, *, learning_rate: float) -> Way:
        images, labels, *given = self.inputs(paths)
        parameters = [x.clone(memory_format=memory_format if x.ndim == 4 else None).requires_grad_() for x in given]
        optimizer = torch.optim.AdamW(parameters, learning_rate, fused=True, capturable=self.device.type == "cuda")
        loss = self.compiled("loss", _loss)

        def step() -> None:
            optimizer.zero_grad()
            loss(images, labels, parameters).backward()
            optimizer.step()

        return step

    def from_host(self, array: Any) -> Any:
        return torch.from_numpy(array).to(self.device, copy=True)

    def sample(self, array: Any, positions: Any) -> Any:
        chosen = array.reshape(-1)[self.from_host(positions)].cpu()
        return (chosen.float() if chosen.dtype == torch.bfloat16 else chosen).numpy()

    def wait(self, results: Any) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def release(self) -> None:
        torch.cuda.empty_cache()

    def copy(self, array: Any) -> Any:
        return array.clone(memory_format=torch.contiguous_format)

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.to(dtype)

    def padded(self, image: Any, before: int, after: int, mode: str = "constant") -> Any:
        return functional.pad(image[None], (before, after) * 2, mode.replace("edge", "replicate"))[0]

    def sorted(self, array: Any) -> Any:
        return array.sort().values

    def arange(self, count: int) -> Any:
        return torch.arange(count, dtype=torch.float32, device=self.device)


class Compiled(Eager):
    """It compiles a whole operation, or the step of a loop. On a GPU a loop is also tried as one CUDA graph."""

    takes_out = False
    compiles = True
    LOOPS = ("heat", "lattice_boltzmann", "conjugate_gradient", "training_step")
    # The compiler would only call the routine that the eager peer has timed, or would take minutes over a whole model.
    LIBRARY_CALLS = (
        *("sum_in_a_loop", "sort", "histogram", "upload", "median", "causal_attention"),
        *("fft", "transforms", "matmul", "product", "cholesky", "lu", "qr", "gpt2_token", "gpt2_training"),
    )

    def ways(
        self, operation: str, paths: list[str], settings: dict[str, Any]
    ) -> Iterator[tuple[str, Callable[[], Way]]]:
        for name, prepare in () if operation in self.LIBRARY_CALLS else super().ways(operation, paths, settings):
            yield name, prepare
            if operation in self.LOOPS and self.device.type == "cuda":
                yield f"{name} in a CUDA graph", functools.partial(_as_graph, prepare)

    def candidates(self, operation: str) -> list[Routine]:
        found = super().candidates(operation)
        return [it for it in found if operation != "convolve" or it not in self.routines[operation]]

    def compiled(self, operation: str, routine: Routine) -> Any:
        return routine if operation in self.LOOPS else torch.compile(routine, dynamic=False)

    def repeat(self, step: Routine, state: Any, count: int) -> Any:
        return super().repeat(torch.compile(step, dynamic=False), state, count)

    def stored(self, array: Any) -> Any:
        torch._dynamo.graph_break()
        return array

    def release(self) -> None:
        torch.compiler.reset()
        super().release()


def start(variant: str, gpu: int) -> Peer:
    """Return either peer, at full precision."""
    if gpu >= 0:
        torch.cuda.set_device(gpu)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    return Compiled(gpu) if variant else Eager(gpu)
