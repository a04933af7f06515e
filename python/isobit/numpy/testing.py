"""NumPy's own assertions, which get copies of our arrays on the host."""

import functools
import importlib
from typing import Any

from ._arguments import on_host


def __getattr__(name: str) -> Any:
    if name.startswith("__") and name != "__all__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Importing it takes long, so that waits until it is used.
    found = getattr(importlib.import_module("numpy.testing"), name)
    if not name.startswith("assert_") or not any(it in name for it in ("equal", "close", "array")):
        return found

    @functools.wraps(found)
    def check(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return found(*map(on_host, args), **{key: on_host(it) for key, it in kwargs.items()})

    return check
