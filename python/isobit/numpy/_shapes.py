"""Shapes, and the views that share an array's memory."""

import itertools
import math
import operator
from typing import Any

import numpy

from ._arguments import ALL, along, as_array, core, native, ndarray, one_axis, one_of, several_axes, sizes
from ._foreign import rearranging, unless_its_own

_BACKWARDS = slice(None, None, -1)
_reshape, _transpose = native.reshape, native.transpose


def is_packed(a: Any, order: str) -> bool:
    """Whether the elements lie with no gaps, in the order "C" or "F"."""
    step = a.dtype.itemsize
    axes = list(zip(a.shape, a.strides, strict=True))
    for extent, stride in reversed(axes) if order == "C" else axes:
        if extent != 1 and stride != step:
            return bool(a.size == 0)
        step *= extent
    return True


def axes_in_order(function: str, a: Any, order: Any) -> list[int]:
    """Return the axes from the slowest to the quickest, for one of NumPy's orders."""
    order = "C" if order is None else order.upper() if isinstance(order, str) else order
    one_of(function, "order", order, ("C", "F", "A", "K"))
    axes = list(range(a.ndim))
    if order == "K":
        return sorted(axes, key=lambda axis: -abs(a.strides[axis]))
    return axes[::-1] if order == "F" or (order == "A" and is_packed(a, "F") and not is_packed(a, "C")) else axes


def shape(a: Any) -> tuple[int, ...]:
    """Return the size of each axis."""
    if isinstance(a, list | tuple) and a and isinstance(a[0], ndarray):
        a = as_array(a)
    return tuple(a.shape) if hasattr(a, "shape") else numpy.shape(a)


def ndim(a: Any) -> int:
    """Return the number of axes."""
    return len(shape(a))


def size(a: Any, axis: Any = None) -> int:
    """Return the number of elements, in all or along some axes."""
    extents = shape(a)
    return math.prod(extents if axis is None else [extents[it] for it in several_axes(axis, len(extents))])


@rearranging
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Any:
    """Return the elements under another shape: a view if the strides allow it."""
    if order == "C" and copy is None:
        return _reshape(a, shape)
    a = as_array(a)
    if order in ("K", "k"):
        raise ValueError("reshape: order is 'C', 'F' or 'A', not 'K'")
    is_turned = order in ("F", "f") or axes_in_order("reshape", a, order) != list(range(a.ndim))
    source = a.T if is_turned else a
    result = _reshape(native.copy(source) if copy else source, sizes(shape)[:: -1 if is_turned else 1])
    if copy is False and a.size and native.extent(result)[0] != native.extent(a)[0]:
        raise ValueError(f"reshape: copy=False, but these strides allow no view of the shape {result.shape}")
    return result.T if is_turned else result


@rearranging
def ravel(a: Any, order: Any = "C") -> Any:
    """Return the elements as a vector with no gaps: a view if they lie so."""
    if order != "C":
        a = as_array(a)
        a = _transpose(a, axes_in_order("ravel", a, order))
    line = _reshape(a, -1)
    return line if line.strides[0] == line.dtype.itemsize or line.size < 2 else native.copy(line)


@rearranging
def transpose(a: Any, axes: Any = None) -> Any:
    """Return a view with the axes in another order, by default reversed."""
    return _transpose(a, axes)


@rearranging
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """Return a view with two axes exchanged."""
    a = as_array(a)
    first, second = one_axis(axis1, a.ndim, "axis1"), one_axis(axis2, a.ndim, "axis2")
    order = list(range(a.ndim))
    order[first], order[second] = second, first
    return _transpose(a, order)


def matrix_transpose(x: Any, /) -> Any:
    """Return a view with the last two axes exchanged."""
    if ndim(x) < 2:
        raise ValueError(f"matrix_transpose: it takes matrices, not the shape {shape(x)}")
    return swapaxes(x, -1, -2)


@rearranging
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    """Return a view with some axes moved, and the others in their order."""
    a = as_array(a)
    moved, places = several_axes(source, a.ndim, "source"), several_axes(destination, a.ndim, "destination")
    if len(moved) != len(places):
        raise ValueError(f"moveaxis: {len(moved)} axes are given {len(places)} destinations")
    chosen = dict(zip(places, moved, strict=True))
    others = (axis for axis in range(a.ndim) if axis not in moved)
    return _transpose(a, [chosen[place] if place in chosen else next(others) for place in range(a.ndim)])


def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    """Return a view with one axis moved to lie before the axis `start`."""
    a = as_array(a)
    axis = one_axis(axis, a.ndim)
    before = a.ndim if start == a.ndim else one_axis(start, a.ndim, "start")
    return moveaxis(a, axis, before - (axis < before))


@rearranging
def squeeze(a: Any, axis: Any = None) -> Any:
    """Return a view without some axes of size 1, by default all of them."""
    a = as_array(a)
    gone = [i for i, extent in enumerate(a.shape) if extent == 1] if axis is None else several_axes(axis, a.ndim)
    if any(a.shape[i] != 1 for i in gone):
        raise ValueError(f"squeeze: axis {axis} of the shape {a.shape} does not have size 1")
    return _reshape(a, tuple(extent for i, extent in enumerate(a.shape) if i not in gone))


@rearranging
def expand_dims(a: Any, axis: Any) -> Any:
    """Return a view with axes of size 1 at these places of the result."""
    a = as_array(a)
    rank = a.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    new = several_axes(axis, rank)
    return a[(*(None if i in new else ALL for i in range(rank)), ...)]


