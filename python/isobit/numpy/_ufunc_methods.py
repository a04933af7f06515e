"""What `reduce`, `accumulate` and `reduceat` do.

An associative function goes to the library's reductions, scans and folds. Any other has to take one step at a time.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _core
from .._core import _numpy as native
from ._base import ArrayLike, delivered
from ._ufunc_types import cast, reduction_type, spread, values

if TYPE_CHECKING:
    from ._ufunc import ufunc

IDENTITY: Any = object()
"""The default of `initial`, for which None means that there is none."""

_ORDERING = ("minimum", "maximum", "fmin", "fmax")
_OF_BOOLS = {
    **dict.fromkeys(("add", "maximum", "fmax", "logical_or", "bitwise_or"), "bitwise_or"),
    **dict.fromkeys(("multiply", "minimum", "fmin", "logical_and", "bitwise_and"), "bitwise_and"),
    **dict.fromkeys(("logical_xor", "bitwise_xor", "not_equal"), "bitwise_xor"),
}
_OF_NUMBERS = {"add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor", "gcd", "lcm", "hypot", *_ORDERING}
_OF_NUMBERS |= {"logaddexp", "logaddexp2"}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}
_BOOL_REDUCTIONS = {"bitwise_or": "any", "bitwise_and": "all"}
_SCANS = {
    "add": _core.cumulative_sum,
    "multiply": _core.cumulative_prod,
    "minimum": _core.cumulative_min,
    "maximum": _core.cumulative_max,
}


def fold_name(function: "ufunc", dtype: numpy.dtype[Any]) -> str | None:
    """Return the library's associative function that this one is on that type, if there is one."""
    name = function.__name__
    if dtype.kind == "b":
        return _OF_BOOLS.get(name)
    return name if name in _OF_NUMBERS and not (dtype.kind == "c" and name in _ORDERING) else None


def _in_front(x: Any, axes: tuple[int, ...]) -> Any:
    """Return `x` with these axes made into one, which comes first."""
    others = [it for it in range(x.ndim) if it not in axes]
    shape = (math.prod(x.shape[it] for it in axes), *(x.shape[it] for it in others))
    return native.reshape(native.transpose(x, (*axes, *others)), shape)


def _put_back(x: Any, axis: int) -> Any:
    return x if axis == 0 else native.copy(native.transpose(x, (*range(1, axis + 1), 0, *range(axis + 1, x.ndim))))


def _only_axis(function: str, x: Any, axis: Any) -> int:
    if x.ndim == 0:
        raise TypeError(f"{function}: a scalar has no axis to work along")
    if type(axis) is int:
        return normalize_axis_index(axis, x.ndim)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) != 1:
        raise ValueError(f"{function}: it works along one axis, not {len(axes)}")
    return normalize_axis_index(axes[0], x.ndim)


def mask_of(function: str, where: ArrayLike) -> Any:
    """Return a `where` keyword as an array of bools."""
    mask = native.asarray(where)
    if mask.dtype != bool and hasattr(where, "dtype"):
        raise TypeError(f"{function}: where must hold bools, not {mask.dtype}")
    return cast(mask, numpy.dtype(bool))


def prepared(function: "ufunc", array: ArrayLike, dtype: Any, out: Any) -> tuple[Any, Any]:
    """Return the array in the type that it is combined in, and `out` out of its tuple."""
    if type(out) is tuple:
        (out,) = out
    x = native.asarray(array)
    asked = None if dtype is None else numpy.dtype(dtype)
    return cast(x, reduction_type(function._model, x.dtype, asked, getattr(out, "dtype", None))), out


def handed(found: Any, out: Any) -> Any:
    """Return a method's result: in `out` if there is one, and else as a scalar if it has no axes."""
    if out is None:
        return found[()] if type(found) is native.ndarray and found.ndim == 0 else found
    return native.asarray(found) if out is ... else delivered(found, out, "unsafe")


