"""The distributions that `Generator` and `RandomState` share. The library draws them in their standard forms."""

import math
from typing import Any

import numpy

from ... import _core
from ..._core import _numpy as native
from .._base import ArrayLike
from .._faults import settled
from .._ufuncs import exp, isfinite, remainder
from ._streams import UNIFORM, BitGenerator, dtype_of, shape_of


def _real(parameter: ArrayLike) -> Any:
    """Return a Python float, or an ndarray of float64 that has axes or is being transformed."""
    if type(parameter) is float:
        return parameter
    if isinstance(parameter, int | numpy.integer | numpy.floating):
        return float(parameter)
    x = native.asarray(parameter)
    if x.dtype.kind == "c":
        raise TypeError(f"a parameter of a distribution must be real, not {x.dtype}")
    return native.asarray(x, numpy.float64) if x.ndim or _core._is_transforming() else float(x)


def refuse(is_wrong: Any, message: str, kind: type[Exception] = ValueError) -> None:
    """Raise an error if a bool, or any of an array of them, holds. Inside `vmap` or `capture` an array has no values."""
    if type(is_wrong) is native.ndarray:
        is_wrong = not _core._is_traced(native.value(is_wrong)) and native.reduce("any", is_wrong)
    if is_wrong:
        raise kind(message)


def joint_shape(function: str, size: Any, parameters: tuple[Any, ...]) -> tuple[int, ...] | None:
    """Return the shape of the draws, or None for one number."""
    shapes = [it.shape for it in parameters if type(it) is native.ndarray]
    if size is None:
        return numpy.broadcast_shapes(*shapes) if shapes else None
    shape = shape_of(size)
    if shapes and numpy.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"{function}: the parameters' shapes {shapes} do not broadcast to the size {shape}")
    return shape


