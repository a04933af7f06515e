"""The numerical mode, as a context manager."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from . import _core


@contextmanager
def numerics(mode: Literal["standard", "reproducible", "fast", "hopper"]) -> Iterator[None]:
    """Set the mode of the arrays that this thread or asyncio task builds inside the block."""
    blocks = _core._numerics_blocks()
    own = (_core._numerics_number(mode), object())
    blocks.set((*blocks.get(()), own))
    try:
        yield
    finally:
        # Generators can leave their blocks in any order.
        blocks.set(tuple(block for block in blocks.get(()) if block is not own))
