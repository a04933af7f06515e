"""One line for a name that isobit lacks, or for arguments that a compiled function does not take."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from inspect import Parameter
from typing import Any

import numpy as np

from . import _core
from ._signatures import signatures

# NumPy's names, and how isobit writes them.
_SPELLINGS = {
    "absolute": "abs",
    "amax": "max",
    "amin": "min",
    "append": "concat",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "around": "round",
    "array": "asarray",
    "asanyarray": "asarray",
    "ascontiguousarray": "copy",
    "bitwise_not": "bitwise_invert",
    "bool_": "bool",
    "concatenate": "concat",
    "conjugate": "conj",
    "cross": "linalg.cross",
    "cumprod": "cumulative_prod",
    "cumsum": "cumulative_sum",
    "diagonal": "linalg.diagonal",
    "dot": "matmul",
    "double": "float64",
    "dtype": "DType",
    "fabs": "abs",
    "fix": "trunc",
    "hstack": "concat",
    "identity": "eye",
    "inner": "vecdot",
    "int_": "int64",
    "intp": "int64",
    "invert": "bitwise_invert",
    "issubdtype": "isdtype",
    "left_shift": "bitwise_left_shift",
    "mod": "remainder",
    "ndarray": "Array",
    "outer": "linalg.outer",
    "power": "pow",
    "promote_types": "result_type",
    "random": "Generator(seed)",
    "ravel": "reshape(x, -1)",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
    "savez": "save_npz",
    "single": "float32",
    "swapaxes": "moveaxis",
    "trace": "linalg.trace",
    "true_divide": "divide",
    "unique": "unique_values",
    "vdot": "vecdot",
    "vstack": "concat",
    "linalg.norm": "linalg.vector_norm or isobit.linalg.matrix_norm",
    "fft.fft2": "fft.fftn(x, axes=(-2, -1))",
    "fft.ifft2": "fft.ifftn(x, axes=(-2, -1))",
    "fft.irfft2": "fft.irfftn(x, axes=(-2, -1))",
    "fft.rfft2": "fft.rfftn(x, axes=(-2, -1))",
}

# NumPy's methods that change an array, and how isobit writes them.
_IN_PLACE = {
    "fill": "x[...] = value",
    "put": "x[indices] = values",
    "resize": "x = x.reshape(shape)",
    "sort": "x = isobit.sort(x)",
}

# Other libraries' keywords, and ours.
_KEYWORDS = {
    "a_max": "max",
    "a_min": "min",
    "axes": "axis",
    "axis": "axes",
    "correction": "ddof",
    "ddof": "correction",
    "dim": "axis",
    "keepdim": "keepdims",
    "kind": "stable",
    "newshape": "shape",
    "rcond": "rtol",
    "size": "shape",
}

# What other libraries' users are likely to have passed.
_HINTS = dict.fromkeys(["SGD", "AdamW"], "; the learning rate is an argument of step")


def missing_names(module: str, names: list[str]) -> Callable[[str], Any]:
    """Return a `__getattr__` for a public module."""
    inner = module.removeprefix("isobit").lstrip(".")

    def missing(name: str) -> Any:
        message = f"module {module!r} has no attribute {name!r}"
        numpys = {"": np, "linalg": np.linalg, "fft": np.fft}.get(inner)
        if spelling := _SPELLINGS.get(f"{inner}.{name}".lstrip(".")):
            message += f"; write isobit.{spelling}, or import isobit.numpy for NumPy's names"
        elif not inner and name == "numpy":
            message += " until it is imported; write import isobit.numpy"
        elif not name.startswith("_") and name in getattr(numpys, "__all__", ()):
            message += "; import isobit.numpy for NumPy's names"
        elif not name.startswith("_") and (near := get_close_matches(name, names, 1, 0.8)):
            message += f"; the nearest is {near[0]}"
        # With no name of its own, Python would add a guess.
        raise AttributeError(message, name="")

    return missing


def missing_method(x: Any, name: str) -> Any:
    """Raise the AttributeError for a name that an Array lacks."""
    message = f"'Array' object has no attribute {name!r}"
    if name in _IN_PLACE:
        message += f"; write {_IN_PLACE[name]}"
    elif not name.startswith("_") and hasattr(np.ndarray, name):
        message += f"; write isobit.{name}(x)" if hasattr(_core, name) else "; use an array of isobit.numpy"
    raise AttributeError(message, name=name, obj=x)


def _is_type(value: Any) -> bool:
    return (
        any(dtype == value for dtype in _core.DType)
        if isinstance(value, _core.DType | np.dtype | type | str)
        else False
    )


def no_such_type(function: str, dtype: Any) -> str:
    """Return the line for a `dtype` that names none of isobit's."""
    return f"{function}: {dtype!r} is no isobit type; use one such as isobit.float32, numpy.float32 or 'float32'"


