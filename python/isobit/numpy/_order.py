"""Sorting, searching and sets. Every sort is stable, whatever its `kind`."""

from typing import Any, NamedTuple

import numpy

from ._arguments import (
    FEW,
    as_array,
    computed,
    coordinates,
    core,
    first_integers,
    line_or_axis,
    native,
    one_axis,
    one_of,
    positions,
    promoted,
)
from ._foreign import unless_its_method
from ._shapes import moveaxis


def _check_sort(function: str, kind: Any, order: Any, stable: Any) -> None:
    if order is not None:
        raise ValueError(f"{function}: order names the fields of records, which isobit.numpy leaves out")
    if kind is not None and stable is not None:
        raise ValueError(f"{function}: give kind or stable, not both")
    if kind is not None and kind[:1].lower() not in tuple("qmhs"):
        one_of(function, "kind", kind, ("quicksort", "mergesort", "heapsort", "stable"))


@unless_its_method
def argsort(a: Any, axis: int | None = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    """Return the positions that sort the array."""
    _check_sort("argsort", kind, order, stable)
    a, axis = line_or_axis(a, axis)
    return lexsort([a], axis) if a.dtype.kind == "c" else computed(core.argsort, a, axis=axis)


def sort(a: Any, axis: int | None = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    """Return a sorted copy, with NaN last."""
    _check_sort("sort", kind, order, stable)
    a, axis = line_or_axis(a, axis if axis is None else one_axis(axis, as_array(a).ndim))
    if a.dtype.kind == "c":
        return computed(core.take_along_axis, a, lexsort([a], axis), axis=axis)
    return computed(core.sort, a, axis=axis)


def sort_complex(a: Any) -> Any:
    """Return a sorted complex copy: by the real parts, then the imaginary ones."""
    a = sort(a)
    return a if a.dtype.kind == "c" else as_array(a, "F" if a.dtype.char in "bhBH" else "D")


def lexsort(keys: Any, axis: int = -1) -> Any:
    """Return the positions that sort by the last key, and break ties by the earlier ones."""
    values = [native.value(it) for it in keys]
    if not values:
        raise TypeError("lexsort: it needs at least one key")
    if values[0].ndim == 0:
        return numpy.int64(0)
    return native.wrap(core.lexsort(values, axis=one_axis(axis, values[0].ndim)))


def _check_ranks(function: str, a: Any, kth: Any, axis: int | None, kind: str) -> None:
    one_of(function, "kind", kind, ("introselect",))
    a, axis = line_or_axis(a, axis)
    if a.size and not all(-a.shape[axis] <= it < a.shape[axis] for it in positions(function, kth).ravel().tolist()):
        raise ValueError(f"{function}: kth {kth} is out of bounds for an axis of size {a.shape[axis]}")


def partition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None) -> Any:
    """Return a copy with the elements of these ranks in their sorted places. It is sorted throughout."""
    _check_ranks("partition", a, kth, axis, kind)
    return sort(a, axis, order=order)


@unless_its_method
def argpartition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None) -> Any:
    """Return the positions that would partition the array. They sort it throughout."""
    _check_ranks("argpartition", a, kth, axis, kind)
    return argsort(a, axis, order=order)


@unless_its_method
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    """Return the positions at which values would go into an ascending vector."""
    order = None if sorter is None else native.value(positions("searchsorted", sorter))
    return computed(core.searchsorted, *promoted(a, v), side=side, sorter=order)


@unless_its_method
def nonzero(a: Any) -> tuple[Any, ...]:
    """Return, for each axis, the coordinates of the nonzero elements."""
    a = as_array(a)
    if 0 < a.size <= FEW and a.ndim and not core._is_transforming():
        return coordinates(flatnonzero(a), a.shape)
    return tuple(map(native.wrap, core.nonzero(native.value(a))))


def flatnonzero(a: Any) -> Any:
    """Return the positions of the nonzero elements in the flattened array."""
    line = native.reshape(a, -1)
    if line.size <= FEW and not core._is_transforming():
        return first_integers(line.device)[: line.size][as_array(line, numpy.bool)]
    return native.wrap(core.nonzero(native.value(line))[0])


