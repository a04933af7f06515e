"""Ranges, grids and special matrices."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy

from .._exchange import from_dlpack as imported
from ._arguments import as_array, as_type, common_type, counting, native, one_of, placed, sizes
from ._base import zeros
from ._shapes import broadcast_arrays, broadcast_to, diagonal, diagonal_view, moveaxis
from ._ufuncs import floor, log10, power, sign


def _number(function: str, x: Any) -> Any:
    if isinstance(x, (int, float, complex)):
        return x
    x = x if isinstance(x, numpy.generic) else as_array(x)
    if x.size != 1 or x.dtype.kind not in "biufc":
        raise TypeError(f"{function}: it takes numbers, not {x.dtype} of the shape {x.shape}")
    return x.item()


def arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None, like: Any = None
) -> Any:
    """Return `start`, `start + step` and so on, before `stop`. One argument alone is `stop`."""
    if stop is None:
        start, stop = None, start
    if type(stop) is int and start is step is dtype is None and abs(stop) < 2**62:
        return counting(0, stop, 1, device)
    if stop is None:
        raise TypeError("arange: it needs a stop")
    given = (0 if start is None else start, stop, 1 if step is None else step)
    start, stop, step = [_number("arange", it) for it in given]
    if step == 0:
        raise ZeroDivisionError("arange: the step must not be 0")
    is_whole = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    if is_whole and dtype is None and max(abs(start), abs(stop), abs(step)) < 2**62:
        return counting(start, stop, step, device)
    dtype = numpy.dtype(numpy.result_type(numpy.int64, start, stop, step) if dtype is None else dtype)
    steps = (stop - start) / step
    if isinstance(steps, complex):
        steps = min(steps.real, steps.imag)
    if not math.isfinite(steps):
        raise ValueError(f"arange: from {start} to {stop} by {step} the number of elements is not finite")
    count = len(range(start, stop, step)) if is_whole else max(math.ceil(steps), 0)
    if dtype.kind == "b" and count > 2:
        raise TypeError("arange: a range of bools has at most 2 elements")
    # As in NumPy, the step is the distance between the first two elements once they have the result's type.
    first, second = as_array([start if count else 0, start + step if count > 1 else 0], dtype).tolist()
    counts = counting(0, count, 1, device)
    if dtype.kind in "biu":
        first, stride = ((it + 2**63) % 2**64 - 2**63 for it in (first, second - first))
        return as_array(counts * stride + first, dtype)
    wide = numpy.promote_types(dtype, numpy.float32)
    return as_array(as_array(counts, wide) * (second - first if count > 1 else 0) + first, dtype)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`."""
    num = operator.index(num)
    if num < 0:
        raise ValueError(f"linspace: the number of samples, {num}, is negative")
    working = common_type(start, stop, 1.0)
    first, last = placed(as_array(start, working), device), placed(as_array(stop, working), device)
    span = as_array(last - first) if device is None else placed(as_array(last - first), device)
    steps = num - 1 if endpoint else num
    counts = native.reshape(as_array(counting(0, num, 1, device), working), (num,) + (1,) * span.ndim)
    step = span / steps if steps > 0 else math.nan
    values = (counts * step if steps > 0 else counts * span) + first
    if endpoint and num > 1:
        values[-1] = last
    if dtype is not None:
        values = as_array(floor(values) if numpy.dtype(dtype).kind in "iu" else values, dtype)
    values = moveaxis(values, 0, axis) if axis else values
    return (values, step) if retstep else values


def logspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None, axis: int = 0
) -> Any:
    """Return `base` to `num` evenly spaced powers."""
    if as_array(base).ndim:
        start, stop, base = broadcast_arrays(start, stop, base)
    return as_type(moveaxis(power(base, linspace(start, stop, num, endpoint)), 0, axis), dtype)


def geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0) -> Any:
    """Return `num` values from `start` to `stop`, each the same multiple of the one before."""
    working = common_type(as_array(start), as_array(stop), 1.0, *(() if dtype is None else (numpy.dtype(dtype),)))
    first, last = broadcast_arrays(as_array(start, working), as_array(stop, working))
    if ((first == 0) | (last == 0)).any():
        raise ValueError("geomspace: a geometric sequence cannot hold 0")
    direction = sign(first)
    values = logspace(log10(first / direction), log10(last / direction), num, endpoint) * direction
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    return as_type(moveaxis(values, 0, axis), dtype)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = float,
    order: str = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Any:
    """Return a matrix with ones on a diagonal."""
    result = zeros((N, N if M is None else M), dtype, order, device=device)  # type: Any
    diagonal_view(result, k, 0, 1, True)[...] = 1
    return result


