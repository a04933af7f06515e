"""Train a small convolutional network on Fashion-MNIST, from Debian's package dataset-fashion-mnist.

The weights' digest is the same on every device.
"""

import argparse
import gzip
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import isobit as ib
import numpy as np
from isobit import nn

Arrays = dict[str, ib.Array]
State = dict[str, Arrays]
BATCH = 128
SHAPES = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "hidden": (128, 7 * 7 * 32), "out": (10, 128)}
OPTIMIZER = nn.AdamW()


def read_idx(path: Path) -> ib.Array:
    """Read a gzipped IDX file of bytes: four bytes that end with the rank, big-endian sizes, and the elements."""
    data = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(data, ">u4", data[3], 4)
    return ib.asarray(np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape), copy=True)


def read_set(folder: Path, name: str) -> tuple[ib.Array, ib.Array]:
    """Return the images and the labels of "train" or "t10k"."""
    return read_idx(folder / f"{name}-images-idx3-ubyte.gz"), read_idx(folder / f"{name}-labels-idx1-ubyte.gz")


def initial_state() -> State:
    """Return all that training changes."""
    generator = ib.Generator(0)
    parameters = {}
    for layer, shape in SHAPES.items():
        parameters[f"{layer}.weight"] = generator.normal(shape, scale=math.sqrt(2 / math.prod(shape[1:])))
        parameters[f"{layer}.bias"] = ib.zeros(shape[0])
    return {"parameters": parameters, "optimizer": OPTIMIZER.init(parameters), "generator": {"key": generator.key()}}


def logits(parameters: Arrays, images: ib.Array, generator: ib.Generator | None = None) -> ib.Array:
    """Run the network; with a generator, as in training."""
    x = ib.astype(images[..., None], ib.float32) / 255
    for layer in ("conv1", "conv2"):
        x = nn.conv2d(x, parameters[f"{layer}.weight"], parameters[f"{layer}.bias"], padding=1, layout="nhwc")
        x = nn.max_pool2d(nn.relu(x), 2, layout="nhwc")
    x = nn.relu(nn.linear(ib.reshape(x, (x.shape[0], -1)), parameters["hidden.weight"], parameters["hidden.bias"]))
    if generator is not None:
        x = nn.dropout(x, 0.25, generator)
    return nn.linear(x, parameters["out.weight"], parameters["out.bias"])


def loss_of(parameters: Arrays, images: ib.Array, labels: ib.Array, generator: ib.Generator) -> ib.Array:
    """Return the mean loss of a batch, with dropout."""
    return nn.cross_entropy(logits(parameters, images, generator), labels)


def stepped(
    state: State, images: ib.Array, labels: ib.Array, gradients_of: Callable[..., tuple[ib.Array, Arrays]]
) -> tuple[State, ib.Array]:
    """Return the state after one batch, and the batch's loss."""
    generator = ib.Generator(state["generator"]["key"])
    loss, gradients = gradients_of(state["parameters"], images, labels, generator)
    rate = 3e-3 * ib.exp2(ib.astype(state["optimizer"]["step"], ib.float32) / -500)
    parameters, optimizer = OPTIMIZER.step(state["parameters"], gradients, state["optimizer"], rate)
    return {"parameters": parameters, "optimizer": optimizer, "generator": {"key": generator.key()}}, loss


@ib.capture
def step(state: State, images: ib.Array, labels: ib.Array) -> tuple[State, ib.Array]:
    """Do that in one process."""
    return stepped(state, images, labels, ib.value_and_grad(loss_of))


def train(
    state: State,
    images: ib.Array,
    labels: ib.Array,
    end: int,
    report: Callable[[int, State, ib.Array], None],
    step: Callable[[State, ib.Array, ib.Array], tuple[State, ib.Array]] = step,
) -> State:
    """Go on until `end` steps are done. A step's batch depends on its number alone, so a run can resume anywhere."""
    per_epoch = len(images) // BATCH
    first = int(state["optimizer"]["step"])
    for number in range(first, end):
        epoch, batch = divmod(number, per_epoch)
        if number == first or batch == 0:
            order = ib.argsort(ib.Generator(1 + epoch).uniform(len(images)))
        chosen = order[batch * BATCH : (batch + 1) * BATCH]
        state, loss = step(state, images[chosen], labels[chosen])
        report(number + 1, state, loss)
    return state


def accuracy(parameters: Arrays, images: ib.Array, labels: ib.Array) -> float:
    """Return the share of the images that are classified rightly."""
    parts = (slice(start, start + 500) for start in range(0, len(images), 500))
    return sum(
        int(ib.sum(ib.argmax(logits(parameters, images[part]), axis=1) == labels[part])) for part in parts
    ) / len(images)


def plot(losses: dict[int, float]) -> str:
    """Return an SVG chart of the loss at each step."""
    last, top = max(losses), math.ceil(max(losses.values()))
    points = " ".join(f"{50 + 560 * number / last:.1f},{260 - 240 * loss / top:.1f}" for number, loss in losses.items())
    ticks = [(40, 264 - 240 * value / top, "end", value) for value in range(top + 1)]
    ticks += [(50 + 140 * quarter, 278, "middle", last * quarter // 4) for quarter in range(5)]
    labels = "".join(f'<text x="{x}" y="{y}" text-anchor="{side}">{value}</text>' for x, y, side, value in ticks)
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 300" font-family="sans-serif" font-size="12">
<rect width="640" height="300" fill="white"/><path d="M50 20V260H610" fill="none" stroke="gray"/>{labels}
<text x="60" y="20">loss</text><text x="330" y="295" text-anchor="middle">step</text>
<polyline points="{points}" fill="none" stroke="steelblue"/></svg>
"""


def argument_parser(description: str) -> argparse.ArgumentParser:
    """Return a parser of the options that any way of training has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="the IDX files' folder"
    )
    parser.add_argument("--steps", type=int, default=1400, help="the step to stop after; an epoch has 468")
    parser.add_argument("--checkpoint", type=Path, help="a file to resume from, if it is there, and to save to")
    return parser


def main() -> None:
    """Train, report and test."""
    parser = argument_parser(__doc__)
    parser.add_argument("--plot", type=Path, default=Path("loss.svg"), help="where the chart of this run's loss goes")
    options = parser.parse_args()
    if not options.data.is_dir():
        sys.exit(f"{options.data} is missing; install dataset-fashion-mnist, or give --data")
    losses: dict[int, float] = {}
    start = time.perf_counter()

    def report(number: int, state: State, loss: ib.Array) -> None:
        if number % 10 == 0 or not losses:
            losses[number] = float(loss)
        if number % 100 == 0 or number == options.steps:
            stats = ib.stats()
            print(
                f"step {number}: loss {float(loss):.3f}, {time.perf_counter() - start:.1f} s,",
                f"{stats.bytes_in_use / 2**20:.1f} MiB, {stats.compiles + stats.disk_hits} kernels",
                flush=True,
            )
            if options.checkpoint:
                nn.save_checkpoint(options.checkpoint, state)

    resumes = options.checkpoint and options.checkpoint.exists()
    state = nn.load_checkpoint(options.checkpoint) if resumes else initial_state()
    parameters = train(state, *read_set(options.data, "train"), options.steps, report)["parameters"]
    if losses:
        options.plot.write_text(plot(losses))
    print("weights' digest:", ib.digest(ib.concat([ib.reshape(x, (-1,)) for x in parameters.values()])), flush=True)
    print(f"test accuracy: {accuracy(parameters, *read_set(options.data, 't10k')):.2%}")


if __name__ == "__main__":
    main()
