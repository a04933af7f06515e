"""Polynomials, as coefficients from the highest power down. Given a `poly1d`, a function gives one."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy

from ._arguments import as_array, computed, core, counting, native, on_host, optional_value, promoted, warn
from ._base import inexact
from ._joining import trim_zeros
from ._order import sort
from ._sampled import convolve
from ._shapes import atleast_1d


def _coefficients(p: Any) -> Any:
    return p.coeffs if isinstance(p, poly1d) else atleast_1d(p)


def _like(coefficients: Any, *given: Any) -> Any:
    return poly1d(coefficients) if any(isinstance(it, poly1d) for it in given) else coefficients


def trimmed(p: Any) -> Any:
    """Return the coefficients without leading zeros, but at least one."""
    rest = trim_zeros(p, "f")
    return rest if rest.size else native.full(1, 0, p.dtype, p.device)


def polyval(p: Any, x: Any) -> Any:
    """Return the polynomial at each of `x`, or the composition if `x` is a `poly1d`."""
    if not isinstance(x, poly1d):
        return computed(core._polyval, *promoted(_coefficients(p), x))
    total = poly1d(0)
    for coefficient in _coefficients(p):
        total = total * x + coefficient
    return total


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    """Return the matrix whose rows are the first `N` powers of each element."""
    x = as_array(x)
    x = as_array(x, numpy.promote_types(x.dtype, int))
    powers = core._vander(native.value(x), x.size if N is None else N)
    return native.wrap(core.flip(powers, axis=1) if increasing else powers)


def polyfit(x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False) -> Any:
    """Return the polynomial that is nearest to the samples by least squares, and if asked how well it fits."""
    x, y, terms = inexact(x), inexact(y), int(deg) + 1
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(y) != len(x):
        raise TypeError(f"polyfit: x and y have the shapes {x.shape} and {y.shape}; give each x an element or row of y")
    rcond = len(x) * numpy.finfo(x.dtype).eps if rcond is None else rcond
    wide = native.value(as_array(x, numpy.promote_types(x.dtype, float)))
    fit = core._polyfit(wide, native.value(y), terms - 1, float(rcond), optional_value(w))
    coefficients, residuals, rank = native.wrap(fit[0]), atleast_1d(native.wrap(fit[1])), numpy.int32(int(fit[2]))
    if full:
        return coefficients, residuals if rank == terms < len(x) else residuals[:0], rank, native.wrap(fit[3]), rcond
    if rank != terms:
        warn("polyfit: the fit is poorly conditioned", numpy.exceptions.RankWarning)
    if not cov:
        return coefficients
    if cov != "unscaled" and len(x) <= terms:
        raise ValueError(f"polyfit: scaling the covariance takes more than {terms} samples")
    covariance = native.wrap(fit[4]) if y.ndim == 1 else native.wrap(fit[4])[:, :, None]
    return coefficients, covariance if cov == "unscaled" else covariance * (residuals / (len(x) - terms))


def roots(p: Any) -> Any:
    """Return the roots of a polynomial. They are real if all are."""
    p = inexact(_coefficients(p))
    found = computed(core._roots, p)
    return found if p.dtype.kind == "c" or found.imag.any() else native.copy(found.real)


def poly(seq_of_zeros: Any) -> Any:
    """Return the polynomial with these roots, or a square matrix's characteristic one."""
    zeros = inexact(atleast_1d(seq_of_zeros))
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1] > 0:
        zeros = computed(core._linalg.eigvals, zeros)
    if zeros.ndim != 1:
        raise ValueError(f"poly: it takes a vector or a square matrix, not the shape {zeros.shape}")
    if not zeros.size:
        return 1.0
    found = computed(core._poly, zeros)
    is_real = found.dtype.kind == "c" and (sort(zeros) == sort(zeros.conj())).all()
    return native.copy(found.real) if is_real else found


def _aligned(a1: Any, a2: Any) -> list[Any]:
    both = [_coefficients(a1), _coefficients(a2)]
    length = max(map(len, both))
    return [native.concatenate([native.full(length - len(it), 0, it.dtype, it.device), it], 0) for it in both]


def polyadd(a1: Any, a2: Any) -> Any:
    """Return the sum of two polynomials."""
    return _like(operator.add(*_aligned(a1, a2)), a1, a2)


def polysub(a1: Any, a2: Any) -> Any:
    """Return the difference of two polynomials."""
    return _like(operator.sub(*_aligned(a1, a2)), a1, a2)


