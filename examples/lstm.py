"""An LSTM as a scan. With --torch, its gradient and its time are compared with those of PyTorch's own on the CPU."""

import argparse
import importlib
import timeit
from collections.abc import Callable

import isobit as ib
import numpy as np

State = tuple[ib.Array, ib.Array]


def loss(weights: dict[str, ib.Array], inputs: ib.Array) -> ib.Array:
    """Return the sum of the squared outputs. The inputs' axes are steps, batch and features."""
    width = weights["weight_hh_l0"].shape[1]

    def step(state: State, driven: ib.Array) -> tuple[State, ib.Array]:
        gates = driven + state[0] @ weights["weight_hh_l0"].T
        enter, forget, candidate, output = (gates[:, i * width : (i + 1) * width] for i in range(4))
        cell = ib.sigmoid(forget) * state[1] + ib.sigmoid(enter) * ib.tanh(candidate)
        hidden = ib.sigmoid(output) * ib.tanh(cell)
        return (hidden, cell), hidden

    start = ib.zeros((inputs.shape[1], width), device=inputs.device)
    # The inputs' share of all steps is one large product.
    driven = ib.nn.linear(inputs, weights["weight_ih_l0"], weights["bias_ih_l0"] + weights["bias_hh_l0"])
    return ib.sum(ib.square(ib.scan(step, (start, start), driven)[1]))


def milliseconds(run: Callable[[], object]) -> float:
    """Return the best of several runs."""
    return 1000 * min(timeit.repeat(run, number=1, repeat=15))


def main() -> None:
    """Time the forward and the backward pass together."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in {"steps": 200, "batch": 32, "features": 64, "width": 128}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--torch", action="store_true")
    options = parser.parse_args()
    torch = importlib.import_module("torch") if options.torch else None

    generator = ib.Generator(1)
    columns = {"weight_ih_l0": [options.features], "weight_hh_l0": [options.width], "bias_ih_l0": [], "bias_hh_l0": []}
    weights = {name: generator.normal((4 * options.width, *rest), scale=0.1) for name, rest in columns.items()}
    inputs = generator.normal((options.steps, options.batch, options.features))
    ib.eval(weights, inputs)
    print(f"isobit: {milliseconds(lambda: ib.synchronize(ib.grad(loss)(weights, inputs))):.1f} ms")
    if torch is None:
        return

    model, given = torch.nn.LSTM(options.features, options.width), torch.tensor(np.asarray(inputs))
    model.load_state_dict({name: torch.tensor(np.asarray(x)) for name, x in weights.items()})

    def backward() -> None:
        model.zero_grad()
        model(given)[0].square().sum().backward()

    print(f"PyTorch: {milliseconds(backward):.1f} ms")
    ours, theirs = np.asarray(ib.grad(loss)(weights, inputs)["weight_hh_l0"]), model.weight_hh_l0.grad.numpy()
    print(f"the gradients differ by {np.abs(ours - theirs).max() / np.abs(theirs).max():.1e} of their size")


if __name__ == "__main__":
    main()
