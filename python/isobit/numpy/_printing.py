"""An array as text. NumPy formats it, from no more elements than are shown."""

from collections.abc import Callable
from typing import Any

import numpy

from ._arguments import along, core, native


def for_reading(x: Any) -> Any:
    """Return NumPy's array of the values, also inside `grad`, where a program may want to log them."""
    return native.to_numpy(core.stop_gradient(native.value(x)) if core._is_transforming() else x)


def _edges(x: Any, count: int) -> Any:
    """Return both ends of each long axis, and one slice between them for the dots to stand for."""
    for axis in sorted(range(x.ndim), key=lambda it: -x.shape[it]):
        if x.shape[axis] > 2 * count + 1:
            x = native.concatenate([x[along(axis, slice(count + 1))], x[along(axis, slice(-count, None))]], axis)
    return x


def shown(x: Any, show: Callable[[Any], str]) -> str:
    """Return what `str` or `repr` gives for NumPy's array of the same values."""
    if core._is_transforming() and core._is_traced(native.value(x)):
        return f"array(..., shape={x.shape}, dtype={x.dtype})"
    options = numpy.get_printoptions()
    if x.size <= options["threshold"] or options["edgeitems"] < 1 or options.get("override_repr"):
        return show(for_reading(x))
    edges = for_reading(_edges(x, options["edgeitems"]))
    with numpy.printoptions(threshold=0):
        text = show(edges)
    values, has_shape, rest = text.rpartition(f"shape={edges.shape}")
    if not has_shape:
        return text
    values, ending = values.rstrip(), f"shape={x.shape}{rest}"
    fits = len(values.rpartition("\n")[2]) + 1 + len(ending) <= options["linewidth"]
    return values + (" " if fits else "\n      ") + ending
