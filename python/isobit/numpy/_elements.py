"""The element-wise functions that are not ufuncs, and comparisons of whole arrays."""

import operator
from typing import Any

import numpy

from ._arguments import (
    UNSET,
    as_array,
    as_type,
    common_type,
    computed,
    core,
    counting,
    line_or_axis,
    native,
    one_of,
    unboxed,
)
from ._base import delivered, inexact
from ._foreign import PLAIN, unless_its_method, unless_its_own
from ._shapes import moveaxis
from ._ufuncs import absolute, arctan2, equal, isfinite, maximum, minimum, positive, rint, trunc

_maximum, _minimum = native.function("maximum"), native.function("minimum")


@unless_its_method
def clip(
    a: Any,
    a_min: Any = UNSET,
    a_max: Any = UNSET,
    out: Any = None,
    *,
    min: Any = UNSET,
    max: Any = UNSET,
    **kwargs: Any,
) -> Any:
    """Return the elements held between two bounds, of which either may be None."""
    if a_min is a_max is UNSET:
        a_min, a_max = None if min is UNSET else min, None if max is UNSET else max
    elif a_min is UNSET or a_max is UNSET:
        raise TypeError("clip: give both a_min and a_max; either may be None")
    elif min is not UNSET or max is not UNSET:
        raise ValueError("clip: give a_min and a_max, or min and max, not both")
    a = as_array(a)
    if a.dtype.kind in "iu" and (type(a_min) is int or type(a_max) is int):
        # A bound beyond the type's range changes nothing.
        bits = 8 * a.dtype.itemsize - (a.dtype.kind == "i")
        a_min = None if type(a_min) is int and a_min < (-1 << bits if a.dtype.kind == "i" else 0) else a_min
        a_max = None if type(a_max) is int and a_max >= 1 << bits else a_max
    is_plain = out is None and not kwargs and type(a_min) in PLAIN and type(a_max) in PLAIN
    if is_plain and a_min is not None and a_max is not None and a.dtype.kind != "c":
        return _minimum(_maximum(a, a_min), a_max)
    if a_max is not None:
        return minimum(a if a_min is None else maximum(a, a_min), a_max, out=out, **kwargs)
    return positive(a, out=out, **kwargs) if a_min is None else maximum(a, a_min, out=out, **kwargs)


@unless_its_method
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    """Return the elements rounded to so many decimals, ties to even."""
    a, decimals = as_array(a), operator.index(decimals)
    if a.dtype.kind == "c":
        found = computed(core._complex, round(a.real, decimals), round(a.imag, decimals))
    elif a.dtype.kind in "iu" and decimals >= 0:
        found = unboxed(native.copy(a))
    elif decimals == 0:
        found = rint(a)
    else:
        scale = 10.0 ** abs(decimals) if abs(decimals) < 309 else numpy.inf
        found = as_type(rint(a * scale) / scale if decimals > 0 else rint(a / scale) * scale, a.dtype)
    return delivered(found, out)


@unless_its_own
def fix(x: Any, out: Any = None) -> Any:
    """Return the nearest integers towards zero."""
    return trunc(x, out=out)


def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    """Whether each `abs(a - b)` is at most `atol + rtol * abs(b)`. Infinities are close only to themselves."""
    dtype = common_type(a, b if isinstance(b, int | float | complex) else inexact(b), 1.0)
    a, b = as_array(a, dtype), as_array(b, dtype)
    rtol, atol = (it if isinstance(it, int | float) else as_array(it) for it in (rtol, atol))
    is_near = (absolute(a - b) <= atol + rtol * absolute(b)) & isfinite(b) | (a == b)
    return is_near | ((a != a) & (b != b)) if equal_nan else is_near


def _holds(condition: Any) -> bool:
    return bool(native.reduce("all", condition))


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return _holds(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether two arrays have one shape and equal elements."""
    if a1 is None or a2 is None:
        return a1 is a2
    try:
        a, b = as_array(a1), as_array(a2)
    except ValueError:
        return False
    return a.shape == b.shape and _holds((a == b) | ((a != a) & (b != b)) if equal_nan else a == b)


def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays broadcast together and have equal elements."""
    a, b = as_array(a1), as_array(a2)
    fits = all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False))
    return fits and _holds(equal(a, b))


def nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    """Return the array with numbers for NaN and the infinities: by default 0 and the type's extremes."""
    result = native.copy(x) if copy else as_array(x)
    if result.dtype.kind in "fc":
        limit = numpy.finfo(result.dtype).max
        for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            finite = native.where(part == numpy.inf, limit if posinf is None else posinf, part)
            finite = native.where(part == -numpy.inf, -limit if neginf is None else neginf, finite)
            part[...] = native.where(part != part, nan, finite)
    if not copy and isinstance(x, numpy.ndarray):
        return delivered(result, x)
    return unboxed(result)


def _equals_infinity(function: str, x: Any, infinity: float, out: Any) -> Any:
    if iscomplexobj(x):
        raise TypeError(f"{function}: a complex infinity has no sign")
    return delivered(as_array(x) == infinity, out, "unsafe")


@unless_its_own
def isposinf(x: Any, out: Any = None) -> Any:
    """Whether each element is positive infinity."""
    return _equals_infinity("isposinf", x, numpy.inf, out)


@unless_its_own
def isneginf(x: Any, out: Any = None) -> Any:
    """Whether each element is negative infinity."""
    return _equals_infinity("isneginf", x, -numpy.inf, out)


def iscomplexobj(x: Any) -> bool:
    """Whether the type is complex."""
    return x is not None and not isinstance(x, str) and bool(as_array(x).dtype.kind == "c")


def isrealobj(x: Any) -> bool:
    """Whether the type is not complex."""
    return not iscomplexobj(x)


def iscomplex(x: Any) -> Any:
    """Whether each element has an imaginary part that is not 0."""
    return as_array(x).imag != 0


def isreal(x: Any) -> Any:
    """Whether each element has an imaginary part of 0."""
    return as_array(x).imag == 0


def real_if_close(a: Any, tol: float = 100) -> Any:
    """Return the real parts if all imaginary ones are below `tol`, which above 1 counts epsilons."""
    a = as_array(a)
    if a.dtype.kind != "c":
        return a
    return a.real if _holds(absolute(a.imag) < (tol * numpy.finfo(a.dtype).eps if tol > 1 else tol)) else a


def angle(z: Any, deg: bool = False) -> Any:
    """Return the angle of each complex number, from -pi to pi or in degrees."""
    z = as_array(z)
    radians = arctan2(z.imag, z.real)
    return radians * (180 / numpy.pi) if deg else radians


def sinc(x: Any) -> Any:
    """Return `sin(pi * x) / (pi * x)`, and 1 at 0."""
    return computed(core.sinc, inexact(x))


def i0(x: Any) -> Any:
    """Return the modified Bessel function of the first kind and order 0."""
    return as_array(computed(core.i0, inexact(x)))


def _bit_places(function: str, bitorder: str) -> Any:
    one_of(function, "bitorder", bitorder, ("big", "little"))
    return as_array(counting(7, -1, -1) if bitorder == "big" else counting(0, 8), numpy.uint8)


def packbits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> Any:
    """Return bytes whose bits say which elements are nonzero."""
    a, axis = line_or_axis(a, axis)
    if a.dtype.kind not in "biu":
        raise TypeError(f"packbits: it takes bools or integers, not {a.dtype}")
    bits, count = moveaxis(as_array(a != 0, numpy.uint8), axis, -1), -(-a.shape[axis] // 8)
    filler = native.full((*bits.shape[:-1], -a.shape[axis] % 8), 0, numpy.uint8, a.device)
    octets = native.reshape(native.concatenate([bits, filler], -1), (*bits.shape[:-1], count, 8))
    return native.astype(moveaxis((octets << _bit_places("packbits", bitorder)).sum(-1), -1, axis), numpy.uint8)


def unpackbits(a: Any, /, axis: int | None = None, count: int | None = None, bitorder: str = "big") -> Any:
    """Return the bits of bytes as zeros and ones: all, the first `count`, or all but the last `-count`."""
    a, axis = line_or_axis(a, axis)
    if a.dtype != numpy.uint8:
        raise TypeError(f"unpackbits: it takes uint8, not {a.dtype}")
    octets, length = moveaxis(a, axis, -1), 8 * a.shape[axis]
    if (count or 0) < -length:
        raise ValueError(f"unpackbits: there are {length} bits, and {count} would drop more")
    bits = native.reshape((octets[..., None] >> _bit_places("unpackbits", bitorder)) & 1, (*octets.shape[:-1], length))
    filler = native.full((*octets.shape[:-1], max((count or 0) - length, 0)), 0, numpy.uint8, a.device)
    return native.copy(moveaxis(native.concatenate([bits[..., :count], filler], -1), -1, axis))
