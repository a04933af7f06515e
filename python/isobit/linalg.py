"""The Array API's `linalg` extension, and some of SciPy's. The last two axes are matrices, and the others a batch."""

import typing as _typing

from . import _signatures
from ._core import Array as _Array
from ._core import _linalg
from ._core import matmul as matmul
from ._core import matrix_transpose as matrix_transpose
from ._core import tensordot as tensordot
from ._core import vecdot as vecdot
from ._core._linalg import *  # noqa: F403

_signatures.make_inspectable(globals())
_linalg.LinAlgError.__module__ = __name__


class LU(_typing.NamedTuple):
    """The rows of the matrix in the order of `permutation` are `L @ U`."""

    permutation: _Array
    L: _Array
    U: _Array


class Slogdet(_typing.NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: _Array
    logabsdet: _Array


class QR(_typing.NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: _Array
    R: _Array


class SVD(_typing.NamedTuple):
    """The left vectors as columns, the descending singular values, and the conjugate right vectors as rows."""

    U: _Array
    S: _Array
    Vh: _Array


class Eigen(_typing.NamedTuple):
    """The eigenvalues, and a column of length 1 for each."""

    eigenvalues: _Array
    eigenvectors: _Array


class Lstsq(_typing.NamedTuple):
    """The shortest best solution, the squared error of each column, and the matrix's rank and singular values."""

    solution: _Array
    residuals: _Array
    rank: _Array
    singular_values: _Array


def lu(x: _Array, /) -> LU:
    """Factor a matrix of any shape and rank by elimination with partial pivoting."""
    return LU(*_linalg._lu(x))


def slogdet(x: _Array, /) -> Slogdet:
    """Return the determinant as a sign and a logarithm, which do not overflow."""
    return Slogdet(*_linalg._slogdet(x))


def qr(x: _Array, /, *, mode: _typing.Literal["reduced", "complete"] = "reduced") -> QR:
    """Factor a matrix as `Q @ R`."""
    return QR(*_linalg._qr(x, mode))


def svd(x: _Array, /, *, full_matrices: bool = True) -> SVD:
    """Factor a matrix as `U @ diag(S) @ Vh`."""
    return SVD(*_linalg._svd(x, full_matrices))


def eigh(x: _Array, /) -> Eigen:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix, from its lower triangle."""
    return Eigen(*_linalg._eigh(x))


def eig(x: _Array, /) -> Eigen:
    """Return the complex eigenvalues and right eigenvectors of a square matrix."""
    return Eigen(*_linalg._eig(x))


def lstsq(a: _Array, b: _Array, /, *, rtol: float | _Array | None = None) -> Lstsq:
    """Find the `x` that brings `a @ x` nearest to `b`, for an `a` of any shape and rank."""
    return Lstsq(*_linalg._lstsq(a, b, rtol))
