"""Making arrays, and what every other module of the package starts from."""

from typing import Any

import numpy

from .._core import _numpy as native
from .._core._numpy import astype, reshape, to_numpy, value, wrap
from .._core._numpy import ndarray as ndarray

ArrayLike = Any


def _is_packed(x: ndarray) -> bool:
    stride = x.dtype.itemsize
    for size, own in zip(x.shape[::-1], x.strides[::-1], strict=True):
        if size != 1 and own != stride:
            return bool(x.size == 0)
        stride *= size
    return True


def _is_by_columns(order: str | None, like: ndarray | None = None) -> bool:
    """Whether a new array is to be in Fortran's order. "K" and "A" keep that of an array that has it alone."""
    if order in ("F", "f"):
        return True
    if order not in (None, "C", "K", "A", "c", "k", "a"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return (
        order not in ("C", "c") and like is not None and like.ndim > 1 and not _is_packed(like) and _is_packed(like.T)
    )


def copy(a: ArrayLike, order: str | None = "K", subok: bool = False) -> ndarray:
    """Return the values in new memory."""
    a = native.asarray(a)
    return native.copy(a.T).T if _is_by_columns(order, a) else native.copy(a)


_copied = copy


def array(
    object: ArrayLike,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int | None = None,
    like: Any = None,
) -> ndarray:
    """Make an array of numbers, nested lists or any other array. Only this package's own arrays can be shared."""
    x = native.asarray(object, dtype)
    if ndmax is not None and max(x.ndim, ndmin) > ndmax:
        raise ValueError(f"array: it would have {max(x.ndim, ndmin)} axes, but ndmax is {ndmax}")
    if order in ("C", "c", "F", "f") and not _is_packed(x.T if _is_by_columns(order) else x) or (copy and x is object):
        x = _copied(x, order)
    if copy is False and x is not object:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return x if ndmin <= x.ndim else reshape(x, (1,) * (ndmin - x.ndim) + x.shape)


def asarray(
    a: ArrayLike,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> ndarray:
    """Return `a` itself if it is such an array already, and else a copy as one."""
    x = native.asarray(a, dtype) if order is None and copy is None else array(a, dtype, copy=copy, order=order)
    if device is None or x.device == device:
        return x
    if copy is False:
        raise ValueError(f"copy=False, but the array is on {x.device}, not {device}")
    return wrap(value(x).to_device(device))


asanyarray = asarray


def ascontiguousarray(a: ArrayLike, dtype: Any = None, *, like: Any = None) -> ndarray:
    """Return an array in row-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: Any = None, *, like: Any = None) -> ndarray:
    """Return an array in column-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def _filled(shape: Any, fill: Any, dtype: Any, is_by_columns: bool, device: Any) -> ndarray:
    if is_by_columns and numpy.iterable(shape):
        x = native.transpose(native.full(tuple(shape)[::-1], 0, dtype, device))
    elif isinstance(fill, int | float | complex | numpy.number | numpy.bool):
        return native.full(shape, fill, dtype, device)
    else:
        x = native.full(shape, 0, dtype, device)
    x[...] = fill
    return x


def full(
    shape: Any, fill_value: ArrayLike, dtype: Any = None, order: str = "C", *, device: Any = None, like: Any = None
) -> ndarray:
    """Make an array that is filled with a value, by default of that value's type."""
    dtype = native.asarray(fill_value).dtype if dtype is None else dtype
    return _filled(shape, fill_value, dtype, _is_by_columns(order), device)


def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None, like: Any = None) -> ndarray:
    """Make an array of zeros, by default of float64."""
    return (
        native.full(shape, 0, dtype, device)
        if order == "C"
        else _filled(shape, 0, dtype, _is_by_columns(order), device)
    )


def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None, like: Any = None) -> ndarray:
    """Make an array of ones, by default of float64."""
    return (
        native.full(shape, 1, dtype, device)
        if order == "C"
        else _filled(shape, 1, dtype, _is_by_columns(order), device)
    )


def empty(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None, like: Any = None) -> ndarray:
    """Make an array that is still to be written. It holds zeros, so that no result depends on chance."""
    return zeros(shape, dtype, order, device=device)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> ndarray:
    """Make an array that is filled with a value, with the shape, the type and the device of `a`."""
    a = native.asarray(a)
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return _filled(shape, fill_value, dtype, _is_by_columns(order, a), a.device if device is None else device)


def zeros_like(
    a: ArrayLike, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None, *, device: Any = None
) -> ndarray:
    """Make an array of zeros like `a`."""
    return full_like(a, 0, dtype, order, subok, shape, device=device)


def ones_like(
    a: ArrayLike, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None, *, device: Any = None
) -> ndarray:
    """Make an array of ones like `a`."""
    return full_like(a, 1, dtype, order, subok, shape, device=device)


def empty_like(
    prototype: ArrayLike,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> ndarray:
    """Make an array like `prototype` that is still to be written. It holds zeros."""
    return full_like(prototype, 0, dtype, order, subok, shape, device=device)


def delivered(result: Any, out: Any, casting: Any = "same_kind") -> Any:
    """Return `result`, or else write it to `out`, which may be one of NumPy's own arrays, and return that."""
    if out is None:
        return result
    if isinstance(out, tuple) and len(out) == 1:
        return delivered(result, out[0], casting)
    if not isinstance(out, ndarray | numpy.ndarray):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if result.dtype != out.dtype and not numpy.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"Cannot cast output from {result.dtype!r} to {out.dtype!r} with casting rule {casting!r}")
    if result.shape != out.shape and numpy.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"a result of shape {result.shape} cannot be stored in an output of shape {out.shape}")
    out[...] = result if isinstance(out, ndarray) else to_numpy(native.asarray(result, out.dtype))
    return out


def inexact(x: ArrayLike) -> ndarray:
    """Return an array with integers and bools as float64."""
    x = native.asarray(x)
    return x if x.dtype.kind in "fc" else astype(x, numpy.float64)
