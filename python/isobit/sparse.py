"""Sparse matrices in compressed rows, conjugate gradients and Matrix Market files, under SciPy's names."""

import numbers as _numbers
import os as _os
import typing as _typing
from collections.abc import Callable as _Callable
from collections.abc import Sized as _Sized
from importlib import import_module as _import_module

import numpy as _np

from . import _core, _namespace
from ._core import _sparse
from ._exchange import asarray as _asarray

_Any = _typing.Any
_Device = _core.Device | str | None


class csr_array:
    """A matrix that stores only some entries. It never changes: `with_data` gives one with other values.

    It is made of `(data, indices, indptr)`, `(data, (rows, columns))`, a dense matrix, one of SciPy's or a shape.
    """

    __slots__ = ("_matrix",)
    _matrix: _sparse.Matrix
    # NumPy's operators then leave the work to this class.
    __array_ufunc__ = None
    ndim = 2

    def __init__(
        self, arg1: _Any, /, shape: tuple[int, int] | None = None, dtype: _Any = None, *, device: _Device = None
    ) -> None:
        self._matrix = _matrix_of(arg1, shape, dtype, device)
        if shape is not None and tuple(shape) != self.shape:
            raise ValueError(f"csr_array: the shape is given as {tuple(shape)}, but the matrix has {self.shape}")

    @property
    def data(self) -> _core.Array:
        """The value of each entry."""
        return self._matrix.data()

    @property
    def indices(self) -> _core.Array:
        """The column of each entry."""
        return self._matrix.indices()

    @property
    def indptr(self) -> _core.Array:
        """Where each row's entries start, and then their number."""
        return self._matrix.indptr()

    @property
    def coords(self) -> tuple[_core.Array, _core.Array]:
        """The row and the column of each entry."""
        return self._matrix.row_indices(), self.indices

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._matrix.shape()

    @property
    def nnz(self) -> int:
        """The number of entries, which may be zeros."""
        return self.data.size

    @property
    def dtype(self) -> _core.DType:
        """The type of the values."""
        return self.data.dtype

    @property
    def device(self) -> _core.Device:
        """Where it is stored."""
        return self.data.device

    def transpose(self) -> "csr_array":
        """Swap the rows and the columns. The first call for some positions sorts them."""
        return csr_array(self._matrix.transpose())

    T = property(transpose)

    def with_data(self, data: _Any, /) -> "csr_array":
        """Return the matrix with other values at the same positions. It serves inside any transform."""
        return csr_array(self._matrix.with_data(self._dense(data)))

    def astype(self, dtype: _Any, /) -> "csr_array":
        """Return the matrix in another type."""
        return csr_array(self, dtype=dtype)

    def conj(self) -> "csr_array":
        """Return the complex conjugate of each entry."""
        return self.with_data(_core.conj(self.data))

    def to_device(self, device: _core.Device | str, /) -> "csr_array":
        """Return the matrix on another device."""
        return csr_array(self, device=device)

    def toarray(self) -> _core.Array:
        """Return the matrix with all its zeros."""
        return self._matrix.to_dense()

    def to_scipy(self) -> _Any:
        """Return a copy as SciPy's `csr_array`."""
        parts = tuple(_np.array(it.to_device("cpu")) for it in (self.data, self.indices, self.indptr))
        return _import_module("scipy.sparse").csr_array(parts, shape=self.shape)

    def diagonal(self) -> _core.Array:
        """Return the elements of the main diagonal."""
        return self._matrix.diagonal()

    def sum(self, axis: int | None = None) -> _core.Array:
        """Return the sum of all entries, or the vector of those along an axis."""
        return self._matrix.sum(axis)

    def multiply(self, other: _Any, /) -> "csr_array":
        """Multiply element by element: by a number, a dense array that broadcasts to the shape, or a sparse matrix."""
        if _is_sparse(other):
            return csr_array(self._matrix.multiply_sparse(self._matrix_beside(other)))
        return csr_array(self._matrix.multiply(self._operand(other)))

    __mul__ = __rmul__ = multiply

    def __truediv__(self, other: _Any, /) -> "csr_array":
        return csr_array(self._matrix.divide(self._operand(other)))

    def __neg__(self) -> "csr_array":
        return self.with_data(-self.data)

    def __add__(self, other: _Any, /) -> _Any:
        if _is_sparse(other):
            return csr_array(self._matrix.add(self._matrix_beside(other)))
        return self if _is_zero(other) else _like(other, self.toarray() + self._operand(other))

    __radd__ = __add__

    def __sub__(self, other: _Any, /) -> _Any:
        if _is_sparse(other):
            return csr_array(self._matrix.subtract(self._matrix_beside(other)))
        return self if _is_zero(other) else _like(other, self.toarray() - self._operand(other))

    def __rsub__(self, other: _Any, /) -> _Any:
        if _is_sparse(other):
            return csr_array(self._matrix_beside(other).subtract(self._matrix))
        return -self if _is_zero(other) else _like(other, _core.subtract(self._operand(other), self.toarray()))

    def __matmul__(self, other: _Any, /) -> _Any:
        if _is_sparse(other):
            return csr_array(self._matrix.times_sparse(self._matrix_beside(other)))
        return _like(other, self._matrix.times(self._dense(other)))

    def __rmatmul__(self, other: _Any, /) -> _Any:
        return _like(other, self._matrix.after(self._dense(other)))

    def __array__(self, *_: _Any, **__: _Any) -> _typing.NoReturn:
        raise TypeError("a sparse matrix is not made dense unasked; use toarray")

    def __reduce__(self) -> _Any:
        return csr_array, ((self.data, self.indices, self.indptr), self.shape)

    def __repr__(self) -> str:
        return f"<csr_array of {self.dtype} with {self.nnz} entries and the shape {self.shape} on {self.device}>"

    def _dense(self, x: _Any) -> _core.Array:
        return _beside(x, self.data)

    def _operand(self, x: _Any) -> _Any:
        return x if isinstance(x, _numbers.Number) else self._dense(x)

    def _matrix_beside(self, other: _Any) -> _sparse.Matrix:
        return _matrix_of(other, None, None, None if isinstance(other, csr_array) else self.device)


