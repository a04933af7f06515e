"""Counting in bins."""

import operator
from typing import Any

import numpy

from ._arguments import as_array, as_type, computed, core, native, optional_value, positions
from ._creation import linspace
from ._order import searchsorted
from ._printing import for_reading
from ._shapes import atleast_2d, ndim


def _ends(function: str, a: Any, given: Any) -> tuple[float, float]:
    if given is None:
        given = (for_reading(a.min()), for_reading(a.max())) if a.size else (0, 1)
    low, high = map(float, given)
    if not -numpy.inf < low <= high < numpy.inf:
        raise ValueError(f"{function}: the range [{low}, {high}] is not finite and ascending")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _counted(a: Any, bins: Any, range: Any, density: bool, weights: Any) -> tuple[Any, Any]:
    a = as_array(a)
    a = as_array(a, numpy.uint8) if a.dtype.kind == "b" else a
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError(f"histogram: the rule {bins!r} takes no weights")
        bins = core._histogram_bin_count(native.value(a), bins, _ends("histogram", a, range))
    bins = native.value(bins) if ndim(bins) else operator.index(bins)
    ends = None if range is None else (float(range[0]), float(range[1]))
    counts, edges = core._histogram(native.value(a), bins, ends, optional_value(weights), False)
    counts, edges = native.wrap(counts), native.wrap(edges)
    if density:
        return counts / as_array(edges[1:] - edges[:-1], float) / counts.sum(), edges
    return counts if weights is None or as_array(weights).dtype.kind == "b" else as_type(
        counts, as_array(weights).dtype
    ), edges


def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> tuple[Any, Any]:
    """Return how many elements lie in each bin, and the bins' edges. `bins` is a count, edges or a rule's name."""
    return _counted(a, bins, range, bool(density), weights)


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    """Return the edges that `histogram` would use."""
    return _counted(a, bins, range, False, weights)[1]


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, list[Any]]:
    """Return how many points lie in each cell, and each axis's edges. The points are an array's rows."""
    points = as_array(sample) if len(getattr(sample, "shape", ())) == 2 else atleast_2d(sample).T
    count = points.shape[1]
    choices = list(bins) if isinstance(bins, list | tuple) or ndim(bins) else [bins] * count
    ranges = [None] * count if range is None else list(range)
    if not len(choices) == len(ranges) == count:
        raise ValueError(f"histogramdd: points of {count} coordinates need that many bins and ranges")
    edges = []
    for column, choice, ends in zip(points.T, choices, ranges, strict=True):
        if ndim(choice) == 0 and choice < 1:
            raise ValueError(f"histogramdd: {choice} bins are asked for; give at least 1")
        is_narrow = ends is None and column.size and column.dtype.kind == "f"
        limits = (
            [] if ndim(choice) else as_array(_ends("histogramdd", column, ends), column.dtype if is_narrow else float)
        )
        edges.append(as_array(choice) if ndim(choice) else linspace(limits[0], limits[1], operator.index(choice) + 1))
    weights = None if weights is None else native.value(as_array(weights, float))
    counts = computed(
        core.histogramdd, points, edges=list(map(native.value, edges)), weights=weights, density=bool(density)
    )
    return as_array(counts, float), edges


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any, Any]:
    """Return how many points lie in each cell, with `x` along the rows, and both axes' edges."""
    if len(x) != len(y):
        raise ValueError(f"histogram2d: x has {len(x)} elements, and y has {len(y)}")
    if (isinstance(bins, list | tuple) or ndim(bins)) and len(bins) > 2:
        bins = [bins, bins]
    points = native.concatenate([as_array(x)[:, None], as_array(y)[:, None]], 1)
    counts, edges = histogramdd(points, bins, range, density, weights)
    return counts, edges[0], edges[1]


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """Return how often each of 0, 1, ... occurs in a vector of integers."""
    weights = None if weights is None else native.value(as_array(weights, float))
    return computed(core.bincount, positions("bincount", x), weights=weights, minlength=operator.index(minlength))


def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    """Return the number of the bin that each element lies in. The edges ascend or descend."""
    bins, side = as_array(bins), "left" if right else "right"
    if as_array(x).dtype.kind == "c":
        raise TypeError("digitize: complex numbers have no order; use abs or real")
    if bins.ndim == 1 and not (bins[1:] < bins[:-1]).any():
        return searchsorted(bins, x, side)
    if bins.ndim != 1 or (bins[1:] > bins[:-1]).any():
        raise ValueError("digitize: the edges must be a vector that ascends or descends")
    return len(bins) - searchsorted(bins[::-1], x, side)
