"""Averages, quantiles and covariances."""

from typing import Any

import numpy

from ._arguments import as_array, as_type, computed, core, listed_axes, native, optional_value, unboxed, warn
from ._base import delivered, inexact
from ._shapes import atleast_2d, broadcast_to, squeeze

_PICKING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")


def _fitted(function: str, weights: Any, a: Any, axis: Any) -> Any:
    """Return weights that have the array's shape, or that of the axes to reduce, so that they broadcast to it."""
    weights = as_array(weights)
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError(f"{function}: the weights have the shape {weights.shape}, not {a.shape}, so give an axis")
    axes = listed_axes(axis, a.ndim)
    if weights.shape != tuple(a.shape[it] for it in axes):
        raise ValueError(f"{function}: weights of the shape {weights.shape} do not fit axis {axis} of {a.shape}")
    ordered = native.transpose(weights, [axes.index(it) for it in sorted(axes)])
    return native.reshape(ordered, tuple(extent if i in axes else 1 for i, extent in enumerate(a.shape)))


def average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False) -> Any:
    """Return the weighted mean, and if `returned` the sum of the weights too."""
    a = as_array(a)
    if weights is None:
        found = native.reduce("mean", a, axis, keepdims)
        total = as_array(a.size / max(found.size, 1), found.dtype)
    else:
        weights = _fitted("average", weights, a, axis)
        weights = as_array(weights, numpy.result_type(inexact(a).dtype, weights.dtype))
        total = native.reduce("sum", weights, axis, keepdims)
        if not core._is_traced(native.value(total)) and native.reduce("any", total == 0):
            raise ZeroDivisionError("average: the weights sum to 0")
        found = native.reduce("sum", a * weights, axis, keepdims) / total
    return (found, unboxed(native.copy(broadcast_to(total, found.shape)))) if returned else found


def median(a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False) -> Any:
    """Return the middle element, or the mean of the two."""
    a = inexact(a)
    return delivered(computed(core.median, a, axis=listed_axes(axis, a.ndim), keepdims=bool(keepdims)), out, "unsafe")


def _quantiles(
    name: str, a: Any, q: Any, whole: int, axis: Any, out: Any, method: str, keepdims: bool, weights: Any
) -> Any:
    a, shares = as_array(a), as_array(q)
    if not all(0 <= it <= whole for it in native.reshape(shares, -1).tolist()):
        raise ValueError(f"{name.replace('quantile', 'percentile') if whole > 1 else name}: q must lie in [0, {whole}]")
    is_exact = method == "linear" and shares.dtype.kind in "biu" and whole == 1
    if is_exact and a.dtype.kind != "f":
        method = "lower"
    if method not in _PICKING:
        is_weak = type(q) in (int, float)
        a = as_array(inexact(a), None if is_weak else numpy.result_type(inexact(a).dtype, inexact(shares).dtype))
    if weights is not None:
        weights = _fitted(name, weights, a, axis)
        totals = native.reduce("sum", weights, axis)
        if (weights < 0).any() or not native.reduce("all", (totals > 0) & (totals < numpy.inf)):
            raise ValueError(f"{name}: the weights must be finite and not negative, and some must be positive")
    found = getattr(core, name)(
        native.value(a),
        [it / whole for it in native.reshape(shares, -1).tolist()],
        axis=listed_axes(axis, a.ndim),
        keepdims=bool(keepdims),
        method=method,
        weights=optional_value(weights),
    )
    return delivered(native.result(core.reshape(found, shares.shape + found.shape[1:])), out, "unsafe")


def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """Return the value below which the share `q` of the elements lies."""
    return _quantiles("quantile", a, q, 1, axis, out, method, keepdims, weights)


def percentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """Return the value below which `q` percent of the elements lie."""
    return _quantiles("quantile", a, q, 100, axis, out, method, keepdims, weights)


def nanquantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """Return `quantile` of the elements that are not NaN."""
    return _quantiles("nanquantile", a, q, 1, axis, out, method, keepdims, weights)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """Return `percentile` of the elements that are not NaN."""
    return _quantiles("nanquantile", a, q, 100, axis, out, method, keepdims, weights)


def _variables(function: str, m: Any, y: Any, rowvar: bool, dtype: Any) -> Any:
    """Return the matrix that has a row for each variable."""
    given = [as_array(it) for it in (m, y) if it is not None]
    if any(it.ndim > 2 for it in given):
        raise ValueError(f"{function}: it takes vectors and matrices, not the shape {max(it.shape for it in given)}")
    dtype = numpy.result_type(numpy.float64, *(it.dtype for it in given)) if dtype is None else dtype
    rows = [as_array(atleast_2d(it if rowvar else it.T), dtype) for it in given]
    if not rowvar and len(given) == 2 and given[1].ndim == 2 and len(given[1]) == 1:
        rows[1] = rows[1].T
    return native.concatenate(rows, 0) if y is not None else rows[0]


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    """Return the covariances of variables, which are rows unless `rowvar` is false."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof must be an integer, not {ddof}")
    rows = _variables("cov", m, y, rowvar, dtype)
    for weights in (fweights, aweights):
        if weights is not None and (as_array(weights) < 0).any():
            raise ValueError("cov: weights must not be negative")
    if fweights is not None and (as_array(fweights) % 1 != 0).any():
        raise TypeError("cov: fweights must be integers")
    correction = float(not bias if ddof is None else ddof)
    if fweights is None and rows.shape[1] <= correction:
        warn("cov: the degrees of freedom are not positive")
    options = {"fweights": optional_value(fweights), "aweights": optional_value(aweights)}
    return squeeze(as_type(computed(core.cov, rows, correction=correction, **options), dtype))


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    """Return Pearson's correlation coefficients of variables, which are rows unless `rowvar` is false."""
    return unboxed(squeeze(computed(core.corrcoef, _variables("corrcoef", x, y, rowvar, dtype))))
