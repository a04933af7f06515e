"""What a function writes to its arguments. A transform gives it copies, so the writes must be carried back."""

import copy
import operator
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from . import _core
from ._core import Array
from ._core._numpy import extent, ndarray, value
from ._trees import leaves

Write = tuple[Any, ...]
"""`(i, value)` for the tree's array i, `(i, key, value)` for its container i, and `(i, key, None, None)` to delete."""


def _containers(tree: Any) -> Iterator[Any]:
    """Yield the dicts and the lists of a tree."""
    if isinstance(tree, dict | list):
        yield tree
    if isinstance(tree, dict | list | tuple):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _containers(branch)


class Snapshot:
    """A tree as it was before a function ran on it."""

    def __init__(self, tree: Any) -> None:
        self.arrays = [(x, copy.copy(x) if isinstance(x, Array) else x._version) for x in leaves(tree)]
        self.containers = [(container, copy.copy(container)) for container in _containers(tree)]

    def writes(self) -> list[Write]:
        """Return what has changed since."""
        writes: list[Write] = [
            (i, x if isinstance(x, Array) else value(x))
            for i, (x, old) in enumerate(self.arrays)
            if not (_core._is_same(x, old) if isinstance(x, Array) else x._version == old)
        ]
        for i, (new, old) in enumerate(self.containers):
            if isinstance(new, dict):
                writes += [(i, key, None, None) for key in old if key not in new]
                writes += [(i, key, item) for key, item in new.items() if key not in old or item is not old[key]]
            elif len(new) == len(old):
                writes += [(i, place, item) for place, item in enumerate(new) if item is not old[place]]
            else:
                writes.append((i, slice(None), new))
        return writes


def targets(writes: list[Write], tree: Any) -> list[Any]:
    """Return the arrays and the containers of the caller's own tree that the writes change."""
    arrays, containers = leaves(tree), list(_containers(tree))
    return [(arrays if len(write) == 2 else containers)[write[0]] for write in writes]


def carry_back(transform: str, writes: list[Write], tree: Any, before: list[Array], scalars: bool = False) -> None:
    """Make the writes to the caller's own tree. Its arrays held `before` when the call began."""
    if not writes:
        return
    own = leaves(tree, scalars)
    memories = [extent(x)[0] if isinstance(x, ndarray) else id(x) for x in own]
    counts = Counter(memories)
    if any(len(write) == 2 and counts[memories[write[0]]] > 1 for write in writes):
        raise ValueError(f"{transform}: the function writes to an array that is among its arguments twice; copy it")
    containers = list(_containers(tree)) if any(len(write) != 2 for write in writes) else []
    steps: list[partial[Any]] = [
        partial(_core._replace, own[write[0]], before[write[0]], write[1])
        if len(write) == 2 and isinstance(own[write[0]], Array)
        else partial(operator.setitem, own[write[0]], ..., write[1])
        if len(write) == 2
        else partial(operator.setitem, containers[write[0]], write[1], write[2])
        if len(write) == 3
        else partial(operator.delitem, containers[write[0]], write[1])
        for write in writes
    ]
    # No bytecode runs between two steps, so Ctrl-C cannot leave only some of them done.
    if False in list(map(partial.__call__, steps)):
        raise ValueError(
            f"{transform}: the function writes to an argument that changed meanwhile, by another name or "
            "on another thread; write to it in one place"
        )
