"""Run the kernels of a checkout of spcl/npbench with `import isobit.numpy as np`, beside NumPy or CuPy.

Each kernel runs in a process of its own. Its inputs come from NumPy, and are on the device before the clock starts.
A time is the median of several calls, each on fresh inputs, until the results and the arguments are computed.
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import isobit as ib
import isobit.numpy
import numpy as np

TOLERANCE = 1e-5  # NPBench's own.


class Side:
    """One library's version of a kernel, on its own copies of the inputs."""

    def __init__(self, library: Any, kernel: Callable[..., Any], inputs: list[Any], wait: Callable[[Any], Any]) -> None:
        self.library, self.kernel, self.inputs, self.wait = library, kernel, inputs, wait

    def call(self) -> tuple[float, list[Any]]:
        """Return the seconds of one call, and its results followed by its arguments."""
        arguments = [self.library.array(x) if isinstance(x, np.ndarray) else x for x in self.inputs]
        self.wait(arguments)
        start = time.perf_counter()
        results = self.kernel(*arguments)
        self.wait([results, arguments])
        seconds = time.perf_counter() - start
        return seconds, [*(results if isinstance(results, tuple) else [results]), *arguments]

    def median(self, seconds: float) -> float:
        """Return the median of 15 calls, or of as many as start within so many seconds."""
        start, times = time.perf_counter(), [self.call()[0]]
        while len(times) < 15 and time.perf_counter() - start < seconds:
            times.append(self.call()[0])
        return statistics.median(times)


def defined(path: Path, name: str, library: str) -> Any:
    """Return a function of a file, whose only change is the library that it imports as np."""
    namespace: dict[str, Any] = {}
    exec(path.read_text("utf-8").replace("import numpy as np", f"import {library} as np"), namespace)
    return namespace[name]


def error_of(found: Any, wanted: Any) -> float:
    """Return the largest difference as a share of the largest value; infinite for another type or shape, or other NaNs."""
    found, wanted = (np.asarray(x.get() if hasattr(x, "get") else x) for x in (found, wanted))
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return np.inf
    if np.array_equal(found, wanted, equal_nan=found.dtype.kind in "fc"):
        return 0.0
    is_finite = np.isfinite(wanted)
    if found.dtype.kind not in "fc" or not np.array_equal(is_finite, np.isfinite(found)):
        return np.inf
    return float(
        np.max(abs(found - wanted), where=is_finite, initial=0) / np.max(abs(wanted), where=is_finite, initial=0)
    )


def largest_error(found: list[Any], wanted: list[Any]) -> float:
    """Return that of all the results."""
    return max(error_of(*pair) for pair in zip(found, wanted, strict=True) if pair[1] is not None)


