"""Trees: arrays in nested tuples, lists and dicts. Other leaves, such as None and numbers, stay as they are.

NumPy's scalars, which `isobit.numpy` shares, count as arrays in a tree that holds no `Array`.
"""

from collections.abc import Callable as _Callable
from collections.abc import Iterable as _Iterable
from collections.abc import Mapping as _Mapping
from typing import Any as _Any

from . import _namespace, _trees
from ._core import Array as _Array


def leaves(tree: _Any) -> list[_Any]:
    """Return the arrays of a tree, in order."""
    return _trees.leaves(tree, _trees.counts_scalars(tree))


def with_leaves(like: _Any, arrays: _Iterable[_Array]) -> _Any:
    """Return a tree like `like`, with `arrays` in place of its own."""
    own, form = _trees.flatten(like, _trees.counts_scalars(like))
    arrays = [_trees.as_leaf(x) for x in arrays]
    if len(arrays) != len(own):
        raise ValueError(f"tree.with_leaves: there are {len(arrays)} arrays for a tree of {len(own)}")
    return _trees.unflatten(form, arrays)


def map(function: _Callable[..., _Any], first: _Any, *rest: _Any) -> _Any:
    """Return the tree of `function` of each array of `first`, and of what is in the same place in the `rest`."""
    form = _trees.flatten(first, _trees.counts_scalars(first))[1]
    others = [_trees.counterparts("tree.map", form, tree) for tree in rest]
    return _trees.with_objects(form, [function(*each) for each in zip(leaves(first), *others, strict=True)])


def named(tree: _Any) -> dict[str, _Array]:
    """Return the arrays of a tree by their paths, such as "layers.0.weight"."""
    return _trees.named(tree)


def with_named(like: _Any, arrays: _Mapping[str, _Array]) -> _Any:
    """Return a tree like `like`, with the arrays that `named` would give those names."""
    return _trees.with_named(like, arrays)


_namespace.publish(globals())
