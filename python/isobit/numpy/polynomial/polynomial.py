"""Power series, as coefficients from the constant term up."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy

from .. import _polynomials as descending
from .._arguments import as_array, counting, native, on_host, one_axis, unboxed
from .._base import inexact
from .._creation import linspace
from .._missing import lacking
from .._order import sort
from .._shapes import atleast_1d, moveaxis

__all__ = ["Polynomial", "polyadd", "polyder", "polyfit", "polyfromroots", "polyint", "polymul", "polyroots"]
__all__ += ["polysub", "polyval", "polyvander"]
__getattr__ = lacking(__name__)


def _vector(c: Any) -> Any:
    c = inexact(atleast_1d(c))
    if c.ndim != 1 or not c.size:
        raise ValueError(f"the coefficients must be a vector of one or more, not of the shape {c.shape}")
    return c


def _descending(c: Any) -> Any:
    return descending.trimmed(_vector(c)[::-1])


def _ascending(p: Any) -> Any:
    return native.copy(descending.trimmed(p)[::-1])


def _along_first(numbers: Any, c: Any) -> Any:
    return native.reshape(as_array(numbers, c.dtype), (len(numbers),) + (1,) * (c.ndim - 1))


def polyadd(c1: Any, c2: Any) -> Any:
    """Return the sum of two series."""
    return _ascending(descending.polyadd(_descending(c1), _descending(c2)))


def polysub(c1: Any, c2: Any) -> Any:
    """Return the difference of two series."""
    return _ascending(descending.polysub(_descending(c1), _descending(c2)))


def polymul(c1: Any, c2: Any) -> Any:
    """Return the product of two series."""
    return _ascending(descending.polymul(_descending(c1), _descending(c2)))


def polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    """Return the series at each of `x`. Further axes of `c` hold several, which with `tensor` each take all of `x`."""
    c = inexact(atleast_1d(c))
    x = x if isinstance(x, int | float | complex | Polynomial) else as_array(x)
    if tensor and c.ndim > 1:
        c = native.reshape(c, c.shape + (1,) * getattr(x, "ndim", 0))
    total = c[-1] + x * 0
    for coefficient in c[-2::-1]:
        total = coefficient + total * x
    return total


def polyvander(x: Any, deg: int) -> Any:
    """Return the powers of each element from 0 to `deg`, along a new last axis."""
    if operator.index(deg) < 0:
        raise ValueError(f"polyvander: the degree {deg} is negative")
    x = inexact(atleast_1d(x))
    return native.reshape(as_array(descending.vander(x.ravel(), deg + 1, True), x.dtype), (*x.shape, deg + 1))


def polyfit(x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None) -> Any:
    """Return the series that is nearest to the samples by least squares, and with `full` a list of how well it fits."""
    if as_array(deg).ndim:
        raise TypeError("polyfit: deg is one integer; for chosen terms, give columns of polyvander to linalg.lstsq")
    found = descending.polyfit(x, y, operator.index(deg), rcond, full, w)
    return (native.copy(found[0][::-1]), list(found[1:])) if full else native.copy(found[::-1])


def polyder(c: Any, m: int = 1, scl: Any = 1, axis: int = 0) -> Any:
    """Return the derivative of order `m`, times `scl` at each step."""
    if operator.index(m) < 0:
        raise ValueError(f"polyder: the order {m} is negative; use polyint")
    c = moveaxis(inexact(atleast_1d(c)), axis, 0)
    for _ in range(m):
        c = c[1:] * scl * _along_first(counting(1, len(c)), c) if len(c) > 1 else c * 0
    return native.copy(moveaxis(c, 0, axis))


def polyint(c: Any, m: int = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: int = 0) -> Any:
    """Return the integral of order `m`, times `scl` at each step. At `lbnd` each has its value in `k`, or else 0."""
    constants = list(k) if numpy.iterable(k) else [k]
    if not len(constants) <= operator.index(m) or as_array(lbnd).ndim or as_array(scl).ndim:
        raise ValueError(f"polyint: the order {m} takes up to as many constants, and lbnd and scl are numbers")
    c = inexact(atleast_1d(c))
    c = moveaxis(c, one_axis(axis, c.ndim), 0)
    for constant in constants + [0] * (m - len(constants)):
        terms = c * scl / _along_first(counting(1, len(c) + 1), c)
        c = native.concatenate([terms[:1] * 0, terms[: len(c) if len(c) > 1 or c.any() else 0]], 0)
        c[0] += constant - polyval(lbnd, c)
    return native.copy(moveaxis(c, 0, axis))


def polyroots(c: Any) -> Any:
    """Return the roots in ascending order."""
    return sort(descending.roots(_descending(c)))


def polyfromroots(roots: Any) -> Any:
    """Return the series with these roots whose last coefficient is 1."""
    roots = inexact(atleast_1d(roots))
    return as_array(_ascending(atleast_1d(descending.poly(roots))), roots.dtype)


def _mapping(old: Any, new: Any) -> tuple[Any, Any]:
    """Return the offset and the scale that take one interval to another."""
    width = old[1] - old[0]
    return (old[1] * new[0] - old[0] * new[1]) / width, (new[1] - new[0]) / width


def _interval(given: Any) -> Any:
    ends = native.copy(inexact((-1.0, 1.0) if given is None else given))
    if ends.shape != (2,):
        raise ValueError(f"Polynomial: a domain or a window has two ends, not the shape {ends.shape}")
    return ends


class Polynomial:
    """A power series that can be called, and takes part in arithmetic. It first maps `domain` onto `window`."""

    __hash__ = None  # type: ignore[assignment]
    __array_ufunc__ = None

    def __init__(self, coef: Any, domain: Any = None, window: Any = None, symbol: str = "x") -> None:
        self.coef = native.copy(_vector(coef))
        self.domain, self.window, self.symbol = _interval(domain), _interval(window), symbol

    @classmethod
    def fit(
        cls,
        x: Any,
        y: Any,
        deg: int,
        domain: Any = None,
        rcond: Any = None,
        full: bool = False,
        w: Any = None,
        window: Any = None,
        symbol: str = "x",
    ) -> Any:
        """Return the series that is nearest to the samples. The domain is by default that of `x`; for `[]`, [-1, 1]."""
        x = inexact(x)
        if domain is None:
            low, high = x.min(), x.max()
            domain = (low - 1, high + 1) if low == high else (low, high)
        domain = _interval(domain if len(domain) else None)
        offset, scale = _mapping(domain, _interval(window))
        found = polyfit(offset + scale * x, y, deg, rcond, full, w)
        return (cls(found[0], domain, window, symbol), found[1]) if full else cls(found, domain, window, symbol)

    @classmethod
    def fromroots(cls, roots: Any, domain: Any = (), window: Any = None, symbol: str = "x") -> Self:
        """Return the series with these roots. For None, the domain is theirs."""
        roots = inexact(roots)
        domain = _interval((roots.min(), roots.max()) if domain is None else domain if len(domain) else None)
        offset, scale = _mapping(domain, _interval(window))
        return cls(polyfromroots(offset + scale * roots) / scale ** len(roots), domain, window, symbol)

    def _with(self, coef: Any) -> Self:
        return type(self)(coef, self.domain, self.window, self.symbol)

    def copy(self) -> Self:
        """Return the series with coefficients of its own."""
        return self._with(self.coef)

    def degree(self) -> int:
        """Return the highest power that has a coefficient, even one of 0."""
        return len(self.coef) - 1

    def mapparms(self) -> tuple[Any, Any]:
        """Return the offset and the scale that map the domain onto the window."""
        return _mapping(self.domain, self.window)

    def convert(self, domain: Any = None, kind: Any = None, window: Any = None) -> Any:
        """Return the same function for another domain and window; by default, in the powers of `x` itself."""
        if kind not in (None, type(self)):
            raise TypeError(f"convert: isobit.numpy has only Polynomial, not {kind!r}")
        return self(type(self)(_mapping(_interval(window), _interval(domain)), domain, window, self.symbol))

    def deriv(self, m: int = 1) -> Self:
        """Return the derivative of order `m`."""
        return self._with(polyder(self.coef, m, self.mapparms()[1]))

    def integ(self, m: int = 1, k: Any = (), lbnd: Any = None) -> Self:
        """Return the integral of order `m`, which has the values `k` at `lbnd`."""
        offset, scale = self.mapparms()
        return self._with(polyint(self.coef, m, k, 0 if lbnd is None else offset + scale * lbnd, 1 / scale))

    def roots(self) -> Any:
        """Return the roots."""
        offset, scale = _mapping(self.window, self.domain)
        return offset + scale * polyroots(self.coef)

    def linspace(self, n: int = 100, domain: Any = None) -> tuple[Any, Any]:
        """Return evenly spaced points of the domain, and the values there."""
        low, high = self.domain if domain is None else domain
        x = linspace(low, high, n)
        return x, self(x)

    def __call__(self, arg: Any) -> Any:
        offset, scale = self.mapparms()
        return polyval(offset + scale * (arg if isinstance(arg, Polynomial) else unboxed(as_array(arg))), self.coef)

    def _is_alike(self, other: "Polynomial") -> bool:
        has_same_map = (self.domain == other.domain).all() and (self.window == other.window).all()
        return bool(has_same_map) and self.symbol == other.symbol

    def _combined(self, function: Callable[[Any, Any], Any], other: Any) -> Self:
        if isinstance(other, Polynomial) and not self._is_alike(other):
            raise TypeError("Polynomial: the domains, the windows or the symbols differ; use convert")
        return self._with(function(self.coef, other.coef if isinstance(other, Polynomial) else other))

    def __add__(self, other: Any) -> Self:
        return self._combined(polyadd, other)

    def __sub__(self, other: Any) -> Self:
        return self._combined(polysub, other)

    def __rsub__(self, other: Any) -> Self:
        return -self + other  # type: ignore[no-any-return]

    def __mul__(self, other: Any) -> Self:
        return self._combined(polymul, other)

    def __truediv__(self, other: Any) -> Self:
        return self._with(self.coef / other) if numpy.isscalar(other) else NotImplemented

    def __neg__(self) -> Self:
        return self._with(-self.coef)

    def __pow__(self, power: int) -> Self:
        return self._with(_ascending((descending.poly1d(self.coef[::-1]) ** power).coeffs))

    __radd__ = __add__
    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Polynomial) and self._is_alike(other) and len(self) == len(other)
        return is_alike and bool((self.coef == other.coef).all())  # type: ignore[attr-defined]

    def __len__(self) -> int:
        return len(self.coef)

    def __iter__(self) -> Iterator[Any]:
        yield from self.coef

    def _for_printing(self) -> Any:
        return numpy.polynomial.Polynomial(on_host(self.coef), on_host(self.domain), on_host(self.window), self.symbol)

    def __repr__(self) -> str:
        return repr(self._for_printing())

    def __format__(self, spec: str) -> str:
        return format(self._for_printing(), spec)

    def __str__(self) -> str:
        return str(self._for_printing())
