"""What the Array API standard lets a program ask about types and devices."""

from . import _core
from ._complaints import dtype_of
from ._core import Device, DType
from ._exchange import DTypeLike

Kind = DTypeLike | tuple[DTypeLike, ...]

_INTEGRAL = ("signed integer", "unsigned integer")
_NUMERIC = (*_INTEGRAL, "real floating", "complex floating")
_KINDS = {"integral": _INTEGRAL, "numeric": _NUMERIC} | {kind: (kind,) for kind in ("bool", *_NUMERIC)}


def isdtype(dtype: DTypeLike, kind: Kind) -> bool:
    """Whether `dtype` is the given type, or of a kind such as "integral" or "real floating", or any of a tuple."""
    if not isinstance(dtype, DType):
        dtype = dtype_of("isdtype", dtype)
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str) or kind in DType.__members__:
        return dtype is dtype_of("isdtype", kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: {kind!r} is none of {', '.join(map(repr, _KINDS))}")
    return dtype.kind in _KINDS[kind]


def device_of(device: Device | str | None) -> Device:
    """Return the device that a `device=` argument means."""
    return _core.default_device() if device is None else Device(device) if isinstance(device, str) else device


class Info:
    """What `__array_namespace_info__()` returns."""

    def capabilities(self) -> dict[str, bool | int]:
        """Return the optional parts of the standard that isobit has."""
        return {"boolean indexing": True, "data-dependent shapes": False, "max dimensions": 32}

    def default_device(self) -> Device:
        """Return where new arrays go."""
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        """Open every device of this machine."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """Return the types of Python's numbers, which are the same on every device."""
        device_of(device)
        floats = {"real floating": DType.float32, "complex floating": DType.complex64}
        return floats | {"integral": DType.int64, "indexing": DType.int64}

    def dtypes(self, *, device: Device | str | None = None, kind: Kind | None = None) -> dict[str, DType]:
        """Return the standard's types that the device has. The 16-bit floats are not among the standard's."""
        standard = (dtype for dtype in DType if dtype not in (DType.float16, DType.bfloat16))
        place = device_of(device)
        return {str(it): it for it in standard if place.supports(it) and (kind is None or isdtype(it, kind))}
