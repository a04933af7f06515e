"""Run the benchmarks of docs/performance.md on one device, and keep their results in a folder for write_figures.py.

Run it on an idle machine, with a Python that has isobit and the peers. A part whose file is there is not run again.
"""

import argparse
import subprocess
import sys
import sysconfig
from pathlib import Path

# Each part's groups of `isobit bench`, and its peers on a CPU and on a GPU. The others have no way, or only slow ones.
PARTS = {
    "suite": ("suite", "all", "all"),
    "models": ("models", "torch", "torch"),
    "programs": ("programs,loops", "all", "all"),
    "algebra": ("products,tokens,ffts,factorisations,conv", "torch", "torch"),
    "photos": ("photos", "opencv,numpy,torch", "cupy,torch"),
    "sparse": ("sparse", "numpy,torch", "cupy,torch"),
    "signals": ("signals,solves", "numpy", "cupy,torch"),
    "overhead": ("overhead", "", ""),
}


def bench_command(tool: str, device: str, part: str) -> list[str]:
    """Return the command that prints a part's results."""
    groups, cpu_peers, gpu_peers = PARTS[part]
    size, seconds, peers = ("classic", "0.1", cpu_peers) if device == "cpu" else ("large", "0.03", gpu_peers)
    command = [tool, "bench", groups, "--device", device, "--size", size, "--min-time", seconds, "--json"]
    return [*command, "--only-peers", peers, "--python", sys.executable] if peers else command


def npbench_command(checkout: Path, device: str, results: Path) -> list[str]:
    """Return the command that writes NPBench's results."""
    on_gpu = ["--preset", "L", "--peer", "cupy", "--jobs", "8", "--seconds", "0.4", "--limit", "10"]
    script = str(Path(__file__).with_name("npbench.py"))
    command = [sys.executable, script, str(checkout), "--device", device, "--json", str(results)]
    return command + (["--preset", "S"] if device == "cpu" else on_gpu)


def main() -> None:
    """Run each part that has no results yet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--npbench", type=Path, required=True, help="a checkout of spcl/npbench")
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "npbench"], default=[*PARTS, "npbench"])
    parser.add_argument("--tool", default=sysconfig.get_path("scripts") + "/isobit", help="the isobit command")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        results = options.folder / f"{part}.json"
        if results.exists():
            continue
        if part == "npbench":
            subprocess.run(npbench_command(options.npbench, options.device, results), check=True)
        else:
            results.write_bytes(subprocess.check_output(bench_command(options.tool, options.device, part)))


if __name__ == "__main__":
    main()
