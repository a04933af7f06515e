"""Makes a module's names its own, so that neither users nor their pickles come to depend on a private module."""

from inspect import isclass, isfunction
from typing import Any

from ._complaints import missing_names
from ._signatures import inspectable, is_plain


def publish(namespace: dict[str, Any]) -> None:
    """Finish a public module: give it `__all__`, `__dir__` and `__getattr__`, and its classes and functions its name."""
    module = namespace["__name__"]
    names = sorted(name for name in namespace if not name.startswith("_"))
    for name in names:
        found = namespace[name]
        if (isclass(found) or isfunction(found)) and found.__module__.startswith("isobit._"):
            found.__module__ = module
    # After the classes, since a docstring names them.
    for name in names:
        if hasattr(namespace[name], "__nb_signature__") and not is_plain(namespace[name]):
            namespace[name] = inspectable(namespace[name], module)
    namespace["__all__"] = names
    namespace["__getattr__"] = missing_names(module, names)
    namespace["__dir__"] = lambda: [*names, *(name for name in namespace if name.startswith("__"))]
