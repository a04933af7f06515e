"""What `ufunc.at` does. It writes only the places that are named, so threads may update their own parts of one array."""

import math
from typing import TYPE_CHECKING, Any

import numpy

from ._arguments import as_array, coordinates, core, counting, native, ndarray, placed
from ._ufunc_methods import fold_name
from ._ufunc_types import cast, loop_types, spread

if TYPE_CHECKING:
    from ._ufunc import ufunc

# Up to so many places, Python's sets find those that repeat sooner than a sort does.
_FEW = 256
# With more elements than this for each place, sorting the places costs less than passing over the target.
_SPARSE = 16

Key = tuple[Any, ...]


def _is_basic(index: Any) -> bool:
    return isinstance(index, (int, slice, numpy.integer)) or index is None or index is ...


def _index_array(index: Any) -> Any:
    found = as_array(index)
    if found.dtype.kind in "biu":
        return found
    if found.size or not isinstance(index, list | tuple):
        raise IndexError(f"an array of indices must hold integers or bools, not {found.dtype}")
    return as_array(found, numpy.int64)


def _is_positions(index: Any) -> bool:
    return type(index) is ndarray and index.dtype.kind != "b"


def _are_distinct(key: Key) -> bool:
    """Whether it is quick to see that the key names no place twice."""
    arrays = [it for it in key if type(it) is ndarray]
    if not any(map(_is_positions, arrays)):
        return True
    columns = []
    for it in arrays:
        if not 0 < it.size <= _FEW or it.shape != arrays[0].shape or it.dtype.kind == "b" or core._is_transforming():
            return False
        columns.append(native.to_numpy(it).ravel().tolist())
        # A negative index may be a positive one again.
        if min(columns[-1]) < 0:
            return False
    return len(set(columns[0] if len(columns) == 1 else zip(*columns, strict=True))) == len(columns[0])


def _slice_numbers(key: Key, shape: tuple[int, ...], device: Any) -> tuple[Any, int]:
    """Return the row-major numbers of the slices that the key names, and how many leading axes those count through."""
    if not all(_is_positions(it) or type(it) is int or isinstance(it, numpy.integer) for it in key):
        grids = (
            spread("at", native.reshape(counting(0, extent, 1, device), (extent,) + (1,) * (len(shape) - 1 - i)), shape)
            for i, extent in enumerate(shape)
        )
        key = tuple(it[key] for it in grids) or (native.full((), 0, numpy.int64, device)[key],)
    elif len(key) > len(shape):
        raise IndexError(f"at: {len(key)} indices are too many for the shape {shape}")
    numbers = None
    for index, extent in zip(key, shape or (1,), strict=False):
        index = placed(as_array(index, numpy.int64), device)
        if core._is_transforming():
            index = counting(0, extent, 1, device)[index]
        elif index.size:
            least, most = int(native.reduce("min", index)), int(native.reduce("max", index))
            if least < -extent or most >= extent:
                raise IndexError(f"at: index {least if least < -extent else most} is out of bounds for size {extent}")
            index = native.where(index < 0, index + extent, index) if least < 0 else index
        try:
            numbers = index if numbers is None else numbers * extent + index
        except ValueError:
            raise IndexError("at: the shapes of the indices do not broadcast together") from None
    return as_array(numbers), len(key)


def _compacted(numbers: Any) -> tuple[Any, Any]:
    """Return the distinct numbers, and the place of each number among them."""
    if numbers.size > _FEW:
        distinct, _, inverse, _ = core._unique_all(native.value(numbers))
        return native.wrap(distinct), native.wrap(inverse)
    ranks: dict[int, int] = {}
    places = [ranks.setdefault(it, len(ranks)) for it in native.to_numpy(numbers).tolist()]
    return placed(as_array(list(ranks)), numbers.device), placed(as_array(places), numbers.device)


