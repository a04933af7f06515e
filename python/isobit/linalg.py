"""The Array API's `linalg` extension, and some of SciPy's. The last two axes are matrices, and the others a batch."""

import typing as _typing

from . import _namespace
from ._core import Array as _Array
from ._core import _linalg
from ._core import matmul as matmul
from ._core import matrix_transpose as matrix_transpose
from ._core import tensordot as tensordot
from ._core import vecdot as vecdot
from ._core._linalg import *  # noqa: F403


class LuResult(_typing.NamedTuple):
    """The matrix is `L[permutation] @ U`, as with SciPy's `p_indices`."""

    permutation: _Array
    L: _Array
    U: _Array


class LuFactors(_typing.NamedTuple):
    """Both triangles in one matrix, and the row that each row was exchanged with, as SciPy has them."""

    lu: _Array
    piv: _Array


class SlogdetResult(_typing.NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: _Array
    logabsdet: _Array


class QrResult(_typing.NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: _Array
    R: _Array


class SvdResult(_typing.NamedTuple):
    """The left vectors as columns, the descending singular values, and the conjugate right vectors as rows."""

    U: _Array
    S: _Array
    Vh: _Array


class EigResult(_typing.NamedTuple):
    """The eigenvalues, and a column of length 1 for each."""

    eigenvalues: _Array
    eigenvectors: _Array


class LstsqResult(_typing.NamedTuple):
    """The shortest best solution, the squared error of each column, and the matrix's rank and singular values."""

    solution: _Array
    residuals: _Array
    rank: _Array
    singular_values: _Array


def lu(x: _Array, /) -> LuResult:
    """Factor a matrix of any shape and rank by elimination with partial pivoting."""
    return LuResult(*_linalg._lu(x))


def lu_factor(x: _Array, /) -> LuFactors:
    """Factor a matrix as `lu` does, in the form for `lu_solve`."""
    return LuFactors(*_linalg._lu_factor(x))


def slogdet(x: _Array, /) -> SlogdetResult:
    """Return the determinant as a sign and a logarithm, which do not overflow."""
    return SlogdetResult(*_linalg._slogdet(x))


def qr(x: _Array, /, *, mode: _typing.Literal["reduced", "complete"] = "reduced") -> QrResult:
    """Factor a matrix as `Q @ R`."""
    return QrResult(*_linalg._qr(x, mode))


def svd(x: _Array, /, *, full_matrices: bool = True) -> SvdResult:
    """Factor a matrix as `U @ diag(S) @ Vh`."""
    return SvdResult(*_linalg._svd(x, full_matrices))


def eigh(x: _Array, /) -> EigResult:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix, from its lower triangle."""
    return EigResult(*_linalg._eigh(x))


def eig(x: _Array, /) -> EigResult:
    """Return the complex eigenvalues and right eigenvectors of a square matrix."""
    return EigResult(*_linalg._eig(x))


def lstsq(a: _Array, b: _Array, /, *, rtol: float | _Array | None = None) -> LstsqResult:
    """Find the `x` that brings `a @ x` nearest to `b`, for an `a` of any shape and rank."""
    return LstsqResult(*_linalg._lstsq(a, b, rtol))


_namespace.publish(globals())
