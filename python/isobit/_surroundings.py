"""What a captured function can reach besides its arguments. Its kernels are out of date once some of that changes.

The walk starts at the function, and follows closures, the globals and attributes that its code names, and containers.
"""

import collections
import dis
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._core import Array
from ._trees import flatten

_MISSING = object()
_PLAIN = (type(None), int, float, complex, str, bytes)
_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"isobit", "numpy"}


def _is_library(module: Any) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def _cell_value(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _is_alike(new: Any, old: Any) -> bool:
    return new is old or (isinstance(old, _PLAIN) and type(new) is type(old) and repr(new) == repr(old))


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _holds(container: Any, items: list[Any]) -> bool:
    now = _items(container)
    return len(now) == len(items) and (all(map(operator.is_, now, items)) or all(map(_is_alike, now, items)))


class _Place(NamedTuple):
    """A variable, an attribute or an item, with the value that it had."""

    name: str
    read: Callable[[], Any]
    write: Callable[[Any], None]
    value: Any


class Surroundings:
    """A function's surroundings at one moment."""

    def __init__(self, function: Any) -> None:
        self._variables: list[_Place] = []
        self._items: list[_Place] = []
        self._checks: list[Callable[[], bool]] = []
        self._reads: collections.Counter[str] = collections.Counter()  # Less the writes.
        self._attributes: set[str] = {"__call__"}
        self._owners: list[tuple[Any, set[str]]] = []
        self._seen: dict[int, Any] = {}
        self._waiting = [function]
        while self._waiting:
            while self._waiting:
                self._visit(self._waiting.pop())
            for owner, done in self._owners:
                self._visit_attributes(owner, self._attributes - done)
                done |= self._attributes

    def are_unchanged(self) -> bool:
        """Return whether all is as it was."""
        for _, read, _, value in self._variables:
            if read() is not value and not _is_alike(read(), value):
                return False
        return all(check() for check in self._checks)

    def undo_lost_writes(self) -> list[str]:
        """Put back the arrays that the function has replaced by ones with no values, and return their names."""
        lost = [
            place
            for place in self._variables + self._items
            if place.read() is not place.value
            and flatten(place.value)[0]
            and any(map(_core._is_traced, flatten(place.read())[0]))
        ]
        for place in lost:
            place.write(place.value)
        return [place.name for place in lost]

    def have_moved_on(self) -> bool:
        """Return whether the function has replaced an array, or changed a variable that it also computes with."""
        return any(
            isinstance(place.value, Array) or (place.value not in (None, _MISSING) and self._reads[place.name] > 0)
            for place in self._variables + self._items
            if isinstance(place.value, (Array, *_PLAIN)) and not _is_alike(place.read(), place.value)
        )

    def _add(self, name: str, read: Callable[[], Any], write: Callable[[Any], None]) -> None:
        self._variables.append(_Place(name, read, write, read()))
        self._waiting.append(read())

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, (Array, *_PLAIN)) or thing is _MISSING or id(thing) in self._seen:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, types.FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, types.MethodType):
            self._waiting += [thing.__func__, thing.__self__]
        elif isinstance(thing, functools.partial):
            self._waiting += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, property):
            self._waiting.append(thing.fget)
        elif isinstance(thing, staticmethod | classmethod):
            self._waiting.append(thing.__func__)
        elif isinstance(thing, np.ndarray):
            contents = thing.tobytes()
            self._checks.append(lambda: thing.tobytes() == contents)
        elif type(thing).__module__.startswith("isobit.nn"):
            fields = repr(thing)
            self._checks.append(lambda: repr(thing) == fields)
        else:
            if isinstance(thing, dict | list | tuple | set | collections.deque):
                self._visit_container(thing)
            self._visit_owner(thing)

    def _visit_owner(self, thing: Any) -> None:
        if isinstance(thing, types.ModuleType):
            owners: list[Any] = [] if _is_library(thing.__name__) else [thing]
        elif isinstance(thing, type):
            owners = [kind for kind in thing.__mro__ if not _is_library(kind.__module__)]
        else:
            owners = [thing]
            self._waiting.append(type(thing))
        self._owners += [(owner, set()) for owner in owners]

    def _visit_function(self, function: types.FunctionType) -> None:
        is_users = not _is_library(function.__globals__.get("__name__"))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if is_users:
                self._add(name, functools.partial(_cell_value, cell), functools.partial(setattr, cell, "cell_contents"))
            elif callable(_cell_value(cell)):
                self._waiting.append(cell.cell_contents)
        if not is_users:
            return
        self._waiting += [function.__defaults__, function.__kwdefaults__]
        names: set[str] = set()
        for instruction in _instructions(function.__code__):
            action, _, kind = instruction.opname.partition("_")
            if action in ("LOAD", "STORE") and kind in ("GLOBAL", "DEREF", "ATTR", "METHOD", "SUPER_ATTR"):
                self._reads[instruction.argval] += 1 if action == "LOAD" else -1
                if kind != "DEREF":
                    (names if kind == "GLOBAL" else self._attributes).add(instruction.argval)
        scope = function.__globals__
        for name in names & scope.keys():
            self._add(name, functools.partial(scope.get, name, _MISSING), functools.partial(scope.__setitem__, name))

    def _visit_container(self, container: Any) -> None:
        items = _items(container)
        self._waiting += [item for item in items if not isinstance(item, _PLAIN)]
        if not isinstance(container, tuple):
            self._checks.append(functools.partial(_holds, container, items))
        if isinstance(container, dict | list):
            for key, item in container.items() if isinstance(container, dict) else enumerate(container):
                if not isinstance(item, _PLAIN):
                    read = functools.partial(_item_of, container, key)
                    self._items.append(_Place(f"[{key!r}]", read, functools.partial(container.__setitem__, key), item))

    def _visit_attributes(self, owner: Any, names: set[str]) -> None:
        own = getattr(owner, "__dict__", {})
        for name in names:
            if name in own:
                read = functools.partial(own.get, name, _MISSING)
            elif isinstance(getattr(type(owner), name, None), types.MemberDescriptorType):
                read = functools.partial(getattr, owner, name, _MISSING)
            else:
                continue
            self._add(name, read, functools.partial(setattr, owner, name))


def _item_of(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return container.get(key, _MISSING)
    return container[key] if key < len(container) else _MISSING