def _in_rounds(function: "ufunc", rows: Any, places: Any, others: tuple[Any, ...]) -> Any:
    """Each round applies the first remaining mention of every place."""
    while places.size:
        firsts = native.wrap(core._unique_all(native.value(places))[1])
        chosen = places[firsts]
        rows[chosen] = cast(function(rows[chosen], *(it[firsts] for it in others)), rows.dtype)
        remains = native.full(places.shape, True, bool, places.device)
        remains[firsts] = False
        places, others = places[remains], tuple(it[remains] for it in others)
    return rows


def _combined(function: "ufunc", rows: Any, places: Any, others: tuple[Any, ...], working: Any) -> Any:
    """Return the rows, with the function applied to each as often as it is among `places`."""
    if function.__name__ == "subtract":
        name, terms = "add", (-others[0],)
    else:
        name, terms = fold_name(function, working) or "", others
    kinds = {working.kind, rows.dtype.kind}
    # Each step is rounded to the target's type, which only matters if that is of a lower kind.
    if not name or not (working == rows.dtype or kinds == {"f"} or (name == "add" and kinds <= {"i", "u"})):
        return _in_rounds(function, native.copy(rows), places, others)
    arrays = [native.value(placed(as_array(it), rows.device)) for it in (rows, places, *terms)]
    return native.wrap(core.add_at(*arrays) if name == "add" else core._fold_at(name, *arrays))


def _with_repeats(function: "ufunc", target: Any, key: Key, others: tuple[Any, ...]) -> None:
    label, device = f"{function.__name__}.at", target.device if type(target) is ndarray else None
    types = loop_types(function._model, (target, *others))
    numbers, depth = _slice_numbers(key, target.shape, device)
    outer, row = target.shape[:depth], target.shape[depth:]
    is_one_term = function.__name__ == "add" and getattr(others[0], "ndim", 0) == 0
    if others:
        terms = spread(label, cast(others[0], types[1]), numbers.shape + row)
        others = (native.reshape(terms, (numbers.size, *row)),)
    numbers, count = native.reshape(numbers, -1), math.prod(outer)
    if not numbers.size or not target.size:
        return
    if core._is_transforming():
        rows = _combined(function, native.reshape(target, (count, *row)), numbers, others, types[0])
        target[...] = native.reshape(rows, target.shape)
    elif outer and numbers.size < count and (numbers.size <= _FEW or numbers.size * _SPARSE < target.size):
        distinct, places = _compacted(numbers)
        key = coordinates(distinct, outer)
        target[key] = _combined(function, as_array(target[key]), places, others, types[0])
    else:
        rows = native.reshape(target, (count, *row))
        if is_one_term and numbers.size >= count and rows.dtype == types[0] and rows.dtype.char in "iIlLd":
            # Adding one number needs only the counts, and so no sort.
            mentions = native.wrap(core.bincount(native.value(numbers), minlength=count))
            rows = rows + native.reshape(cast(mentions, rows.dtype), (count,) + (1,) * len(row)) * others[0][:1]
        else:
            mentions = native.full(count, False, bool, device)
            mentions[numbers] = True
            rows = _combined(function, rows, numbers, others, types[0])
        if native.reduce("all", mentions):
            target[...] = native.reshape(rows, target.shape)
        else:
            named = mentions.nonzero()[0]
            target[coordinates(named, outer)] = rows[named]


def at(function: "ufunc", target: Any, indices: Any, others: tuple[Any, ...]) -> None:
    """Apply the function to `target[indices]`, with the second operand in `others` if it takes one."""
    key = tuple(
        [it if _is_basic(it) else _index_array(it) for it in (indices if type(indices) is tuple else [indices])]
    )
    if not _are_distinct(key):
        _with_repeats(function, target, key, others)
        return
    old = target[key]
    new = function._plain(old, *others)
    if new.shape != old.shape:
        raise ValueError(f"{function.__name__}.at: the shape {others[0].shape} does not broadcast to {old.shape}")
    target[key] = cast(new, target.dtype)
