"""Norms and condition numbers."""

import math
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.linalg import LinAlgError

from ... import _core
from ..._core import _linalg
from ..._core import _numpy as native
from .._base import ArrayLike, inexact
from ._factorisations import checked, matrices

_sqrt = native.function("sqrt")

# Up to this size a plain sum of squares runs at once, where the library's norm would be a launch.
_SHORT = 1024


def _of_vectors(x: Any, axes: Any, keepdims: bool, ord: Any) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"norm: vectors have no norm {ord!r}")
    if (ord is None or ord == 2) and x.size <= _SHORT and x.dtype == numpy.float64 and not _core._is_transforming():
        squares = native.reduce("sum", x * x, axes, keepdims)
        if squares.ndim == 0 and 1e-280 < squares < math.inf:
            return _sqrt(squares)
    power = 2 if ord is None else float(ord)
    return native.result(_linalg.vector_norm(native.value(x), axis=axes, keepdims=keepdims, ord=power))


def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Return a norm of the vectors along one axis, or of the matrices along two."""
    x, keepdims = inexact(x), bool(keepdims)
    if axis is None and (ord is None or x.ndim == 1):
        return _of_vectors(x, None, keepdims, ord)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) == 1:
        return _of_vectors(x, axes, keepdims, ord)
    if len(axes) != 2:
        raise ValueError(f"norm: it works along one axis or two, not {len(axes)}")
    stack = _core.moveaxis(native.value(x), axes, (-2, -1))
    ord = "fro" if ord in (None, "f") else ord if isinstance(ord, str) else float(ord)
    found = (
        checked(_linalg.matrix_norm, stack, ord=ord) if ord in (2, -2, "nuc") else _linalg.matrix_norm(stack, ord=ord)
    )
    return native.result(_core.expand_dims(found, sorted(axes)) if keepdims else found)


def vector_norm(x: ArrayLike, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` over some axes."""
    x = inexact(x)
    return _of_vectors(x, None if axis is None else normalize_axis_tuple(axis, x.ndim), bool(keepdims), ord)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    """Return a norm of each matrix: 'fro', 'nuc', 1, 2, inf, or one of those numbers negated."""
    return norm(x, ord, (-2, -1), keepdims)


def cond(x: ArrayLike, p: Any = None) -> Any:
    """Return the norm of each matrix times that of its inverse; inf if there is none."""
    by_svd = p in (None, 2, -2)
    stack = matrices("cond", x, square=not by_svd)
    if 0 in stack.shape[-2:]:
        raise LinAlgError(f"cond: the matrices of {stack.shape} are empty")
    if by_svd:
        values = checked(_linalg.svdvals, stack)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
        return native.result(_core.where(_core.isnan(ratio), math.inf, ratio))
    # One singular matrix must not spoil the others, so the identity stands in for it.
    is_singular = _linalg._slogdet(stack)[0] == 0
    identity = _core.eye(stack.shape[-1], dtype=stack.dtype, device=stack.device)
    inverse = checked(_linalg.inv, _core.where(is_singular[..., None, None], identity, stack))
    sizes = [native.value(matrix_norm(native.wrap(it), ord=p)).to_device(stack.device) for it in (stack, inverse)]
    return native.result(_core.where(is_singular, math.inf, sizes[0] * sizes[1]))