def results_within(side: Side, seconds: int) -> list[Any] | None:
    """Return the results of a call, or None if it takes longer."""

    def give_up(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        return side.call()[1]
    except TimeoutError:
        return None
    finally:
        signal.alarm(0)


@contextlib.contextmanager
def locked(path: str, mode: int) -> Iterator[None]:
    """Hold the lock that keeps other kernels off the device while one is timed."""
    with open(path, "w") as lock:
        fcntl.flock(lock, mode)
        yield


def measure(options: argparse.Namespace, name: str) -> dict[str, Any]:
    """Return one kernel's error and times."""
    case = json.loads((options.checkout / "bench_info" / f"{name}.json").read_text("utf-8"))["benchmark"]
    stem = options.checkout / "npbench" / "benchmarks" / case["relative_path"] / case["module_name"]
    values = dict(case["parameters"][options.preset])
    if init := case.get("init"):
        made = defined(stem.with_suffix(".py"), init["func_name"], "numpy")(*map(values.get, init["input_args"]))
        values.update(zip(init["output_args"], made if isinstance(made, tuple) else [made], strict=True))
    inputs = [values[argument] for argument in case["input_args"]]
    source, library = Path(f"{stem}_numpy.py"), import_module(options.peer)
    ours = Side(isobit.numpy, defined(source, case["func_name"], "isobit.numpy"), inputs, ib.synchronize)
    peer = Side(
        library,
        defined(source, case["func_name"], options.peer),
        inputs,
        lambda _: options.peer == "cupy" and library.cuda.Device().synchronize(),
    )
    with locked(options.lock, fcntl.LOCK_SH):
        cold, found = ours.call()
        wanted = results_within(peer, options.limit)
    row: dict[str, Any] = {"cold": cold, "error": wanted and largest_error(found, wanted)}
    if wanted and row["error"] > TOLERANCE:
        # A chaotic program has no one result: the peer's own changes as much when its inputs move by one ULP.
        nudged = [np.nextafter(x, np.inf) if np.result_type(x).kind == "f" else x for x in inputs]
        row["chaos"] = largest_error(Side(library, peer.kernel, nudged, peer.wait).call()[1], wanted)
    del found, wanted
    with locked(options.lock, fcntl.LOCK_EX):
        time.sleep(0.3)  # The peer's threads spin for a while.
        row["warm"] = ours.median(options.seconds)
        row["peer"] = options.limit if row["error"] is None else peer.median(options.seconds)
    return row


def in_process(options: argparse.Namespace, name: str, folder: str) -> dict[str, Any] | None:
    """Measure a kernel in a new process with an empty cache, and print its row."""
    environment = {**os.environ, "ISOBIT_CACHE_DIR": f"{folder}/{name}", "ISOBIT_DEVICE": options.device}
    command = [sys.executable, *sys.argv, "--only", name, "--lock", f"{folder}/lock"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        print(f"{name:25} fails: {done.stderr.strip().splitlines()[-1:]}", flush=True)
        return None
    row: dict[str, Any] = json.loads(done.stdout)
    error = "no peer" if row["error"] is None else f"{row['error']:.0e}"
    times = "".join(f"{row[key] * 1e3:11.2f}" for key in ("peer", "warm", "cold"))
    chaos = f"  one ULP in the inputs changes the peer's by {row['chaos']:.0e}" if "chaos" in row else ""
    print(f"{name:25}{error:>8}{times}{row['peer'] / row['warm']:10.2f}{chaos}", flush=True)
    return row


def main() -> None:
    """Print a row for each kernel, and the geometric means."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("kernels", nargs="*", help="by default, all")
    parser.add_argument("--preset", default="S", choices=["S", "M", "L"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer", default="numpy", choices=["numpy", "cupy"])
    parser.add_argument("--seconds", type=float, default=1.0, help="for the warm calls of each library")
    parser.add_argument(
        "--limit", type=int, default=600, help="a peer's call that takes longer counts as so many seconds"
    )
    parser.add_argument("--jobs", type=int, default=1, help="kernels that prepare at once; one is timed at a time")
    parser.add_argument("--json", type=Path, help="also writes each kernel's seconds to this file")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    parser.add_argument("--lock", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        return print(json.dumps(measure(options, options.only)))
    names = options.kernels or sorted(path.stem for path in (options.checkout / "bench_info").glob("*.json"))
    print(f"{'kernel':25}{'error':>8}{options.peer + ' ms':>11}{'warm ms':>11}{'cold ms':>11}{'speed-up':>10}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        kernels = dict(zip(names, pool.map(lambda name: in_process(options, name, folder), names), strict=True))
    if options.json:
        peer = f"{options.peer} {import_module(options.peer).__version__}"
        options.json.write_text(json.dumps({"peer": peer, "preset": options.preset, "kernels": kernels}), "utf-8")
    rows = [row for row in kernels.values() if row]
    speed_ups = [row["peer"] / row["warm"] for row in rows]
    cold = statistics.geometric_mean(row["cold"] / row["peer"] for row in rows)
    print(
        f"{len(rows)} of {len(names)} ran, and {sum((row['error'] or 0) > TOLERANCE for row in rows)} differ from the peer"
    )
    print(f"warm: a speed-up of {statistics.geometric_mean(speed_ups):.2f}, and at least {min(speed_ups):.2f}")
    print(f"cold: {cold:.2f} times the peer's time")


if __name__ == "__main__":
    main()
