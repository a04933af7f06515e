"""The methods and attributes of `ndarray` that the extension leaves to Python."""

import inspect
import math
import operator
import pickle
import sys
from pathlib import Path
from types import GenericAlias
from typing import Any

import numpy

from . import _elements, _joining, _order, _products, _reductions, _selection, _shapes
from ._arguments import as_array, core, native, ndarray, placed, sizes
from ._iteration import flatiter
from ._memory import converted, isfortran, laid_out
from ._printing import for_reading, shown
from ._shapes import axes_in_order, is_packed
from ._ufuncs import conjugate

_PICKLE_VERSION = 1
_reshape, _to_numpy = native.reshape, native.to_numpy


class Flags:
    """An array's `flags`, as attributes or by their names in capitals. Only `writeable` can be set."""

    __slots__ = ("_array",)
    _LETTERS = {"C": "c_contiguous", "F": "f_contiguous", "O": "owndata", "W": "writeable", "A": "aligned"}
    _LETTERS |= {"X": "writebackifcopy", "B": "behaved", "CA": "carray", "FA": "farray"}

    def __init__(self, array: Any) -> None:
        self._array = array

    c_contiguous = contiguous = property(lambda self: is_packed(self._array, "C"))
    f_contiguous = fortran = property(lambda self: is_packed(self._array, "F"))
    owndata = property(lambda self: self._array.base is None)
    writeable = property(lambda self: self._array._writeable, lambda self, it: self._array.setflags(it))
    behaved = property(lambda self: self.writeable)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    aligned = True
    writebackifcopy = False

    def __getitem__(self, name: str) -> Any:
        if not name.isupper() or not hasattr(self, attribute := self._LETTERS.get(name, name.lower())):
            raise KeyError(f"there is no flag {name!r}")
        return getattr(self, attribute)

    def __setitem__(self, name: str, value: bool) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError(f"only WRITEABLE can be set, not {name!r}")
        self._array.setflags(value)

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in list(self._LETTERS.values())[:6])


def restore(version: int, dtype: str, shape: tuple[int, ...], data: bytes, order: Any) -> Any:
    """Unpickle an array, on the default device. Stored pickles say `isobit.numpy._restore_array`."""
    if version != _PICKLE_VERSION:
        raise ValueError(f"the array was pickled in format {version}, by a newer isobit; upgrade")
    return as_array(numpy.frombuffer(data, dtype).reshape(shape, order=order))


def _constant(function: str, x: Any) -> Any:
    """Return NumPy's array of the values, unless that would lose a gradient."""
    if core._is_transforming():
        core._check_constant(function, native.value(x))
    return _to_numpy(x)


def _snapshot(x: Any) -> Any:
    """Return NumPy's array of the values. It is read-only, since no write would reach `x`."""
    found = _to_numpy(x)
    found.setflags(False)
    return found


