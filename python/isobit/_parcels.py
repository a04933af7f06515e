"""Trees on their way to other ranks: arrays by their paths, so that the order of a dict's keys does not matter."""

import collections
import pickle
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from ._core import Array, Device, DType, _is_traced
from ._core._numpy import result, wrap
from ._exchange import asarray
from ._trees import Form, counts_scalars, flatten, others, paths, unflatten

_NUMBER_TYPES = {bool: np.bool, int: np.int64, float: np.float64, complex: np.complex128}


def _as_number(x: Array) -> Any:
    """Return a plain number again, unless the call has made a vector of several, or is being captured."""
    return x.item() if x.ndim == 0 and not _is_traced(x) else x


def _with_numbers(form: Form, given: Iterator[Array], arrays: list[Array], device: Device | str) -> Form:
    """Return the form in which plain numbers count as arrays too, and append all those to `arrays`."""
    if not isinstance(form, tuple):
        arrays.append(next(given))
        return form
    if len(form) != 1:
        return *form[:2], tuple([_with_numbers(branch, given, arrays, device) for branch in form[2]])
    if form[0] is None:
        return form
    arrays.append(asarray(np.asarray(form[0], _NUMBER_TYPES.get(type(form[0]))), device=device))
    return _as_number


_MAKERS = (None, wrap, result, _as_number)


def _portable(form: Form) -> Any:
    """Return a form without what only this process can name: the makers of its arrays, and local classes."""
    if not isinstance(form, tuple):
        return _MAKERS.index(form)
    if len(form) == 1:
        return form
    kind, keys, forms = form
    if "<locals>" in kind.__qualname__:
        kind = (kind.__name__, kind._fields) if hasattr(kind, "_fields") else dict if keys is not None else list
    return kind, keys, [_portable(branch) for branch in forms]


def _local(form: Any) -> Form:
    if isinstance(form, int):
        return _MAKERS[form]
    if len(form) == 1:
        return form
    kind, keys, forms = form
    return collections.namedtuple(*kind) if isinstance(kind, tuple) else kind, keys, tuple(map(_local, forms))


class Nesting:
    """How the arrays of a tree are nested and named."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.names = list(paths(form))

    def tree(self, arrays: Mapping[str, Array]) -> Any:
        """Return the tree with these arrays."""
        return unflatten(self.form, [arrays[name] for name in self.names])

    def text(self) -> str:
        """Return what `parsed` takes on another rank of the same program."""
        return pickle.dumps(_portable(self.form)).hex()

    @classmethod
    def parsed(cls, text: str) -> Self:
        """Return the nesting of that `text`."""
        return cls(_local(pickle.loads(bytes.fromhex(text))))


def arrays_in(tree: Any) -> dict[str, Array]:
    """Return the arrays of a tree that may hold anything else too, by their paths."""
    arrays, form = flatten(tree)
    return dict(zip(paths(form), arrays, strict=True))


def taken_apart(function: str, tree: Any) -> tuple[dict[str, Array], Nesting]:
    """Return the arrays of a tree by their paths, with its plain numbers as arrays of 64 bits."""
    arrays, form = flatten(tree, counts_scalars(tree))
    numbers = [leaf for leaf in others(form) if leaf is not None]
    for leaf in numbers:
        if not isinstance(leaf, (*_NUMBER_TYPES, np.number, np.bool)):
            raise TypeError(
                f"{function}: it takes isobit arrays and numbers, in tuples, lists or dicts, not a {type(leaf).__name__}"
            )
    if numbers:
        device = arrays[0].device if arrays else Device("cpu")
        given, arrays = iter(arrays), []
        form = _with_numbers(form, given, arrays, device if device.supports(DType.float64) else "cpu")
    nesting = Nesting(form)
    named = dict(zip(nesting.names, arrays, strict=True))
    if len(named) != len(arrays):
        raise ValueError(f"{function}: two arrays of the tree have one path; rename a key that has a dot")
    return named, nesting
