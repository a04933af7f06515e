"""What the families of functions share: NumPy's conventions for arguments, and the way to the library's functions."""

import array
import contextlib
import functools
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _core
from .._core import _numpy

# An argument may be any array-like, and a result an array or a scalar.
native: Any = _numpy
core: Any = _core
ndarray: Any = _numpy.ndarray
as_array: Callable[..., Any] = _numpy.asarray
one_axis: Callable[..., int] = normalize_axis_index
several_axes: Callable[..., tuple[int, ...]] = normalize_axis_tuple

ALL = slice(None)
# The default of a parameter for which None means something.
UNSET: Any = numpy._NoValue
# Up to so many elements, the operations of an ndarray are quicker than a launch.
FEW = 4096
_NO_ARRAYS = (int, float, complex, numpy.dtype, type, str, type(None))


def computed(function: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """Return what a function of the library gives for array-likes, as an ndarray or a scalar."""
    return native.result(function(*map(native.value, arrays), **options))


@functools.cache
def first_integers(device: Any) -> Any:
    """Return the `FEW` integers from 0, which are shared and must not be written."""
    return placed(as_array(array.array("q", range(FEW))), device)


def counting(start: int, stop: int, step: int = 1, device: Any = None) -> Any:
    """Return a range of int64."""
    count = len(range(start, stop, step))
    if count > FEW:
        return native.wrap(core.arange(start, stop, step, dtype=core.int64, device=device))
    numbers = first_integers(_core.default_device() if device is None else device)[:count]
    return numbers + start if step == 1 else numbers * step + start


def optional_value(x: Any) -> Any:
    """Return the library's array for an array-like that may be None."""
    return None if x is None else native.value(x)


def as_type(x: Any, dtype: Any) -> Any:
    """Return an array or a scalar in that type, or as it is for None."""
    if dtype is None or x.dtype == dtype:
        return x
    converted = native.astype(x, dtype)
    return converted if converted.ndim else converted[()]


def unboxed(x: Any) -> Any:
    """Return an array of no axes as a scalar, and any other as it is."""
    return x if x.ndim else x[()]


def common_type(*operands: Any) -> Any:
    """Return the type that array-likes and types promote to. Python's numbers are weak."""
    return numpy.result_type(*[it if isinstance(it, _NO_ARRAYS) else as_array(it).dtype for it in operands])


def promoted(*operands: Any) -> list[Any]:
    """Return array-likes as arrays of one type."""
    arrays = [as_array(it) for it in operands]
    if len(arrays) == 2 and arrays[0].dtype is arrays[1].dtype:
        return arrays
    dtype = numpy.result_type(*[it.dtype for it in arrays])
    return [as_array(it, dtype) for it in arrays]


def listed_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """Return one axis, several or for None all, counted from the first."""
    return tuple(range(ndim)) if axis is None else several_axes(axis, ndim)


def line_or_axis(a: Any, axis: Any) -> tuple[Any, int]:
    """Return the array and the axis to work along. For None, or for an array of no axes, it is flattened."""
    a = as_array(a)
    if axis is None or a.ndim == 0:
        a = native.reshape(a, -1)
    return a, 0 if axis is None else one_axis(axis, a.ndim)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """Return the key that applies `index` to one axis."""
    return (ALL,) * axis + (index,)


def coordinates(numbers: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Return, for each axis, where the elements of these row-major numbers are."""
    later: list[Any] = []
    for extent in shape[:0:-1]:
        numbers, last = divmod(numbers, extent)
        later.insert(0, last)
    return (numbers, *later)


def sizes(shape: Any) -> tuple[int, ...]:
    """Return an integer, or a sequence of them, as a tuple."""
    if type(shape) is int:
        return (shape,)
    try:
        return tuple(map(operator.index, shape))
    except TypeError:
        return (operator.index(shape),)


def positions(function: str, indices: Any) -> Any:
    """Return an array-like of integers or bools as int64. An empty list will do too."""
    found = as_array(indices)
    if found.dtype.kind not in "biu" and (found.size or found is indices):
        raise TypeError(f"{function}: indices must be integers, not {found.dtype}")
    return as_array(found, numpy.int64)


def one_of(function: str, option: str, given: Any, choices: tuple[Any, ...]) -> None:
    """Raise a ValueError unless the option has one of these values."""
    if given not in choices:
        raise ValueError(f"{function}: {option} is one of {', '.join(map(repr, choices))}, not {given!r}")


def check_cast(function: str, source: Any, target: Any, casting: Any) -> None:
    """Raise a TypeError unless the rule allows the cast."""
    if not numpy.can_cast(source, target, casting):
        raise TypeError(f"{function}: cannot cast {source} to {numpy.dtype(target)} by the rule {casting!r}")


def on_host(x: Any) -> Any:
    """Return our arrays as NumPy's, also inside lists, tuples and dicts, for printing and for files."""
    if isinstance(x, ndarray | _core.Array):
        return native.to_numpy(x)
    if isinstance(x, dict):
        return {key: on_host(it) for key, it in x.items()}
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return type(x)(*map(on_host, x))
    return type(x)(map(on_host, x)) if type(x) in (list, tuple) else x


def placed(x: Any, device: Any) -> Any:
    """Return the array on `device`, or where it is for None."""
    return x if device is None or x.device == _device(device) else native.wrap(native.value(x).to_device(device))


def _device(device: Any) -> Any:
    return _core.Device(device) if isinstance(device, str) else device


@contextlib.contextmanager
def written(function: str, target: Any) -> Iterator[Any]:
    """Give the ndarray to write to. What is written reaches a target that is NumPy's own array too."""
    if isinstance(target, ndarray):
        yield target
    elif isinstance(target, numpy.ndarray):
        own = native.copy(target)
        yield own
        target[...] = native.to_numpy(own)
    else:
        raise TypeError(f"{function}: it writes to an ndarray, not to {type(target).__name__}")


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the line that called the public function."""
    warnings.warn(message, category, stacklevel=3)
