"""scripts/write_figures.py, on results whose figures can be worked out by hand."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/write_figures.py"


def measured(folder, device, speedups, status="ok", error=0.0, without=None):
    cases = [
        {"name": f"Case{i}", "group": "suite", "family": "Sum", "status": status, "median_us": 1500, "over_floor": 2}
        | {"speedup": speedup, "fastest_peer": "torch"}
        for i, speedup in enumerate(speedups)
    ]
    run = {"device": device, "hardware": "H", "host_threads": 2, "cases": cases}
    kernels = {"gemm": {"warm": 1, "peer": 3, "cold": 6, "error": error}}
    folder.mkdir()
    for part in {"models", "programs", "algebra", "sparse", "photos", "signals", "overhead"} - {without}:
        (folder / f"{part}.json").write_text(json.dumps({"runs": [{"cases": []}]}))
    sides = {"all_sum": 0.002, "MPI": 0.005}
    (folder / "ranks.json").write_text(json.dumps({"mpi": "MPICH 4.0", "times": {"a sum": sides}}))
    models = {"Net": {"error": 3e-7, "seconds": 0.004, "peer": 0.003}}
    (folder / "onnx.json").write_text(json.dumps({"peer": "ONNX Runtime 1", "models": models}))
    (folder / "build.json").write_text(json.dumps({"seconds": 200, "bytes": 5_500_000}))
    (folder / "suite.json").write_text(json.dumps({"runs": [run]}))
    (folder / "npbench.json").write_text(json.dumps({"peer": "numpy 2", "preset": "S", "kernels": kernels}))
    return folder


def written(root, block, **cpu):
    (root / "docs").mkdir()
    for page in ("README.md", "docs/performance.md"):
        (root / page).write_text(f"Before\n<!-- figures: {block} -->\nstale\n<!-- end -->\nAfter\n")
    folders = [measured(root / "gpu", "cuda:0", [0.5, 2, 8]), measured(root / "cpu", "cpu", [1, None, 4], **cpu)]
    done = subprocess.run([sys.executable, SCRIPT, *folders, "--root", root], capture_output=True, text=True)
    return (root / "README.md").read_text(), done.stderr


def test_a_summary_leaves_out_the_cases_without_a_peer(tmp_path):
    page, _ = written(tmp_path, 'summary suite="The suite"')
    gpu, cpu = (
        "**2.00** (median 2.00, worst 0.50; slower in 1 of 3)",
        "**2.00** (median 2.50, worst 1.00; slower in 0 of 2)",
    )
    assert f"| The suite | {gpu} | {cpu} |\n\n<!-- end -->\nAfter\n" in page
    assert page.startswith("Before\n") and "stale" not in page


def test_losses_are_those_of_either_machine(tmp_path):
    page, _ = written(tmp_path, "losses suite")
    assert "| Case0 | 1.50 ms | 0.50 (torch) | 1.50 ms | 1.00 (torch) |" in page and "Case1" not in page


@pytest.mark.parametrize(
    ("block", "row"),
    [
        ('summary Case[02]="Two of them"', "| Two of them | **2.00** (median 4.25, worst 0.50; slower in 1 of 2) |"),
        ("times Case1=Second", "| Second | 1.50 ms | 1.50 ms |"),
        ("onnx", "| Net | 3e-07 | 4.00 ms | 3.00 ms | 0.75 |"),
        ("ranks", "| a sum | 2.00 ms (all_sum) | 5.00 ms (MPI) | 2.50 |"),
        ("build", "| 200 s | 5.50 MB |"),
    ],
)
def test_a_table_has_its_row(tmp_path, block, row):
    assert row in written(tmp_path, block)[0]


@pytest.mark.parametrize(
    ("block", "fault", "said"),
    [
        ("cases models", {}, "no case matches models"),
        ("cases suite", {"without": "photos"}, "lacks photos"),
        ("npbench", {"status": "wrong"}, "no time"),
        ("npbench", {"error": 1}, "differs"),
    ],
)
def test_missing_or_wrong_results_change_no_page(tmp_path, block, fault, said):
    page, errors = written(tmp_path, block, **fault)
    assert said in errors and "stale" in page
