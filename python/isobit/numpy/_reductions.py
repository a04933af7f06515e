"""Sums, extremes, means and running totals. The plain cases are one call of the extension."""

import builtins
from typing import Any

import numpy

from ._arguments import (
    UNSET,
    along,
    as_array,
    as_type,
    computed,
    core,
    line_or_axis,
    listed_axes,
    native,
    one_axis,
)
from ._base import delivered, inexact
from ._foreign import unless_its_method, unless_its_own
from ._shapes import atleast_1d, broadcast_to
from ._ufuncs import add, logical_and, logical_or, maximum, minimum, multiply, not_equal, sqrt, subtract

_reduce = native.reduce


def _by_ufunc(ufunc: Any, a: Any, axis: Any, dtype: Any, out: Any, keepdims: Any, initial: Any, where: Any) -> Any:
    given = {name: it for name, it in (("initial", initial), ("where", where)) if it is not UNSET}
    return ufunc.reduce(a, axis=axis, dtype=dtype, out=out, keepdims=bool(keepdims), **given)


@unless_its_own
def sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = UNSET,
) -> Any:
    """Return the sum, in an order that is the same on every device."""
    if dtype is None and out is None and initial is where is UNSET:
        return _reduce("sum", a, axis, keepdims)
    return _by_ufunc(add, a, axis, dtype, out, keepdims, initial, where)


@unless_its_own
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = UNSET,
) -> Any:
    """Return the product."""
    if dtype is None and out is None and initial is where is UNSET:
        return _reduce("prod", a, axis, keepdims)
    return _by_ufunc(multiply, a, axis, dtype, out, keepdims, initial, where)


@unless_its_own
def min(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = UNSET, where: Any = UNSET
) -> Any:
    """Return the least element. NaN is passed on."""
    a = as_array(a)
    if out is None and initial is where is UNSET and a.dtype.kind != "c":
        return _reduce("min", a, axis, keepdims)
    return _by_ufunc(minimum, a, axis, None, out, keepdims, initial, where)


@unless_its_own
def max(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = UNSET, where: Any = UNSET
) -> Any:
    """Return the greatest element. NaN is passed on."""
    a = as_array(a)
    if out is None and initial is where is UNSET and a.dtype.kind != "c":
        return _reduce("max", a, axis, keepdims)
    return _by_ufunc(maximum, a, axis, None, out, keepdims, initial, where)


@unless_its_own
def any(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = UNSET) -> Any:
    """Whether some element is nonzero."""
    if out is None and where is UNSET:
        return _reduce("any", a, axis, keepdims)
    return _by_ufunc(logical_or, a, axis, None, out, keepdims, UNSET, where)


@unless_its_own
def all(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = UNSET) -> Any:
    """Whether every element is nonzero."""
    if out is None and where is UNSET:
        return _reduce("all", a, axis, keepdims)
    return _by_ufunc(logical_and, a, axis, None, out, keepdims, UNSET, where)


def _first_of(extreme: Any, a: Any, axis: int | None, keepdims: bool) -> Any:
    """Return where a complex array's extreme is. Such numbers count by their real parts first."""
    return _reduce("argmax", (a == extreme(a, axis, None, True)) | (a != a), axis, keepdims)


@unless_its_method
def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """Return the position of the first NaN, else of the first least element."""
    a = as_array(a)
    found = _reduce("argmin", a, axis, keepdims) if a.dtype.kind != "c" else _first_of(min, a, axis, keepdims)
    return found if out is None else delivered(found, out)


@unless_its_method
def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """Return the position of the first NaN, else of the first greatest element."""
    a = as_array(a)
    found = _reduce("argmax", a, axis, keepdims) if a.dtype.kind != "c" else _first_of(max, a, axis, keepdims)
    return found if out is None else delivered(found, out)


