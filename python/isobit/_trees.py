"""Arrays in nested tuples, lists and dicts."""

import hashlib
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._core import Array, _digest_by_names
from ._core._numpy import ndarray, result, value, wrap

Form = Any
"""A tree without its arrays: `(type, keys, forms)` for a container, and `(value,)` for what is no array.

An Array is None, and an array of `isobit.numpy` the function that makes it of an Array.
"""
SCALARS = (np.number, np.bool)


def as_array(leaf: Any) -> Any:
    """Return the value of an array of `isobit.numpy`, and anything else as it is."""
    return value(leaf) if isinstance(leaf, ndarray) else leaf


def as_leaf(x: Any) -> Any:
    """Return the value of what is to take an array's place: as `as_array`, and of one of NumPy's scalars too."""
    return value(x) if isinstance(x, (ndarray, *SCALARS)) else x


def leaves(tree: Any, scalars: bool = False) -> list[Any]:
    """Return the arrays of a tree in order: the objects themselves, of either kind, and if asked NumPy's scalars."""
    if isinstance(tree, Array | ndarray):
        return [tree]
    if not isinstance(tree, dict | tuple | list):
        return [tree] if scalars and isinstance(tree, SCALARS) else []
    branches = list(tree.values() if isinstance(tree, dict) else tree)
    if set(map(type, branches)) == {Array}:
        return branches
    return [leaf for it in branches for leaf in leaves(it, scalars)]


def holds_array(tree: Any) -> bool:
    """Whether there is an Array in the tree. Beside one, NumPy's scalars are plain numbers."""
    if not isinstance(tree, dict | tuple | list):
        return isinstance(tree, Array)
    return any(map(holds_array, tree.values() if isinstance(tree, dict) else tree))


def counts_scalars(tree: Any) -> bool:
    """Whether NumPy's scalars in this tree stand for elements and sums of arrays of `isobit.numpy`."""
    return not holds_array(tree)


def flatten(tree: Any, scalars: bool = False) -> tuple[list[Array], Form]:
    """Return the arrays of a tree in order, if asked with NumPy's scalars among them, and its form."""
    arrays: list[Array] = []
    return arrays, _form_of(tree, arrays, scalars)


# A nested function that called itself would be a cycle, and keep the arrays until the next collection.
def _form_of(tree: Any, arrays: list[Array], scalars: bool) -> Form:
    if isinstance(tree, Array):
        arrays.append(tree)
        return None
    if isinstance(tree, ndarray):
        arrays.append(value(tree))
        return result if tree._is_number else wrap
    if scalars and isinstance(tree, SCALARS):
        arrays.append(value(tree))
        return result
    if not isinstance(tree, dict | tuple | list):
        return (tree,)
    keys, branches = (tuple(tree), tree.values()) if isinstance(tree, dict) else (None, tree)
    # A model's weights are hundreds of arrays in one container, and a captured step takes them apart at every call.
    if set(map(type, branches)) == {Array}:
        arrays += branches
        return type(tree), keys, (None,) * len(tree)
    return type(tree), keys, tuple([_form_of(branch, arrays, scalars) for branch in branches])


def unflatten(form: Form, arrays: Iterable[Array]) -> Any:
    """Return the tree of that form with these arrays."""
    return _built(form, iter(arrays))


def with_objects(form: Form, objects: Iterable[Any]) -> Any:
    """Return the tree of that form with these objects, as they are, in place of its arrays."""
    return _built(form, iter(objects), wraps=False)


def _built(form: Form, arrays: Iterator[Any], wraps: bool = True) -> Any:
    if form is None:
        return next(arrays)
    if not isinstance(form, tuple):
        return form(next(arrays)) if wraps else next(arrays)
    if len(form) == 1:
        return form[0]
    kind, keys, forms = form
    branches = [next(arrays) if branch is None else _built(branch, arrays, wraps) for branch in forms]
    if keys is not None:
        return dict(zip(keys, branches, strict=True))
    return kind(*branches) if hasattr(kind, "_fields") else kind(branches)


def others(form: Form) -> Iterator[Any]:
    """Yield the leaves that are no arrays."""
    if isinstance(form, tuple) and len(form) == 1:
        yield form[0]
    elif isinstance(form, tuple):
        for branch in form[2]:
            yield from others(branch)


