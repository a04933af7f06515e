"""The `isobit` command of a wheel."""

import os
import signal
import sys
from pathlib import Path

from . import _core
from ._libraries import library_folders


def main() -> None:
    """Become the tool that lies beside the library."""
    # After `pip install -e`, this file is in the checkout, and only the extension is beside the tool.
    tool = Path(_core.__file__).with_name("isobit")
    if not tool.exists():
        sys.exit("isobit: only a package that pip installed holds the command; run isobit from the build folder")
    # Python ignores this one, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # The tool is no Python program, so it is told where this environment's wheels are.
    folders = [os.environ.get("ISOBIT_LIBRARY_PATH", ""), *library_folders()]
    environment = {**os.environ, "ISOBIT_LIBRARY_PATH": ":".join(filter(None, folders))}
    # So that the benchmark's peers run in this environment's python3, even if it is not activated.
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.execve(tool, ["isobit", *sys.argv[1:]], environment)