@unless_its_own
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """Return the greatest element less the least."""
    return delivered(subtract(max(a, axis, None, keepdims), min(a, axis, None, keepdims)), out)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Return how many elements are nonzero."""
    return _reduce("sum", as_array(a, bool), axis, keepdims)


def _count(a: Any, axis: Any, keepdims: bool, where: Any, dtype: Any) -> Any:
    return as_type(count_nonzero(broadcast_to(where, a.shape), axis, keepdims=keepdims), numpy.finfo(dtype).dtype)


def _working(a: Any, dtype: Any) -> Any:
    """Return the array in the floating type that its statistics are computed in."""
    a = inexact(a if dtype is None else as_array(a, dtype))
    return as_array(a, numpy.promote_types(a.dtype, numpy.float32))


@unless_its_method
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = UNSET
) -> Any:
    """Return the sum divided by the count."""
    if dtype is None and out is None and where is UNSET:
        return _reduce("mean", a, axis, keepdims)
    values = _working(a, dtype)
    if where is UNSET:
        found = _reduce("mean", values, axis, keepdims)
    else:
        total = _reduce("sum", native.where(where, values, 0), axis, keepdims)
        found = native.function("divide")(total, _count(values, axis, keepdims, where, values.dtype))
    return delivered(as_type(found, inexact(a).dtype if dtype is None else dtype), out, "unsafe")


def freedom(function: str, ddof: Any, correction: Any) -> float:
    """Return what is taken from the count, which has two names."""
    if correction is not UNSET and ddof != 0:
        raise ValueError(f"{function}: give ddof or correction, not both")
    return float(ddof if correction is UNSET else correction)


def _spread(name: str, a: Any, axis: Any, dtype: Any, keepdims: bool, ddof: float, where: Any, centre: Any) -> Any:
    a = inexact(a)
    axes = listed_axes(axis, a.ndim)
    wanted = None if dtype is None else numpy.dtype(dtype)
    if where is centre is UNSET:
        values = a if wanted is None or wanted.kind != a.dtype.kind else as_array(a, wanted)
        return as_type(
            computed(getattr(core, name), values, axis=axes, keepdims=bool(keepdims), correction=ddof), wanted
        )
    where = True if where is UNSET else where
    values = _working(a, wanted if wanted is not None and wanted.kind == a.dtype.kind else None)
    distance = as_array(values - (mean(values, axes, keepdims=True, where=where) if centre is UNSET else centre))
    squares = distance.real**2 + distance.imag**2 if distance.dtype.kind == "c" else distance**2
    count = maximum(_count(a, axes, keepdims, where, squares.dtype) - ddof, 0)
    variance = native.function("divide")(_reduce("sum", native.where(where, squares, 0), axes, keepdims), count)
    return as_type(
        sqrt(variance) if name == "std" else variance, numpy.finfo(a.dtype).dtype if wanted is None else wanted
    )


@unless_its_method
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = UNSET,
    mean: Any = UNSET,
    correction: Any = UNSET,
) -> Any:
    """Return the mean squared distance from the mean."""
    found = _spread("var", a, axis, dtype, keepdims, freedom("var", ddof, correction), where, mean)
    return delivered(found, out, "unsafe")


@unless_its_method
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = UNSET,
    mean: Any = UNSET,
    correction: Any = UNSET,
) -> Any:
    """Return the square root of `var`."""
    found = _spread("std", a, axis, dtype, keepdims, freedom("std", ddof, correction), where, mean)
    return delivered(found, out, "unsafe")


@unless_its_method
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Return the sum up to each element, along an axis or flattened."""
    a, axis = line_or_axis(a, axis)
    return add.accumulate(a, axis, dtype, out)


@unless_its_method
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Return the product up to each element, along an axis or flattened."""
    a, axis = line_or_axis(a, axis)
    return multiply.accumulate(a, axis, dtype, out)


def _cumulative(ufunc: Any, x: Any, axis: int | None, dtype: Any, out: Any, include_initial: bool) -> Any:
    x = atleast_1d(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"a cumulative function needs an axis for the shape {x.shape}")
    axis = one_axis(axis or 0, x.ndim)
    if not include_initial:
        return ufunc.accumulate(x, axis, dtype, out)
    found = ufunc.accumulate(x, axis, out.dtype if dtype is None and out is not None else dtype)
    first = native.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), ufunc.identity, found.dtype, found.device)
    return delivered(native.concatenate([first, found], axis), out, "unsafe")


def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    """Return the sum up to each element, which may start with that of none."""
    return _cumulative(add, x, axis, dtype, out, include_initial)


def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    """Return the product up to each element, which may start with that of none."""
    return _cumulative(multiply, x, axis, dtype, out, include_initial)


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = UNSET, append: Any = UNSET) -> Any:
    """Return each element less the one before it, `n` times over. For bools it is whether they differ."""
    if n == 0:
        return a
    a = as_array(a)
    if n < 0 or a.ndim == 0:
        raise ValueError(f"diff: it takes an array with an axis and an order from 0, not the shape {a.shape} and {n}")
    axis = one_axis(axis, a.ndim)
    if prepend is not UNSET or append is not UNSET:
        parts = [as_array(it) for it in (prepend, a, append) if it is not UNSET]
        slab = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        a = native.concatenate([it if it.ndim else broadcast_to(it, slab) for it in parts], axis)
    later, earlier = along(axis, slice(1, None)), along(axis, slice(-1))
    for _ in range(builtins.min(n, a.shape[axis] + 1)):
        a = not_equal(a[later], a[earlier]) if a.dtype.kind == "b" else a[later] - a[earlier]
    return a


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    """Return the differences of the flattened array, between what is to begin and to end them."""
    line = native.reshape(ary, -1)
    parts = [native.reshape(it, -1) for it in (to_begin, line[1:] - line[:-1], to_end) if it is not None]
    if not builtins.all(numpy.can_cast(it.dtype, line.dtype, "same_kind") for it in parts):
        raise TypeError(f"ediff1d: to_begin and to_end must be of a kind that {line.dtype} holds")
    return native.concatenate([as_array(it, line.dtype) for it in parts], 0)
