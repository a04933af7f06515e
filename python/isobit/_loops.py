"""Loops and branches whose functions are traced once, with JAX's signatures."""

import numbers
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._core import Array, DType
from ._exchange import asarray
from ._surroundings import Surroundings
from ._trees import Form, as_array, flatten, holds_array, leaves, matched, others, unflatten, with_numbers

Result = TypeVar("Result")


class _RetypedError(Exception):
    """A trace has shown that a plain number needs another type, so the function must be traced again."""


def _settled(run: Callable[[], Result]) -> Result:
    """Return what `run` gives once the types stay as they are."""
    while True:
        try:
            return run()
        except _RetypedError:
            continue


def _traced(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's function, and refuse the assignments that only its trace would make."""
    before = Surroundings(function, thorough=False)
    try:
        result = function(*arguments)
    finally:
        lost = before.undo_lost_writes(runs_again=False)
    if lost:
        raise ValueError(
            f"{name}: the function assigns to {lost[0]!r}, from outside it, but runs only once, to be traced; "
            "pass that array in, and return it"
        )
    return result


def _is_numpys(tree: Any) -> bool:
    """Whether the tree has arrays, and all of them are of `isobit.numpy`."""
    return not holds_array(tree) and bool(leaves(tree))


def _as_arrays(name: str, tree: Any, beside: Any, is_numpys: bool = False) -> Any:
    """Return the tree with its plain numbers as arrays, on the device of the first array that there is.

    A float has 64 bits if some array there has, so that it is not rounded before it meets that array. With `is_numpys`
    it has them unless the arrays there have fewer.
    """
    known = flatten((tree, beside))[0]
    is_wide = any(x.dtype in (_core.float64, _core.complex128) for x in known)
    is_wide = is_wide or (is_numpys and not any("floating" in x.dtype.kind for x in known))

    def convert(number: Any) -> Array:
        dtype = _core.result_type(_core.float64, number) if is_wide and type(number) in (float, complex) else None
        return asarray(number, dtype=dtype, device=known[0].device if known else None)

    tree = with_numbers(tree, convert)
    for leaf in others(flatten(tree)[1]):
        if leaf is not None:
            raise TypeError(f"{name}: a {type(leaf).__name__} is no isobit array or number; use asarray")
    return tree


def _holds(dtype: DType, number: Any) -> bool:
    """Whether a plain number is of no higher kind than `dtype`."""
    return _core.result_type(dtype, number) == dtype


class _Slots:
    """The arrays of a tree that several places must agree on. A plain number in it takes the type that it meets."""

    def __init__(self, name: str, tree: Any, beside: Any) -> None:
        self.name, self.tree, self.beside = name, tree, beside
        self._start(_is_numpys((tree, beside)))

    def _start(self, is_numpys: bool) -> None:
        """Make the arrays. Among those of `isobit.numpy`, numbers are its scalars."""
        name, tree, self.is_numpys = self.name, self.tree, is_numpys
        self.arrays, self.form = flatten(_as_arrays(name, tree, self.beside, is_numpys))
        if is_numpys:
            self.form = flatten(with_numbers(tree, lambda _: np.False_), scalars=True)[1]
        given = enumerate(matched(name, self.form, tree))
        self.numbers = {i: x for i, x in given if not isinstance(x, Array)}
        self.tried: set[tuple[int, DType]] = {(i, self.arrays[i].dtype) for i in self.numbers}
        self.narrowed: dict[int, Array] = {}  # The floats that may have widened an array, as they were.
        self.may_narrow = True

    def settled(self, run: Callable[[], Result]) -> Result:
        """Return what `run` gives once the types stay as they are, and no float is narrower than it must be."""
        result = _settled(run)
        self.may_narrow = False
        for i, wider in self.narrowed.items() if len(self.narrowed) > 1 else ():
            agreed = list(self.arrays)
            self.arrays[i], self.tried = wider, {(i, wider.dtype)}
            try:
                result = _settled(run)
            except TypeError:
                self.arrays = agreed
        return result

    def _retype(self, i: int, dtype: DType) -> bool:
        """Give number `i` a type, unless it does not fit or has had that one."""
        if (i, dtype) in self.tried or not _holds(dtype, self.numbers[i]):
            return False
        self.tried.add((i, dtype))
        self.arrays[i] = asarray(self.numbers[i], dtype=dtype, device=self.arrays[i].device)
        return True

    def _converted(self, i: int, x: Any) -> Array:
        """Return what a function gave for slot `i` as an array, of the slot's type if that loses nothing."""
        own = self.arrays[i]
        if isinstance(x, Array):
            is_lower = i in self.numbers and not _holds(x.dtype, self.numbers[i])
            return _core.astype(x, _core.result_type(own, x)) if is_lower else x
        if not isinstance(x, numbers.Number | np.bool):
            raise TypeError(f"{self.name}: the function gives a {type(x).__name__} in place of array {i}")
        if _holds(own.dtype, x):
            return asarray(x, dtype=own.dtype, device=own.device)
        return _as_arrays(self.name, x, self.arrays)  # type: ignore[no-any-return]

    def fitted(self, tree: Any) -> list[Array]:
        """Return the arrays of what a function gave."""
        if self.numbers and not self.is_numpys and _is_numpys(tree) and not holds_array((self.tree, self.beside)):
            self._start(True)
            raise _RetypedError
        values = [self._converted(i, x) for i, x in enumerate(matched(self.name, self.form, tree))]
        floats = [i for i, number in self.numbers.items() if type(number) is float]
        has_changed = False
        for i, (x, own) in enumerate(zip(values, list(self.arrays), strict=True)):
            if x.dtype == own.dtype:
                continue
            if i in self.numbers:
                has_changed |= self._retype(i, x.dtype)
            # The other floats may be what has met float64, or what has widened a narrower array.
            wanted = x.dtype if i in self.numbers else own.dtype
            for other in floats if wanted == _core.float64 or (i not in self.numbers and self.may_narrow) else ():
                before = self.arrays[other]
                if self._retype(other, wanted):
                    has_changed = True
                    self.narrowed = {other: before, **self.narrowed} if wanted != _core.float64 else self.narrowed
        if has_changed:
            raise _RetypedError
        return values


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each slice `x` along the first axis of `xs`. Return the carry and the stacked `y`.

    All of them are trees. Without `xs`, give `length`. With `reverse`, it runs from the last slice to the first.
    `unroll` is taken for JAX's programs, and has no effect.
    """
    length = None if length is None else operator.index(length)
    state = _Slots("scan", init, xs)
    slices, sliced = flatten(_as_arrays("scan", xs, init))
    count = len(state.arrays)
    stacked: Form = None

    def step(arrays: list[Array]) -> list[Array]:
        nonlocal stacked
        result: Any = _traced("scan", f, unflatten(state.form, arrays), unflatten(sliced, arrays[count:]))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("scan: the function must give a pair of the next carry and an output, which may be None")
        outputs, stacked = flatten(_as_arrays("scan", result[1], arrays))
        return state.fitted(result[0]) + outputs

    values = state.settled(lambda: _core._scanned(step, state.arrays, slices, length, bool(reverse)))
    return unflatten(state.form, values), unflatten(stacked, values[count:])


def while_loop(cond_fun: Callable[[Any], Array], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """Run `state = body_fun(state)` while `cond_fun(state)`, a bool of no axes, holds. It has no gradient."""
    state = _Slots("while_loop", init_val, None)

    def condition(arrays: list[Array]) -> list[Array]:
        holds = _traced("while_loop", cond_fun, unflatten(state.form, arrays))
        holds = _as_arrays("while_loop", as_array(holds), arrays)
        if not isinstance(holds, Array):
            raise TypeError(f"while_loop: the condition must give a bool of no axes, not a {type(holds).__name__}")
        return [holds]

    def step(arrays: list[Array]) -> list[Array]:
        return state.fitted(_traced("while_loop", body_fun, unflatten(state.form, arrays)))

    values = state.settled(lambda: _core._looped(condition, step, state.arrays))
    return unflatten(state.form, values)


def cond(pred: Array | bool, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any) -> Any:
    """Return `true_fun(*operands)` if `pred`, which has no axes, holds; else `false_fun(*operands)`. Only that one runs."""
    predicate = _as_arrays("cond", bool(pred) if isinstance(pred, np.bool) else as_array(pred), operands)
    if not isinstance(predicate, Array):
        raise TypeError(f"cond: the predicate must be an array or a bool, not {type(pred).__name__}")
    # Plain numbers reach the functions as they are.
    arrays, form = flatten(operands)
    results: list[_Slots] = []

    def first(values: list[Array]) -> list[Array]:
        tree = _traced("cond", true_fun, *unflatten(form, values))
        if not results:
            results.append(_Slots("cond", tree, (pred, operands)))
        return results[0].fitted(tree)

    def second(values: list[Array]) -> list[Array]:
        return results[0].fitted(_traced("cond", false_fun, *unflatten(form, values)))

    values = _settled(lambda: _core._branched(predicate, first, second, arrays))
    return unflatten(results[0].form, values)
