"""Write the figures of README.md and docs/performance.md, from the folders that measure_figures.py made.

A page has `<!-- figures: NAME ARGUMENT... -->` and `<!-- end -->` around each table. The rest of it is left as it is.
Arguments are split as a shell splits them. One that selects cases is a group of `isobit bench`, or a glob of names.
"""

import argparse
import json
import math
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from measure_figures import PARTS

LOSS = 0.8
TOLERANCE = 1e-5  # NPBench's own.


@dataclass
class Case:
    """A benchmark's result. A speed-up or a time over the floor of 0 means that it has none."""

    name: str
    group: str
    family: str
    seconds: float
    speedup: float
    peer: str
    over_floor: float = 0


class Machine:
    """All that was measured on one device."""

    def __init__(self, folder: Path) -> None:
        files = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.json"))}
        self.suite = files["suite"]["runs"][0]
        if absent := set(PARTS[self.suite["device"].split(":")[0]]) - set(files):
            raise SystemExit(f"{folder} lacks {', '.join(sorted(absent))}")
        self.npbench = files.pop("npbench")
        self.onnx, self.ranks, self.build = (files.pop(part, {}) for part in ("onnx", "ranks", "build"))
        self.title = "CPU" if self.suite["device"] == "cpu" else "GPU"
        self.hardware = self.suite["hardware"] + (
            f", {self.suite['host_threads']} cores" if self.title == "CPU" else ""
        )
        self.cases = [self._benchmark(case) for file in files.values() for case in file["runs"][0]["cases"]]
        self.cases += [self._kernel(*item) for item in self.npbench["kernels"].items()]

    @staticmethod
    def _benchmark(case: dict[str, Any]) -> Case:
        if case["status"] != "ok":
            raise SystemExit(f"{case['name']} has no time: {case['status']}")
        speedup, peer = case.get("speedup") or 0, case.get("fastest_peer") or ""
        seconds = case["median_us"] / 1e6
        return Case(case["name"], case["group"], case["family"], seconds, speedup, peer, case["over_floor"] or 0)

    def _kernel(self, name: str, row: dict[str, Any] | None) -> Case:
        if row is None or (row["error"] or 0) > max(TOLERANCE, 10 * row.get("chaos", 0)):
            raise SystemExit(f"NPBench's {name} failed, or differs from its peer")
        peer = self.npbench["peer"].split()[0]
        return Case(name, "npbench", "NPBench", row["warm"], row["peer"] / row["warm"], peer)

    def of(self, *selections: str) -> list[Case]:
        """Return the cases that are in any of these groups, or match any of these globs."""
        return [it for it in self.cases if any(it.group == one or fnmatchcase(it.name, one) for one in selections)]


def with_cases(machines: list[Machine], *selections: str) -> list[Machine]:
    """Return the machines that ran some of these cases. Each selection must have run on one."""
    for selection in selections:
        if not any(machine.of(selection) for machine in machines):
            raise SystemExit(f"no case matches {selection}")
    return [machine for machine in machines if machine.of(*selections)]


def ratio(value: float) -> str:
    """Give three digits or fewer, and nothing for 0."""
    return "" if value == 0 else f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def duration(seconds: float) -> str:
    """Give a time in the unit that suits it."""
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{ratio(seconds * scale)} {unit}"


def mean(values: Iterable[float]) -> float:
    """Return the geometric mean of those that are not 0."""
    known = [value for value in values if value]
    return geometric_mean(known) if known else 0


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """Lay a table out in Markdown."""
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def hardware(machines: list[Machine]) -> str:
    """Describe the machines and their peers."""
    rows = []
    for machine in machines:
        run = machine.suite
        peers = dict.fromkeys(part for peer in run["peers"] for part in (peer.get("version") or "").split(", ") if part)
        floor = f"{max(run['bytes_per_second']['copy']) / 1e9:.0f} GB/s"
        rows.append([machine.title, machine.hardware, floor, run["driver"], ", ".join(peers)])
    return table(["", "hardware", "copy floor", "compiler", "peers"], rows)


