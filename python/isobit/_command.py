"""The `isobit` command of a wheel."""

import os
import sys
from pathlib import Path


def main() -> None:
    """Become the tool that lies beside the library."""
    os.execv(Path(__file__).with_name("isobit"), ["isobit", *sys.argv[1:]])
