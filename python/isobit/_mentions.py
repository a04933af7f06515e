"""The names that functions use, read from their bytecode."""

import collections
import dis
import functools
import types
from collections.abc import Iterable
from typing import Any

_SIZES = ("shape", "ndim", "size", "dtype")
_BY_NAME = {"getattr", "hasattr", "vars", "__dict__", "globals", "attrgetter", "__getattribute__", "asdict", "astuple"}
_NAMED = ("GLOBAL", "DEREF", "ATTR", "METHOD", "SUPER_ATTR")


@functools.lru_cache(1024)
def _bodies(code: types.CodeType) -> list[list[dis.Instruction]]:
    own = [it for it in dis.get_instructions(code) if it.opname not in ("SWAP", "PUSH_NULL", "EXTENDED_ARG")]
    return [own, *(body for it in code.co_consts if isinstance(it, types.CodeType) for body in _bodies(it))]


def _is_call(instruction: dis.Instruction) -> bool:
    return instruction.opname == "LOAD_METHOD" or "NULL|self" in instruction.argrepr


class Mentions:
    """The names of all the functions that were added, whatever objects they belong to."""

    def __init__(self) -> None:
        self.attributes = {"data", "maps"}  # Those of UserDict and ChainMap.
        self.methods: set[str] = set()  # Attributes that are called.
        self.contents = set(self.attributes)  # Variables and attributes of which more is used than the size.
        self._reads: collections.Counter[Any] = collections.Counter()
        self._counters: set[Any] = set()

    def add(self, code: types.CodeType) -> tuple[set[str], set[str]]:
        """Add a function, and return the globals that it names and the modules that it imports."""
        scope: set[str] = set()
        modules: set[str] = set()
        for body in _bodies(code):
            for before, it, after in zip([body[0], *body], body, body[1:], strict=False):
                action, _, kind = it.opname.partition("_")
                if it.opname == "IMPORT_NAME":
                    modules.add(it.argval)
                elif it.opname == "IMPORT_FROM" or (kind in ("CONST", "SMALL_INT") and action == "LOAD"):
                    self._add_constant(it.argval, after)
                elif action == "LOAD" and kind in _NAMED:
                    self._add_read(it, before, after)
                elif action == "STORE" and kind in _NAMED and before.opname == "BINARY_OP" and "=" in before.argrepr:
                    self._counters.add(it.argval)
                    self._reads[it.argval] -= 1
                if action in ("LOAD", "STORE") and kind == "GLOBAL":
                    scope.add(it.argval)
        return scope, modules

    @property
    def computes_names(self) -> bool:
        """Whether the code may reach any attribute or global, as `getattr(self, f"w{i}")` does."""
        return not _BY_NAME.isdisjoint(self._reads)

    def add_names(self, names: Iterable[Any]) -> None:
        """Take these for attributes that the code uses."""
        found = {name for name in names if isinstance(name, str) and not name.startswith("__")}
        self.attributes |= found
        self.contents |= found

    def is_read(self, name: Any) -> bool:
        """Return whether the code reads a variable or an attribute, other than to count with `+=`."""
        return self._reads[name] > 0

    def only_counts(self, key: Any) -> bool:
        """Return whether all that the code does with the items of this key is `+=`."""
        return (key,) in self._counters and not self.is_read((key,)) and not self.is_read(key)

    def _add_constant(self, value: Any, after: dis.Instruction) -> None:
        if not isinstance(value, str | int):
            return
        if after.opname == "COPY":
            self._counters.add((value,))
        elif after.opname == "BINARY_SUBSCR" or after.argrepr == "[]":
            self._reads[(value,)] += 1
        # It may be on its way to getattr.
        if isinstance(value, str) and value.isidentifier() and after.opname != "COPY":
            self.attributes.add(value)
            self.contents.add(value)
            self._reads[value] += 1

    def _add_read(self, it: dis.Instruction, before: dis.Instruction, after: dis.Instruction) -> None:
        self._reads[it.argval] += 1
        if it.opname not in ("LOAD_GLOBAL", "LOAD_DEREF"):
            (self.methods if _is_call(it) else self.attributes).add(it.argval)
        is_measured = before.argval == "len" and after.opname in ("PRECALL", "CALL")
        if not is_measured and not (after.opname == "LOAD_ATTR" and after.argval in _SIZES):
            self.contents.add(it.argval)
