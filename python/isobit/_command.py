"""The `isobit` command of a wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Become the tool that lies beside the library."""
    # Python ignores this one, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("isobit"), ["isobit", *sys.argv[1:]])
