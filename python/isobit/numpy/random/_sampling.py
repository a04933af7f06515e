"""Integers, choices, shuffles and random vectors, which `Generator` and `RandomState` share."""

import math
import operator
import warnings
from collections.abc import MutableSequence
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index
from numpy.linalg import LinAlgError

from ... import _core
from ..._core import _numpy as native
from .. import linalg
from .._base import ArrayLike
from .._faults import settled
from .._foreign import holds_things
from .._ufuncs import maximum, sqrt
from ._distributions import Distributions, joint_shape, refuse
from ._streams import FEW, UNIFORM, shape_of

_RANGES = {numpy.dtype(it): (int(numpy.iinfo(it).min), int(numpy.iinfo(it).max)) for it in "bBhHiIlL"}
_RANGES[numpy.dtype(bool)] = (0, 1)


def _whole(bound: ArrayLike) -> Any:
    """Return a Python int, or an ndarray of integers that has axes."""
    if type(bound) is int or isinstance(bound, numpy.number | float):
        return int(bound)
    x = native.asarray(bound)
    return int(x) if x.ndim == 0 else x if x.dtype.kind in "iu" else native.astype(x, numpy.int64)


def _extreme(name: str, bound: Any) -> int:
    return bound if type(bound) is int else int(native.reduce(name, bound))


def _factor(cov: Any, method: str, check_valid: str, tol: float) -> Any:
    """Return a matrix whose product with its transpose is `cov`."""
    try:
        # It alone has the same bits on every device, so it is used wherever it can be.
        factor, is_valid = linalg.cholesky(cov), True
    except LinAlgError:
        if method == "cholesky":
            raise
        values, vectors = linalg.eigh(cov)
        factor, is_valid = vectors * sqrt(maximum(values, 0)), bool(values[0] >= -tol * max(1, abs(values[-1])))
    if check_valid != "ignore" and method != "cholesky":
        if not is_valid or native.reduce("any", abs(cov - cov.T) > tol + tol * abs(cov)):
            problem = "multivariate_normal: cov is not symmetric and positive semidefinite"
            if check_valid == "raise":
                raise ValueError(problem)
            warnings.warn(problem, RuntimeWarning, stacklevel=4)
    return factor


def population(a: ArrayLike) -> Any:
    """Return what is drawn from. Strings and objects, which are only moved, stay in an array of NumPy's own."""
    if type(a) is int:
        return a
    try:
        return native.asarray(a)
    except TypeError:
        if not holds_things(a):
            raise
        return numpy.asarray(a)


