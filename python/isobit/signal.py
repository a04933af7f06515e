"""Convolutions and filters of signals, with the meanings of `scipy.signal`."""

import typing as _typing

import numpy as _np
import numpy.typing as _npt

from . import _namespace
from ._core import Array as _Array
from ._core import DType as _DType
from ._core import _signal
from ._core import result_type as _result_type
from ._core._signal import *  # noqa: F403
from ._exchange import _leaves
from ._exchange import asarray as _asarray

_Numbers = _Array | _npt.ArrayLike


class FilterResult(_typing.NamedTuple):
    """The filtered signal, and the state after it, which is the `zi` for the samples that follow."""

    y: _Array
    zf: _Array


def _beside(function: str, x: _Array, given: _Numbers) -> _Array:
    """Return numbers on the device of `x`. Python's own take the precision that `x` is filtered in."""
    if not isinstance(x, _Array):
        kind = f"{type(x).__module__}.{type(x).__name__}".removeprefix("builtins.")
        raise TypeError(f"{function}: x must be an isobit array, not {kind}; convert with isobit.asarray")
    if isinstance(given, _Array):
        return given
    if hasattr(given, "dtype"):
        return _asarray(given, device=x.device)
    is_wide = x.dtype.name in ("float64", "complex128", "int32", "uint32", "int64", "uint64")
    # A list may hold arrays too, whose type counts and whose gradients must be kept.
    arrays = list(_leaves(given, _Array))
    is_complex = next(_leaves(given, complex | _np.complexfloating), None) is not None
    dtype = _result_type(_DType.float64 if is_wide else _DType.float32, 1j if is_complex else 1.0, *arrays)
    return _asarray(given, dtype=dtype, device=x.device)


@_typing.overload
def lfilter(b: _Numbers, a: _Numbers, x: _Array, axis: int = -1, zi: None = None) -> _Array: ...
@_typing.overload
def lfilter(b: _Numbers, a: _Numbers, x: _Array, axis: int = -1, *, zi: _Numbers) -> FilterResult: ...
@_typing.overload
def lfilter(b: _Numbers, a: _Numbers, x: _Array, axis: int, zi: _Numbers) -> FilterResult: ...
def lfilter(b: _Numbers, a: _Numbers, x: _Array, axis: int = -1, zi: _Numbers | None = None) -> _Array | FilterResult:
    """Filter along an axis by the numerator `b` and the denominator `a`. Given a state, also return the last one."""
    state = None if zi is None else _beside("lfilter", x, zi)
    found = _signal._lfilter(_beside("lfilter", x, b), _beside("lfilter", x, a), x, axis, state)
    return found[0] if zi is None else FilterResult(*found)


@_typing.overload
def sosfilt(sos: _Numbers, x: _Array, axis: int = -1, zi: None = None) -> _Array: ...
@_typing.overload
def sosfilt(sos: _Numbers, x: _Array, axis: int = -1, *, zi: _Numbers) -> FilterResult: ...
@_typing.overload
def sosfilt(sos: _Numbers, x: _Array, axis: int, zi: _Numbers) -> FilterResult: ...
def sosfilt(sos: _Numbers, x: _Array, axis: int = -1, zi: _Numbers | None = None) -> _Array | FilterResult:
    """Filter along an axis by each second-order section in turn. Given a state, also return the last one."""
    state = None if zi is None else _beside("sosfilt", x, zi)
    found = _signal._sosfilt(_beside("sosfilt", x, sos), x, axis, state)
    return found[0] if zi is None else FilterResult(*found)


_namespace.publish(globals())
