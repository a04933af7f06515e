"""The numerical mode, as a context manager."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from . import _core


@contextmanager
def numerics(mode: Literal["standard", "reproducible", "fast"]) -> Iterator[None]:
    """Set the mode of the arrays that this thread builds inside the block."""
    block = _core._NumericsBlock(mode)
    block.enter()
    try:
        yield
    finally:
        block.leave()
