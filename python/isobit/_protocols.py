"""The methods of Array that speak Python's, NumPy's and DLPack's protocols."""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from . import _core
from ._core import Array, DType
from ._exchange import CPU, CUDA, OPENCL, detached

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_PICKLE_VERSION = 1
_LEGACY_STREAM = 1
_CALLING_METHODS = {*dir(Array), "amax", "amin", "around", "moveaxis", "rollaxis"} - {"ndim", "shape", "size"}


def to_numpy(x: Array, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    """Return a copy, with bfloat16 as float32; or for `copy=False` a read-only view of an array on the CPU."""
    _core._check_constant("NumPy", x)
    if copy is False:
        if dlpack_device(x)[0] != CPU or x.dtype == DType.bfloat16:
            raise ValueError(f"copy=False, but NumPy cannot share {x.dtype} on {x.device}")
        return np.asarray(np.from_dlpack(x, copy=False), dtype, copy=False)
    return np.asarray(_copied_to_numpy(x), dtype)


def _copied_to_numpy(x: Array) -> np.ndarray[Any, Any]:
    _core.eval(x)
    source = _core.astype(x, DType.float32) if x.dtype == DType.bfloat16 else x
    result = np.empty(x.shape, source.dtype.name)
    _core._to_host(source, result.ctypes.data, result.nbytes)
    return result


def by_numpy(function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run one of NumPy's functions. Those that would call our method of their name get a copy, as the others make."""
    if not hasattr(function, "__wrapped__") or not all(issubclass(it, Array | np.ndarray) for it in types):
        return NotImplemented
    if function.__name__ in _CALLING_METHODS:
        args = tuple(to_numpy(it) if isinstance(it, Array) else it for it in args)
        kwargs = {name: to_numpy(it) if isinstance(it, Array) else it for name, it in kwargs.items()}
    return function.__wrapped__(*args, **kwargs)


def numpy_type(dtype: DType) -> np.dtype[Any]:
    """Return NumPy's type. By this attribute, NumPy takes one of isobit's wherever it takes its own."""
    if dtype is DType.bfloat16:
        raise AttributeError("NumPy has no bfloat16")
    return np.dtype(dtype.name)


def to_list(x: Array) -> Any:
    """Return nested lists of Python's numbers."""
    return _copied_to_numpy(x).tolist()


def namespace(x: Array, *, api_version: str | None = None) -> ModuleType:
    """Return the package."""
    if api_version is not None and api_version not in _API_VERSIONS:
        raise ValueError(f"isobit follows the Array API standard up to {_API_VERSIONS[-1]}, not {api_version!r}")
    return sys.modules["isobit"]


def dlpack_device(x: Array) -> tuple[int, int]:
    """Return DLPack's type and number of the device."""
    backend, _, number = x.device.name.partition(":")
    return {"cuda": CUDA, "opencl": OPENCL}.get(backend, CPU), int(number or 0)


def to_dlpack(
    x: Array,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Return a capsule of a copy, or for `copy=False` of the array's own memory. The consumer's stream waits for it."""
    _core._check_constant("__dlpack__", x)
    if dl_device is not None and tuple(dl_device) != dlpack_device(x):
        if copy is False or dl_device[0] not in (CPU, CUDA):
            raise BufferError(f"an array on {x.device} cannot be shared with DLPack's device {dl_device}")
        x, copy = x.to_device("cpu" if dl_device[0] == CPU else f"cuda:{dl_device[1]}"), True
    elif copy is not False:
        # Most consumers would write to memory that is marked as read-only.
        _core.eval(x)
        x, copy = _core.copy(x), True
    place = dlpack_device(x)
    if place[0] != CUDA and stream is not None:
        raise ValueError(f"__dlpack__: {x.device} takes no stream")
    if place[0] == CUDA:
        # -1 asks for no hand-over, which waiting in our own stream amounts to.
        stream = _LEGACY_STREAM if stream is None else x.device.native_queue if stream == -1 else stream
    return _core._lend_capsule(x, place, stream, max_version is not None and max_version[0] >= 1, copy)


def reduce(x: Array) -> tuple[Any, ...]:
    """Pickle the values, the shape and the type, but not the device, which another machine may lack."""
    _core._check_constant("pickle", x)
    data = np.empty(x.nbytes, np.uint8)
    _core._to_host(x, data.ctypes.data, data.nbytes)
    return _restore_array, (_PICKLE_VERSION, x.dtype.name, x.shape, data.tobytes())


def _restore_array(version: int, dtype: str, shape: tuple[int, ...], data: bytes) -> Array:
    """Unpickle an array, on the default device. Stored pickles say `isobit._restore_array`, so that name stays."""
    if version != _PICKLE_VERSION:
        raise ValueError(f"the array was pickled in format {version}, by a newer isobit; upgrade")
    elements = np.frombuffer(data, f"V{DType[dtype].itemsize}").reshape(shape)
    return _core._from_host(elements.ctypes.data, elements.shape, DType[dtype], None, None)


def deep_copy(x: Array, memo: Any) -> Array:
    """Return the values in memory of their own."""
    return _core._variable(detached(x)) if _core._variables_among([x]) else detached(x)


def iterate(x: Array) -> Iterator[Array]:
    """Return the slices along the first axis, of an array that is evaluated once for all of them."""
    count = len(x)
    with contextlib.suppress(ValueError):  # Inside vmap or capture it has no values.
        _core.eval(x)
    return (_core._row(x[i]) for i in range(count))


def iterate_backwards(x: Array) -> Iterator[Array]:
    """Return the slices along the first axis, from the last."""
    return iterate(x[::-1])


def represent(x: Array) -> str:
    """Return the values with the type and the device."""
    values = str(x).replace("\n", "\n      ")
    return f"Array({values}, dtype={x.dtype}, device='{x.device}')"
