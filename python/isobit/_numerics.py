"""The numerical mode, as a context manager."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from . import _core

_thread = threading.local()


@contextmanager
def numerics(mode: Literal["standard", "reproducible", "fast"]) -> Iterator[None]:
    """Set the mode of the arrays that this thread builds inside the block."""
    blocks = _thread.__dict__.setdefault("blocks", [])
    block = _core._NumericsBlock(mode)
    block.enter()
    blocks.append(block)
    try:
        yield
    finally:
        # Generators and tasks can leave their blocks in any order, but the library's scopes must nest.
        for each in reversed(blocks):
            each.leave()
        blocks.remove(block)
        for each in blocks:
            each.enter()
