"""Loops and branches whose functions are traced once, with JAX's signatures."""

from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Array
from ._exchange import asarray
from ._trees import Form, flatten, matched, others, unflatten, with_numbers


class _WidenedError(Exception):
    """A plain number of a loop's state has come out of the first trace in another type."""


def _as_arrays(name: str, tree: Any, beside: Any) -> Any:
    """Return the tree with its plain numbers as arrays, on the device of the first array that there is."""
    known = flatten((tree, beside))[0]
    tree = with_numbers(tree, lambda number: asarray(number, device=known[0].device if known else None))
    for leaf in others(flatten(tree)[1]):
        if leaf is not None:
            raise TypeError(f"{name}: a {type(leaf).__name__} is no isobit array or number; use asarray")
    return tree


class _State:
    """What a loop carries. A plain number in it takes the type that the first step gives it, as in `total = 0`."""

    def __init__(self, name: str, init: Any, beside: Any) -> None:
        self.name = name
        self.arrays, self.form = flatten(_as_arrays(name, init, beside))
        self.given = matched(name, self.form, init)

    def next_of(self, tree: Any) -> list[Array]:
        """Return the arrays of what a step gave."""
        values = [
            x if isinstance(x, Array) else asarray(x, dtype=old.dtype, device=old.device)
            for x, old in zip(matched(self.name, self.form, tree), self.arrays, strict=True)
        ]
        changed = [i for i, x in enumerate(values) if x.dtype != self.arrays[i].dtype]
        widened = [i for i in changed if not isinstance(self.given[i], Array)]
        for i in widened:
            self.given[i] = self.arrays[i] = asarray(self.given[i], dtype=values[i].dtype, device=values[i].device)
        if widened:
            raise _WidenedError
        return values

    def settled(self, run: Callable[[], list[Array]]) -> list[Array]:
        """Return what `run` gives once the types stay as they are."""
        while True:
            try:
                return run()
            except _WidenedError:
                continue


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each slice `x` along the first axis of `xs`. Return the carry and the stacked `y`.

    All of them are trees. Without `xs`, give `length`. With `reverse`, it runs from the last slice to the first.
    """
    state = _State("scan", init, xs)
    slices, sliced = flatten(_as_arrays("scan", xs, init))
    count = len(state.arrays)
    stacked: Form = None

    def step(arrays: list[Array]) -> list[Array]:
        nonlocal stacked
        result: Any = f(unflatten(state.form, arrays), unflatten(sliced, arrays[count:]))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("scan: the function must give a pair of the next carry and an output, which may be None")
        outputs, stacked = flatten(_as_arrays("scan", result[1], arrays))
        return state.next_of(result[0]) + outputs

    values = state.settled(lambda: _core._scanned(step, state.arrays, slices, length, reverse))
    return unflatten(state.form, values), unflatten(stacked, values[count:])


def while_loop(cond_fun: Callable[[Any], Array], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """Run `state = body_fun(state)` while `cond_fun(state)`, a bool of no axes, holds. It has no gradient."""
    state = _State("while_loop", init_val, None)

    def condition(arrays: list[Array]) -> list[Array]:
        holds = _as_arrays("while_loop", cond_fun(unflatten(state.form, arrays)), arrays)
        if not isinstance(holds, Array):
            raise TypeError(f"while_loop: the condition must give a bool of no axes, not a {type(holds).__name__}")
        return [holds]

    def step(arrays: list[Array]) -> list[Array]:
        return state.next_of(body_fun(unflatten(state.form, arrays)))

    return unflatten(state.form, state.settled(lambda: _core._looped(condition, step, state.arrays)))


def cond(pred: Array | bool, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any) -> Any:
    """Return `true_fun(*operands)` if `pred`, which has no axes, holds; else `false_fun(*operands)`. Only that one runs."""
    predicate, given = _as_arrays("cond", (pred, operands), None)
    arrays, form = flatten(given)
    result: Form = None

    def first(values: list[Array]) -> list[Array]:
        nonlocal result
        outputs, result = flatten(_as_arrays("cond", true_fun(*unflatten(form, values)), predicate))
        return outputs

    def second(values: list[Array]) -> list[Array]:
        outputs = matched("cond", result, _as_arrays("cond", false_fun(*unflatten(form, values)), predicate))
        if not all(isinstance(x, Array) for x in outputs):
            raise ValueError("cond: the branches' results must be nested alike")
        return outputs

    values = _core._branched(predicate, first, second, arrays)
    return unflatten(result, values)
