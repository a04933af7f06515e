"""Questions about types, and the settings for floating-point errors. The types themselves are NumPy's."""

from typing import Any

import numpy

from .._inspection import Info, device_of
from ._arguments import core, ndarray, on_host, warn


def _type_of(x: Any) -> Any:
    x = x.dtype if isinstance(x, ndarray | core.Array) else x
    return numpy.dtype(x) if isinstance(x, core.DType) else x


def result_type(*arrays_and_dtypes: Any) -> Any:
    """Return the type that arrays, types and numbers promote to."""
    return numpy.result_type(*map(_type_of, arrays_and_dtypes))


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether a rule allows a cast."""
    return numpy.can_cast(_type_of(from_), to, casting)


def common_type(*arrays: Any) -> Any:
    """Return the floating scalar type that holds all the arrays, with integers as float64."""
    return numpy.common_type(
        *(numpy.empty(0, numpy.dtype(_type_of(it) if isinstance(it, ndarray) else it.dtype)) for it in arrays)
    )


def min_scalar_type(a: Any, /) -> Any:
    """Return the smallest type that holds a number, or an array's own type."""
    return a.dtype if isinstance(a, ndarray) and a.ndim else numpy.min_scalar_type(on_host(a))


def mintypecode(typechars: Any, typeset: str = "GDFgdf", default: str = "d") -> str:
    """Return the letter of the smallest type in `typeset` that holds all these types or arrays."""
    return str(
        numpy.mintypecode([it.dtype.char if isinstance(it, ndarray) else it for it in typechars], typeset, default)
    )


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether `dtype` is the given type, or of a kind such as "integral", or any of a tuple."""
    kinds = kind if isinstance(kind, tuple) else (kind,)
    return numpy.isdtype(_type_of(dtype), tuple(map(_type_of, kinds)))


class NamespaceInfo(Info):
    """What the Array API standard lets a program ask about types and devices."""

    def capabilities(self) -> dict[str, bool | int]:
        """Return the optional parts of the standard that there are."""
        return super().capabilities() | {"data-dependent shapes": True}

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        """Return the types of Python's numbers, which are the same on every device."""
        device_of(device)
        kinds = {"real floating": float, "complex floating": complex, "integral": int, "indexing": int}
        return {kind: numpy.dtype(it) for kind, it in kinds.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        """Return the standard's types that the device has."""
        return {name: numpy.dtype(name) for name in super().dtypes(device=device, kind=kind)}


def _check_handling(function: str, settings: dict[str, Any]) -> None:
    if asked := {it for it in settings.values() if isinstance(it, str)} & {"raise", "call", "log", "print"}:
        warn(f"{function}: {min(asked)!r} holds for scalars only; arrays report no floating-point errors")


def seterr(all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None) -> Any:
    """Set how scalars handle floating-point errors, and return the old settings. Arrays report none."""
    settings = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}
    _check_handling("seterr", settings)
    return numpy.seterr(**settings)


def errstate(**kwargs: Any) -> Any:
    """Return a context, or a decorator, in which `seterr` holds with these settings."""
    _check_handling("errstate", kwargs)
    return numpy.errstate(**kwargs)
