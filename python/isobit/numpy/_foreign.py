"""Operands that keep their own meaning, as they do in NumPy: data frames, sparse matrices and arrays of objects.

A class with its own `__array_ufunc__`, or its own method of a function's name, computes the result and decides its type.
It is reached through NumPy's function, which knows the protocols, and it gets copies of our arrays.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy

from ._arguments import core, native, ndarray, on_host

_Function = TypeVar("_Function", bound=Callable[..., Any])

_NUMBERS = {ndarray, core.Array, bool, int, float, complex, *(numpy.dtype(it).type for it in "?bBhHiIlLqQefdFD")}
PLAIN = _NUMBERS | {numpy.ndarray, list, tuple, type(None)}
"""The commonest types that have no meaning of their own."""


def takes_over(x: Any) -> bool:
    """Whether it is of a class with ufuncs of its own, such as a pandas Series."""
    usual = numpy.ndarray.__array_ufunc__
    return type(x) not in PLAIN and getattr(type(x), "__array_ufunc__", usual) is not usual


def by_protocol(function: Callable[..., Any], inputs: tuple[Any, ...], keywords: dict[str, Any], written: Any) -> Any:
    """Call a function of NumPy's with copies of our arrays. Those among `written` get what their copies come to hold."""
    copies = {id(it): (it, native.to_numpy(it)) for it in written if type(it) is ndarray}

    def real(x: Any) -> Any:
        return copies[id(x)][1] if id(x) in copies else tuple(map(real, x)) if type(x) is tuple else on_host(x)

    found = function(*map(real, inputs), **{name: real(it) for name, it in keywords.items()})
    for own, copy in copies.values():
        own[...] = copy
    originals = {id(copy): own for own, copy in copies.values()}
    return tuple(originals.get(id(it), it) for it in found) if type(found) is tuple else originals.get(id(found), found)


def by_ufunc(function: Any, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Call one of NumPy's ufuncs, or another library's, or one of its methods."""
    out = keywords.get("out")
    written = inputs[:1] if method == "at" else inputs[function.nin :] if method == "__call__" else ()
    return by_protocol(getattr(function, method), inputs, keywords, written + (out if type(out) is tuple else (out,)))


def holds_things(x: Any) -> bool:
    """Whether NumPy would make it an array of objects, strings, dates or records."""
    try:
        return x is not None and type(x) not in _NUMBERS and numpy.asarray(x).dtype.kind not in "biufc"
    except (TypeError, ValueError):
        return False


def _deferring(function: _Function, *, moves_things: bool, is_of_ufuncs: bool) -> _Function:
    name, first = function.__name__, inspect.unwrap(function).__code__.co_varnames[0]
    quick = _NUMBERS if moves_things else PLAIN

    is_method = hasattr(numpy.ndarray, name)

    def is_its_own(x: Any) -> bool:
        has_method = is_method and not isinstance(x, numpy.ndarray | numpy.generic) and callable(getattr(x, name, None))
        return has_method or (is_of_ufuncs and takes_over(x))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else kwargs.get(first)
        if type(given) in quick:
            return function(*args, **kwargs)
        if type(given) in PLAIN or not is_its_own(given):
            try:
                return function(*args, **kwargs)
            except TypeError:
                if not (moves_things and holds_things(given)):
                    raise
        return by_protocol(getattr(numpy, name), args, kwargs, (kwargs.get("out"),))

    return cast(_Function, call)


def unless_its_own(function: _Function) -> _Function:
    """Leave the work to a first argument that has a method of that name, or ufuncs of its own."""
    return _deferring(function, moves_things=False, is_of_ufuncs=True)


def unless_its_method(function: _Function) -> _Function:
    """Leave the work to a first argument that has a method of that name."""
    return _deferring(function, moves_things=False, is_of_ufuncs=False)


def rearranging(function: _Function) -> _Function:
    """As `unless_its_method`, for a function that computes nothing, and so can leave objects and strings to NumPy."""
    return _deferring(function, moves_things=True, is_of_ufuncs=False)
