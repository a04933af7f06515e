"""Arrays from Python's and other libraries' data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core
from ._complaints import dtype_of
from ._core import Array, Device, DType

# DLPack's device types.
CPU, CUDA, PINNED, OPENCL, MANAGED = 1, 2, 3, 4, 13

DTypeLike = DType | np.dtype[Any] | type | str

_FROM_NUMPY = {np.dtype(dtype.name): dtype for dtype in DType if dtype != DType.bfloat16}
_NUMBERS = (bool, int, float, complex)
_DEFAULTS = {"f": DType.float32, "c": DType.complex64}


def detached(x: Array) -> Array:
    """Return a copy that has done reading any memory that `x` has borrowed."""
    result = _core.copy(x)
    _core.synchronize(result)
    return result


def _converted(x: Array, dtype: DType | None, device: Device | str | None, copy: bool | None) -> Array:
    result = _core.astype(x, x.dtype if dtype is None else dtype, copy=False, device=device)
    if copy is False and result is not x:
        raise ValueError(f"copy=False, but {x.dtype} on {x.device} is not {result.dtype} on {result.device}")
    return detached(result) if copy else result


def _from_numpy(
    data: np.ndarray[Any, Any], dtype: DType | None, device: Device | str | None, copy: bool | None
) -> Array:
    native = data.dtype.newbyteorder("=")
    given = DType.bfloat16 if native.name == "bfloat16" else _FROM_NUMPY.get(native)
    if given is None:
        raise TypeError(
            f"asarray: isobit has no type for NumPy's {data.dtype}; it takes bools and numbers of up to 64 bits"
        )
    if copy is False:
        host = "interp" if device == "interp" else "cpu"
        big_endian = data.dtype.str[0] == ">"
        borrowed = _core._borrow(data, data.ctypes.data, data.shape, given, data.strides, big_endian, host)
        return _core._variable(_converted(borrowed, dtype, device, False))
    packed = np.asarray(data, native, order="C")
    return _core._from_host(packed.ctypes.data, packed.shape, given, dtype, device)


def _leaves(obj: Any, kinds: Any) -> Iterator[Any]:
    """Yield what nested lists hold of these kinds."""
    if isinstance(obj, kinds):
        yield obj
    # A long list of plain numbers is passed over at C's speed.
    elif isinstance(obj, list | tuple) and any(issubclass(kind, kinds | list | tuple) for kind in set(map(type, obj))):
        for item in obj:
            yield from _leaves(item, kinds)


def _stacked(obj: Any, dtype: DType, device: Device) -> Array:
    """Return nested lists as one array. A plain number takes the type that it would in a sum with one of `dtype`."""
    if isinstance(obj, list | tuple) and obj:
        return _core.stack([_stacked(item, dtype, device) for item in obj])
    if isinstance(obj, Array):
        return obj
    return asarray(obj, dtype=_core.result_type(dtype, obj) if type(obj) in _NUMBERS else None, device=device)


def _from_lists(obj: Any, dtype: DType | None, device: Device | str | None) -> Array:
    if arrays := list(_leaves(obj, Array)):
        # Through NumPy their gradients would be lost.
        common = _core.result_type(*arrays)
        if dtype is not None and "floating" in dtype.kind:
            common = _core.result_type(common, dtype)
        return _converted(_stacked(obj, common, arrays[0].device), dtype, device, None)
    # NumPy reads integers exactly only if it is told their type.
    data = np.asarray(obj, dtype.name if dtype is not None and "integer" in dtype.kind else None)
    if dtype is None and data.dtype.kind in _DEFAULTS and next(_leaves(obj, np.generic | np.ndarray), None) is None:
        if data.size != 0 and next(_leaves(obj, float | complex), None) is None:
            raise ValueError("asarray: no integer type holds all these numbers; give a float dtype")
        dtype = _DEFAULTS[data.dtype.kind]
    return _from_numpy(data, dtype, device, None)


def asarray(
    obj: Any, /, *, dtype: DTypeLike | None = None, device: Device | str | None = None, copy: bool | None = None
) -> Array:
    """Make an array of numbers, nested lists, a buffer or another library's array.

    An isobit array is returned itself. Foreign memory is copied unless `copy=False`: it must then not change while
    the result, or anything pending on it, is alive.
    """
    if dtype is not None and not isinstance(dtype, DType):
        dtype = dtype_of("asarray", dtype)
    if isinstance(obj, Array):
        result = _converted(obj, dtype, device, copy)
        return result if result is obj else _core._variable(result)
    if isinstance(obj, _core._numpy.ndarray):
        return _core._variable(_converted(_core._numpy.value(obj), dtype, device, copy))
    if isinstance(obj, np.ndarray | np.generic):
        if isinstance(obj, np.ma.MaskedArray):
            raise TypeError("asarray: the mask would be lost; pass filled() or data")
        return _from_numpy(np.asarray(obj), dtype, device, copy)
    if hasattr(obj, "__dlpack__"):
        return _converted(from_dlpack(obj, device=device, copy=copy is not False), dtype, None, None if copy else copy)
    if not isinstance(obj, int | float | complex | list | tuple | range):
        return _from_numpy(np.asarray(obj, copy=False if copy is False else None), dtype, device, copy)
    if copy is False:
        raise ValueError("asarray: copy=False, but Python's numbers have to be copied")
    return _core._variable(_from_lists(obj, dtype, device))


def _has_cuda(number: int) -> bool:
    try:
        Device(f"cuda:{number}")
    except _core.DeviceError:
        return False
    return True


def from_dlpack(x: Any, /, *, device: Device | str | None = None, copy: bool | None = None) -> Array:
    """Copy another library's array, or with `copy=False` borrow its memory, on the CPU or CUDA.

    Borrowed memory must not change while the result, or anything pending on it, is alive.
    """
    if isinstance(x, Array):
        return _core._variable(_converted(x[...] if copy is None else x, None, device, copy))
    kind, number = x.__dlpack_device__()
    host = Device("interp" if device == "interp" else "cpu")
    if kind in (CPU, PINNED) or (kind in (CUDA, MANAGED) and (device is None or _has_cuda(number))):
        source = Device(f"cuda:{number}") if kind in (CUDA, MANAGED) else host
        # The producer makes our stream wait for its own.
        stream = source.native_queue if source.backend == "cuda" else None
        try:
            capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            capsule = x.__dlpack__(stream=stream)
    elif device is not None and copy is not False:
        source, capsule = host, x.__dlpack__(max_version=(1, 0), dl_device=(CPU, 0), copy=copy)
    else:
        raise BufferError(
            f"from_dlpack: the array is on DLPack's device type {kind}, which isobit cannot share; "
            "name a device to have it copied there"
        )
    return _core._variable(_converted(_core._borrow_capsule(capsule, source), None, device, copy is not False))
