"""Time isobit.distributed against MPI's own reduction, and a training step against that of one rank.

    ISOBIT_THREADS=1 mpirun -n 2 python scripts/bench_ranks.py

It needs mpi4py. The sides of each line take turns in one job, and a time is the median of the slowest rank's.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import isobit as ib
import numpy as np
from isobit import distributed
from mpi4py import MPI

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import fashion_mnist as model  # noqa: E402

Work = Callable[[], Any]
# The seconds of each side of each comparison.
Times = dict[str, dict[str, float]]


def compare(title: str, runs: int, sides: dict[str, Work], calls: int = 1) -> Times:
    """Print and return the time of each side."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for run in range(-3, runs):
        for name, work in sides.items():
            distributed.barrier()
            start = time.perf_counter()
            for _ in range(calls):
                work()
            ib.default_device().synchronize()
            seconds = distributed.all_max(time.perf_counter() - start) / calls
            if run >= 0:
                times[name].append(seconds)
    first, second, *_ = medians = [statistics.median(each) for each in times.values()]
    if distributed.rank() == 0:
        parts = [f"{name} {1e3 * seconds:.3f} ms" for name, seconds in zip(sides, medians, strict=True)]
        print(f"{title}: {', '.join(parts)}; speed-up {second / first:.2f}", flush=True)
    return {title: dict(zip(sides, medians, strict=True))}


def sums(size: int, runs: int) -> Times:
    """Compare sums of so many bytes of float32. MPI's has its result allocated already."""
    own = np.random.default_rng(distributed.rank()).random(size // 4, np.float32)
    x, result = ib.asarray(own, copy=True), np.empty_like(own)
    sides: dict[str, Work] = {
        "all_sum": lambda: ib.eval(distributed.all_sum(x)),
        "MPI_Allreduce": lambda: MPI.COMM_WORLD.Allreduce(own, result),
    }
    return compare(f"a sum of {size:,} bytes", runs, sides, calls=1 if size > 2**20 else 20)


def training(parts: int, runs: int) -> Times:
    """Compare the step of fashion_mnist_ranks.py on all ranks with the same on rank 0, while the others wait."""
    generator = ib.Generator(0)
    batch = generator.integers(0, 256, (model.BATCH, 28, 28), dtype=ib.uint8), generator.integers(0, 10, model.BATCH)
    state = model.initial_state()

    def step_by(gradients_of: Callable[..., Any], only_first: bool) -> Work:
        step = ib.capture(lambda state, images, labels: model.stepped(state, images, labels, gradients_of))
        return lambda: None if only_first and distributed.rank() else ib.eval(step(state, *batch))

    plain = ib.value_and_grad(model.loss_of)
    together = step_by(distributed.data_parallel(plain, parts), False)
    apart = distributed.data_parallel(plain, parts, group=distributed.split(distributed.rank()))
    # Where the ranks share a core or its caches, the last side is slower than the second, and bounds the speed-up.
    sides = {"all ranks": together, "one rank": step_by(apart, True), "each by itself, at once": step_by(apart, False)}
    whole = {"all ranks": together, "one rank, with no parts": step_by(plain, True)}
    return compare(f"a step in {parts} parts", runs, sides, calls=5) | compare("the same step", runs, whole, calls=5)


def main() -> None:
    """Run the comparisons."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=21, help="of each side")
    parser.add_argument("--parts", type=int, default=4, help="of the training step's batch")
    parser.add_argument("--json", type=Path, help="also write the times to this file")
    options = parser.parse_args()
    if distributed.rank() == 0:
        print(f"{distributed.size()} ranks of {ib.thread_count()} threads on {ib.default_device()},", *MPI.get_vendor())
    times: Times = {}
    for size in (4, 2**20, 2**26):
        times |= sums(size, options.runs)
    times |= training(options.parts, options.runs)
    if options.json and distributed.rank() == 0:
        vendor, version = MPI.get_vendor()
        options.json.write_text(json.dumps({"mpi": f"{vendor} {version[0]}.{version[1]}", "times": times}), "utf-8")


if __name__ == "__main__":
    main()
