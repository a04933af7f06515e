"""What a traced function can reach besides its arguments. Captured kernels are out of date once some of that changes.

The walk starts at the function, and follows closures, containers, and the globals and attributes that its code names.
It errs towards watching too much, which only costs a recording.
"""

import array
import collections
import contextvars
import ctypes
import functools
import io
import operator
import random
import sys
import threading
import types
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._core import Array
from ._core._numpy import ndarray
from ._mentions import Mentions
from ._trees import flatten

_MISSING = object()
_MANY_ITEMS = 1000
_ARRAYS = (Array, ndarray)
_PLAIN = (type(None), int, float, complex, str, bytes)
_CONTAINERS = (dict, list, tuple, set, collections.deque)
_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"isobit", "numpy", "scipy"}
_UNFOLLOWED = ("__init__", "__post_init__", "__repr__", "__str__", "__del__", "__getstate__", "__setstate__")


def _is_library(module: Any) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def _cell_value(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _item_of(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return container.get(key, _MISSING)
    return container[key] if key < len(container) else _MISSING


def _is_alike(new: Any, old: Any) -> bool:
    return new is old or (isinstance(old, _PLAIN) and type(new) is type(old) and repr(new) == repr(old))


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, Mapping) else list(container)


def _holds(container: Any, items: list[Any]) -> bool:
    now = _items(container)
    return len(now) == len(items) and (all(map(operator.is_, now, items)) or all(map(_is_alike, now, items)))


def _entries_of(matrix: Any) -> Any:
    return matrix.shape, matrix.row.tobytes(), matrix.col.tobytes(), matrix.data.tobytes()


def _state_of(thing: Any) -> Callable[[], Any] | None:
    """Return what reads the state of an object that keeps it out of sight."""
    if isinstance(thing, np.ndarray):
        return functools.partial(np.ndarray.tobytes, thing)
    if _is_library(type(thing).__module__) and hasattr(thing, "tocoo"):
        return lambda: _entries_of(thing.tocoo())
    if isinstance(thing, np.random.Generator):
        return lambda: repr(thing.bit_generator.state)
    if isinstance(thing, np.random.RandomState):
        return lambda: repr(thing.get_state())
    if isinstance(thing, random.Random):
        return thing.getstate
    if isinstance(thing, bytearray | array.array | ctypes.Array | ctypes.Structure | ctypes._SimpleCData):
        return lambda: bytes(thing)
    if isinstance(thing, threading.Event):
        return thing.is_set
    return thing.__repr__ if type(thing).__module__.startswith("isobit.nn") else None


def _global_draws() -> Any:
    legacy: Any = np.random.get_state()
    return random.getstate(), legacy[1].tobytes(), legacy[2:]


class _Place(NamedTuple):
    """A variable, an attribute or an item, with the value that it had."""

    name: Any
    read: Callable[[], Any]
    write: Callable[[Any], Any]
    value: Any


class Surroundings:
    """A function's surroundings at one moment. Unless they are `thorough`, they serve only to undo lost writes."""

    def __init__(self, function: Any, *, thorough: bool = True) -> None:
        self._is_thorough = thorough
        self._mentions = Mentions()
        self._variables: list[_Place] = []
        self._items: list[_Place] = []
        self._states: list[tuple[Callable[[], Any], Any]] = []
        self._containers: list[tuple[Any, list[Any]]] = []
        self._owners: list[Any] = []
        self._absent: list[tuple[dict[str, Any], set[str]]] = []
        self._has_iterator = False
        self._draws = _global_draws() if thorough else None
        self._seen: dict[int, Any] = {}
        self._waiting = [function]
        self._walk()

    def change(self) -> str | None:
        """Say what is no longer as it was."""
        for name, read, _, value in self._variables:
            if read() is not value and not _is_alike(read(), value):
                return str(name)
        for container, items in self._containers:
            if not _holds(container, items):
                return f"a {type(container).__name__}"
        for own, absent in self._absent:
            if not own.keys().isdisjoint(absent):
                return "an attribute"
        return "an object" if self._has_new_state() else None

    def reaches(self, thing: Any) -> bool:
        """Return whether an array or a container is among them."""
        places = (it for it in self._variables if it.name in self._mentions.contents)
        return id(thing) in self._seen or any(it.value is thing for it in (*places, *self._items))

    def undo_lost_writes(self, *, runs_again: bool = True) -> list[str]:
        """Where the function has put values that a replay would not have, put back the old ones, and name the places.

        Those are values that depend on its arguments. If it never `runs_again`, so is any array in place of another.
        """

        def is_lost(name: Any, old: Any, new: Any) -> bool:
            had, has = flatten(old)[0], flatten(new)[0]
            if had and not runs_again and (len(had) != len(has) or not all(map(_core._is_same, had, has))):
                return True
            return bool(had or self._mentions.is_read(name)) and any(map(_core._is_traced, has))

        changed = [it for it in self._variables + self._items if it.read() is not it.value]
        lost = [place for place in changed if is_lost(place.name, place.value, place.read())]
        for place in lost:
            place.write(place.value)
        added = [(own, name) for own, absent in self._absent for name in own.keys() & absent]
        hiding = [(own, name) for own, name in added if is_lost(name, None, own[name])]
        for own, name in hiding:
            own.pop(name, None)
        return [str(place.name) for place in lost] + [name for _, name in hiding]

    def have_moved_on(self) -> bool:
        """Return whether the function has changed what it computes with. Counting calls and logging do not count."""
        mentions = self._mentions

        def changed(places: list[_Place]) -> list[_Place]:
            return [place for place in places if not _is_alike(place.read(), place.value)]

        return (
            self._has_iterator
            or self._has_new_state()
            or self._draws != _global_draws()
            or any(isinstance(it.value, _ARRAYS) or mentions.is_read(it.name) for it in changed(self._variables))
            or any(isinstance(it.value, _ARRAYS) or not mentions.only_counts(it.name) for it in changed(self._items))
            or any(len(_items(container)) < len(items) for container, items in self._containers)
            or any(mentions.is_read(name) for own, absent in self._absent for name in own.keys() & absent)
        )

    def _has_new_state(self) -> bool:
        return any(read() != state for read, state in self._states)

    def _walk(self) -> None:
        """Go on until no function that was met names anything new."""
        mentions = self._mentions
        done: set[tuple[int, str]] = set()
        while self._waiting:
            while self._waiting:
                self._visit(self._waiting.pop())
            for owner in self._owners:
                for name, read in self._attributes(owner):
                    if (id(owner), name) not in done:
                        done.add((id(owner), name))
                        self._variables.append(_Place(name, read, functools.partial(setattr, owner, name), read()))
            followed = (it.value for it in self._variables if it.name in mentions.contents or callable(it.value))
            self._waiting += [value for value in followed if self._is_new(value)]
        for place in self._variables:
            if isinstance(place.value, Sized) and self._is_new(place.value) and getattr(place.value, "ndim", 1) != 0:
                self._states.append((place.value.__len__, len(place.value)))
        # An attribute that is set later hides that of the class, or is found by hasattr.
        names = mentions.attributes
        owns = (vars(it) for it in self._owners if hasattr(it, "__dict__") and not isinstance(it, type))
        self._absent = [(own, names - own.keys()) for own in owns]

    def _attributes(self, owner: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
        own = getattr(owner, "__dict__", {})
        if self._mentions.computes_names:
            self._mentions.add_names([*own, *getattr(type(owner), "__slots__", ())])
        for name in own.keys() & (self._mentions.attributes | self._mentions.methods):
            if name in self._mentions.attributes or hasattr(own[name], "__get__") or callable(own[name]):
                yield name, functools.partial(own.get, name, _MISSING)
        for name in self._mentions.attributes if not isinstance(owner, type | types.ModuleType) else ():
            if isinstance(getattr(type(owner), name, None), types.MemberDescriptorType):
                yield name, functools.partial(getattr, owner, name, _MISSING)

    def _is_new(self, thing: Any) -> bool:
        return not isinstance(thing, (*_ARRAYS, *_PLAIN)) and thing is not _MISSING and id(thing) not in self._seen

    def _visit(self, thing: Any) -> None:
        if not self._is_new(thing):
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, types.FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, types.MethodType | types.BuiltinMethodType):
            self._waiting += [getattr(thing, "__func__", None), thing.__self__]
        elif isinstance(thing, functools.partial):
            self._waiting += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, property):
            self._waiting.append(thing.fget)
        elif isinstance(thing, staticmethod | classmethod):
            self._waiting.append(thing.__func__)
        elif isinstance(thing, contextvars.ContextVar):
            self._variables.append(_Place(thing.name, functools.partial(thing.get, None), thing.set, thing.get(None)))
        elif isinstance(thing, types.ModuleType):
            self._owners += [thing] if thing.__name__ == "os" or not _is_library(thing.__name__) else []
        elif isinstance(thing, type):
            self._visit_class(thing)
            self._waiting.append(getattr(thing, "__init__", None))
        elif read := _state_of(thing):
            self._states += [(read, read())] if self._is_thorough else []
        else:
            self._has_iterator |= isinstance(thing, Iterator) and not isinstance(thing, io.IOBase)
            if isinstance(thing, _CONTAINERS) or (isinstance(thing, Mapping) and _is_library(type(thing).__module__)):
                self._visit_container(thing)
            if type(thing) not in _CONTAINERS:
                self._owners.append(thing)
                self._waiting.append(getattr(thing, "__dict__", {}).get("__wrapped__"))
                self._visit_class(type(thing))

    def _visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if not _is_library(base.__module__) and not any(base is owner for owner in self._owners):
                self._owners.append(base)
                special = (name for name in vars(base) if name.startswith("__") and name not in _UNFOLLOWED)
                self._waiting += [
                    vars(base)[name] for name in special if isinstance(vars(base)[name], types.FunctionType)
                ]

    def _visit_function(self, function: types.FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if _is_library(function.__globals__.get("__name__")):
            self._waiting += filter(callable, map(_cell_value, cells.values()))
            self._waiting += [vars(function).get("__wrapped__"), *vars(function).get("registry", {}).values()]
            return
        self._owners.append(function)
        for name, cell in cells.items():
            read, write = functools.partial(_cell_value, cell), functools.partial(setattr, cell, "cell_contents")
            self._variables.append(_Place(name, read, write, read()))
        names, modules = self._mentions.add(function.__code__)
        scope = function.__globals__
        if "globals" in names:
            names = {name for name, value in scope.items() if isinstance(value, (*_ARRAYS, *_PLAIN))} | names
        for name in names & scope.keys():
            read, write = functools.partial(scope.get, name, _MISSING), functools.partial(scope.__setitem__, name)
            self._variables.append(_Place(name, read, write, read()))
        self._waiting += [function.__defaults__, function.__kwdefaults__, *map(sys.modules.get, modules)]

    def _visit_container(self, container: Any) -> None:
        if not self._is_thorough and len(container) > _MANY_ITEMS:
            return
        items = _items(container)
        self._waiting += filter(self._is_new, items)
        if not isinstance(container, tuple):
            self._containers.append((container, items))
        if isinstance(container, dict | list):
            for key, item in container.items() if isinstance(container, dict) else enumerate(container):
                read, write = functools.partial(_item_of, container, key), functools.partial(container.__setitem__, key)
                self._items.append(_Place(key, read, write, item))