def _is_sparse(x: _Any) -> bool:
    return isinstance(x, csr_array) or (not isinstance(x, _core.Array) and hasattr(x, "tocsr"))


def _is_zero(x: _Any) -> bool:
    return isinstance(x, _numbers.Number) and not x


def _beside(x: _Any, model: _core.Array) -> _core.Array:
    """Return `x` as an array. What has no device of its own takes the model's, and a list of floats its precision."""
    if isinstance(x, _core.Array | _core._numpy.ndarray):
        return _asarray(x)
    found = _asarray(x, device=model.device)
    if isinstance(x, list | tuple) and "floating" in found.dtype.kind and "floating" in model.dtype.kind:
        precise = _core.result_type(found.dtype, _core.real(model).dtype)
        return found if precise == found.dtype else _asarray(x, dtype=precise, device=model.device)
    return found


def _like(model: _Any, x: _core.Array) -> _Any:
    return _core._numpy.wrap(x) if isinstance(model, _core._numpy.ndarray) else x


def _extent(positions: _core.Array) -> int:
    if not positions.size:
        raise ValueError("csr_array: a matrix with no entries needs its shape")
    return int(_core.max(positions)) + 1


def _matrix_of(given: _Any, shape: _Any, dtype: _Any, device: _Device) -> _sparse.Matrix:
    if isinstance(given, csr_array | _sparse.Matrix):
        matrix = given._matrix if isinstance(given, csr_array) else given
        matrix = matrix if dtype is None else matrix.with_data(_asarray(matrix.data(), dtype=dtype))
        return matrix if device is None else matrix.to(device)
    if _is_sparse(given):
        given = given.tocsr()
        given, shape = (given.data, given.indices, given.indptr), given.shape
    if not isinstance(given, tuple):
        return _sparse.from_dense(_asarray(given, dtype=dtype, device=device))
    if len(given) == 2 and all(isinstance(it, _numbers.Integral) for it in given):
        given, shape = ([], ([], [])), given
    if not (len(given) == 3 or (len(given) == 2 and isinstance(given[1], _Sized) and len(given[1]) == 2)):
        raise TypeError("csr_array: a tuple is (data, indices, indptr), (data, (rows, columns)) or a shape")
    if shape is not None and len(shape) != 2:
        raise ValueError(f"csr_array: a matrix has two axes, not the shape {tuple(shape)}")
    data = _asarray(given[0], dtype=dtype, device=device)
    first, second = (_asarray(it, device=data.device) for it in (given[1:] if len(given) == 3 else given[1]))
    if len(given) == 3:
        return _sparse.compressed(data, first, second, shape or (second.size - 1, _extent(first)))
    return _sparse.from_coordinates(data, first, second, shape or (_extent(first), _extent(second)))


def _as_matrix(given: _Any, model: _core.Array) -> csr_array | _core.Array:
    if isinstance(given, csr_array):
        return given
    return csr_array(given, device=model.device) if _is_sparse(given) else _beside(given, model)


def _operator(given: _Any, model: _core.Array) -> _Callable[[_core.Array], _core.Array]:
    if type(given).__module__.startswith("scipy.sparse.linalg"):
        raise TypeError("cg: SciPy's operators cannot run on a device; pass a matrix, or a function of isobit arrays")
    if callable(given):
        return lambda x: _asarray(given(x))
    matrix = _as_matrix(given, model)
    return lambda x: matrix @ x


def cg(
    A: _Any,
    b: _Any,
    x0: _Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: _Any = None,
) -> tuple[_core.Array, _core.Array]:
    """Solve `A @ x = b` for a Hermitian positive definite `A` by conjugate gradients, as one `while_loop`.

    `A`, and the preconditioner `M` that approximates its inverse, are matrices or functions of a vector. It returns
    `x`, and an integer array that is 0 if the residual came within the tolerance and else the number of steps.
    """
    if callable(A):
        target = _asarray(b)
        system: _Any = _operator(A, target)
    else:
        matrix = _as_matrix(A, _asarray(b))
        target = _beside(b, matrix.data if isinstance(matrix, csr_array) else matrix)
        if isinstance(matrix, csr_array):
            system = matrix._matrix
        else:
            system, target = _operator(matrix, target), _core.astype(target, _core.result_type(target, matrix))
    start = None if x0 is None else _beside(x0, target)
    x, info = _sparse.cg(system, target, start, rtol, atol, maxiter, None if M is None else _operator(M, target))
    return _like(b, x), info


def mmread(
    source: str | _os.PathLike[str], /, *, dtype: _core.DType | None = None, device: _Device = None
) -> csr_array:
    """Read a Matrix Market file of any field and symmetry, as float64, complex128 or int64 unless a type is given."""
    return csr_array(_sparse.mmread(source, dtype, device))


def mmwrite(target: str | _os.PathLike[str], a: _Any, /) -> None:
    """Write a Matrix Market file of coordinates, with every digit. A failure leaves the old file."""
    _sparse.mmwrite(target, csr_array(a)._matrix)


_namespace.publish(globals())
