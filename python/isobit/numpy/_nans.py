"""The reductions that leave NaN out. Where all elements are NaN so is the result, with no warning."""

import math
from typing import Any

import numpy

from . import _reductions
from ._arguments import UNSET, as_array, as_type, computed, core, listed_axes, native
from ._base import delivered, inexact


def _replaced(a: Any, value: Any) -> Any:
    a = as_array(a)
    return native.where(a == a, a, value) if a.dtype.kind in "fc" else a


def _skipping(function: Any, a: Any, axis: Any, keepdims: bool, where: Any = UNSET, **options: Any) -> Any:
    a = as_array(a if where is UNSET else native.where(where, a, math.nan))
    return computed(function, a, axis=listed_axes(axis, a.ndim), keepdims=bool(keepdims), **options)


def nansum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = UNSET,
) -> Any:
    """Return the sum, with NaN as 0."""
    return _reductions.sum(_replaced(a, 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = UNSET,
) -> Any:
    """Return the product, with NaN as 1."""
    return _reductions.prod(_replaced(a, 1), axis, dtype, out, keepdims, initial, where)


def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Return the sum up to each element, with NaN as 0."""
    return _reductions.cumsum(_replaced(a, 0), axis, dtype, out)


def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Return the product up to each element, with NaN as 1."""
    return _reductions.cumprod(_replaced(a, 1), axis, dtype, out)


def _extreme(name: str, a: Any, axis: Any, out: Any, keepdims: bool, initial: Any, where: Any) -> Any:
    a = as_array(a)
    if a.dtype.kind in "fc" and initial is where is UNSET:
        return delivered(_skipping(getattr(core, f"nan{name}"), a, axis, keepdims), out, "unsafe")
    neutral = math.inf if name == "min" else -math.inf
    return getattr(_reductions, name)(_replaced(a, neutral), axis, out, keepdims, initial, where)


def nanmin(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = UNSET, where: Any = UNSET
) -> Any:
    """Return the least element that is not NaN."""
    return _extreme("min", a, axis, out, keepdims, initial, where)


def nanmax(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = UNSET, where: Any = UNSET
) -> Any:
    """Return the greatest element that is not NaN."""
    return _extreme("max", a, axis, out, keepdims, initial, where)


def _position(name: str, a: Any, axis: Any, out: Any, keepdims: bool) -> Any:
    found = _skipping(getattr(core, name), a, axis, keepdims)
    if native.reduce("any", found < 0):
        raise ValueError(f"{name}: a slice is all NaN")
    return delivered(found, out)


def nanargmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """Return the position of the first least element that is not NaN."""
    return _position("nanargmin", a, axis, out, keepdims)


def nanargmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """Return the position of the first greatest element that is not NaN."""
    return _position("nanargmax", a, axis, out, keepdims)


def _floating(function: str, a: Any, dtype: Any) -> Any:
    if dtype is not None and numpy.dtype(dtype).kind not in "fc":
        raise TypeError(f"{function}: floats need a floating dtype, not {numpy.dtype(dtype)}")
    return a if dtype is None or numpy.dtype(dtype).kind != a.dtype.kind else as_array(a, dtype)


def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = UNSET
) -> Any:
    """Return the mean of the elements that are not NaN."""
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return _reductions.mean(a, axis, dtype, out, keepdims, where=where)
    found = _skipping(core.nanmean, _floating("nanmean", a, dtype), axis, keepdims, where)
    return delivered(as_type(found, dtype), out, "unsafe")


def _spread(
    name: str, a: Any, axis: Any, dtype: Any, out: Any, ddof: float, keepdims: bool, where: Any, mean: Any
) -> Any:
    a = as_array(a)
    if a.dtype.kind not in "fc" or mean is not UNSET:
        counted = a == a if where is UNSET else (a == a) & as_array(where)
        return getattr(_reductions, name)(a, axis, dtype, out, ddof, keepdims, where=counted, mean=mean)
    values = _floating(f"nan{name}", a, dtype)
    found = _skipping(getattr(core, f"nan{name}"), values, axis, keepdims, where, correction=ddof)
    return delivered(as_type(found, dtype), out, "unsafe")


def nanvar(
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
    """Return the variance of the elements that are not NaN."""
    return _spread("var", a, axis, dtype, out, _reductions.freedom("nanvar", ddof, correction), keepdims, where, mean)


def nanstd(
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
    """Return the square root of `nanvar`."""
    return _spread("std", a, axis, dtype, out, _reductions.freedom("nanstd", ddof, correction), keepdims, where, mean)


def nanmedian(a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False) -> Any:
    """Return the median of the elements that are not NaN."""
    return delivered(_skipping(core.nanmedian, inexact(a), axis, keepdims), out, "unsafe")
