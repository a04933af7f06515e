"""`pad`, with all of NumPy's modes. Axes are padded one after another, so corners come from the later ones."""

from typing import Any

import numpy

from ._arguments import along, as_array, core, native, one_axis, one_of
from ._creation import linspace
from ._shapes import broadcast_to, flip, moveaxis
from ._statistics import median
from ._ufuncs import rint

_STATISTICS = {"maximum": "max", "minimum": "min", "mean": "mean", "median": "median"}
_KEYWORDS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "wrap", "empty")),
}


def _pairs(given: Any, ndim: int) -> Any:
    """Return a value for before and one for after each axis."""
    return [(None, None)] * ndim if given is None else broadcast_to(given, (ndim, 2)).tolist()


def _widths(pad_width: Any, ndim: int) -> list[Any]:
    if isinstance(pad_width, dict):
        named = {one_axis(axis, ndim): _pairs(width, 1)[0] for axis, width in pad_width.items()}
        pad_width = [named.get(axis, (0, 0)) for axis in range(ndim)]
    widths = [(pad_width, pad_width)] * ndim if type(pad_width) is int else _pairs(pad_width, ndim)
    if any(type(it) is not int for pair in widths for it in pair):
        raise TypeError("pad: the widths must be integers")
    if any(it < 0 for pair in widths for it in pair):
        raise ValueError(f"pad: the widths {widths} must not be negative; slice to crop")
    return widths


def _border(a: Any, axis: int, width: int, mode: str, setting: Any) -> Any:
    """Return what comes before the first element along an axis."""
    shape = (*a.shape[:axis], width, *a.shape[axis + 1 :])
    if mode == "constant":
        return broadcast_to(native.astype(0 if setting is None else setting, a.dtype), shape)
    if mode == "linear_ramp":
        return linspace(setting or 0, a[along(axis, 0)], width, endpoint=False, dtype=a.dtype, axis=axis)
    part = a[along(axis, slice(None if setting is None else round(setting)))]
    found = (
        median(part, axis, keepdims=True) if mode == "median" else native.reduce(_STATISTICS[mode], part, axis, True)
    )
    return broadcast_to(
        as_array(rint(found) if a.dtype.kind in "iu" and found.dtype.kind == "f" else found, a.dtype), shape
    )


def _turned_about_edge(a: Any, axis: int, width: int, skipped: int) -> Any:
    """Return the `width` elements before the first, as odd reflections of one length of the array after another."""
    line, step = moveaxis(a, axis, 0), a.shape[axis] - skipped
    while len(line) < width + a.shape[axis]:
        mirrored = 2 * line[:1] - line[skipped : skipped + step][::-1] if step else line[:1]
        line = native.concatenate([as_array(mirrored, a.dtype), line], 0)
    return moveaxis(line[-width - a.shape[axis] : -a.shape[axis]], 0, axis)


def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    """Return a copy with elements added before and after each axis."""
    a = as_array(array)
    if a.ndim == 0:
        return native.copy(a)
    widths = _widths(pad_width, a.ndim)
    if callable(mode):
        result = pad(a, widths)
        for axis in range(a.ndim):
            lines = moveaxis(result, axis, -1)
            for place in numpy.ndindex(lines.shape[:-1]):
                mode(lines[place], tuple(widths[axis]), axis, kwargs)
        return result
    one_of("pad", "mode", mode, tuple(_KEYWORDS))
    if unknown := kwargs.keys() - {_KEYWORDS[mode]}:
        raise ValueError(f"pad: the mode {mode!r} takes no {min(unknown)}")
    setting = next(iter(kwargs.values()), None)
    if mode == "empty" or (mode == "constant" and setting is None):
        return native.wrap(core.pad(native.value(a), widths))
    if mode != "constant" and any(extent == 0 and any(pair) for extent, pair in zip(a.shape, widths, strict=True)):
        raise ValueError(f"pad: the shape {a.shape} has no element to go by; use the mode 'constant'")
    is_odd = _KEYWORDS[mode] == "reflect_type" and setting == "odd"
    if mode in ("edge", "wrap", "reflect", "symmetric") and not is_odd:
        return native.wrap(core.pad(native.value(a), widths, mode=mode))
    settings = _pairs(None if is_odd else setting, a.ndim)
    for axis in range(a.ndim):
        before, after = (
            _turned_about_edge(side, axis, width, mode == "reflect")
            if is_odd
            else _border(side, axis, width, mode, own)
            for side, width, own in zip((a, flip(a, axis)), widths[axis], settings[axis], strict=True)
        )
        a = native.concatenate([before, a, flip(after, axis)], axis)
    return a
