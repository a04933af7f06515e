"""Arrays in nested tuples, lists and dicts."""

from collections.abc import Iterable, Iterator
from typing import Any

from ._core import Array

Form = Any
"""A tree without its arrays: None for an array, `(type, keys, forms)` for a container, and `(value,)` for the rest."""


def flatten(tree: Any) -> tuple[list[Array], Form]:
    """Return the arrays of a tree in order, and its form."""
    arrays: list[Array] = []
    return arrays, _form_of(tree, arrays)


# A nested function that called itself would be a cycle, and keep the arrays until the next collection.
def _form_of(tree: Any, arrays: list[Array]) -> Form:
    if isinstance(tree, Array):
        arrays.append(tree)
        return None
    if isinstance(tree, dict):
        return type(tree), tuple(tree), tuple([_form_of(branch, arrays) for branch in tree.values()])
    if isinstance(tree, tuple | list):
        return type(tree), None, tuple([_form_of(branch, arrays) for branch in tree])
    return (tree,)


def unflatten(form: Form, arrays: Iterable[Array]) -> Any:
    """Return the tree of that form with these arrays."""
    return _built(form, iter(arrays))


def _built(form: Form, arrays: Iterator[Array]) -> Any:
    if form is None:
        return next(arrays)
    if len(form) == 1:
        return form[0]
    kind, keys, forms = form
    branches = [_built(branch, arrays) for branch in forms]
    if keys is not None:
        return dict(zip(keys, branches, strict=True))
    return kind(*branches) if hasattr(kind, "_fields") else kind(branches)


def others(form: Form) -> Iterator[Any]:
    """Yield the leaves that are no arrays."""
    if form is not None and len(form) == 1:
        yield form[0]
    elif form is not None:
        for branch in form[2]:
            yield from others(branch)


def aligned(form: Form, tree: Any) -> list[Array | None]:
    """Return what `tree`, which should be alike, has in place of each array. A dict may have its keys in any order."""
    if form is None:
        if tree is not None and not isinstance(tree, Array):
            raise TypeError(f"a cotangent must be an isobit array, not {type(tree).__name__}")
        return [tree]
    if len(form) == 1:
        return []
    _, keys, forms = form
    if keys is not None and isinstance(tree, dict) and set(keys) == set(tree):
        branches = [tree[key] for key in keys]
    elif keys is None and isinstance(tree, tuple | list) and len(tree) == len(forms):
        branches = list(tree)
    else:
        raise ValueError("the cotangents must be nested as their arrays are")
    return [x for pair in zip(forms, branches, strict=True) for x in aligned(*pair)]
