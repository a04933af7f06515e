"""Joining, repeating, inserting and deleting."""

import math
from typing import Any

import numpy

from ._arguments import (
    along,
    as_array,
    check_cast,
    computed,
    core,
    counting,
    line_or_axis,
    native,
    ndarray,
    one_axis,
    positions,
    several_axes,
    sizes,
)
from ._base import delivered
from ._foreign import rearranging
from ._shapes import atleast_1d, atleast_2d, atleast_3d, broadcast_to, moveaxis

_concatenate, _reshape = native.concatenate, native.reshape


def _listed(function: str, arrays: Any) -> list[Any]:
    if not hasattr(arrays, "__getitem__"):
        raise TypeError(f"{function}: it takes a sequence of arrays, such as a list, not {type(arrays).__name__}")
    return [as_array(it) for it in arrays]


@rearranging
def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    """Join arrays along an axis that they have, or for None flattened."""
    if type(arrays) in (list, tuple) and axis is not None and out is None and dtype is None and casting == "same_kind":
        return _concatenate(arrays, axis)
    parts = _listed("concatenate", arrays)
    if out is not None and dtype is not None:
        raise TypeError("concatenate: give out or dtype, not both")
    if dtype is None and parts:
        dtype = numpy.result_type(*(it.dtype for it in parts)) if out is None else out.dtype
    for part in parts:
        check_cast("concatenate", part.dtype, dtype, casting)
    parts = [as_array(_reshape(it, -1) if axis is None else it, dtype) for it in parts]
    return delivered(_concatenate(parts, axis or 0), out)


@rearranging
def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    """Join arrays of one shape along a new axis."""
    parts = _listed("stack", arrays)
    if not parts:
        raise ValueError("stack: the list is empty; pass at least one array")
    for part in parts:
        if part.shape != parts[0].shape:
            raise ValueError(f"stack: the shapes {parts[0].shape} and {part.shape} differ")
    axis = one_axis(axis, parts[0].ndim + 1)
    key = along(axis, None)
    return concatenate([it[key] for it in parts], axis, out, dtype=dtype, casting=casting)


@rearranging
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    """Join along the second axis, or vectors end to end."""
    parts = [it if it.ndim else it[None] for it in _listed("hstack", tup)]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0, dtype=dtype, casting=casting)


@rearranging
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    """Join along the first axis, with vectors as rows."""
    parts = [it if it.ndim > 1 else _reshape(it, (1, it.size)) for it in _listed("vstack", tup)]
    return concatenate(parts, 0, dtype=dtype, casting=casting)


def dstack(tup: Any) -> Any:
    """Join along the third axis."""
    return _concatenate([atleast_3d(it) for it in _listed("dstack", tup)], 2)


@rearranging
def column_stack(tup: Any) -> Any:
    """Join along the second axis, with vectors as columns."""
    return _concatenate([it if it.ndim > 1 else atleast_2d(it).T for it in _listed("column_stack", tup)], 1)


def _nesting(blocks: Any) -> tuple[int, int]:
    """Return how deep the lists are, and the greatest rank of what they hold."""
    if isinstance(blocks, tuple):
        raise TypeError("block: only lists arrange blocks, and a tuple was given")
    if not isinstance(blocks, list):
        return 0, as_array(blocks).ndim
    depths, ranks = zip(*map(_nesting, blocks), strict=True) if blocks else ((), ())
    if len(set(depths)) != 1:
        raise ValueError("block: the lists must be nested to one depth, and none may be empty")
    return depths[0] + 1, max(ranks)


def block(arrays: Any) -> Any:
    """Join nested lists of blocks: the innermost along the last axis, the next along the one before, and so on."""
    depth, rank = _nesting(arrays)

    def joined(blocks: Any, level: int) -> Any:
        if level:
            return _concatenate([joined(it, level - 1) for it in blocks], -level)
        leaf = as_array(blocks)
        return _reshape(leaf, (1,) * (max(depth, rank) - leaf.ndim) + leaf.shape)

    return joined(arrays, depth) if depth else native.copy(arrays)


@rearranging
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    """Return a copy with values added at the end of an axis, or of the flattened array."""
    if axis is None:
        return _concatenate([_reshape(arr, -1), _reshape(values, -1)], 0)
    return _concatenate([as_array(arr), as_array(values)], axis)


def _chosen(function: str, obj: Any, extent: int, beyond: int) -> Any:
    """Return the positions, from 0, that a slice, a mask or integers name. They may lie `beyond` past the last."""
    if isinstance(obj, slice):
        return counting(*obj.indices(extent))
    if as_array(obj).dtype.kind == "b":
        if as_array(obj).ndim != 1 or (not beyond and len(obj) != extent):
            raise ValueError(f"{function}: a mask must be a vector with an element for each of {extent}")
        return as_array(obj).nonzero()[0]
    try:
        places = positions(function, obj)
    except TypeError as error:
        raise IndexError(error) from None
    if ((places < -extent) | (places >= extent + beyond)).any():
        raise IndexError(f"{function}: an index is out of bounds for an axis of size {extent}")
    return native.where(places < 0, places + extent, places)


