"""Arrays from Python's and other libraries' data."""

from typing import Any

import numpy as np

from . import _core
from ._core import Array, Device, DType

# DLPack's device types.
CPU, CUDA, PINNED, OPENCL, MANAGED = 1, 2, 3, 4, 13

_FROM_NUMPY = {np.dtype(dtype.name): dtype for dtype in DType if dtype != DType.bfloat16}
_DEFAULTS = {"f": DType.float32, "c": DType.complex64}


def detached(x: Array) -> Array:
    """Return a copy that has done reading any memory that `x` has borrowed."""
    result = _core.copy(x)
    _core.synchronize(result)
    return result


def _first_number(data: Any) -> Any:
    while isinstance(data, list | tuple | range) and len(data) > 0:
        data = data[0]
    return data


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
        return _converted(borrowed, dtype, device, False)
    packed = np.asarray(data, native, order="C")
    return _core._from_host(packed.ctypes.data, packed.shape, given, dtype, device)


def _first_array(obj: Any) -> Array | None:
    """Return the first isobit array in nested lists."""
    if not isinstance(obj, list | tuple):
        return obj if isinstance(obj, Array) else None
    # A long list of plain numbers is passed over at C's speed.
    if not any(issubclass(kind, Array | list | tuple) for kind in set(map(type, obj))):
        return None
    return next((found for item in obj if (found := _first_array(item)) is not None), None)


def _stacked(obj: Any, model: Array) -> Array:
    """Return nested lists as one array. A plain number takes the type that it would in a sum with `model`."""
    if isinstance(obj, list | tuple) and obj:
        return _core.stack([_stacked(item, model) for item in obj])
    if isinstance(obj, Array):
        return obj
    dtype = _core.result_type(model, obj) if isinstance(obj, int | float | complex) else None
    return asarray(obj, dtype=dtype, device=model.device)


def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: Device | str | None = None, copy: bool | None = None
) -> Array:
    """Make an array of numbers, nested lists, a buffer or another library's array.

    An isobit array is returned itself. Foreign memory is copied unless `copy=False`: it must then not change while
    the result, or anything pending on it, is alive.
    """
    if not isinstance(dtype, DType | None):
        raise TypeError(f"asarray: {dtype!r} is no isobit type; use one such as isobit.float32")
    if isinstance(obj, Array):
        return _converted(obj, dtype, device, copy)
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
    if (model := _first_array(obj)) is not None:
        # Through NumPy their gradients would be lost.
        return _converted(_stacked(obj, model), dtype, device, None)
    # NumPy reads integers exactly only if it is told their type.
    data = np.asarray(obj, dtype.name if dtype is not None and "integer" in dtype.kind else None)
    if dtype is None and not hasattr(_first_number(obj), "dtype"):
        dtype = _DEFAULTS.get(data.dtype.kind)
    return _from_numpy(data, dtype, device, None)


def from_dlpack(x: Any, /, *, device: Device | str | None = None, copy: bool | None = None) -> Array:
    """Borrow the memory of another library's array, on the CPU or CUDA, unless `copy=True`.

    Borrowed memory must not change while the result, or anything pending on it, is alive.
    """
    if isinstance(x, Array):
        return _converted(x[...] if copy is None else x, None, device, copy)
    kind, number = x.__dlpack_device__()
    if kind not in (CPU, PINNED, CUDA, MANAGED):
        raise BufferError(f"from_dlpack: the array is on DLPack's device type {kind}; only the CPU and CUDA can share")
    source = Device(f"cuda:{number}" if kind in (CUDA, MANAGED) else "interp" if device == "interp" else "cpu")
    # The producer makes our stream wait for its own.
    stream = source.native_queue if source.backend == "cuda" else None
    try:
        capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = x.__dlpack__(stream=stream)
    borrowed = _core._borrow_capsule(capsule, source)
    return _converted(borrowed, None, device, copy)
