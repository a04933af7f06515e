"""Gauss-Legendre quadrature."""

import operator
from typing import Any

from .._arguments import counting
from .._creation import diag
from .._missing import lacking
from .._ufuncs import sqrt
from ..linalg import eigh

__all__ = ["leggauss"]
__getattr__ = lacking(__name__)


def leggauss(deg: int) -> tuple[Any, Any]:
    """Return the points in [-1, 1] and the weights that integrate polynomials below the degree `2 * deg` exactly."""
    if operator.index(deg) < 1:
        raise ValueError(f"leggauss: it takes 1 or more points, not {deg}")
    # By Golub and Welsch, the points are the eigenvalues of the recurrence's matrix.
    orders = counting(1, deg)
    points, vectors = eigh(diag(orders / sqrt(4 * orders * orders - 1), -1))
    weights = vectors[0] ** 2
    return (points - points[::-1]) / 2, weights + weights[::-1]