def summary(machines: list[Machine], *labelled: str) -> str:
    """Give a row to each argument, such as `suite="The suite"`: the mean, the median, the worst and the losses."""

    def cell(cases: list[Case]) -> str:
        speedups = [case.speedup for case in cases if case.speedup]
        if not speedups:
            return "no peer" if cases else ""
        lost = sum(speedup < 1 for speedup in speedups)
        spread = f"median {ratio(median(speedups))}, worst {ratio(min(speedups))}"
        return f"**{ratio(mean(speedups))}** ({spread}; slower in {lost} of {len(speedups)})"

    rows = [text.split("=") for text in labelled]
    machines = with_cases(machines, *(selection for selection, _ in rows))
    header = [f"{it.title}: {it.hardware}" for it in machines]
    return table(
        ["speed-up", *header],
        ([label, *(cell(it.of(selection)) for it in machines)] for selection, label in rows),
    )


def by_family(machine: Machine, group: str) -> dict[str, list[Case]]:
    """Return a group's cases by their family."""
    families: dict[str, list[Case]] = {}
    for case in machine.of(group):
        families.setdefault(case.family, []).append(case)
    return families


def families(machines: list[Machine], group: str) -> str:
    """Give each family's speed-up and time over the floor."""
    each = [by_family(machine, group) for machine in machines]
    header = [f"{what}, {it.title}" for what in ("speed-up", "over the floor") for it in machines]
    rows = (
        [name, str(len(members))]
        + [ratio(mean(case.speedup for case in it[name])) for it in each]
        + [ratio(mean(case.over_floor for case in it[name])) for it in each]
        for name, members in each[0].items()
    )
    return table(["family", "cases", *header], rows)


def cases(machines: list[Machine], *selections: str, keep: Callable[[Case], bool] = lambda _: True) -> str:
    """Give each case's time, and its speed-up over the peer that is named."""
    machines = with_cases(machines, *selections)
    rows = []
    for row in zip(*(machine.of(*selections) for machine in machines), strict=True):
        if any(map(keep, row)):
            cells = [(duration(it.seconds), f"{ratio(it.speedup)} ({it.peer})" if it.speedup else "") for it in row]
            rows.append([row[0].name, *(cell for pair in cells for cell in pair)])
    return table(["case", *(title for it in machines for title in (it.title, "speed-up"))], rows)


def losses(machines: list[Machine], *selections: str) -> str:
    """Give the cases that are well behind a peer on either machine."""
    return cases(machines, *selections, keep=lambda case: 0 < case.speedup < LOSS)


def times(machines: list[Machine], *labelled: str) -> str:
    """Give a row to each argument, such as `Overhead_Compile="A first result"`, with that case's time."""
    rows = [text.split("=") for text in labelled]
    return table(
        ["", *(it.title for it in machines)],
        ([label, *(duration(it.of(name)[0].seconds) for it in machines)] for name, label in rows),
    )


def onnx(machines: list[Machine]) -> str:
    """Give the CPU's errors and times for whole ONNX models."""
    results = machines[-1].onnx
    rows = (
        [name, f"{it['error']:.0e}", duration(it["seconds"]), duration(it["peer"]), ratio(it["peer"] / it["seconds"])]
        for name, it in results["models"].items()
    )
    return table(["model", "error", "isobit", results["peer"], "speed-up"], rows)


def ranks(machines: list[Machine]) -> str:
    """Give the CPU's times with two ranks: of the first two sides of each comparison."""
    results, rows = machines[-1].ranks, []
    for title, sides in results["times"].items():
        (name, ours), (peer, theirs), *_ = sides.items()
        rows.append([title, f"{duration(ours)} ({name})", f"{duration(theirs)} ({peer})", ratio(theirs / ours)])
    return table([results["mpi"], "time", "against", "speed-up"], rows)


