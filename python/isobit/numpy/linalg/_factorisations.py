"""Solving, inverting and factoring."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy
from numpy.linalg import LinAlgError

from ... import _core
from ..._core import Array, _linalg
from ..._core import _numpy as native
from .._base import ArrayLike, inexact
from .._faults import settled


class EigResult(NamedTuple):
    """The eigenvalues, and a column of length 1 for each."""

    eigenvalues: Any
    eigenvectors: Any


class EighResult(NamedTuple):
    """The ascending eigenvalues, and a column of length 1 for each."""

    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Any
    logabsdet: Any


class SVDResult(NamedTuple):
    """The left vectors as columns, the descending singular values, and the conjugate right vectors as rows."""

    U: Any
    S: Any
    Vh: Any


def _floats(function: str, a: ArrayLike) -> Array:
    x = inexact(a)
    if x.dtype == numpy.float16:
        raise TypeError(f"{function}: it takes no float16; convert with astype")
    return native.value(x)


def matrices(function: str, a: ArrayLike, square: bool = False) -> Array:
    """Return a stack of matrices of floats, or raise a LinAlgError."""
    x = _floats(function, a)
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise LinAlgError(f"{function}: the shape {x.shape} does not end in a {'square ' if square else ''}matrix")
    return x


def checked(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call one of isobit's functions, and raise at once what it finds wrong with a matrix."""
    try:
        found = function(*args, **options)
        if isinstance(found, tuple):
            if not _core._is_traced(found[0]):
                _core.eval(found)
            settled(found[0])
            return found
        return settled(found)
    except _linalg.LinAlgError as error:
        raise LinAlgError(*error.args) from None


def _system(function: str, a: ArrayLike, b: ArrayLike, square: bool) -> tuple[Array, Array]:
    x, y = matrices(function, a, square), _floats(function, b)
    common = _core.result_type(x, y)
    return x.astype(common), (y if type(b) is native.ndarray else y.to_device(x.device)).astype(common)


def solve(a: ArrayLike, b: ArrayLike) -> Any:
    """Return the `x` for which `a @ x` is `b`. A `b` of one axis is a vector."""
    return native.wrap(checked(_linalg.solve, *_system("solve", a, b, square=True)))


def inv(a: ArrayLike) -> Any:
    """Return the inverse of each matrix."""
    return native.wrap(checked(_linalg.inv, matrices("inv", a, square=True)))


def det(a: ArrayLike) -> Any:
    """Return the determinant of each matrix."""
    return native.result(_linalg.det(matrices("det", a, square=True)))


def slogdet(a: ArrayLike) -> SlogdetResult:
    """Return the determinant as a sign and a logarithm, which do not overflow."""
    return SlogdetResult(*map(native.result, _linalg._slogdet(matrices("slogdet", a, square=True))))


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Any:
    """Return the triangular factor of a positive definite matrix. Only that triangle of `a` is read."""
    return native.wrap(checked(_linalg.cholesky, matrices("cholesky", a, square=True), upper=bool(upper)))


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Factor a matrix as `Q @ R`. The mode is 'reduced', 'complete', or 'r' for `R` alone."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: the mode is 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = _linalg._qr(matrices("qr", a), "reduced" if mode == "r" else mode)
    return native.wrap(r) if mode == "r" else QRResult(native.wrap(q), native.wrap(r))


def _from_triangle(function: str, a: ArrayLike, triangle: str) -> Array:
    """Return matrices whose lower triangles stand for the Hermitian ones that `triangle` of `a` does."""
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"{function}: UPLO is 'L' or 'U', not {triangle!r}")
    x = matrices(function, a, square=True)
    return x if triangle in "Ll" else x.mT.conj()


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:  # noqa: N803
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    return EighResult(*map(native.wrap, checked(_linalg._eigh, _from_triangle("eigh", a, UPLO))))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Any:  # noqa: N803
    """Return the ascending eigenvalues of a Hermitian matrix, from one triangle."""
    return native.wrap(checked(_linalg.eigvalsh, _from_triangle("eigvalsh", a, UPLO)))


def _are_real(x: Array, eigenvalues: Array) -> bool:
    return x.dtype.kind == "real floating" and not _core._is_traced(x) and not eigenvalues.imag.any()


def eig(a: ArrayLike) -> EigResult:
    """Return the eigenvalues and right eigenvectors. They are real if the matrix and all its eigenvalues are."""
    x = matrices("eig", a, square=True)
    found = checked(_linalg._eig, x)
    is_real = _are_real(x, found[0])
    return EigResult(*(native.wrap(it.real if is_real else it) for it in found))


def eigvals(a: ArrayLike) -> Any:
    """Return the eigenvalues of a square matrix. They have a real type if the matrix has and all are real."""
    x = matrices("eigvals", a, square=True)
    found = checked(_linalg.eigvals, x)
    return native.wrap(found.real if _are_real(x, found) else found)


def _maybe_hermitian(function: str, a: ArrayLike, hermitian: bool) -> Array:
    """Return the matrices; if they are said to be Hermitian, as their lower triangles have them."""
    x = matrices(function, a, square=hermitian)
    if not hermitian:
        return x
    below = _core.tril(x, k=-1)
    return below + below.mT.conj() + _core.triu(_core.tril(x.real))