def argwhere(a: Any) -> Any:
    """Return a row of coordinates for each nonzero element."""
    a = as_array(a)
    if a.ndim == 0:
        return argwhere(a[None])[:, :0]
    return native.concatenate([it[:, None] for it in nonzero(a)], 1)


def _groups(rows: Any, equal_nan: bool) -> tuple[Any, Any, Any]:
    """Return where each distinct row first is, in ascending order; each row's place among those; and their counts."""
    count, width = rows.shape
    order = lexsort(rows.T[::-1]) if width else argsort(native.full(count, 0, int, rows.device))
    later, earlier = rows[order[1:]], rows[order[:-1]]
    differs = (later != earlier) & ((later == later) | (earlier == earlier)) if equal_nan else later != earlier
    is_first = native.concatenate([native.full(min(count, 1), True, bool, rows.device), differs.any(1)], 0)
    starts = flatnonzero(is_first)
    inverse = native.full(count, 0, int, rows.device)
    inverse[order] = is_first.cumsum() - 1
    stops = native.concatenate([starts[1:], native.full(min(count, 1), count, int, rows.device)], 0)
    return order[starts], inverse, stops - starts


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements or slices, ascending, and as asked their first places, the inverse and counts."""
    a = as_array(ar)
    is_flat = axis is None or a.ndim == 1
    slices = native.reshape(a, -1) if axis is None else moveaxis(a, axis, 0)
    if is_flat and not (return_index or return_inverse) and not (equal_nan and a.dtype.kind in "fc" and (a != a).any()):
        values, counts = map(native.wrap, core._unique_counts(native.value(slices)))
        return (values, counts) if return_counts else values
    rows = native.reshape(slices, (len(slices), slices.size // max(len(slices), 1)))
    firsts, inverse, counts = _groups(rows, equal_nan and is_flat)
    values = slices[firsts] if axis is None else moveaxis(slices[firsts], 0, axis)
    parts = (firsts, native.reshape(inverse, a.shape) if axis is None else inverse, counts)
    wanted = [
        it for it, is_wanted in zip(parts, (return_index, return_inverse, return_counts), strict=True) if is_wanted
    ]
    return (values, *wanted) if wanted else values


class UniqueAllResult(NamedTuple):
    """The result of `unique_all`."""

    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    """The result of `unique_counts`."""

    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    """The result of `unique_inverse`."""

    values: Any
    inverse_indices: Any


def unique_all(x: Any) -> UniqueAllResult:
    """Return the distinct elements, their first places, the inverse and the counts. Each NaN is distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: Any) -> UniqueCountsResult:
    """Return the distinct elements, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Any) -> UniqueInverseResult:
    """Return the distinct elements, and the positions among them that make the array again."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: Any) -> Any:
    """Return the distinct elements, ascending."""
    return unique(x, equal_nan=False)


def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Any:
    """Whether each element is among the others."""
    one_of("isin", "kind", kind, (None, "sort", "table"))
    return native.wrap(core.isin(*map(native.value, promoted(element, test_elements)), invert=bool(invert)))


def union1d(ar1: Any, ar2: Any) -> Any:
    """Return the distinct elements of either array, ascending."""
    return unique(native.concatenate([native.reshape(ar1, -1), native.reshape(ar2, -1)], 0))


def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """Return the distinct elements of both arrays, ascending, and if asked their first places in each."""
    (first, first_places), (second, second_places) = (unique(it, True) for it in promoted(ar1, ar2))
    is_shared = isin(first, second)
    if not return_indices:
        return first[is_shared]
    return first[is_shared], first_places[is_shared], second_places[isin(second, first)]


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """Return the distinct elements of the first array that the second lacks."""
    first = native.reshape(ar1, -1) if assume_unique else unique(ar1)
    return first[isin(first, ar2, invert=True)]


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """Return the distinct elements of exactly one of the arrays, ascending."""
    return sort(native.concatenate([setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)], 0))
