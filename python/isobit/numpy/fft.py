"""Discrete Fourier transforms, with the parameters and the types of `numpy.fft`."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index

from .._core import _fft
from .._core import _numpy as native
from ._base import ArrayLike, delivered, inexact

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Ints = Sequence[int] | None


def _signal(function: Callable[..., Any], a: ArrayLike) -> Any:
    x = native.value(inexact(a))
    takes_half_spectrum = function in (_fft.irfft, _fft.irfftn, _fft.hfft)
    return x.astype(numpy.result_type(x.dtype.name, numpy.complex64)) if takes_half_spectrum else x


def _along(function: Callable[..., Any], a: ArrayLike, n: int | None, axis: int, norm: str | None, out: Any) -> Any:
    x = _signal(function, a)
    n = None if n is None else operator.index(n)
    found = function(x, n=n, axis=normalize_axis_index(axis, x.ndim), norm=norm or "backward")
    return delivered(native.wrap(found), out)


def _over(function: Callable[..., Any], a: ArrayLike, s: _Ints, axes: _Ints, norm: str | None, out: Any) -> Any:
    x = _signal(function, a)
    if axes is None:
        axes = range(-len(s), 0) if s is not None else range(x.ndim)
    axes = [normalize_axis_index(it, x.ndim) for it in axes]
    if s is not None and len(s) != len(axes):
        raise ValueError(f"{function.__name__}: s has {len(s)} sizes, but there are {len(axes)} axes")
    sizes = None if s is None else [operator.index(it) for it in s]
    norm = norm or "backward"
    if len(set(axes)) == len(axes):
        is_idle = not axes and function in (_fft.fftn, _fft.ifftn)
        return delivered(native.wrap(x if is_idle else function(x, s=sizes, axes=axes, norm=norm)), out)
    # An axis that is named twice is transformed twice.
    whole = _fft.fftn if function in (_fft.fftn, _fft.rfftn) else _fft.ifftn
    last = len(axes) - 1
    for i in range(last + 1) if function is _fft.irfftn else range(last, -1, -1):
        x = (function if i == last else whole)(x, s=sizes and [sizes[i]], axes=[axes[i]], norm=norm)
    return delivered(native.wrap(x), out)


def fft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the spectrum of a signal."""
    return _along(_fft.fft, a, n, axis, norm, out)


def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `fft`."""
    return _along(_fft.ifft, a, n, axis, norm, out)


def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the first `n // 2 + 1` frequencies of a real signal."""
    return _along(_fft.rfft, a, n, axis, norm, out)


def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `rfft`. By default `n` is even."""
    return _along(_fft.irfft, a, n, axis, norm, out)


def hfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the real spectrum of a Hermitian signal, of which `a` is the first half."""
    return _along(_fft.hfft, a, n, axis, norm, out)


def ihfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `hfft`."""
    return _along(_fft.ihfft, a, n, axis, norm, out)


def fftn(a: ArrayLike, s: _Ints = None, axes: _Ints = None, norm: str | None = None, out: Any = None) -> Any:
    """Return `fft` along several axes."""
    return _over(_fft.fftn, a, s, axes, norm, out)


def fft2(a: ArrayLike, s: _Ints = None, axes: _Ints = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return `fft` along two axes."""
    return _over(_fft.fftn, a, s, axes, norm, out)


def ifftn(a: ArrayLike, s: _Ints = None, axes: _Ints = None, norm: str | None = None, out: Any = None) -> Any:
    """Return `ifft` along several axes."""
    return _over(_fft.ifftn, a, s, axes, norm, out)


def ifft2(a: ArrayLike, s: _Ints = None, axes: _Ints = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return `ifft` along two axes."""
    return _over(_fft.ifftn, a, s, axes, norm, out)


def rfftn(a: ArrayLike, s: _Ints = None, axes: _Ints = None, norm: str | None = None, out: Any = None) -> Any:
    """Return `rfft` along the last of several axes, and `fft` along the rest."""
    return _over(_fft.rfftn, a, s, axes, norm, out)


def rfft2(a: ArrayLike, s: _Ints = None, axes: _Ints = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return `rfft` along the last of two axes, and `fft` along the rest."""
    return _over(_fft.rfftn, a, s, axes, norm, out)


def irfftn(a: ArrayLike, s: _Ints = None, axes: _Ints = None, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `rfftn`."""
    return _over(_fft.irfftn, a, s, axes, norm, out)


def irfft2(a: ArrayLike, s: _Ints = None, axes: _Ints = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `rfft2`."""
    return _over(_fft.irfftn, a, s, axes, norm, out)


def _frequencies(function: Callable[..., Any], n: int, d: ArrayLike, device: Any) -> Any:
    if not isinstance(n, int | numpy.integer):
        raise ValueError(f"{function.__name__}: n must be an integer, not {n!r}")
    if n == 0 or float(d) == 0:
        raise ZeroDivisionError(f"{function.__name__}: n and d must not be 0")
    return native.wrap(function(int(n), d=float(d), dtype=numpy.float64, device=device))


def fftfreq(n: int, d: ArrayLike = 1.0, device: Any = None) -> Any:
    """Return the frequency of each element of an `fft` of `n` points that are `d` apart."""
    return _frequencies(_fft.fftfreq, n, d, device)


def rfftfreq(n: int, d: ArrayLike = 1.0, device: Any = None) -> Any:
    """Return the frequency of each element of an `rfft` of `n` points that are `d` apart."""
    return _frequencies(_fft.rfftfreq, n, d, device)


def _shifted(function: Callable[..., Any], x: ArrayLike, axes: Any) -> Any:
    found = native.value(x)
    listed = range(found.ndim) if axes is None else axes if numpy.iterable(axes) else [axes]
    for axis in listed:
        found = function(found, axes=normalize_axis_index(axis, found.ndim))
    return native.wrap(found)


def fftshift(x: ArrayLike, axes: int | _Ints = None) -> Any:
    """Return `x` rolled so that the frequency 0 is in the middle."""
    return _shifted(_fft.fftshift, x, axes)


def ifftshift(x: ArrayLike, axes: int | _Ints = None) -> Any:
    """Return the inverse of `fftshift`."""
    return _shifted(_fft.ifftshift, x, axes)
