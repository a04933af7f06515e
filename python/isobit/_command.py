"""The `isobit` command of a wheel."""

import os
import signal
import sys
from pathlib import Path

from ._libraries import library_folders


def main() -> None:
    """Become the tool that lies beside the library."""
    # Python ignores this one, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # The tool is no Python program, so it is told where this environment's wheels are.
    folders = [os.environ.get("ISOBIT_LIBRARY_PATH", ""), *library_folders()]
    environment = {**os.environ, "ISOBIT_LIBRARY_PATH": ":".join(filter(None, folders))}
    # So that the benchmark's peers run in this environment's python3, even if it is not activated.
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.execve(Path(__file__).with_name("isobit"), ["isobit", *sys.argv[1:]], environment)
