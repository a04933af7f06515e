"""What the peers share: an operation is done by a library's own routines, and by a formula if there is one."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

import formulas
import numpy as np

Routine = Callable[..., Any]
Way = Callable[[], Any]


class Peer:
    """A library that runs each call at once, and whose namespace `xp` is like NumPy's."""

    def __init__(self, xp: Any, version: str) -> None:
        self.xp, self.version = xp, version
        # A routine takes the inputs, then the settings by name. One that has `out` is tried with and without it.
        self.routines: dict[str, list[Routine]] = {}
        self._loaded: dict[str, Any] = {}

    def add(self, operation: str, *routines: Routine) -> None:
        """List more routines for an operation."""
        self.routines.setdefault(operation, []).extend(routines)

    def add_elementwise(self, *namespaces: Any) -> None:
        """List each element-wise function that one of the namespaces has under one of its usual names."""

        def bound(function: Routine, *constant: int) -> Routine:
            def routine(*inputs: Any, out: Any = None) -> Any:
                return function(*inputs, *constant) if out is None else function(*inputs, *constant, out=out)

            routine.__name__ = function.__name__
            return routine

        for operation, (names, *constant) in formulas.ELEMENTWISE.items():
            found = [getattr(space, name) for name in names.split() for space in namespaces if hasattr(space, name)]
            self.add(operation, *(bound(function, *constant) for function in found[:1]))

    def candidates(self, operation: str) -> list[Routine]:
        """Return all that can do an operation."""
        shared = [functools.wraps(it)(functools.partial(it, self)) for it in formulas.FORMULAS.get(operation, [])]
        return self.routines.get(operation, []) + shared

    def ways(
        self, operation: str, paths: list[str], settings: dict[str, Any]
    ) -> Iterator[tuple[str, Callable[[], Way]]]:
        """Name each way to solve a problem, with a function that sets it up."""
        for routine in self.candidates(operation):
            name = operation if routine.__name__ == "<lambda>" else routine.__name__.lstrip("_")
            bound = functools.partial(routine, **settings)
            yield name, functools.partial(self.plainly, operation, bound, paths)
            if self.takes_out and "out" in inspect.signature(routine).parameters:
                yield f"{name} with out", functools.partial(self._with_out, bound, paths)

    def inputs(self, paths: list[str]) -> list[Any]:
        """Load the arrays, and keep them for as long as the tool keeps their files."""
        self._loaded = {path: array for path, array in self._loaded.items() if os.path.exists(path)}
        self._loaded |= {
            path: self.from_host(np.load(path, mmap_mode="r")) for path in paths if path not in self._loaded
        }
        return [self._loaded[path] for path in paths]

    def plainly(self, operation: str, routine: Routine, paths: list[str]) -> Way:
        """Set a routine up to allocate its results."""
        return functools.partial(routine, *self.inputs(paths))

    def _with_out(self, routine: Routine, paths: list[str]) -> Way:
        return functools.partial(routine, *self.inputs(paths), out=routine(*self.inputs(paths)))

    def agrees(self, result: Any, positions: list[int], wanted: list[float]) -> bool:
        """Compare some elements loosely. A few ties may fall the other way."""
        found = self.sample(result, np.array(positions, np.int64)).real.astype(np.float64)
        values = np.array(wanted, np.float64)
        return bool(
            np.mean(abs(found - values) <= self.tolerance(result) * (abs(values) + np.mean(abs(values)))) >= 0.95
        )

    # A library overrides those of the rest that differ from NumPy's.

    takes_out = True
    compiles = False

    def tolerance(self, result: Any) -> float:
        """Return how far, in proportion, an element may be from isobit's."""
        return 1e-3

    def from_host(self, array: Any) -> Any:
        """Move a NumPy array to the device."""
        return self.xp.array(array)

    def sample(self, array: Any, positions: Any) -> Any:
        """Return some elements in a NumPy array."""
        return np.asarray(array.reshape(-1)[positions])

    def wait(self, results: Any) -> None:
        """Return when the results are stored."""

    def release(self) -> None:
        """Free what the last problem left."""

    def repeat(self, step: Routine, state: Any, count: int) -> Any:
        """Return `state` after so many steps."""
        for _ in range(count):
            state = step(state)
        return state

    def written(self, array: Any, index: Any, value: Any) -> Any:
        """Return `array`, which may be changed, with `value` at `index`."""
        array[index] = value
        return array

    def copy(self, array: Any) -> Any:
        """Return a row-major copy."""
        return array.copy()

    def cast(self, array: Any, dtype: Any) -> Any:
        """Return the array in another type."""
        return array.astype(dtype)

    def padded(self, image: Any, before: int, after: int, mode: str = "constant") -> Any:
        """Pad both axes, in one of NumPy's modes."""
        return self.xp.pad(image, (before, after), mode)

    def stored(self, array: Any) -> Any:
        """Return the array, which a compiler had better not compute again for each reader."""
        return array

    def sorted(self, array: Any) -> Any:
        """Sort along the last axis."""
        return self.xp.sort(array)

    def arange(self, count: int) -> Any:
        """Return so many whole numbers from 0, in float32."""
        return self.xp.arange(count, dtype=self.xp.float32)

    def call(self, operation: str, *inputs: Any, **settings: Any) -> Any:
        """Do an operation by its first routine."""
        return self.routines[operation][0](*inputs, **settings)