class Distributions:
    """Draws from a stream. With no `size`, there is one for each element of the parameters, or one Python number."""

    _stream: BitGenerator

    def _draw(self, name: str, size: Any, *given: ArrayLike) -> Any:
        parameters = tuple(map(_real, given))
        if native.ndarray not in map(type, parameters):
            key = (name, *parameters)
            return self._stream._one(key) if size is None else self._stream._several(key, shape_of(size))
        shape = joint_shape(name, size, parameters)
        arrays = [it if type(it) is float else native.value(it) for it in parameters]
        return native.wrap(settled(getattr(self._stream._engine, name)(*arrays, shape, dtype=dtype_of(name))))

    def _placed(self, name: str, loc: ArrayLike, scale: ArrayLike, size: Any, *given: ArrayLike) -> Any:
        """Draw from a standard form, and scale and move that."""
        loc, scale = _real(loc), _real(scale)
        is_plain = type(loc) is type(scale) is float
        if is_plain and size is None and not given and scale >= 0:
            return loc + scale * self._stream._one((name,))
        if not is_plain or scale < 0:
            refuse(scale < 0, f"{name}: scale must not be negative")
            size = joint_shape(name, size, (loc, scale, *map(_real, given)))
        found = self._draw(name, size, *given)
        if type(scale) is not float or scale != 1:
            found = found * scale
        return found if type(loc) is float and loc == 0 else found + loc

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw values that are spread evenly from `low` to `high`."""
        low = _real(low)
        width = _real(high) - low
        if type(width) is float and 0 <= width < math.inf:
            stream = self._stream
            return low + width * (stream._one(UNIFORM) if size is None else stream._several(UNIFORM, shape_of(size)))
        refuse(~isfinite(width), "uniform: high - low must be finite", OverflowError)
        self._check_width(width)
        return low + width * self._draw("uniform", joint_shape("uniform", size, (width,)))

    def _check_width(self, width: Any) -> None:
        refuse(width < 0, "uniform: high must not be below low")

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
        return self._placed("normal", loc, scale, size)

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw values whose logarithms are normal."""
        logarithms = self._placed("normal", mean, sigma, size)
        return float(exp(logarithms)) if type(logarithms) is float else exp(logarithms)

    def exponential(self, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw waiting times with the mean `scale`."""
        return self._placed("exponential", 0.0, scale, size)

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw from the double exponential distribution."""
        return self._placed("laplace", loc, scale, size)

    def logistic(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw from the logistic distribution."""
        return self._placed("logistic", loc, scale, size)

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw from Gumbel's distribution of greatest values."""
        return self._placed("gumbel", loc, scale, size)

    def rayleigh(self, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw the lengths of pairs of normal variates."""
        return self._placed("rayleigh", 0.0, scale, size)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw from the gamma distribution."""
        return self._placed("gamma", 0.0, scale, size, shape)

    def triangular(self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Any = None) -> Any:
        """Draw values from `left` to `right` whose density is a triangle with its peak at `mode`."""
        left, mode, right = _real(left), _real(mode), _real(right)
        refuse(
            (left > mode) | (mode > right) | (left == right), "triangular: it needs left <= mode <= right, left < right"
        )
        return self._placed("triangular", left, right - left, size, (mode - left) / (right - left))

    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: Any = None) -> Any:
        """Draw angles about `mu`, from -pi to pi."""
        angles = self._placed("vonmises", mu, 1.0, size, kappa)
        wrapped = native.where(abs(angles) <= math.pi, angles, remainder(angles + math.pi, math.tau) - math.pi)
        return float(wrapped) if type(angles) is float else wrapped

    def noncentral_f(self, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Any = None) -> Any:
        """Draw ratios of two variances, of which the first is noncentral."""
        dfnum, dfden, nonc = _real(dfnum), _real(dfden), _real(nonc)
        shape = joint_shape("noncentral_f", size, (dfnum, dfden, nonc))
        above, below = self.noncentral_chisquare(dfnum, nonc, shape) * dfden, self.chisquare(dfden, shape) * dfnum
        return math.inf if shape is None and below == 0 else above / below

    def standard_cauchy(self, size: Any = None) -> Any:
        """Draw from Cauchy's distribution."""
        return self._draw("cauchy", size)

    def standard_t(self, df: ArrayLike, size: Any = None) -> Any:
        """Draw from Student's distribution."""
        return self._draw("student_t", size, df)

    def beta(self, a: ArrayLike, b: ArrayLike, size: Any = None) -> Any:
        """Draw from the beta distribution."""
        return self._draw("beta", size, a, b)

    def chisquare(self, df: ArrayLike, size: Any = None) -> Any:
        """Draw sums of `df` squares of normal variates."""
        return self._draw("chisquare", size, df)

    def noncentral_chisquare(self, df: ArrayLike, nonc: ArrayLike, size: Any = None) -> Any:
        """Draw sums of `df` squares of normal variates whose squared means sum to `nonc`."""
        return self._draw("noncentral_chisquare", size, df, nonc)

    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: Any = None) -> Any:
        """Draw from Fisher's distribution of the ratio of two variances."""
        return self._draw("f", size, dfnum, dfden)

    def pareto(self, a: ArrayLike, size: Any = None) -> Any:
        """Draw from Pareto's distribution, moved to start at 0."""
        return self._draw("pareto", size, a)

    def power(self, a: ArrayLike, size: Any = None) -> Any:
        """Draw values from 0 to 1 with the density `a * x ** (a - 1)`."""
        return self._draw("power", size, a)

    def wald(self, mean: ArrayLike, scale: ArrayLike, size: Any = None) -> Any:
        """Draw from the inverse Gaussian distribution."""
        return self._draw("wald", size, mean, scale)

    def weibull(self, a: ArrayLike, size: Any = None) -> Any:
        """Draw from Weibull's distribution."""
        return self._draw("weibull", size, a)

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Any = None) -> Any:
        """Draw the successes in `n` trials that each have the chance `p`."""
        return self._draw("binomial", size, n, p)

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Any = None) -> Any:
        """Draw the failures before `n` successes."""
        return self._draw("negative_binomial", size, n, p)

    def geometric(self, p: ArrayLike, size: Any = None) -> Any:
        """Draw the trials up to the first success."""
        return self._draw("geometric", size, p)

    def logseries(self, p: ArrayLike, size: Any = None) -> Any:
        """Draw counts k with chances in proportion to `p ** k / k`."""
        return self._draw("logseries", size, p)

    def poisson(self, lam: ArrayLike = 1.0, size: Any = None) -> Any:
        """Draw counts of events with the mean `lam`."""
        return self._draw("poisson", size, lam)

    def zipf(self, a: ArrayLike, size: Any = None) -> Any:
        """Draw counts k with chances in proportion to `k ** -a`."""
        return self._draw("zipf", size, a)

    def hypergeometric(self, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Any = None) -> Any:
        """Draw the good things among `nsample` that are taken without replacement."""
        return self._draw("hypergeometric", size, ngood, nbad, nsample)