def polymul(a1: Any, a2: Any) -> Any:
    """Return the product of two polynomials."""
    return _like(convolve(trimmed(_coefficients(a1)), trimmed(_coefficients(a2))), a1, a2)


def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    """Return the quotient and the remainder, which loses its leading coefficients of up to 1e-8."""
    quotient, rest = map(native.wrap, core._polydiv(*(native.value(inexact(_coefficients(it))) for it in (u, v))))
    while len(rest) > 1 and abs(rest[0]) <= 1e-8:
        rest = rest[1:]
    return _like(quotient, u, v), _like(rest, u, v)


def polyder(p: Any, m: int = 1) -> Any:
    """Return the derivative of order `m`."""
    if m < 0:
        raise ValueError(f"polyder: the order {m} is negative; use polyint")
    found = _coefficients(p)
    for _ in range(int(m)):
        found = found[:-1] * counting(len(found) - 1, 0, -1)
    return _like(found, p)


def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    """Return the integral of order `m`, with the constants `k` in the order of integrating."""
    constants = atleast_1d(0.0 if k is None else k)
    if m < 0 or 1 != len(constants) < m:
        raise ValueError(f"polyint: the order {m} must not be negative, and takes one constant or one for each step")
    found = _coefficients(p)
    for step in range(int(m)):
        found = native.concatenate([found / counting(len(found), 0, -1), constants[step % len(constants), None]], 0)
    return _like(found, p)


class poly1d:
    """A polynomial that can be called, and takes part in arithmetic. With `r` it is made from its roots."""

    __slots__ = ("coeffs", "variable")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        coefficients = _coefficients(poly(c_or_r) if r else c_or_r)
        if coefficients.ndim > 1:
            raise ValueError(f"poly1d: the coefficients must be a vector, not of the shape {coefficients.shape}")
        self.coeffs = trimmed(coefficients)
        self.variable: str = variable or getattr(c_or_r, "variable", "x")

    c = coef = coefficients = property(lambda self: self.coeffs, doc="The coefficients, from the highest power down.")
    o = order = property(lambda self: len(self.coeffs) - 1, doc="The degree.")
    r = roots = property(lambda self: roots(self.coeffs), doc="The roots.")

    def deriv(self, m: int = 1) -> Any:
        """Return the derivative of order `m`."""
        return polyder(self, m)

    def integ(self, m: int = 1, k: Any = 0) -> Any:
        """Return the integral of order `m`."""
        return polyint(self, m, k)

    def __call__(self, val: Any) -> Any:
        return polyval(self.coeffs, val)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.asarray(self.coeffs, dtype)

    def __repr__(self) -> str:
        return f"poly1d({repr(self.coeffs)[6:-1]})"

    def __str__(self) -> str:
        return str(numpy.poly1d(on_host(self.coeffs), variable=self.variable))

    def __len__(self) -> int:
        return len(self.coeffs) - 1

    def __iter__(self) -> Iterator[Any]:
        yield from self.coeffs

    def __getitem__(self, power: int) -> Any:
        return self.coeffs[-1 - power] if 0 <= power < len(self.coeffs) else self.coeffs.dtype.type(0)

    def __setitem__(self, power: int, value: Any) -> None:
        if power < 0:
            raise ValueError(f"poly1d: the power {power} is negative")
        if power >= len(self.coeffs):
            self.coeffs = _aligned(self.coeffs, [0] * (power + 1))[0]
        self.coeffs[-1 - power] = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, poly1d):
            return NotImplemented
        return len(self) == len(other) and bool((self.coeffs == other.coeffs).all())

    def __neg__(self) -> Any:
        return poly1d(-self.coeffs)

    def __pos__(self) -> Any:
        return self

    def __add__(self, other: Any) -> Any:
        return polyadd(self, other)

    def __sub__(self, other: Any) -> Any:
        return polysub(self, other)

    def __rsub__(self, other: Any) -> Any:
        return polysub(other, self)

    def __mul__(self, other: Any) -> Any:
        return poly1d(self.coeffs * other) if numpy.isscalar(other) else polymul(self, other)

    def __truediv__(self, other: Any) -> Any:
        return poly1d(self.coeffs / other) if numpy.isscalar(other) else polydiv(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return poly1d(other / self.coeffs) if numpy.isscalar(other) else polydiv(other, self)

    def __pow__(self, power: int) -> Any:
        if power < 0 or power != int(power):
            raise ValueError(f"poly1d: the power must be a whole number from 0, not {power}")
        result = poly1d(1)
        for _ in range(int(power)):
            result = result * self
        return result

    __radd__ = __add__
    __rmul__ = __mul__