def _wrong_keyword(keyword: str, parameters: list[Parameter]) -> str:
    named = [it.name for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    if keyword == "out":
        return "it has no out=, since arrays are values; write out[...] = result, or use isobit.numpy"
    if _KEYWORDS.get(keyword) in named:
        return f"write {_KEYWORDS[keyword]}= for {keyword}="
    return f"it has no keyword {keyword}; it takes {', '.join(named) or 'its arguments by position'}"


def _brief(value: Any) -> str:
    is_short = isinstance(value, int | float | str | tuple | _core.DType | None) and len(repr(value)) < 24
    return repr(value) if is_short else "..."


def _too_many(name: str, parameters: list[Parameter], args: list[Any], kwargs: dict[str, Any]) -> str:
    """Name the keyword for an extra argument only if its value shows which that is: a wrong guess would run."""
    positional = [it.name for it in parameters if it.kind is not it.KEYWORD_ONLY]
    free = [it.name for it in parameters if it.kind is it.KEYWORD_ONLY and it.name not in kwargs]
    extra, *more = args[len(positional) :]
    is_axis = free[:1] in (["axis"], ["axes"]) and isinstance(extra, int | tuple | None)
    keyword = "dtype" if "dtype" in free and _is_type(extra) else free[0] if is_axis else None
    if keyword and not more:
        written = ", ".join([*positional, f"{keyword}={_brief(extra)}"])
        return f"pass {keyword} by name, as in {name.rpartition('.')[2]}({written})"
    takes = f"only {', '.join(positional)}" if positional else "nothing"
    by_name = f"; pass {', '.join(free)} by name" if free else ""
    return f"it takes {takes} by position, but was given {len(args)}{by_name}{_HINTS.get(name, '')}"


def _class_name(value: Any) -> str:
    """Two classes are called ndarray, so those are named in full."""
    kind = type(value)
    return f"{kind.__module__}.ndarray" if kind.__name__ == "ndarray" else kind.__name__


def _wrong_value(given: dict[str, Any], parameters: list[Parameter]) -> str:
    """Name the first value that plainly does not fit its parameter, or else all of them."""
    kinds = {it.name: re.sub(r"\b(\w+\.)+", "", str(it.annotation)) for it in parameters}
    for name, value in given.items():
        wanted, found = kinds[name], _class_name(value)
        label = "an argument" if re.fullmatch(r"arg\d?", name) else name
        if "Array" in wanted and type(value).__module__.endswith("lanes"):
            return f"{label} is a value of a formula, so use the functions of isobit.lanes"
        items = value if "Sequence[Array]" in wanted and isinstance(value, list | tuple) else [value]
        is_data = any(
            isinstance(it, list | tuple) or hasattr(it, "__array__") for it in items if type(it) is not _core.Array
        )
        if (wanted == "Array" and type(value) is not _core.Array) or ("Array" in wanted and is_data):
            inside = "" if items is not value else " of other things"
            what = "an isobit array" if items is not value else "isobit arrays"
            return f"{label} must be {what}, not {found}{inside}; convert with isobit.asarray"
    takes = ", ".join(f"{name}: {kinds[name]}" for name in given)
    return f"it takes ({takes}), not ({', '.join(map(_class_name, given.values()))})"


def complaint(function: Any, args: list[Any], kwargs: dict[str, Any]) -> str:
    """Return what is wrong with a call that the compiled function has refused."""
    name = function.__qualname__.removesuffix(".__init__").lstrip("_")
    # Of several overloads, the one that knows most of the keywords.
    signature = max(signatures(function), key=lambda it: len(kwargs.keys() & it.parameters.keys()))
    parameters = list(signature.parameters.values())
    if parameters and parameters[0].name == "self":
        parameters, args = parameters[1:], args[1:]
    for keyword in kwargs:
        if keyword not in signature.parameters:
            return f"{name}: {_wrong_keyword(keyword, parameters)}{_HINTS.get(name, '')}"
    positional = [it for it in parameters if it.kind is not it.KEYWORD_ONLY]
    if len(args) > len(positional) and not any(it.kind is it.VAR_POSITIONAL for it in positional):
        return f"{name}: {_too_many(name, parameters, args, kwargs)}"
    given = dict(zip((it.name for it in positional), args, strict=False))
    if twice := given.keys() & kwargs.keys():
        return f"{name}: {min(twice)} was given twice"
    given |= kwargs
    for it in parameters:
        if it.name in kwargs and it.kind is it.POSITIONAL_ONLY:
            return f"{name}: pass {it.name} by position, not by name"
        if it.name not in given and it.default is it.empty and it.kind is not it.VAR_POSITIONAL:
            return f"{name}: it takes {len(positional)} by position, and {it.name} is missing"
    if given.get("dtype") is not None and not _is_type(given["dtype"]):
        return no_such_type(name, given["dtype"])
    return f"{name}: {_wrong_value(given, parameters)}"


def dtype_of(function: str, dtype: Any) -> _core.DType:
    """Return the type that one of isobit's, NumPy's or Python's, or a name, stands for."""
    try:
        return _core._as_dtype(dtype)
    except TypeError:
        raise TypeError(no_such_type(function, dtype)) from None