@unless_its_own
@rearranging
def flip(m: Any, axis: Any = None) -> Any:
    """Return a view with the order along some axes reversed, by default all."""
    m = as_array(m)
    if axis is None:
        return m[(_BACKWARDS,) * m.ndim]
    turned = several_axes(axis, m.ndim)
    return m[tuple(_BACKWARDS if i in turned else ALL for i in range(m.ndim))]


@rearranging
def fliplr(m: Any) -> Any:
    """Return a view with the columns reversed."""
    return flip(m, 1)


@rearranging
def flipud(m: Any) -> Any:
    """Return a view with the rows reversed."""
    return flip(m, 0)


@rearranging
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    """Return a view that is turned `k` quarters, from the first axis towards the second."""
    m = as_array(m)
    if len(axes) != 2:
        raise ValueError(f"rot90: it turns in the plane of two axes, not of {len(axes)}")
    first, second = several_axes(axes, m.ndim)
    turned = flip(m, [(), second, (first, second), first][k % 4])
    return swapaxes(turned, first, second) if k % 2 else turned


def broadcast_shapes(*args: Any) -> tuple[int, ...]:
    """Return the shape that these broadcast to."""
    return numpy.broadcast_shapes(*map(sizes, args))


def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    """Return a read-only view that repeats the array to fill a shape."""
    a, wanted = as_array(array), sizes(shape)
    new = len(wanted) - a.ndim
    pairs = list(zip(a.shape, wanted[max(new, 0) :], a.strides, strict=False))
    if new < 0 or min(wanted, default=0) < 0 or any(have not in (1, want) for have, want, _ in pairs):
        raise ValueError(f"broadcast_to: the shape {a.shape} does not broadcast to {wanted}")
    return native.strided(a, wanted, (0,) * new + tuple(0 if have == 1 else step for have, _, step in pairs), 0, False)


def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    """Return views of one shape. Those that repeat elements are read-only."""
    arrays = [as_array(it) for it in args]
    common = numpy.broadcast_shapes(*(it.shape for it in arrays))
    return tuple(it if it.shape == common else broadcast_to(it, common) for it in arrays)


def diagonal_view(a: Any, offset: int, axis1: int, axis2: int, writeable: bool) -> Any:
    """Return `diagonal`, which may be written through if asked."""
    if a.ndim < 2:
        raise ValueError(f"diagonal: it takes two or more axes, not the shape {a.shape}")
    offset = operator.index(offset)
    a = a if (axis1, axis2, a.ndim) == (0, 1, 2) else moveaxis(a, (axis1, axis2), (-2, -1))
    a = a[..., max(-offset, 0) :, max(offset, 0) :] if offset else a
    strides = (*a.strides[:-2], sum(a.strides[-2:]))
    return native.strided(a, (*a.shape[:-2], min(a.shape[-2:])), strides, 0, writeable and a._writeable)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """Return a read-only view of a diagonal, as the last axis."""
    return diagonal_view(as_array(a), offset, axis1, axis2, False)


def _with_axes(arrays: tuple[Any, ...], keys: list[Any]) -> Any:
    found = [a[keys[a.ndim]] if a.ndim < len(keys) else a for a in map(as_array, arrays)]
    return found[0] if len(found) == 1 else tuple(found)


@rearranging
def atleast_1d(*arys: Any) -> Any:
    """Return each array, or a view of it with one axis."""
    return _with_axes(arys, [None])


@rearranging
def atleast_2d(*arys: Any) -> Any:
    """Return each array, or a view of it as a row."""
    return _with_axes(arys, [(None, None), None])


@rearranging
def atleast_3d(*arys: Any) -> Any:
    """Return each array, or a view of it with three axes."""
    return _with_axes(arys, [(None, None, None), (None, ALL, None), (..., None)])


@rearranging
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Return views of the parts between some positions, or of so many parts of nearly one size."""
    a = as_array(ary)
    axis = one_axis(axis, a.ndim)
    try:
        cuts = [0, *indices_or_sections, None]
    except TypeError:
        count = int(indices_or_sections)
        if count <= 0:
            raise ValueError(f"array_split: {count} parts are asked for; give at least 1") from None
        each, longer = divmod(a.shape[axis], count)
        cuts = [i * each + min(i, longer) for i in range(count + 1)]
    return [a[along(axis, slice(start, stop))] for start, stop in itertools.pairwise(cuts)]


@rearranging
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Return views of the parts between some positions, or of so many parts of one size."""
    a = as_array(ary)
    parts = array_split(a, indices_or_sections, axis)
    if ndim(indices_or_sections) == 0 and a.shape[axis] % len(parts):
        raise ValueError(f"split: {a.shape[axis]} elements make no {len(parts)} equal parts; use array_split")
    return parts


def _split_from(function: str, rank: int, ary: Any, sections: Any, axis: int) -> list[Any]:
    if ndim(ary) < rank:
        raise ValueError(f"{function}: it takes {rank} or more axes, not the shape {shape(ary)}")
    return split(ary, sections, axis)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Split into columns, or a vector into parts."""
    return _split_from("hsplit", 1, ary, indices_or_sections, int(ndim(ary) > 1))


def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Split into rows."""
    return _split_from("vsplit", 2, ary, indices_or_sections, 0)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Split along the third axis."""
    return _split_from("dsplit", 3, ary, indices_or_sections, 2)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    """Return views of the slices along an axis."""
    return tuple(moveaxis(x, axis, 0))


def _has_parts(x: Any) -> bool:
    return hasattr(x, "imag") and not isinstance(x, numpy.ndarray | core.Array)


def real(val: Any) -> Any:
    """Return the real part, as a view."""
    return val.real if _has_parts(val) else as_array(val).real


def imag(val: Any) -> Any:
    """Return the imaginary part, as a view."""
    return val.imag if _has_parts(val) else as_array(val).imag
