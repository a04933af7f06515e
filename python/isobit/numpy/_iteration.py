"""Python's loops over arrays. They call the user's function once for each element or slice, as NumPy's do."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from ._arguments import as_array, counting, native, one_axis, sizes
from ._joining import resize, stack
from ._selection import write_flat
from ._shapes import axes_in_order, broadcast_arrays, broadcast_to, expand_dims, is_packed, moveaxis


def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    """Iterate over the coordinates of a shape, in row-major order."""
    return numpy.ndindex(*sizes(shape[0] if len(shape) == 1 else shape))


def ndenumerate(arr: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Iterate over each element with its coordinates."""
    a = as_array(arr)
    return ((place, a[place]) for place in numpy.ndindex(a.shape))


class flatiter:
    """An array's `flat`: its elements in row-major order, to iterate over, read and write."""

    __slots__ = ("base", "index")

    def __init__(self, base: Any) -> None:
        self.base, self.index = base, 0

    def _place(self, position: int) -> tuple[int, ...]:
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is out of bounds for size {len(self)}")
        coordinates = []
        for extent in reversed(self.base.shape):
            position, coordinate = divmod(position, extent)
            coordinates.append(coordinate)
        return tuple(reversed(coordinates))

    @property
    def coords(self) -> tuple[int, ...]:
        """The coordinates of the next element."""
        return self._place(self.index) if self.index < len(self) else self.base.shape[:1] + (0,) * (self.base.ndim - 1)

    def copy(self) -> Any:
        """Return the elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> "flatiter":
        return self

    def __next__(self) -> Any:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self.base[self._place(self.index - 1)]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | numpy.integer):
            return self.base[self._place(int(key))]
        found = native.reshape(self.base, -1)[key]
        return native.copy(found) if found.ndim else found

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, int | numpy.integer):
            self.base[self._place(int(key))] = value
            return
        values = as_array(value, self.base.dtype)
        if values.ndim == 0 and is_packed(self.base, "C"):
            native.reshape(self.base, -1)[key] = values
        elif values.size:
            places = native.reshape(counting(0, len(self))[key], -1)
            write_flat(self.base, places, resize(values, places.size))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.asarray(self.copy(), dtype)


class broadcast:
    """The shape that arrays broadcast to, and an iterator over their elements side by side."""

    __slots__ = ("iters", "nd", "ndim", "numiter", "shape", "size")

    def __init__(self, *arrays: Any) -> None:
        self.iters = tuple(map(flatiter, broadcast_arrays(*arrays)))
        self.shape: tuple[int, ...] = self.iters[0].base.shape if arrays else ()
        self.nd = self.ndim = len(self.shape)
        self.size, self.numiter = math.prod(self.shape), len(arrays)

    @property
    def index(self) -> int:
        """The position of the next elements."""
        return self.iters[0].index if self.iters else 0

    def reset(self) -> None:
        """Start again."""
        for it in self.iters:
            it.index = 0

    def __iter__(self) -> "broadcast":
        return self

    def __next__(self) -> tuple[Any, ...]:
        if not self.iters or self.index >= self.size:
            raise StopIteration
        return tuple(map(next, self.iters))


def nditer(op: Any, flags: Any = None, op_flags: Any = None, *, order: str = "K", **others: Any) -> "ElementIterator":
    """Iterate over arrays side by side, as views of no axes. The flags are those for indices and `zerosize_ok`."""
    if others:
        raise TypeError(f"nditer: isobit.numpy lacks the option {min(others)}; write the loop with whole arrays")
    return ElementIterator(op, list(flags or ()), op_flags, order)


class ElementIterator:
    """What `nditer` gives."""

    def __init__(self, op: Any, flags: list[str], op_flags: Any, order: str) -> None:
        if unknown := set(flags) - {"multi_index", "c_index", "f_index", "zerosize_ok", "refs_ok"}:
            raise ValueError(f"nditer: isobit.numpy lacks the flag {min(unknown)!r}; write the loop with whole arrays")
        given = op if isinstance(op, list | tuple) else [op]
        if any(it is None for it in given):
            raise TypeError("nditer: isobit.numpy makes no output for None; pass an array, with the flag 'writeonly'")
        self.operands = tuple(map(as_array, given))
        modes = op_flags if op_flags and not isinstance(op_flags[0], str) else [op_flags or ()] * len(self.operands)
        self._views = [
            view if {"readwrite", "writeonly"} & set(mode) else broadcast_to(view, view.shape)
            for view, mode in zip(broadcast_arrays(*self.operands), modes, strict=True)
        ]
        self.shape, self.itersize, self.iterindex = self._views[0].shape, self._views[0].size, 0
        orders = {tuple(axes_in_order("nditer", it, order)) for it in self.operands if it.shape == self.shape}
        self._axes = orders.pop() if len(orders) == 1 else tuple(range(len(self.shape)))[:: -1 if order == "F" else 1]
        # In the order of memory, an axis that runs backwards in every array is walked backwards.
        self._turned = [order == "K" and max(it.strides[i] for it in self._views) < 0 for i in range(len(self.shape))]
        self._index_order, self._has_started = -1 if "f_index" in flags else 1, False

    @property
    def finished(self) -> bool:
        """Whether no element is left."""
        return bool(self.iterindex >= self.itersize)

    @property
    def multi_index(self) -> tuple[int, ...]:
        """The coordinates of the present elements."""
        rest, place = self.iterindex, [0] * len(self.shape)
        for axis in reversed(self._axes):
            rest, steps = divmod(rest, self.shape[axis])
            place[axis] = self.shape[axis] - 1 - steps if self._turned[axis] else steps
        return tuple(place)

    @property
    def index(self) -> int:
        """Their position in the flattened arrays."""
        pairs = list(zip(self.multi_index, self.shape, strict=True))[:: self._index_order]
        return functools.reduce(lambda total, pair: total * pair[1] + pair[0], pairs, 0)

    def iternext(self) -> bool:
        """Step on, and return whether there are more elements."""
        self.iterindex += 1
        return not self.finished

    def reset(self) -> None:
        """Start again."""
        self.iterindex, self._has_started = 0, False

    def close(self) -> None:
        """Finish. Every write has already reached its array."""
        self.iterindex = self.itersize

    def __getitem__(self, operand: int) -> Any:
        return self._views[operand][(*self.multi_index, ...)]

    def __setitem__(self, operand: int, value: Any) -> None:
        self[operand][...] = value

    def __iter__(self) -> "ElementIterator":
        return self

    def __next__(self) -> Any:
        self.iterindex += self._has_started
        self._has_started = True
        if self.finished:
            raise StopIteration
        return self[0] if len(self._views) == 1 else tuple(self[i] for i in range(len(self._views)))

    def __enter__(self) -> "ElementIterator":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    """Return a function of each vector along an axis. The axes of its results take that one's place."""
    a = as_array(arr)
    axis = one_axis(axis, a.ndim)
    lines = moveaxis(a, axis, -1)
    results = [as_array(func1d(lines[place], *args, **kwargs)) for place in numpy.ndindex(lines.shape[:-1])]
    if not results:
        raise ValueError(f"apply_along_axis: the shape {a.shape} has no vectors along axis {axis}")
    first = results[0]
    joined = native.reshape(stack(results, dtype=first.dtype, casting="unsafe"), lines.shape[:-1] + first.shape)
    return moveaxis(joined, range(a.ndim - 1, joined.ndim), range(axis, axis + first.ndim))


def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Any:
    """Apply `func(a, axis)` for one axis after another. An axis that it removes is kept with size 1."""
    a = as_array(a)
    for axis in sizes(axes):
        axis = one_axis(axis, a.ndim)
        found = as_array(func(a, axis))
        if a.ndim - found.ndim not in (0, 1):
            raise ValueError(f"apply_over_axes: the function made the shape {found.shape} of {a.shape}")
        a = found if found.ndim == a.ndim else expand_dims(found, axis)
    return a
