"""`RandomState`, of which one instance serves the functions of `numpy.random`."""

from typing import Any

import numpy

from .._base import ArrayLike
from ._sampling import Sampling, population
from ._streams import MT19937, NORMAL, UNIFORM, BitGenerator


class RandomState(Sampling):
    """Random numbers with the methods of NumPy's `RandomState`. The streams are isobit's."""

    def __init__(self, seed: Any = None) -> None:
        self._stream = seed if isinstance(seed, BitGenerator) else MT19937(seed)

    def __repr__(self) -> str:
        return f"RandomState({type(self._stream).__name__})"

    def seed(self, seed: Any = None) -> None:
        """Start the stream of a seed; with none, of fresh entropy."""
        self._stream._reseed(seed)

    def get_state(self, legacy: bool = True) -> dict[str, Any]:
        """Return the place in the stream. It is always a dict, since NumPy's tuple describes a Mersenne twister."""
        return self._stream.state

    def set_state(self, state: dict[str, Any]) -> None:
        """Go to a place that `get_state` gave."""
        self._stream.state = state

    def _check_width(self, width: Any) -> None:
        """Here `uniform` takes its bounds in either order."""

    def random_sample(self, size: Any = None) -> Any:
        """Draw values that are spread evenly over [0, 1)."""
        return self._stream._one(UNIFORM) if size is None else self._draw("uniform", size)

    random = random_sample

    def rand(self, *shape: int) -> Any:
        """Draw values that are spread evenly over [0, 1), in this shape."""
        return self._draw("uniform", shape) if shape else self._stream._one(UNIFORM)

    def randn(self, *shape: int) -> Any:
        """Draw from the standard normal distribution, in this shape."""
        return self._draw("normal", shape) if shape else self._stream._one(NORMAL)

    def standard_normal(self, size: Any = None) -> Any:
        """Draw from the normal distribution with the mean 0 and the standard deviation 1."""
        return self._stream._one(NORMAL) if size is None else self._draw("normal", size)

    def standard_exponential(self, size: Any = None) -> Any:
        """Draw waiting times with the mean 1."""
        return self._draw("exponential", size)

    def standard_gamma(self, shape: ArrayLike, size: Any = None) -> Any:
        """Draw from the gamma distribution of scale 1."""
        return self._draw("gamma", size, shape)

    def randint(self, low: ArrayLike, high: ArrayLike = None, size: Any = None, dtype: Any = int) -> Any:
        """Draw integers that are spread evenly from `low` to below `high`, or from 0 to below `low`."""
        if size is None and dtype is int and type(low) is int:
            first, end = (0, low) if high is None else (low, high if type(high) is int else low)
            if -(2**63) <= first < end <= 2**63:
                return first + self._stream._below(end - first)
        found = self._integers("randint", low, high, size, dtype, False)
        if type(found) is not int:
            return found
        return dtype(found) if dtype is int or dtype is bool else numpy.dtype(dtype).type(found)

    def random_integers(self, low: ArrayLike, high: ArrayLike = None, size: Any = None) -> Any:
        """Draw integers from `low` to `high`, or from 1 to `low`, both included."""
        low, high = (1, low) if high is None else (low, high)
        return self._integers("random_integers", low, high, size, int, True)

    def choice(self, a: ArrayLike, size: Any = None, replace: bool = True, p: ArrayLike = None) -> Any:
        """Draw elements of a vector, or integers below `a`, evenly or with the probabilities `p`."""
        things = population(a)
        if type(things) is not int and things.ndim > 1:
            raise ValueError(f"choice: a must be a vector or an integer, not of the shape {things.shape}")
        return self._choice(things, size, replace, p, 0)

    def permutation(self, x: ArrayLike) -> Any:
        """Return the slices of an array, or the integers below `x`, in a random order."""
        return self._permutation(x, 0)

    def shuffle(self, x: Any) -> None:
        """Put the slices of an array, or the items of a list, in a random order."""
        self._shuffle(x, 0)

    def multivariate_normal(
        self, mean: ArrayLike, cov: ArrayLike, size: Any = None, check_valid: str = "warn", tol: float = 1e-8
    ) -> Any:
        """Draw normal vectors."""
        return self._normal_vectors(mean, cov, size, check_valid, tol, "svd")
