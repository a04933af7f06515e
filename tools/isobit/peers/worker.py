"""Times one peer on the problems that `isobit bench --peers` sends it, each a line of JSON on the socket 0.

Usage: python worker.py PEER GPU, where GPU is a CUDA ordinal, or -1 for the CPU.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import signal
import statistics
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any

# Even NumPy may be missing, and `main` says so.
if TYPE_CHECKING:
    from peer import Peer, Way

LEAST_REPEATS = 3
LONG_SECONDS = 0.5
# A way that compiles nothing is given up once it has taken so many times the quickest time so far, and a second more.
PATIENCE = 5


class Overdue(BaseException):
    """A way has no chance of being the quickest."""


def _give_up(*_: object) -> None:
    raise Overdue


def disagreement(peer: Peer, results: Any, expected: list[dict[str, Any]]) -> str:
    """Say how results differ from isobit's checked ones. This tells other work from the same, and is no test of accuracy."""
    results = results if isinstance(results, tuple | list) else [results]
    for result, wanted in zip(results, expected, strict=False):
        if list(result.shape) != wanted["shape"]:
            return f"its shape is {tuple(result.shape)}"
        if not peer.agrees(result, wanted["positions"], wanted["values"]):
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
    """Return the quickest of the peer's ways that gives the right result, and why any others gave none."""
    times: list[tuple[float, str]] = []
    failures = []
    for name, prepare in peer.ways(problem["operation"], problem["inputs"], problem["settings"]):
        quickest = min([seconds for seconds, _ in times] + problem["times"], default=None)
        try:
            way = prepare()
            try:
                signal.setitimer(signal.ITIMER_REAL, 0 if peer.compiles or not quickest else PATIENCE * quickest + 1)
                fault = disagreement(peer, way(), problem["expected"])
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
            if not fault:
                times.append((median_seconds(peer, way, problem["budget"]), name))
        except NotImplementedError:
            continue
        except Overdue:
            fault = f"over {PATIENCE} times slower than another"
        except Exception as error:
            fault = f"{type(error).__name__}: {error}".splitlines()[0]
        if fault:
            failures.append(f"{name}: {fault}")
    peer.release()
    # The tool has told malloc to keep what is freed, and the next peer needs the room.
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    seconds, name = min(times, default=(0, ""))
    return {"way": name, "seconds": seconds, "message": "; ".join(failures)}


def main() -> None:
    """Answer the first line with the peer's versions, and each further one with a time."""
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, _give_up)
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
