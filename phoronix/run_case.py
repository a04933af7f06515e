#!/usr/bin/env python3
"""The profile's executable: SIZE PLATFORM CASE. It reports a time only if the case gave the right result."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import TextIO


def report(size: str, platform: str, name: str, log: TextIO) -> bool:
    """Run one case, write what came of it, and say whether it has a time."""
    home = Path.home()
    # A back end's name stands for its first device, and OpenCL's GPUs come first.
    command = [str(home / "tool"), "bench", "--json", "--size", size, "--device", platform, "--", name]
    tool = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not tool.stdout:
        print(f"ERROR: {tool.stderr.strip() or f'isobit ended with status {tool.returncode}'}", file=log)
        return False
    document = json.loads(tool.stdout)
    (run,) = document["runs"]
    device = f"{run['device']}, {run['hardware']} ({run['driver']})" if run["hardware"] else run["device"]
    note = " ".join(f"Device: {device}. Size: {run['size']}. Numerics: {run['numerics']}.".split())
    print(note, file=log)
    # The suite saves these two with the result.
    (home / "pts-footnote").write_text(note)
    (home / "pts-test-version").write_text(document["isobit_version"])

    # The tool's own status is 0 for a case that is unsupported or out of time.
    faults = [f"{case['status']}: {case['message']}" for case in run["cases"] if case["status"] != "ok"] + run["errors"]
    if not faults and (tool.returncode != 0 or len(run["cases"]) != 1):
        faults = [f"isobit finished {len(run['cases'])} cases, with status {tool.returncode}"]
    for fault in faults:
        print(f"ERROR: {name}: {fault}", file=log)
    if not faults:
        print(f"Median time: {run['cases'][0]['median_us']:.3f} us", file=log)
    return not faults


def main() -> int:
    """Leave the status where the suite looks for it, whatever happens."""
    status = Path.home() / "test-exit-status"
    status.write_text("1\n")
    size, platform, name = sys.argv[1:]
    with open(os.environ["LOG_FILE"], "w") as log:
        if not report(size, platform, name, log):
            return 1
    status.write_text("0\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
