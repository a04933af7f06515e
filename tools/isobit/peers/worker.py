"""Times one peer on the problems that `isobit bench --peers` sends it, each a line of JSON on the socket 0.

Usage: python worker.py PEER GPU, where GPU is a CUDA ordinal, or -1 for the CPU.
"""

import importlib
import json
import statistics
import sys
import time
import warnings
from typing import Any

import numpy as np
from peer import Peer, Way

LEAST_REPEATS = 3
LONG_SECONDS = 0.5


def disagreement(peer: Peer, results: Any, expected: list[dict[str, Any]]) -> str:
    """Say how results differ from isobit's checked ones. This tells other work from the same, and is no test of accuracy."""
    results = results if isinstance(results, tuple | list) else [results]
    for result, wanted in zip(results, expected, strict=False):
        if list(result.shape) != wanted["shape"]:
            return f"its shape is {tuple(result.shape)}"
        found = peer.sample(result, np.array(wanted["positions"], np.int64)).real.astype(np.float64)
        values = np.array(wanted["values"], np.float64)
        # A few ties may fall the other way.
        if np.mean(abs(found - values) <= 1e-3 * (abs(values) + np.mean(abs(values)))) < 0.95:
            return "its values differ"
    return ""


def median_seconds(peer: Peer, way: Way, budget: float) -> float:
    """Time as the tool does, but stop after one run that is long."""
    seconds: list[float] = []
    end = time.perf_counter() + budget
    while not seconds or time.perf_counter() < end or (len(seconds) < LEAST_REPEATS and seconds[0] < LONG_SECONDS):
        start = time.perf_counter()
        results = way()
        peer.wait(results)
        seconds.append(time.perf_counter() - start)
        del results
    return statistics.median(seconds)


def solve(peer: Peer, problem: dict[str, Any]) -> dict[str, Any]:
    """Return the quickest of the peer's ways that gives the right result, or why there is none."""
    times: dict[str, float] = {}
    failure = ""
    for name, prepare in peer.ways(problem["operation"], problem["inputs"], problem["settings"]):
        try:
            way = prepare()
            fault = disagreement(peer, way(), problem["expected"])
            if not fault:
                seconds = median_seconds(peer, way, problem["budget"])
                times[name] = min(seconds, times.get(name, seconds))
        except Exception as error:
            fault = f"{type(error).__name__}: {error}".splitlines()[0]
        failure = f"{name}: {fault}" if fault else failure
    peer.release()
    quickest = min(times, key=times.__getitem__, default="")
    return {"way": quickest, "seconds": times.get(quickest, 0), "message": "" if times else failure}


def main() -> None:
    """Answer the first line with the peer's versions, and each further one with a time."""
    warnings.simplefilter("ignore")
    library, _, variant = sys.argv[1].partition("-")
    with open(0, closefd=False) as requests, open(0, "w", closefd=False) as answers:
        requests.readline()
        try:
            peer = importlib.import_module(f"{library}_peer").start(variant, int(sys.argv[2]))
        except Exception as error:
            print(json.dumps({"absence": f"{type(error).__name__}: {error}"}), file=answers)
            return
        print(json.dumps({"version": peer.version}), file=answers, flush=True)
        for line in requests:
            print(json.dumps(solve(peer, json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
