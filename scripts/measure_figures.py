"""Run the benchmarks of docs/performance.md on one device, and keep their results in a folder for write_figures.py.

Run it on an idle machine, with a Python that has isobit and the peers. A part whose file is there is not run again.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent

# Each part's cases of `isobit bench`, and its peers. The other peers have no way to do these cases, or only slow ones.
ON_GPU = {
    "suite": ("suite", "all"),
    "models": ("models", "torch"),
    "programs": ("programs,loops", "all"),
    "algebra": ("products,tokens,ffts,factorisations,conv", "torch"),
    "sparse": ("sparse", "cupy,torch"),
    "overhead": ("overhead", ""),
}
ON_CPU = ON_GPU | {
    # Most CPUs have no instructions for bfloat16, and PyTorch is then too slow to be worth beating.
    "algebra": ("Product_f*,Causal_f*,Cached_f*,ffts,factorisations,conv", "torch"),
    "sparse": ("sparse", "numpy,torch"),
    "photos": ("photos", "opencv,numpy,torch"),
    "signals": ("signals,solves", "numpy"),
}
PARTS = {"cuda": [*ON_GPU, "npbench"], "cpu": [*ON_CPU, "npbench", "onnx", "ranks", "build"]}


def bench(tool: str, device: str, part: str, results: Path) -> None:
    """Run a part of `isobit bench`."""
    (cases, peers), size, seconds = (
        (ON_CPU[part], "classic", "0.1") if device == "cpu" else (ON_GPU[part], "large", "0.03")
    )
    command = [tool, "bench", cases, "--device", device, "--size", size, "--min-time", seconds, "--json"]
    if peers:
        command += ["--only-peers", peers, "--python", sys.executable]
    results.write_bytes(subprocess.check_output(command))


def npbench(checkout: Path, device: str, results: Path) -> None:
    """Run NPBench's kernels."""
    on_gpu = ["--preset", "L", "--peer", "cupy", "--jobs", "8", "--seconds", "0.4", "--limit", "10"]
    arguments = [str(checkout), "--device", device, *(["--preset", "S"] if device == "cpu" else on_gpu)]
    subprocess.run([sys.executable, ROOT / "scripts/npbench.py", *arguments, "--json", results], check=True)


def onnx(models: Path, results: Path) -> None:
    """Compare a folder's models with ONNX Runtime."""
    script = ROOT / "scripts/onnx_against_runtime.py"
    subprocess.run([sys.executable, script, *sorted(models.glob("*.onnx")), "--json", results], check=True)


def ranks(results: Path) -> None:
    """Time two ranks of one thread each."""
    script: list[str | Path] = [sys.executable, ROOT / "scripts/bench_ranks.py", "--json", results]
    subprocess.run(["mpirun", "-n", "2", *script], env=os.environ | {"ISOBIT_THREADS": "1"}, check=True)


def build(results: Path) -> None:
    """Time a clean build on two cores, and weigh the stripped library."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DCMAKE_CXX_COMPILER_LAUNCHER="], check=True)
        subprocess.run(["cmake", "--build", folder, "-j", "2"], check=True)
        seconds = time.perf_counter() - start
        library = next(Path(folder).rglob("libisobit.so"))
        subprocess.run(["strip", library.resolve()], check=True)
        results.write_text(json.dumps({"seconds": seconds, "bytes": library.stat().st_size}), "utf-8")


def main() -> None:
    """Run each part that has no results yet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=PARTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--npbench", type=Path, required=True, help="a checkout of spcl/npbench")
    parser.add_argument(
        "--onnx", type=Path, help="for the CPU, a folder of models as onnx_against_runtime.py takes them"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS["cpu"], help="by default all that the device has")
    parser.add_argument("--tool", default=sysconfig.get_path("scripts") + "/isobit", help="the isobit command")
    options = parser.parse_args()
    parts = options.parts or PARTS[options.device]
    if absent := set(parts) - set(PARTS[options.device]):
        parser.error(f"only the CPU has {', '.join(absent)}")
    if "onnx" in parts and not options.onnx:
        parser.error("the part onnx needs --onnx")
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        results = options.folder / f"{part}.json"
        if results.exists():
            continue
        start = time.perf_counter()
        if part == "npbench":
            npbench(options.npbench, options.device, results)
        elif part == "onnx":
            onnx(options.onnx, results)
        elif part == "ranks":
            ranks(results)
        elif part == "build":
            build(results)
        else:
            bench(options.tool, options.device, part, results)
        print(f"{part} took {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
