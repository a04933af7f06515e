"""The types that a universal function works in, which NumPy's tables give."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy

from .._core import Array, default_device
from .._core import _numpy as native
from ._base import ArrayLike

_WEAK = (int, float, complex)


def operand(x: ArrayLike) -> Any:
    """Return a Python number, whose type gives way to an array's, or else something that has a `dtype`."""
    if type(x) in _WEAK or type(x) is native.ndarray or isinstance(x, numpy.number):
        return x
    return native.asarray(x)


def cast(x: Any, dtype: numpy.dtype[Any]) -> Any:
    """Return an operand as an ndarray or a scalar of that type. A Python int that does not fit is an error."""
    if type(x) in _WEAK:
        return dtype.type(x)
    return x if x.dtype == dtype else native.astype(x, dtype)


@lru_cache(4096)
def _resolved(model: numpy.ufunc, given: tuple[Any, ...], signature: Any, casting: Any) -> tuple[numpy.dtype[Any], ...]:
    if all(isinstance(it, type) for it in given):
        given = tuple(map(numpy.dtype, given))
    options = {} if signature is None else {"signature": signature}
    return model.resolve_dtypes(given + (None,) * model.nout, casting=casting, **options)


def loop_types(
    model: numpy.ufunc, operands: Sequence[Any], signature: Any = None, casting: Any = "same_kind"
) -> tuple[numpy.dtype[Any], ...]:
    """Return the types of the operands and the results, or raise NumPy's error if there are none."""
    # A dtype equals a Python type, so the cache tells them apart by their hashes.
    given: Any = tuple([type(it) if type(it) in _WEAK else it.dtype for it in operands])
    return _resolved(model, given, signature, casting)


@lru_cache(4096)
def reduction_type(model: numpy.ufunc, given: Any, asked: Any, out: Any) -> numpy.dtype[Any]:
    """Return the type in which elements of the `given` one are combined. The other two types may be None."""
    options: dict[str, Any] = {} if asked is None else {"signature": (asked, None, None)}
    return model.resolve_dtypes((out, given, None), casting="unsafe", reduction=True, **options)[0]


def typed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, with its operands first cast as NumPy's function of that name casts them."""
    model = getattr(numpy, name, numpy.matmul)

    def call(*given: ArrayLike, **options: Any) -> Any:
        operands = [operand(it) for it in given]
        return function(*map(cast, operands, loop_types(model, operands)), **options)

    return call


def values(*operands: ArrayLike) -> list[Array]:
    """Return the operands as isobit arrays on one device. The default one, which scalars and lists are on, gives way."""
    arrays = [native.value(it) for it in operands]
    devices = [it.device for it in arrays]
    if devices.count(devices[0]) == len(devices):
        return arrays
    device = next(it for it in devices if it != default_device())
    return [it.to_device(device) for it in arrays]


def spread(function: str, x: ArrayLike, shape: tuple[int, ...]) -> Any:
    """Return a read-only view of `x` that is broadcast to `shape`."""
    x = native.asarray(x)
    if x.ndim == 0 or x.shape == shape:
        return native.strided(x, shape, x.strides or (0,) * len(shape), 0, False)
    added = len(shape) - x.ndim
    if added < 0 or any(own not in (1, wanted) for own, wanted in zip(x.shape, shape[added:], strict=True)):
        raise ValueError(f"{function}: the shape {x.shape} does not broadcast to {shape}")
    strides = [0 if own == 1 else stride for own, stride in zip(x.shape, x.strides, strict=True)]
    return native.strided(x, shape, (0,) * added + tuple(strides), 0, False)