def reduce(function: "ufunc", x: Any, axis: Any, keepdims: bool, initial: Any, where: ArrayLike) -> Any:
    """Combine the elements of `x`, which has the result's type."""
    label, name = f"{function.__name__}.reduce", fold_name(function, x.dtype)
    reduction = (_BOOL_REDUCTIONS if x.dtype.kind == "b" else _REDUCTIONS).get(name or "")
    if reduction and initial is IDENTITY and where is True and x.ndim and x.size:
        return cast(native.reduce(reduction, x, axis, keepdims), x.dtype)
    everything = axis is None or (x.ndim == 0 and axis in (0, -1))
    axes = tuple(range(x.ndim)) if everything else normalize_axis_tuple(axis, x.ndim)
    if len(axes) > 1 and name is None and function.__name__ not in _ORDERING:
        raise ValueError(f"{label}: the order of its operands matters, so it takes one axis")
    identity = None if function.identity is None else cast(native.asarray(function.identity), x.dtype)
    start = identity if initial is IDENTITY else None if initial is None else native.asarray(initial, x.dtype)
    is_empty = any(x.shape[it] == 0 for it in axes)
    if start is None and (is_empty or where is not True):
        cause = "there are no elements" if is_empty else "where may leave no elements"
        raise ValueError(f"{label}: {cause}, and it has no identity; give initial")
    mask = None if where is True else spread(label, mask_of(label, where), x.shape)
    if name == "lcm" and mask is not None:
        identity = cast(native.asarray(1), x.dtype)
    elif name == "bitwise_xor" and identity is None:
        identity = cast(native.asarray(0), x.dtype)

    if is_empty:
        found = native.copy(spread(label, start, tuple(n for it, n in enumerate(x.shape) if it not in axes)))
    elif name is None:
        found = _stepped(function, _in_front(x, axes), start, None if mask is None else _in_front(mask, axes))
    else:
        # Taking the start in twice changes no minimum or maximum.
        kept = x if mask is None else native.where(mask, x, start if identity is None else identity)
        if reduction:
            found = cast(native.reduce(reduction, kept, axes), x.dtype)
        else:
            found = native.result(_core._fold(name, native.value(_in_front(kept, axes))))
        if start is not None and not (reduction and initial is IDENTITY):
            found = function(start, found)
    return native.reshape(found, [1 if it in axes else n for it, n in enumerate(x.shape)]) if keepdims else found


def _stepped(function: "ufunc", rows: Any, start: Any, mask: Any) -> Any:
    total = native.copy(rows[0] if start is None else spread("reduce", start, rows.shape[1:]))
    for i in range(start is None, len(rows)):
        following = cast(function(total, rows[i]), rows.dtype)
        total = following if mask is None else native.where(mask[i], following, total)
    return total


def accumulate(function: "ufunc", x: Any, axis: Any) -> Any:
    """Combine the elements of `x` up to each."""
    name = fold_name(function, x.dtype)
    axis = _only_axis(f"{function.__name__}.accumulate", x, axis)
    if name in _SCANS:
        data = native.value(x)
        return native.wrap(_SCANS[name](data, axis=axis, dtype=data.dtype))
    rows = _in_front(x, (axis,))
    if name is not None:
        return _put_back(native.wrap(_core._cumulative_fold(name, native.value(rows))), axis)
    rows = native.copy(rows)
    for i in range(1, len(rows)):
        rows[i] = function(rows[i - 1], rows[i])
    return _put_back(rows, axis)


def reduceat(function: "ufunc", x: Any, indices: ArrayLike, axis: Any) -> Any:
    """Combine the elements of `x` from each of `indices` to before the next."""
    label = f"{function.__name__}.reduceat"
    axis = _only_axis(label, x, axis)
    rows, starts = _in_front(x, (axis,)), native.asarray(indices)
    if starts.ndim != 1:
        raise ValueError(f"{label}: the indices must be a vector, not of the shape {starts.shape}")
    if starts.size == 0:
        return _put_back(native.copy(rows[:0]), axis)
    if starts.dtype.kind not in "biu":
        raise TypeError(f"{label}: the indices must be integers, not {starts.dtype}")
    starts = cast(starts, numpy.dtype(numpy.int64))
    for index in native.reduce("min", starts), native.reduce("max", starts):
        if not 0 <= index < len(rows):
            raise IndexError(f"{label}: index {index} is out of range for an axis of size {len(rows)}")
    if starts.device != rows.device:
        starts = native.wrap(native.value(starts).to_device(rows.device))
    stops = native.concatenate([starts[1:], native.full((1,), len(rows), numpy.int64, starts.device)], 0)
    name, longest = fold_name(function, x.dtype), max(int(native.reduce("max", stops - starts)), 1)
    if name in _REDUCTIONS and len(starts) * longest <= 8 * len(rows):
        # Ranges of like lengths are the rows of a table, which one kernel reads and reduces.
        first, last = starts[:, None], native.where(stops > starts, stops - 1, starts)[:, None]
        places = first + native.wrap(_core.arange(longest, device=starts.device))
        is_inside = places <= last
        table = _core.take(*values(rows, native.reshape(native.where(is_inside, places, last), (-1,))), axis=0)
        table = table.reshape(*places.shape, *rows.shape[1:])
        if name in ("add", "multiply"):
            mask = native.value(is_inside).reshape(*places.shape, *[1] * (rows.ndim - 1))
            table = _core.where(mask, table, function.identity)
        return _put_back(native.wrap(getattr(table, _REDUCTIONS[name])(1).astype(table.dtype)), axis)
    if name:
        data = native.value(rows)
        ends = values(starts, stops)
        # A long sum of 16-bit floats would stop growing.
        found = _core._fold_ranges(name, data.astype("float32") if x.dtype == "float16" else data, *ends)
        return _put_back(native.wrap(found.astype(data.dtype)), axis)
    totals = rows[starts]
    for step in range(1, longest):
        goes_on = starts + step < stops
        totals[goes_on] = function(totals[goes_on], rows[starts[goes_on] + step])
    return _put_back(totals, axis)
