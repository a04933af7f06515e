"""One line for a name of NumPy's that isobit.numpy lacks."""

from collections.abc import Callable
from typing import Any

import numpy

_OUT = {
    "strings": "bytes_ char character flexible str_ strings",
    "dates": "busday_count busday_offset busdaycalendar datetime64 datetime_as_string datetime_data is_busday isnat "
    "timedelta64",
    "records": "fromregex rec recarray record void",
    "masked arrays": "ma",
    "arrays of objects": "frompyfunc object_",
    "long doubles": "clongdouble complex256 float128 longdouble",
    "the class matrix": "asmatrix bmat matlib matrix",
}
LEFT_OUT = {name: kind for kind, names in _OUT.items() for name in names.split()}


def missing(name: str) -> Any:
    """Raise the AttributeError that says why there is no such name."""
    message = f"module 'isobit.numpy' has no attribute {name!r}"
    if name in LEFT_OUT:
        message += f": it leaves out {LEFT_OUT[name]}; use NumPy itself for that"
    elif not name.startswith("_") and name in numpy.__all__:
        message += f": it lacks NumPy's {name}; use NumPy itself for that"
    elif not name.startswith("_"):
        message += ", and nor has NumPy 2"
    # With no name of its own, Python would add a guess.
    raise AttributeError(message, name="")


def lacking(module: str) -> Callable[[str], Any]:
    """Return the `__getattr__` of a module that has only a part of NumPy's."""

    def missing_part(name: str) -> Any:
        advice = "" if name.startswith("_") else ": it has only the commonest of NumPy's; use NumPy itself for others"
        raise AttributeError(f"module {module!r} has no attribute {name!r}{advice}", name="")

    return missing_part