class Sampling(Distributions):
    """The draws that are not one number from a named distribution."""

    def _integers(self, function: str, low: ArrayLike, high: ArrayLike, size: Any, dtype: Any, endpoint: bool) -> Any:
        """Return an ndarray, or with no size a Python int."""
        low, high = (0, _whole(low)) if high is None else (_whole(low), _whole(high))
        dtype = numpy.dtype(dtype)
        if dtype not in _RANGES:
            raise TypeError(f"{function}: it draws integers or bools, not {dtype}")
        is_plain = type(low) is type(high) is int
        shape = None if is_plain and size is None else joint_shape(function, size, (low, high))
        if shape is not None and 0 in shape:
            return native.full(shape, 0, dtype)
        least, most = _RANGES[dtype]
        if _extreme("min", low) < least or _extreme("max", high) - (not endpoint) > most:
            raise ValueError(f"{function}: the range does not fit {dtype}")
        refuse(low > high if endpoint else low >= high, f"{function}: the range is empty; high must be above low")
        if shape is None:
            return low + self._stream._below(high - low + endpoint)
        if not is_plain:
            # All of it wraps, so the bounds' bits serve whatever their signs.
            first, end = (native.astype(it % 2**64 if type(it) is int else it, numpy.uint64) for it in (low, high))
            lasts = _core.broadcast_to(native.value(end - first) - int(not endpoint), shape)
            return native.astype(
                native.wrap(self._stream._engine.discrete_uniform(lasts, dtype=numpy.uint64)) + first, dtype
            )
        if math.prod(shape) <= FEW:
            numbers = [low + self._stream._below(high - low + endpoint) for _ in range(math.prod(shape))]
            vector = native.asarray(numbers, dtype)
            return vector if len(shape) == 1 else native.copy(native.reshape(vector, shape))
        drawn = numpy.uint8 if dtype.kind == "b" else dtype
        return native.wrap(
            self._stream._engine.integers(low, high, shape, dtype=drawn, endpoint=endpoint).astype(dtype)
        )

    def _order(self, count: int, kept: int) -> Any:
        """Return the first `kept` of the integers below `count` in a random order."""
        if kept > FEW:
            engine = self._stream._engine
            return native.wrap(
                engine.permutation(count) if kept == count else engine.choice(count, kept, replace=False)
            )
        # Fisher and Yates's shuffle, of a list of which only the changes are held.
        moved: dict[int, int] = {}
        for i in range(kept):
            other = i + self._stream._below(count - i)
            moved[i], moved[other] = moved.get(other, other), moved.get(i, i)
        return native.asarray([moved[i] for i in range(kept)], numpy.int64)

    def _weighted(self, count: int, shape: tuple[int, ...] | None, replace: bool, p: ArrayLike) -> Any:
        weights = native.asarray(p)
        if weights.shape != (count,):
            raise ValueError(f"choice: p has the shape {weights.shape}, but must be ({count},)")
        slack = math.sqrt(numpy.finfo(weights.dtype if weights.dtype.kind == "f" else float).eps)
        weights = native.asarray(weights, numpy.float64)
        if not (native.reduce("min", weights) >= 0 and abs(native.reduce("sum", weights) - 1) <= slack):
            raise ValueError("choice: the probabilities p must not be negative or NaN, and must sum to 1")
        if shape is None and count <= 4 * FEW:
            chances = native.to_numpy(weights).tolist()
            rest = self._stream._one(UNIFORM) * math.fsum(chances)
            possible = [i for i, chance in enumerate(chances) if chance > 0]
            return next((i for i in possible if (rest := rest - chances[i]) < 0), possible[-1])
        drawn = settled(self._stream._engine.choice(count, shape or (), replace=replace, p=native.value(weights)))
        return int(drawn) if shape is None else native.wrap(drawn)

    def _choice(self, a: ArrayLike, size: Any, replace: bool, p: ArrayLike, axis: int) -> Any:
        things: Any = population(a)
        if type(things) is not int and things.ndim == 0:
            if things.dtype.kind not in "iu":
                raise ValueError(f"choice: a must be an array or an integer, not one {things.dtype}")
            things = int(things)
        axis = 0 if type(things) is int else normalize_axis_index(axis, things.ndim)
        count = things if type(things) is int else things.shape[axis]
        shape = None if size is None else shape_of(size)
        wanted = 1 if shape is None else math.prod(shape)
        if wanted > 0 and (count <= 0 or (not replace and wanted > count)):
            raise ValueError(
                f"choice: {wanted} cannot be drawn from {count}{'' if replace else ' without replacement'}"
            )
        if p is not None and wanted > 0:
            drawn = self._weighted(count, shape, bool(replace), p)
        elif shape is None:
            drawn = self._stream._below(count)
        elif replace:
            drawn = self._integers("choice", 0, count, shape, numpy.int64, False)
        else:
            drawn = native.reshape(self._order(count, wanted), shape)
        if type(things) is int:
            return drawn
        found = things[(slice(None),) * axis + (drawn,)]
        if type(things) is numpy.ndarray:
            return found
        return native.copy(found) if shape == () or (shape is None and things.ndim > 1) else found

    def _permutation(self, x: ArrayLike, axis: int) -> Any:
        if isinstance(x, int | numpy.integer):
            return self._order(max(int(x), 0), max(int(x), 0))
        things = population(x)
        axis = normalize_axis_index(axis, things.ndim)
        return things[(slice(None),) * axis + (self._order(things.shape[axis], things.shape[axis]),)]

    def _shuffle(self, x: Any, axis: int) -> None:
        if isinstance(x, native.ndarray | numpy.ndarray):
            if x.ndim == 0:
                raise TypeError("shuffle: an array of no axes has nothing to shuffle")
            count = x.shape[normalize_axis_index(axis, x.ndim)]
            x[...] = x[(slice(None),) * (axis % x.ndim) + (self._order(count, count),)]
        elif isinstance(x, MutableSequence) and axis == 0:
            order = native.to_numpy(self._order(len(x), len(x))).tolist()
            for place, thing in enumerate([x[i] for i in order]):
                x[place] = thing
        else:
            raise TypeError(f"shuffle: it takes an array, or a list with axis 0, not {type(x).__name__}")

    def bytes(self, length: int) -> bytes:
        """Draw so many random bytes."""
        return bytes(native.to_numpy(self._integers("bytes", 0, 256, operator.index(length), numpy.uint8, False)))

    def _vectors(self, name: str, size: Any, dtype: Any, *parameters: Any) -> Any:
        shape = None if size is None else shape_of(size)
        return native.wrap(settled(getattr(self._stream._engine, name)(*parameters, shape, dtype=dtype)))

    def dirichlet(self, alpha: ArrayLike, size: Any = None) -> Any:
        """Draw vectors of shares that sum to 1."""
        concentrations = native.value(alpha)
        if concentrations.ndim != 1:
            raise ValueError(f"dirichlet: alpha must be a vector, not of the shape {concentrations.shape}")
        return self._vectors("dirichlet", size, numpy.float64, concentrations)

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Any = None) -> Any:
        """Draw how often each class comes up in `n` trials. The last class has the chance that the others leave."""
        chances = native.astype(pvals, numpy.float64)
        if chances.ndim == 0 or chances.shape[-1] == 0:
            raise ValueError(f"multinomial: pvals has the shape {chances.shape}, but needs a class or more")
        left = 1 - native.reduce("sum", chances[..., :-1], -1)
        refuse(~((chances >= 0) & (chances <= 1)), "multinomial: pvals must be from 0 to 1")
        refuse(left < -1e-12, "multinomial: pvals sum to more than 1")
        chances[..., -1] = maximum(left, 0)
        trials = _whole(n)
        given = trials if type(trials) is int else native.value(trials)
        return self._vectors("multinomial", size, numpy.int64, given, native.value(chances))

    def _normal_vectors(
        self, mean: ArrayLike, cov: ArrayLike, size: Any, check_valid: str, tol: float, method: str
    ) -> Any:
        if method not in ("svd", "eigh", "cholesky") or check_valid not in ("warn", "raise", "ignore"):
            raise ValueError(
                "multivariate_normal: method is 'svd', 'eigh' or 'cholesky', and check_valid 'warn', 'raise' or 'ignore'"
            )
        mean, cov = native.asarray(mean), native.asarray(cov)
        if "c" in (mean.dtype.kind, cov.dtype.kind):
            raise TypeError("multivariate_normal: mean and cov must be real")
        if mean.ndim != 1 or cov.shape != mean.shape * 2:
            raise ValueError(
                f"multivariate_normal: {mean.shape} and {cov.shape} are not a vector and its square matrix"
            )
        factor = _factor(native.asarray(cov, numpy.float64), method, check_valid, tol)
        return self._vectors("multivariate_normal", size, numpy.float64, native.value(mean), native.value(factor))