def build(machines: list[Machine]) -> str:
    """Give the time of a clean build on the CPU's machine, and the library's size."""
    results = machines[-1].build
    return table(
        ["a clean build", "the stripped library"], [[duration(results["seconds"]), f"{results['bytes'] / 1e6:.2f} MB"]]
    )


def npbench(machines: list[Machine]) -> str:
    """Give NPBench's settings, and the cost of a first call."""
    rows = []
    for machine in machines:
        kernels = machine.npbench["kernels"].values()
        finished = [row for row in kernels if row["error"] is not None]
        cells = [
            ratio(mean(row["cold"] / row["peer"] for row in finished)),
            str(len(kernels) - len(finished)),
            ratio(mean(row["peer"] / row["warm"] for row in finished)),
        ]
        rows.append([machine.title, machine.npbench["preset"], machine.npbench["peer"], *cells])
    header = ["a first call, over the peer's time", "kernels whose peer was stopped", "speed-up without those"]
    return table(["", "preset", "peer", *header], rows)


def chart(machines: list[Machine]) -> str:
    """Draw the speed-ups of the suite's families as bars, on a logarithmic scale."""
    each = [by_family(machine, "suite") for machine in machines]
    colours, step, top, zero, octave = ("#0072b2", "#e69f00"), 28, 50, 300, 62
    bottom = top + step * len(each[0])
    parts = [f'<rect width="800" height="{bottom + 10}" fill="white"/>']
    for power in range(-1, 8):
        x = zero + octave * power
        parts.append(f'<path d="M{x} {top}V{bottom}" stroke="{"#ddd" if power else "#333"}"/>')
        parts.append(f'<text x="{x}" y="{top - 6}" text-anchor="middle">{2**power:g}</text>')
    parts.append('<text x="10" y="20">Speed-up over the fastest peer</text>')
    parts += [f'<text x="10" y="{top + step * row + 18}">{name}</text>' for row, name in enumerate(each[0])]
    for number, (machine, found, colour) in enumerate(zip(machines, each, colours, strict=True)):
        parts.append(f'<text x="{zero + 60 * number}" y="20" fill="{colour}" font-weight="bold">{machine.title}</text>')
        for row, members in enumerate(found.values()):
            speedup = mean(case.speedup for case in members)
            end, y = zero + octave * math.log2(speedup), top + step * row + 3 + 11 * number
            parts.append(f'<path d="M{zero} {y + 5}H{end:.0f}" stroke="{colour}" stroke-width="10"/>')
            parts.append(f'<text x="{max(end, zero) + 4:.0f}" y="{y + 9}" font-size="10">{ratio(speedup)}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{bottom + 10}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])


TABLES: dict[str, Callable[..., str]] = {
    it.__name__: it for it in (hardware, summary, families, cases, losses, times, npbench, onnx, ranks, build)
}


def rewritten(page: str, machines: list[Machine]) -> str:
    """Return a page with new tables."""

    def fill(block: re.Match[str]) -> str:
        name, *arguments = shlex.split(block[2])
        return f"{block[1]}\n\n{TABLES[name](machines, *arguments)}\n<!-- end -->"

    return re.sub(r"(<!-- figures: (.*?)\s-->).*?<!-- end -->", fill, page, flags=re.DOTALL)


def main() -> None:
    """Rewrite the pages and the chart, or none of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpu", type=Path, help="the folder of the GPU's results")
    parser.add_argument("cpu", type=Path, help="the folder of the CPU's results")
    parser.add_argument("--root", type=Path, default=Path(__file__).parent.parent, help="the checkout to write in")
    options = parser.parse_args()
    machines = [Machine(options.gpu), Machine(options.cpu)]
    pages = [options.root / "README.md", options.root / "docs/performance.md"]
    texts = {page: rewritten(page.read_text("utf-8"), machines) for page in pages}
    texts[options.root / "docs/suite.svg"] = chart(machines)
    for path, text in texts.items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
