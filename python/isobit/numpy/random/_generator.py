"""The generator that `default_rng` makes."""

from typing import Any, Self

import numpy
from numpy.lib.array_utils import normalize_axis_index

from ... import _core
from ..._core import _numpy as native
from .._base import ArrayLike, delivered
from ._sampling import Sampling
from ._streams import NORMAL, PCG64, UNIFORM, BitGenerator, shape_of


class Generator(Sampling):
    """Random numbers with the methods of NumPy's `Generator`. The streams are isobit's, and the same on every device."""

    def __init__(self, bit_generator: BitGenerator) -> None:
        if not isinstance(bit_generator, BitGenerator):
            raise TypeError("Generator: it takes a BitGenerator of isobit.numpy.random; for a seed, use default_rng")
        self._stream = bit_generator

    def __repr__(self) -> str:
        return f"Generator({type(self._stream).__name__})"

    @property
    def bit_generator(self) -> BitGenerator:
        """The stream that it draws from."""
        return self._stream

    def spawn(self, n_children: int) -> list[Self]:
        """Return generators that are independent of this one and of each other."""
        return [type(self)(it) for it in self._stream.spawn(n_children)]

    def _standard(self, name: str, size: Any, dtype: Any, out: Any, *given: ArrayLike) -> Any:
        if dtype is numpy.float64 and out is None:
            return self._draw(name, size, *given)
        dtype = numpy.dtype(dtype)
        if dtype not in (numpy.float32, numpy.float64):
            raise TypeError(f"{name}: it draws float32 or float64, not {dtype}")
        if out is not None:
            if out.dtype != dtype:
                raise TypeError(f"{name}: out has the type {out.dtype}, but dtype is {dtype}")
            if size is not None and shape_of(size) != out.shape:
                raise ValueError(f"{name}: out has the shape {out.shape}, but size is {size}")
            size = out.shape
        if dtype == numpy.float32 and name in ("uniform", "normal") and size is not None:
            return delivered(native.wrap(getattr(self._stream._engine, name)(shape_of(size), dtype=dtype)), out)
        found = self._draw(name, size, *given)
        if type(found) is not float:
            return delivered(native.asarray(found, dtype), out)
        # Rounding a fraction to the nearest could give 1.
        return int(found * 2**24) / 2**24 if dtype == numpy.float32 and name == "uniform" else float(dtype.type(found))

    def random(self, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
        """Draw values that are spread evenly over [0, 1)."""
        if size is None and out is None and dtype is numpy.float64:
            return self._stream._one(UNIFORM)
        return self._standard("uniform", size, dtype, out)

    def standard_normal(self, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
        """Draw from the normal distribution with the mean 0 and the standard deviation 1."""
        if size is None and out is None and dtype is numpy.float64:
            return self._stream._one(NORMAL)
        return self._standard("normal", size, dtype, out)

    def standard_exponential(
        self, size: Any = None, dtype: Any = numpy.float64, method: str = "zig", out: Any = None
    ) -> Any:
        """Draw waiting times with the mean 1. Both methods invert the distribution function."""
        if method not in ("zig", "inv"):
            raise ValueError(f"standard_exponential: method is 'zig' or 'inv', not {method!r}")
        return self._standard("exponential", size, dtype, out)

    def standard_gamma(self, shape: ArrayLike, size: Any = None, dtype: Any = numpy.float64, out: Any = None) -> Any:
        """Draw from the gamma distribution of scale 1."""
        return self._standard("gamma", size, dtype, out, shape)

    def integers(
        self, low: ArrayLike, high: ArrayLike = None, size: Any = None, dtype: Any = numpy.int64, endpoint: bool = False
    ) -> Any:
        """Draw integers that are spread evenly from `low` to below `high`, or from 0 to below `low`."""
        if size is None and dtype is numpy.int64 and type(low) is int:
            first, end = (0, low + endpoint) if high is None else (low, high + endpoint if type(high) is int else low)
            if -(2**63) <= first < end <= 2**63:
                return numpy.int64(first + self._stream._below(end - first))
        found = self._integers("integers", low, high, size, dtype, bool(endpoint))
        if type(found) is not int:
            return found
        return dtype(found) if dtype is int or dtype is bool else numpy.dtype(dtype).type(found)

    def choice(
        self,
        a: ArrayLike,
        size: Any = None,
        replace: bool = True,
        p: ArrayLike = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Draw slices of an array, or integers below `a`. Their order is random, even with `shuffle=False`."""
        return self._choice(a, size, replace, p, axis)

    def permutation(self, x: ArrayLike, axis: int = 0) -> Any:
        """Return the slices of an array, or the integers below `x`, in a random order."""
        return self._permutation(x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put the slices of an array, or the items of a list, in a random order."""
        self._shuffle(x, axis)

    def permuted(self, x: ArrayLike, *, axis: int | None = None, out: Any = None) -> Any:
        """Return `x` with each line along an axis in a random order of its own; with no axis, all its elements."""
        things = native.asarray(x)
        if axis is None:
            return delivered(native.reshape(self._permutation(native.reshape(things, (-1,)), 0), things.shape), out)
        axis = normalize_axis_index(axis, things.ndim)
        keys = native.value(self._stream.random_raw(things.shape)).to_device(things.device)
        order = _core.argsort(keys, axis=axis)
        return delivered(native.wrap(_core.take_along_axis(native.value(things), order, axis=axis)), out)

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Any:
        """Draw normal vectors. Only with `method='cholesky'` must `cov` be positive definite."""
        return self._normal_vectors(mean, cov, size, check_valid, tol, method)

    def multivariate_hypergeometric(
        self, colors: ArrayLike, nsample: int, size: Any = None, method: str = "marginals"
    ) -> Any:
        """Draw how many of each kind are among `nsample` things that are taken without replacement."""
        if method not in ("marginals", "count"):
            raise ValueError(f"multivariate_hypergeometric: method is 'marginals' or 'count', not {method!r}")
        counts = native.asarray(colors)
        if counts.ndim != 1 or counts.dtype.kind not in "iu" or not isinstance(nsample, int | numpy.integer):
            raise ValueError("multivariate_hypergeometric: colors must be a vector of integers, and nsample an integer")
        return self._vectors("multivariate_hypergeometric", size, numpy.int64, native.value(counts), int(nsample))


def default_rng(seed: Any = None) -> Generator:
    """Return a generator for a seed, a sequence of them or a SeedSequence; with none, for fresh entropy."""
    if isinstance(seed, Generator):
        return seed
    if isinstance(seed, Sampling):
        return Generator(seed._stream)
    return Generator(seed if isinstance(seed, BitGenerator) else PCG64(seed))
