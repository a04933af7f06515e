"""Functions that are known by their samples, and windows."""

from typing import Any

import numpy

from ._arguments import as_array, as_type, common_type, computed, core, listed_axes, native, one_axis, promoted
from ._base import inexact
from ._shapes import moveaxis


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    """Return the value at `x` of the straight lines through the samples `fp`, which lie at the ascending `xp`."""
    x, xp, fp = as_array(x), as_array(xp), as_array(fp)
    number = complex if fp.dtype.kind == "c" else float
    if "c" in (x.dtype.kind, xp.dtype.kind):
        raise TypeError("interp: x and xp must be real")
    options = {name: number(it) for name, it in (("left", left), ("right", right)) if it is not None}
    if period is not None:
        options["period"] = float(period)
    return computed(core.interp, as_array(x, float), as_array(xp, float), as_array(fp, number), **options)


def _spacing(given: Any) -> Any:
    return float(given) if type(given) in (int, float) else native.value(inexact(given))


def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Return the slopes along each axis, by central differences. A spacing is a number or coordinates."""
    f = inexact(f)
    axes = listed_axes(axis, f.ndim)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and as_array(spacings[0]).ndim == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: {len(spacings)} spacings are given for {len(axes)} axes")
    slopes = tuple(
        computed(core.gradient, f, axis=place, spacing=_spacing(spacing), edge_order=edge_order)
        for place, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    """Return the area under the straight lines through the samples."""
    y = inexact(y)
    one_axis(axis, y.ndim)
    if x is None and as_array(dx).ndim:
        samples = moveaxis(y, axis, 0)
        return (as_array(dx) * moveaxis(samples[1:] + samples[:-1], 0, axis) / 2).sum(axis)
    return computed(core.trapezoid, y, axis=axis, spacing=_spacing(dx if x is None else x))


def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * numpy.pi) -> Any:
    """Return the phases with whole periods added, so that no step is longer than half of one."""
    p = as_array(p)
    p = as_array(p, common_type(p, period))
    options = {"period": as_array(period).item(), "discont": None if discont is None else float(discont)}
    return as_type(computed(core.unwrap, p, axis=one_axis(axis, p.ndim), **options), p.dtype)


def _mode(mode: Any) -> Any:
    return ("valid", "same", "full")[mode] if mode in (0, 1, 2) else mode


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    """Return the sums of `a[k - j] * v[j]`."""
    return computed(core.vector_convolve, *[it if it.ndim else it[None] for it in promoted(a, v)], mode=_mode(mode))


def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    """Return the sums of `a[k + j] * conj(v[j])`."""
    return computed(core.vector_correlate, *promoted(a, v), mode=_mode(mode))


def _window(function: Any, size: Any, *shape: float) -> Any:
    if size != int(size):
        raise ValueError(f"{function.__name__}: the size must be a whole number, not {size}")
    return native.wrap(function(max(int(size), 0), *shape, dtype=core.float64))


def bartlett(M: int) -> Any:
    """Return a triangular window, with zeros at its ends."""
    return _window(core.bartlett, M)


def blackman(M: int) -> Any:
    """Return Blackman's window of three cosines."""
    return _window(core.blackman, M)


def hamming(M: int) -> Any:
    """Return Hamming's window: a raised cosine whose ends are 0.08."""
    return _window(core.hamming, M)


def hanning(M: int) -> Any:
    """Return Hann's window: a raised cosine whose ends are 0."""
    return _window(core.hanning, M)


def kaiser(M: int, beta: float) -> Any:
    """Return Kaiser's window, which narrows as `beta` grows."""
    return _window(core.kaiser, M, float(beta))