def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """Factor a matrix as `U @ diag(S) @ Vh`; or with `compute_uv=False`, return `S` alone."""
    x = _maybe_hermitian("svd", a, hermitian)
    if not compute_uv:
        return native.wrap(checked(_linalg.svdvals, x))
    return SVDResult(*map(native.wrap, checked(_linalg._svd, x, bool(full_matrices))))


def svdvals(x: ArrayLike, /) -> Any:
    """Return the singular values, descending."""
    return native.wrap(checked(_linalg.svdvals, matrices("svdvals", x)))


def _tolerance(given: ArrayLike, x: Array) -> Any:
    if given is None or isinstance(given, int | float | numpy.number):
        return None if given is None else float(given)
    return native.value(inexact(given)).to_device(x.device)


def matrix_rank(A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None) -> Any:  # noqa: N803
    """Return how many singular values are above `tol`, or above `rtol` times the greatest."""
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: give tol or rtol, not both")
    a = native.asarray(A)
    if a.ndim < 2:
        return int(native.reduce("any", a))
    x = _maybe_hermitian("matrix_rank", a, hermitian)
    if tol is None:
        return native.result(checked(_linalg.matrix_rank, x, rtol=_tolerance(rtol, x)))
    return native.reduce("sum", native.wrap(checked(_linalg.svdvals, x)) > native.asarray(tol)[..., None], -1)


def pinv(a: ArrayLike, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = ...) -> Any:
    """Return the Moore-Penrose inverse. Singular values up to `rcond` times the greatest count as 0."""
    if rcond is not None and rtol is not ...:
        raise ValueError("pinv: give rcond or rtol, not both")
    x = _maybe_hermitian("pinv", a, hermitian)
    given = rcond if rcond is not None else 1e-15 if rtol is ... else rtol
    return native.wrap(checked(_linalg.pinv, x, rtol=_tolerance(given, x)))


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """Return the `x` that brings `a @ x` nearest to `b`, the squared errors, and the rank and singular values of `a`.

    The errors are left out unless `a` has more rows than columns, and full rank.
    """
    x, y = _system("lstsq", a, b, square=False)
    if x.ndim != 2 or y.ndim not in (1, 2) or y.shape[0] != x.shape[0]:
        raise LinAlgError(f"lstsq: {x.shape} and {y.shape} are not a matrix and as many rows of right-hand sides")
    # NumPy works in float64 whatever the type, and takes its epsilon. In float32 that would keep rounding errors.
    epsilon = _core.finfo(x.dtype).eps
    rtol = epsilon * max(x.shape) if rcond is None else epsilon / 2 if rcond < 0 else float(rcond)
    solution, errors, rank, singular_values = checked(_linalg._lstsq, x, y, rtol)
    errors = errors.reshape(-1)
    if x.shape[0] <= x.shape[1] or (not _core._is_traced(rank) and int(rank) < x.shape[1]):
        errors = errors[:0]
    return native.wrap(solution), native.wrap(errors), native.result(rank.astype("int32")), native.wrap(singular_values)


def matrix_power(a: ArrayLike, n: int) -> Any:
    """Return a matrix multiplied by itself `n` times; its inverse for a negative `n`."""
    x = native.value(a)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"matrix_power: the shape {x.shape} does not end in a square matrix")
    n = operator.index(n)
    if n < 0:
        return native.wrap(checked(_linalg.matrix_power, matrices("matrix_power", a), n))
    if x.dtype != _core.DType.bool:
        return native.wrap(_linalg.matrix_power(x, n))
    # Counts of paths could wrap, so each product is made bool again.
    found = native.wrap(_linalg.matrix_power(x.astype("int8"), 0) != 0)
    for digit in f"{n:b}":
        found = found @ found @ native.wrap(x) if digit == "1" else found @ found
    return found


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Any:
    """Return the `x` for which `tensordot(a, x, x.ndim)` is `b`. The `axes` of `a` are first moved to its end."""
    x, y = native.asarray(a), native.asarray(b)
    if axes is not None:
        x = native.transpose(x, (*(it for it in range(x.ndim) if it not in axes), *axes))
    shape = x.shape[y.ndim :]
    side = math.prod(shape)
    if x.size != side * side:
        raise LinAlgError(f"tensorsolve: the first {y.ndim} axes of {x.shape} must have as many elements as the rest")
    return native.reshape(solve(native.reshape(x, (side, side)), native.reshape(y, (-1,))), shape)


def tensorinv(a: ArrayLike, ind: int = 2) -> Any:
    """Return the inverse under `tensordot` over `ind` axes."""
    if ind <= 0:
        raise ValueError(f"tensorinv: ind is {ind}, but must be above 0")
    x = native.asarray(a)
    matrix = native.reshape(x, (math.prod(x.shape[:ind]), math.prod(x.shape[ind:])))
    return native.reshape(inv(matrix), x.shape[ind:] + x.shape[:ind])
