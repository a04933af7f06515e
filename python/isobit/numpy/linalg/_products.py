"""Products, and the Array API's forms of some functions of the top level."""

import sys
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from ..._core import _numpy as native
from .._base import ArrayLike, delivered


def _top_level() -> Any:
    return sys.modules["isobit.numpy"]


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Any:
    """Return `x1 @ x2`."""
    return native.matmul(x1, x2)


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Any:
    """Return the sum of `conj(x1) * x2` along an axis."""
    return _top_level().vecdot(x1, x2, axis=axis)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> Any:
    """Return the sum of products over so many axes, or over two lists of them."""
    return _top_level().tensordot(x1, x2, axes)


def matrix_transpose(x: ArrayLike, /) -> Any:
    """Return a view with the last two axes swapped."""
    return _top_level().matrix_transpose(x)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Any:
    """Return a view of a diagonal of each matrix."""
    return _top_level().diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: Any = None) -> Any:
    """Return the sum of a diagonal of each matrix."""
    return _top_level().trace(x, offset, -2, -1, dtype)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Any:
    """Return the cross product of vectors of three elements."""
    a, b = native.asarray(x1), native.asarray(x2)
    if a.shape[axis] != 3 or b.shape[axis] != 3:
        raise ValueError(f"cross: the vectors have {a.shape[axis]} and {b.shape[axis]} elements, not 3")
    return _top_level().cross(a, b, axis=axis)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Any:
    """Return each element of a vector times each of another."""
    a, b = native.asarray(x1), native.asarray(x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer: it takes two vectors, not {a.shape} and {b.shape}")
    return a[:, None] * b


def _cheapest_splits(sides: list[int]) -> dict[tuple[int, int], int]:
    """For each run of matrices, where its last product should cut it. Matrix i is `sides[i]` by `sides[i + 1]`."""
    count = len(sides) - 1
    costs, splits = {(i, i + 1): 0 for i in range(count)}, {}
    for length in range(2, count + 1):
        for first in range(count - length + 1):
            end = first + length
            costs[first, end], splits[first, end] = min(
                (costs[first, cut] + costs[cut, end] + sides[first] * sides[cut] * sides[end], cut)
                for cut in range(first + 1, end)
            )
    return splits


def multi_dot(arrays: Sequence[ArrayLike], *, out: Any = None) -> Any:
    """Return the product of several matrices, in the cheapest order. The first and the last may be vectors."""
    factors = [native.asarray(it) for it in arrays]
    if len(factors) < 2:
        raise ValueError(f"multi_dot: it takes two or more arrays, not {len(factors)}")
    if len(factors) == 2:
        return _top_level().dot(*factors, out=out)
    first, *inner, last = factors
    if first.ndim not in (1, 2) or last.ndim not in (1, 2) or any(it.ndim != 2 for it in inner):
        raise LinAlgError("multi_dot: all must be matrices, but that the first and the last may be vectors")
    rows = [first.shape[0] if first.ndim == 2 else 1, *(it.shape[0] for it in factors[1:])]
    splits = _cheapest_splits([*rows, last.shape[1] if last.ndim == 2 else 1])

    def product(start: int, end: int) -> Any:
        if end - start == 1:
            return factors[start]
        return native.matmul(product(start, splits[start, end]), product(splits[start, end], end))

    return delivered(product(0, len(factors)), out)
