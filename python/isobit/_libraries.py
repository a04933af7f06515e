"""Where this Python environment keeps NVIDIA's libraries."""

import os
import sys


def library_folders() -> list[str]:
    """The folders of `sys.path` that hold NVIDIA's or PyTorch's wheels, and then conda's prefix."""
    folders = [
        os.path.abspath(entry)
        for entry in sys.path
        if isinstance(entry, str) and any(os.path.isdir(os.path.join(entry, name)) for name in ("nvidia", "torch"))
    ]
    return [*folders, sys.prefix] if os.path.isdir(os.path.join(sys.prefix, "conda-meta")) else folders