@rearranging
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    """Return a copy without the slices at some positions."""
    a, axis = line_or_axis(arr, axis)
    is_inside = type(obj) is int and 0 <= obj < a.shape[axis]
    places = obj if is_inside else _chosen("delete", obj, a.shape[axis], 0)
    if is_inside or places.ndim == 0:
        return _concatenate([a[along(axis, slice(int(places)))], a[along(axis, slice(int(places) + 1, None))]], axis)
    is_kept = native.full(a.shape[axis], True, bool, a.device)
    is_kept[places] = False
    return a[along(axis, is_kept)]


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """Return a copy with values put before some positions."""
    a, axis = line_or_axis(arr, axis)
    places = _chosen("insert", obj, a.shape[axis], 1)
    if places.ndim > 1:
        raise ValueError(f"insert: the positions must be a number or a vector, not of the shape {places.shape}")
    values = as_array(values, a.dtype)
    shape = list(a.shape)
    if places.size == 1:
        values = _reshape(values, (1,) * (a.ndim - values.ndim) + values.shape)
        values = values if places.ndim else moveaxis(values, 0, axis)
        shape[axis], place = values.shape[axis], places.item()
        middle = broadcast_to(values, shape)
        return _concatenate([a[along(axis, slice(place))], middle, a[along(axis, slice(place, None))]], axis)
    # Each new slice comes before the old one that has its position, and a stable sort keeps that order.
    shape[axis] = places.size
    order = _concatenate([places, counting(0, a.shape[axis])], 0).argsort()
    return _concatenate([broadcast_to(values, shape), a], axis)[along(axis, order)]


@rearranging
def tile(A: Any, reps: Any) -> Any:
    """Return an array laid end to end so many times along each axis."""
    a, counts = as_array(A), sizes(reps)
    if min(counts, default=0) < 0:
        raise ValueError(f"tile: the counts {counts} must not be negative")
    return native.wrap(core.tile(native.value(a), counts))


@rearranging
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    """Return each element so many times, along an axis or flattened."""
    a, axis = line_or_axis(a, axis)
    if not isinstance(repeats, int):
        counts = positions("repeat", int(repeats) if isinstance(repeats, float) else repeats)
        if counts.size != 1:
            return computed(core.repeat, a, counts, axis=axis)
        repeats = counts.item()
    if repeats < 0:
        raise ValueError(f"repeat: the count {repeats} is negative")
    shape, strides, cut = a.shape, a.strides, axis + 1
    copies = native.strided(a, (*shape[:cut], repeats, *shape[cut:]), (*strides[:cut], 0, *strides[cut:]), 0, False)
    return _reshape(native.copy(copies), (*shape[:axis], shape[axis] * repeats, *shape[cut:]))


@rearranging
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    """Return a copy shifted towards higher positions; what leaves at the end comes in at the start."""
    a = as_array(a)
    if axis is None:
        return _reshape(roll(_reshape(a, -1), shift, 0), a.shape)
    shifts = [shift] if isinstance(shift, int) else [int(it) for it in atleast_1d(shift).tolist()]
    axes = several_axes(axis, a.ndim, allow_duplicate=True)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"roll: {len(shifts)} shifts are given for {len(axes)} axes")
    result = a
    for i in range(max(len(shifts), len(axes)) if a.size and shifts and axes else 0):
        place = axes[i % len(axes)]
        cut = -shifts[i % len(shifts)] % a.shape[place]
        result = _concatenate([result[along(place, slice(cut, None))], result[along(place, slice(cut))]], place)
    return native.copy(a) if result is a else result


def resize(a: Any, new_shape: Any) -> Any:
    """Return an array of that shape, filled with the elements over and over."""
    line, shape = _reshape(a, -1), sizes(new_shape)
    if min(shape, default=0) < 0:
        raise ValueError(f"resize: the shape {shape} has a negative size")
    count = math.prod(shape)
    if not line.size or not count:
        return native.full(shape, 0, line.dtype, line.device)
    return _reshape(tile(line, -(-count // line.size))[:count], shape)


def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    """Return a view without the zeros at the front, the back or both. A list stays a list."""
    a, trim = as_array(filt), trim.lower()
    if trim not in ("f", "b", "fb", "bf"):
        raise ValueError(f"trim_zeros: trim is 'f', 'b' or 'fb', not {trim!r}")
    key = [slice(None)] * a.ndim
    for place in range(a.ndim) if axis is None else several_axes(axis, a.ndim):
        used = a.any(tuple(i for i in range(a.ndim) if i != place)).nonzero()[0]
        ends = (int(used[0]), int(used[-1]) + 1) if used.size else None
        key[place] = slice(ends[0] if "f" in trim else None, ends[1] if "b" in trim else None) if ends else slice(0)
    return filt[key[0]] if a.ndim == 1 and not isinstance(filt, ndarray | numpy.ndarray) else a[(*key, ...)]
