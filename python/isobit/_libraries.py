"""Where this Python environment keeps NVIDIA's libraries and OpenBLAS."""

import os
import sys

_WHEELS = ("nvidia", "torch", "scipy_openblas32")


def library_folders() -> list[str]:
    """The folders of `sys.path` that hold wheels with such libraries, and then conda's prefix."""
    folders = [
        os.path.abspath(entry)
        for entry in sys.path
        if isinstance(entry, str) and any(os.path.isdir(os.path.join(entry, name)) for name in _WHEELS)
    ]
    return [*folders, sys.prefix] if os.path.isdir(os.path.join(sys.prefix, "conda-meta")) else folders
