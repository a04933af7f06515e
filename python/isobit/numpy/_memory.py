"""Strides, layouts and shared memory."""

from typing import Any

import numpy

from ._arguments import as_array, check_cast, native, ndarray, placed, several_axes, sizes
from ._shapes import axes_in_order, is_packed


def laid_out(a: Any, axes: list[int], dtype: Any) -> Any:
    """Return a copy in that type, whose axes run from the slowest to the quickest as listed."""
    if axes == sorted(axes):
        return native.astype(a, dtype)
    return native.transpose(native.astype(native.transpose(a, axes), dtype), [axes.index(i) for i in range(a.ndim)])


def converted(
    self: Any, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
) -> Any:
    """Return the values in another type. With `copy=False`, an array that needs no change is returned itself."""
    dtype = numpy.dtype(dtype)
    if casting not in ("unsafe", "same_value"):
        check_cast("astype", self.dtype, dtype, casting)
    if not copy and dtype == self.dtype:
        orders = {"C": "C", "F": "F", "A": "CF"}.get(order)
        if orders is None or any(is_packed(self, it) for it in orders):
            return self
    is_plain = order == "K" and (self.ndim < 2 or (self.ndim == 2 and self.strides[0] >= self.strides[1] >= 0))
    result = native.astype(self, dtype) if is_plain else laid_out(self, axes_in_order("astype", self, order), dtype)
    if casting == "same_value" and not ((result == self) | ((result != result) & (self != self))).all():
        raise ValueError(f"astype: casting is 'same_value', but {dtype} does not hold every value")
    return result


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    """Return the values in another type."""
    result = placed(converted(as_array(x), dtype, copy=copy), device)
    return result[()] if isinstance(x, numpy.generic) else result


def isfortran(a: Any) -> bool:
    """Whether the array is packed in column-major order, and not in row-major order too."""
    return is_packed(a, "F") and not is_packed(a, "C")


def require(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> Any:
    """Return the array, or a copy of it that has the type and the flags that are asked for."""
    letters = {it[0].upper() if it.upper() != "CONTIGUOUS" else "C" for it in requirements or ()}
    if letters - set("CFAWOE") or letters >= {"C", "F"}:
        raise ValueError(f"require: {requirements!r} are not among C or F, A, W, O and E")
    a = as_array(a, dtype)
    order = "F" if "F" in letters else "C" if "C" in letters else "K"
    is_lacking = ("W" in letters and not a._writeable) or ("O" in letters and a.base is not None)
    return converted(a, a.dtype, order, copy=is_lacking)


def _byte_range(a: Any) -> tuple[int, int]:
    first = native.extent(a)[1]
    reaches = [(extent - 1) * stride for extent, stride in zip(a.shape, a.strides, strict=True)]
    return first + sum(it for it in reaches if it < 0), first + sum(it for it in reaches if it > 0) + a.dtype.itemsize


def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether the ranges of memory that two arrays span overlap."""
    if isinstance(a, numpy.ndarray) and isinstance(b, numpy.ndarray):
        return bool(numpy.may_share_memory(a, b))
    if not (isinstance(a, ndarray) and isinstance(b, ndarray) and a.size and b.size):
        return False
    (a_start, a_stop), (b_start, b_stop) = _byte_range(a), _byte_range(b)
    return native.extent(a)[0] == native.extent(b)[0] and a_start < b_stop and b_start < a_stop


def shares_memory(a: Any, b: Any, /, max_work: Any = -1) -> bool:
    """Whether some element of one array lies where one of the other does."""
    if not may_share_memory(a, b):
        return False
    if isinstance(a, numpy.ndarray):
        return bool(numpy.shares_memory(a, b, max_work))
    # The question is one of addresses alone, so NumPy answers it for arrays of the same layouts that are never read.
    anchor = numpy.empty(1, numpy.uint8)

    def outline(x: Any) -> Any:
        layout = {"shape": x.shape, "strides": x.strides, "typestr": x.dtype.str, "version": 3}
        layout["data"] = (anchor.ctypes.data + native.extent(x)[1], True)
        return numpy.asarray(type("Outline", (), {"__array_interface__": layout})())

    return bool(numpy.shares_memory(outline(a), outline(b), max_work))


def as_strided(x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True) -> Any:
    """Return a view with any shape and strides, in bytes, that stay inside the array's memory."""
    x = as_array(x)
    shape = x.shape if shape is None else sizes(shape)
    if strides is None and is_packed(x, "C"):
        strides = [x.dtype.itemsize] * len(shape)
        for axis in range(len(shape) - 1, 0, -1):
            strides[axis - 1] = strides[axis] * shape[axis]
    return native.strided(x, shape, x.strides if strides is None else sizes(strides), 0, writeable and x._writeable)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    """Return a view of every window, whose own axes come last."""
    x, window = as_array(x), sizes(window_shape)
    axes = tuple(range(x.ndim)) if axis is None else several_axes(axis, x.ndim, allow_duplicate=True)
    if len(axes) != len(window):
        raise ValueError(f"sliding_window_view: the window {window} needs a size for each of {len(axes)} axes")
    counts = list(x.shape)
    for place, extent in zip(axes, window, strict=True):
        if not 0 <= extent <= counts[place]:
            raise ValueError(f"sliding_window_view: the window {window} does not fit the shape {x.shape}")
        counts[place] -= extent - 1
    return as_strided(x, (*counts, *window), (*x.strides, *(x.strides[it] for it in axes)), writeable=writeable)
