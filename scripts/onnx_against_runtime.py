"""Compare a model's results and speed on the CPU with ONNX Runtime's, which needs `pip install onnxruntime`.

Usage: python onnx_against_runtime.py MODEL.onnx INPUTS.npz
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable
from importlib import import_module

import isobit as ib
import numpy as np

ROUNDS = 8


def main(model_path: str, inputs_path: str) -> None:
    """Print each output's error, and the median times. The two take turns, with the same number of threads."""
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = ib.thread_count()
    session, inputs = runtime.InferenceSession(model_path, options), dict(np.load(inputs_path))
    model, arrays = ib.onnx.load(model_path, device="cpu"), ib.load_npz(inputs_path, device="cpu")
    for name, found in model.run(arrays).items():
        wanted = session.run([name], inputs)[0].astype(np.float64)
        print(f"{name}: error {np.max(abs(np.asarray(found) - wanted)) / np.max(abs(wanted)):.0e}")
    ways: list[Callable[[], object]] = [lambda: ib.synchronize(model.run(arrays)), lambda: session.run(None, inputs)]
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for way, own in zip(ways, times, strict=True):
            time.sleep(0.3)  # The other's threads spin for a while.
            own += timeit.repeat(way, number=1, repeat=10)
    ours, theirs = map(statistics.median, times)
    print(f"isobit {ours * 1e3:.1f} ms, ONNX Runtime {theirs * 1e3:.1f} ms: a speed-up of {theirs / ours:.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
