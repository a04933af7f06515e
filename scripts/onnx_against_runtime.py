"""Compare models' results and speed on the CPU with ONNX Runtime's, which needs `pip install onnxruntime`.

The inputs of NAME.onnx are the arrays of NAME.npz. The error is the largest difference in an output, divided by that
output's largest element.
"""

import argparse
import json
import statistics
import time
import timeit
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import isobit as ib
import numpy as np

ROUNDS = 8


def compare(path: Path) -> dict[str, float]:
    """Return the error and the median times. The two take turns, with the same number of threads."""
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = ib.thread_count()
    session, inputs = runtime.InferenceSession(path, options), dict(np.load(path.with_suffix(".npz")))
    model, arrays = ib.onnx.load(path, device="cpu"), ib.load_npz(path.with_suffix(".npz"), device="cpu")
    errors = []
    for name, found in model.run(arrays).items():
        wanted = session.run([name], inputs)[0].astype(np.float64)
        errors.append(np.max(abs(np.asarray(found) - wanted)) / np.max(abs(wanted)))
    ways: list[Callable[[], object]] = [lambda: ib.synchronize(model.run(arrays)), lambda: session.run(None, inputs)]
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for way, own in zip(ways, times, strict=True):
            time.sleep(0.3)  # The other's threads spin for a while.
            own += timeit.repeat(way, number=1, repeat=10)
    ours, theirs = map(statistics.median, times)
    return {"error": float(np.max(errors)), "seconds": ours, "peer": theirs}


def main() -> None:
    """Compare each model."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, metavar="NAME.onnx")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args()
    models = {}
    for path in options.models:
        row = models[path.stem] = compare(path)
        times = f"isobit {row['seconds'] * 1e3:.1f} ms, ONNX Runtime {row['peer'] * 1e3:.1f} ms"
        print(f"{path.stem}: error {row['error']:.0e}, {times}: a speed-up of {row['peer'] / row['seconds']:.2f}")
    if options.json:
        peer = f"ONNX Runtime {import_module('onnxruntime').__version__}"
        options.json.write_text(json.dumps({"peer": peer, "models": models}), "utf-8")


if __name__ == "__main__":
    main()