def identity(n: int, dtype: Any = None, *, like: Any = None) -> Any:
    """Return the square matrix with ones on its diagonal."""
    return eye(n, dtype=float if dtype is None else dtype)


def diag(v: Any, k: int = 0) -> Any:
    """Return a read-only view of a matrix's diagonal, or the matrix that has a vector as its diagonal."""
    v = as_array(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag: it takes a vector or a matrix, not the shape {v.shape}")
    result = native.full((v.size + abs(k),) * 2, 0, v.dtype, v.device)
    diagonal_view(result, k, 0, 1, True)[...] = v
    return result


def diagflat(v: Any, k: int = 0) -> Any:
    """Return the matrix that has the flattened array as a diagonal."""
    return diag(native.reshape(v, -1), k)


def _lower_mask(rows: int, columns: int, k: int, device: Any) -> Any:
    return counting(k, rows + k, 1, device)[:, None] >= counting(0, columns, 1, device)


_small_lower_mask = functools.lru_cache(64)(_lower_mask)


def _triangle_mask(function: str, m: Any, k: int) -> Any:
    if m.ndim == 0:
        raise TypeError(f"{function}: it takes matrices, not a number")
    rows, columns = m.shape[-2:] if m.ndim > 1 else m.shape * 2
    return (_small_lower_mask if rows * columns <= 4096 else _lower_mask)(rows, columns, operator.index(k), m.device)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float, *, like: Any = None) -> Any:
    """Return a matrix with ones at and below a diagonal."""
    return as_array(_lower_mask(*sizes((N, N if M is None else M, k)), None), numpy.dtype(dtype))  # type: ignore[call-arg]


def tril(m: Any, k: int = 0) -> Any:
    """Return a copy with zeros above a diagonal."""
    m = as_array(m)
    return native.where(_triangle_mask("tril", m, k), m, False)


def triu(m: Any, k: int = 0) -> Any:
    """Return a copy with zeros below a diagonal."""
    m = as_array(m)
    return native.where(_triangle_mask("triu", m, k - 1), False, m)


def spread_out(vectors: list[Any]) -> list[Any]:
    """Return views in which each vector runs along an axis of its own."""
    rank = len(vectors)
    return [native.reshape(it, (1,) * i + (it.size,) + (1,) * (rank - i - 1)) for i, it in enumerate(vectors)]


def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    """Return coordinate grids from coordinate vectors."""
    one_of("meshgrid", "indexing", indexing, ("xy", "ij"))
    grids = spread_out([as_array(it) for it in xi])
    if indexing == "xy" and len(grids) > 1:
        grids = [native.transpose(it, (1, 0, *range(2, it.ndim))) for it in grids]
    filled = grids if sparse else broadcast_arrays(*grids)
    return tuple(map(native.copy, filled) if copy else filled)


def dense_grid(vectors: list[Any]) -> Any:
    """Return the grids of vectors of one type, stacked."""
    shape = (1, *(it.size for it in vectors))
    return native.concatenate([broadcast_to(it, shape) for it in spread_out(vectors)], 0)


def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    """Return, for each axis of a shape, every element's position along it."""
    shape = sizes(dimensions)
    if min(shape, default=0) < 0:
        raise ValueError(f"indices: the shape {shape} has a negative size")
    vectors = [as_array(counting(0, extent), dtype) for extent in shape]
    return tuple(spread_out(vectors)) if sparse else dense_grid(vectors) if vectors else zeros(0, dtype)


def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any
) -> Any:
    """Return what a function gives for the grids of `indices`."""
    return function(*indices(shape, dtype), **kwargs)


def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1, *, like: Any = None) -> Any:
    """Return an array of an iterable's first `count` items, by default all."""
    items = list(iter if count < 0 else islice(iter, count))
    if len(items) < count:
        raise ValueError(f"fromiter: {count} items are asked for, and the iterator has {len(items)}")
    dtype = numpy.dtype(dtype)
    return native.reshape(as_array(items, dtype.base), (len(items), *dtype.shape))


def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    """Return `asarray`, or raise a ValueError if it holds NaN or infinity."""
    a = as_array(a, dtype)
    if not native.reduce("all", native.function("isfinite")(a)):
        raise ValueError("asarray_chkfinite: the array holds NaN or infinity")
    return a if order is None else a.astype(a.dtype, order, copy=False)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """Return a copy of another library's array."""
    if copy is False:
        raise ValueError("from_dlpack: copy=False, but an ndarray has memory of its own; use isobit.from_dlpack")
    return native.wrap(imported(x, device=device))