def with_numbers(tree: Any, convert: Callable[[Any], Any]) -> Any:
    """Return the tree with an array in place of each plain number."""
    if isinstance(tree, dict):
        return {key: with_numbers(branch, convert) for key, branch in tree.items()}
    if isinstance(tree, tuple | list):
        branches = [with_numbers(branch, convert) for branch in tree]
        return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)
    return convert(tree) if isinstance(tree, numbers.Number | np.bool) else tree


def _branches(form: Form, path: str = "") -> Iterator[tuple[str, Form]]:
    """Yield the path and the form of each leaf, whether it is an array or not."""
    if not isinstance(form, tuple) or len(form) == 1:
        yield path, form
    else:
        kind, keys, forms = form
        for key, branch in zip(keys or getattr(kind, "_fields", range(len(forms))), forms, strict=True):
            yield from _branches(branch, f"{path}.{key}" if path else str(key))


def paths(form: Form) -> Iterator[str]:
    """Yield the path of each array, such as "layers.0.weight"."""
    return (path for path, leaf in _branches(form) if not isinstance(leaf, tuple))


def plain_text(form: Form) -> str:
    """Return the leaves that are no arrays, with their paths, as text. The order of a dict's keys does not show."""
    return "".join(sorted(repr((path, *leaf)) for path, leaf in _branches(form) if isinstance(leaf, tuple)))


def named(tree: Any) -> dict[str, Array]:
    """Return the arrays of a tree by their paths."""
    return _by_paths(*flatten(tree, counts_scalars(tree)))


def _by_paths(arrays: list[Array], form: Form) -> dict[str, Array]:
    for leaf in others(form):
        if leaf is not None and not isinstance(leaf, numbers.Number | str):
            raise TypeError(f"a tree holds a {type(leaf).__name__}; use asarray, in tuples, lists or dicts")
    found: dict[str, Array] = {}
    for path, x in zip(paths(form), arrays, strict=True):
        if path in found:
            raise ValueError(f"two arrays of the tree have the path {path!r}; rename a key that has a dot")
        found[path] = x
    return found


def digest(tree: Any) -> str:
    """Hash every leaf of a tree. One that holds only arrays has the digest that it has in C++."""
    arrays, form = flatten(tree, scalars=True)
    of_arrays, plain = _digest_by_names(_by_paths(arrays, form)), plain_text(form)
    return hashlib.blake2b((of_arrays + plain).encode(), digest_size=16).hexdigest() if plain else of_arrays


def with_named(like: Any, arrays: Mapping[str, Array]) -> Any:
    """Return a tree like `like`, with the arrays that `named` would give those names."""
    form = flatten(like, counts_scalars(like))[1]
    try:
        return unflatten(form, [as_leaf(arrays[path]) for path in paths(form)])
    except KeyError as missing:
        raise ValueError(f"tree.with_named: there is no array {missing}") from None


def aligned(function: str, form: Form, tree: Any) -> list[Array | None]:
    """Return the cotangents or tangents that `tree` has in place of each array. None stands for zeros."""
    found = [as_leaf(x) for x in counterparts(function, form, tree)]
    for x in found:
        if x is not None and not isinstance(x, Array):
            raise TypeError(f"{function}: a cotangent or a tangent must be an isobit array, not {type(x).__name__}")
    return found


def matched(function: str, form: Form, tree: Any) -> list[Any]:
    """Return the `counterparts`, with the values of those that are arrays of `isobit.numpy`."""
    return [as_array(x) for x in counterparts(function, form, tree)]


def counterparts(function: str, form: Form, tree: Any) -> list[Any]:
    """Return what `tree`, which should be alike, has in place of each array. A dict may have its keys in any order."""
    if not isinstance(form, tuple):
        return [tree]
    if len(form) == 1:
        if flatten(tree)[0]:
            raise ValueError(f"{function}: the trees must be nested alike, but one has arrays where another has none")
        return []
    _, keys, forms = form
    if keys is not None and isinstance(tree, dict) and set(keys) == set(tree):
        branches = [tree[key] for key in keys]
    elif keys is None and isinstance(tree, tuple | list) and len(tree) == len(forms):
        branches = list(tree)
    else:
        wanted = f"the keys {list(keys)}" if keys is not None else f"{len(forms)} items"
        found = f"a {type(tree).__name__}" + (f" of {len(tree)}" if isinstance(tree, tuple | list) else "")
        found = f"the keys {list(tree)}" if isinstance(tree, dict) else found
        raise ValueError(f"{function}: the trees must be nested alike, but one has {wanted} where another has {found}")
    return [x for pair in zip(forms, branches, strict=True) for x in counterparts(function, *pair)]
