"""Functions that give complex results if some real argument lies outside their domain."""

from typing import Any

import numpy

from . import _ufuncs
from ._arguments import as_array


def _complex_if(x: Any, is_outside: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind == "c" or not is_outside(x).any():
        return x
    return as_array(x, numpy.promote_types(x.dtype, numpy.complex64))


def _signed(x: Any) -> Any:
    return _complex_if(x, lambda it: it < 0)


def _unbounded(x: Any) -> Any:
    return _complex_if(x, lambda it: abs(it) > 1)


def sqrt(x: Any) -> Any:
    """Return the square root, of negative numbers too."""
    return _ufuncs.sqrt(_signed(x))


def log(x: Any) -> Any:
    """Return the natural logarithm, of negative numbers too."""
    return _ufuncs.log(_signed(x))


def log2(x: Any) -> Any:
    """Return the logarithm to base 2, of negative numbers too."""
    return _ufuncs.log2(_signed(x))


def log10(x: Any) -> Any:
    """Return the logarithm to base 10, of negative numbers too."""
    return _ufuncs.log10(_signed(x))


def logn(n: Any, x: Any) -> Any:
    """Return the logarithm to base `n`, of negative numbers too."""
    return log(x) / log(n)


def power(x: Any, p: Any) -> Any:
    """Return `x` to the power `p`, for a negative base or exponent too."""
    p = as_array(p)
    return _ufuncs.power(_signed(x), p * 1.0 if p.dtype.kind == "i" and (p < 0).any() else p)


def arccos(x: Any) -> Any:
    """Return the inverse cosine, of numbers beyond 1 too."""
    return _ufuncs.arccos(_unbounded(x))


def arcsin(x: Any) -> Any:
    """Return the inverse sine, of numbers beyond 1 too."""
    return _ufuncs.arcsin(_unbounded(x))


def arctanh(x: Any) -> Any:
    """Return the inverse hyperbolic tangent, of numbers beyond 1 too."""
    return _ufuncs.arctanh(_unbounded(x))