class _Methods:
    """Its members are moved to `ndarray`."""

    itemsize = property(lambda self: self.dtype.itemsize, doc="The bytes of one element.")
    nbytes = property(lambda self: self.size * self.dtype.itemsize, doc="The bytes of all the elements.")
    mT = property(_shapes.matrix_transpose, doc="A view with the last two axes exchanged.")
    flags = property(Flags, doc="How the elements lie, and whether they can be written.")
    flat = property(flatiter, lambda self, it: flatiter(self).__setitem__(slice(None), it), doc="The elements in turn.")
    astype = converted

    def reshape(self: Any, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
        """Return the elements under another shape: a view if the strides allow it."""
        if not shape:
            raise TypeError("reshape: it needs a shape")
        if order == "C" and copy is None:
            return _reshape(self, shape[0] if len(shape) == 1 else shape)
        return _shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self: Any, *axes: Any) -> Any:
        """Return a view with the axes in another order, by default reversed."""
        if len(axes) == 1 and not isinstance(axes[0], int):
            return native.transpose(self, None if axes[0] is None else sizes(axes[0]))
        return native.transpose(self, axes or None)

    def copy(self: Any, order: Any = "C") -> Any:
        """Return the values in memory of their own."""
        return native.copy(self) if order == "C" else laid_out(self, axes_in_order("copy", self, order), self.dtype)

    def flatten(self: Any, order: Any = "C") -> Any:
        """Return the elements as a new vector."""
        return native.copy(_reshape(self, -1) if order == "C" else _shapes.ravel(self, order))

    def view(self: Any, dtype: Any = None, type: Any = None) -> Any:
        """Return a view. One of the same bytes as another type is read-only."""
        if type not in (None, ndarray):
            raise TypeError(f"view: isobit.numpy has no subclasses of ndarray, such as {type!r}")
        if dtype is None or dtype is ndarray or numpy.dtype(dtype) == self.dtype:
            return self[...]
        if core._is_transforming():
            core._check_constant("view", native.value(self))
        # NumPy works out the last axis, or refuses it, from one row with no values.
        last = numpy.empty(self.shape[-1:], self.dtype).view(dtype).shape
        return native.reshape(native.reinterpret(self, dtype), self.shape[:-1] + last)

    def byteswap(self: Any, inplace: bool = False) -> Any:
        """Return the array with the bytes of each number reversed."""
        swapped = placed(as_array(_to_numpy(self).byteswap()), self.device)
        if inplace:
            self[...] = swapped
        return self if inplace else swapped

    def setflags(self: Any, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Allow or forbid writes."""
        if uic or (align is not None and not align):
            raise ValueError("setflags: an ndarray is always aligned, and never writes back; only write can be set")
        if write is not None:
            self._writeable = bool(write)

    def fill(self: Any, value: Any) -> None:
        """Write one value everywhere."""
        if not isinstance(value, int | float) and as_array(value).ndim:
            raise ValueError(f"fill: it takes a number, not the shape {as_array(value).shape}")
        self[...] = value

    def sort(self: Any, axis: int = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> None:
        """Sort in place."""
        self[...] = _order.sort(self, axis + 0, kind, order, stable=stable)

    def partition(self: Any, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None) -> None:
        """Partition in place, which sorts."""
        self[...] = _order.partition(self, kth, axis + 0, kind, order)

    def resize(self: Any, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place. The number of elements cannot change."""
        shape = sizes(new_shape[0] if len(new_shape) == 1 else new_shape)
        if math.prod(shape) != self.size:
            raise ValueError(f"resize: an ndarray keeps its {self.size} elements; use isobit.numpy.resize for a copy")
        if not is_packed(self, "C"):
            raise ValueError("resize: only an array that is packed in row-major order changes in place; use reshape")
        self.shape = shape

    def put(self: Any, indices: Any, values: Any, mode: str = "raise") -> None:
        """Write values at positions of the flattened array."""
        _selection.put(self, indices, values, mode)

    def compress(self: Any, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """Return the slices along an axis for which a vector of conditions holds."""
        return _selection.compress(condition, self, axis, out)

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
        """Return the elements held between two bounds, of which either may be None."""
        return _elements.clip(self, min, max, out, **kwargs)

    def conjugate(self: Any, out: Any = None, /) -> Any:
        """Return the complex conjugates. A real array is returned itself."""
        return self if out is None and self.dtype.kind != "c" else conjugate(self, out)

    conj = conjugate

    def item(self: Any, *args: Any) -> Any:
        """Return an element as a Python number: the only one, or by its flat position or its coordinates."""
        if not args and self.size != 1:
            raise ValueError(f"item: the array has {self.size} elements, so it needs a position")
        key = args[0] if len(args) == 1 else args or (0,) * self.ndim
        if isinstance(key, tuple) and len(key) != self.ndim:
            raise ValueError(f"item: {len(key)} coordinates are given for the shape {self.shape}")
        found = self[key] if isinstance(key, tuple) else flatiter(self)[operator.index(key)]
        return (found if isinstance(found, numpy.generic) else _constant("item", found)).item()

    def tolist(self: Any) -> Any:
        """Return nested lists of Python's numbers."""
        return _constant("tolist", self).tolist()

    def tobytes(self: Any, order: Any = "C") -> Any:
        """Return the elements' bytes."""
        return _to_numpy(_shapes.ravel(self, "C" if order == "K" else order)).tobytes()

    def tofile(self: Any, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the elements to a file: raw, or as text between separators."""
        _to_numpy(self).tofile(fid, sep, format)

    def dumps(self: Any) -> bytes:
        """Return the array's pickle."""
        return pickle.dumps(self)

    def dump(self: Any, file: Any) -> None:
        """Write the array's pickle to a file."""
        (file.write if hasattr(file, "write") else Path(file).write_bytes)(pickle.dumps(self))

    def to_device(self: Any, device: Any, /, *, stream: Any = None) -> Any:
        """Return the values on a device: the array itself if it is there."""
        if stream is not None:
            raise ValueError("to_device: it takes no stream")
        return placed(self, device)

    def __repr__(self: Any) -> str:
        return shown(self, repr)

    def __str__(self: Any) -> str:
        return shown(self, str)

    def __format__(self: Any, spec: str) -> str:
        return format(for_reading(self), spec) if spec else str(self)

    def __contains__(self: Any, value: Any) -> bool:
        return value is not None and not isinstance(value, str) and bool(native.reduce("any", self == value))

    def __copy__(self: Any) -> Any:
        return self.copy("K")

    def __deepcopy__(self: Any, memo: Any) -> Any:
        return self.copy("K")

    def __reduce__(self: Any) -> Any:
        order = "F" if isfortran(self) else "C"
        return restore, (_PICKLE_VERSION, self.dtype.str, self.shape, self.tobytes(order), order)

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("copy=False, but NumPy cannot share the memory of an isobit.numpy array")
        return numpy.asarray(_to_numpy(self) if copy else _snapshot(self), dtype)

    @property
    def __array_interface__(self: Any) -> dict[str, Any]:
        # With strides, Pillow asks for `tobytes`; without, for a buffer of the array's own.
        data = _snapshot(self)
        return {"version": 3, "shape": data.shape, "typestr": data.dtype.str, "strides": data.strides, "data": data}

    def __dlpack__(self: Any, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("__dlpack__: copy=False, but an ndarray does not lend its memory")
        return native.value(self).__dlpack__(copy=True, **options)

    def __dlpack_device__(self: Any) -> Any:
        return native.value(self).__dlpack_device__()

    def __array_namespace__(self: Any, *, api_version: str | None = None) -> Any:
        native.value(self).__array_namespace__(api_version=api_version)
        return sys.modules["isobit.numpy"]

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]


# The functions that are methods as they are.
_SHARED = {
    _reductions: "all any argmax argmin cumprod cumsum max mean min prod std sum var",
    _shapes: "diagonal ravel squeeze swapaxes",
    _order: "argpartition argsort nonzero searchsorted",
    _selection: "choose take",
    _products: "dot trace",
    _elements: "round",
    _joining: "repeat",
}


def attach() -> None:
    """Give `ndarray` its methods."""
    members = {
        name: it for name, it in vars(_Methods).items() if callable(it) or isinstance(it, property | classmethod)
    }
    for name, member in members.items():
        if callable(member):
            member.__name__, member.__qualname__, member.__module__ = name, f"ndarray.{name}", "isobit.numpy"
    members |= {
        name: inspect.unwrap(getattr(module, name)) for module, names in _SHARED.items() for name in names.split()
    }
    for name, member in members.items():
        setattr(ndarray, name, member)
    restore.__name__ = restore.__qualname__ = "_restore_array"
    restore.__module__ = "isobit.numpy"
