"""The objects that make arrays from slices: `mgrid`, `ogrid`, `r_` and `c_`."""

import math
from typing import Any

import numpy

from ._arguments import as_array, common_type, counting, native
from ._creation import arange, dense_grid, linspace, spread_out
from ._shapes import moveaxis


def _parts(key: slice) -> tuple[Any, Any, Any]:
    return 0 if key.start is None else key.start, key.stop, 1 if key.step is None else key.step


def _is_count(step: Any) -> bool:
    return isinstance(step, complex | numpy.complexfloating)


class Grid:
    """Coordinate grids from slices. An imaginary step is a number of points, of which the last is the stop."""

    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and not _is_count(key.step):
            return arange(*_parts(key))
        ranges = [_parts(it) for it in (key if isinstance(key, tuple) else (key,))]
        dtype = common_type(0, *(abs(it) if _is_count(it) else it for parts in ranges for it in parts))
        vectors = []
        for start, stop, step in ranges:
            if _is_count(step):
                count = int(abs(step))
                step = (stop - start) / (count - 1) if count != 1 else 1
            else:
                count = math.ceil((stop - start) / step)
            vectors.append(as_array(as_array(counting(0, count), dtype) * step + start, dtype))
        if isinstance(key, slice):
            return vectors[0]
        return tuple(spread_out(vectors)) if self.sparse else dense_grid(vectors)


class Joiner:
    """Joins numbers, arrays and ranges.

    A first string "axis,rank,place" gives the axis to join along, the least rank of a part, and where its own axes go.
    """

    def __init__(self, axis: int, rank: int, place: int) -> None:
        self._settings = [axis, rank, place]

    def __getitem__(self, key: Any) -> Any:
        items = list(key) if isinstance(key, tuple) else [key]
        axis, rank, place = self._settings
        if items and isinstance(items[0], str):
            text = items.pop(0)
            if text in ("r", "c"):
                raise TypeError(
                    f"{text!r} asks for a matrix, which isobit.numpy leaves out; index with None for an axis"
                )
            given = [int(it) for it in text.split(",")]
            axis, rank, place = (given + self._settings[len(given) :])[:3]
        for i, item in enumerate(items):
            if isinstance(item, slice):
                start, stop, step = _parts(item)
                items[i] = linspace(start, stop, int(abs(step))) if _is_count(step) else arange(start, stop, step)
        dtype = common_type(*items) if items else float
        parts = []
        for item in items or [[]]:
            part = as_array(item, dtype)
            own, new = part.ndim, max(rank - part.ndim, 0)
            first = place if place >= 0 else place + new + 1
            part = native.reshape(part, (1,) * new + part.shape)
            parts.append(moveaxis(part, range(new, new + own), range(first, first + own)) if new and own else part)
        return native.concatenate(parts, axis)


mgrid = Grid(sparse=False)
ogrid = Grid(sparse=True)
r_ = Joiner(0, 1, -1)
c_ = Joiner(-1, 2, 0)
