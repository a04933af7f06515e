"""Functions that make a function from a function. A tree is arrays in nested tuples, lists and dicts."""

import enum
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from . import _core
from ._core import Array
from ._core._numpy import ndarray
from ._surroundings import Surroundings
from ._trees import Form, aligned, counts_scalars, flatten, others, unflatten, with_objects
from ._writes import Snapshot, Write, carry_back, targets

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_MANY_RENEWALS = 10
_PLAIN = (type(None), int, float, complex, str, bytes, enum.Enum, _core.Device, np.number, np.bool)


class _Flat:
    """A function of trees as one of lists of arrays. It keeps the form of its last result, and what that call wrote."""

    def __init__(self, transform: str, function: Callable[[Any], Any], form: Form, arrays: list[Array]) -> None:
        self.transform, self.function, self.form = transform, function, form
        self.variables = _core._variables_among(arrays)
        self.result_variables: list[int] = []
        self.result: Form = None
        self.writes: list[Write] = []

    def __call__(self, arrays: list[Array]) -> list[Array]:
        tree = unflatten(self.form, _marked(arrays, self.variables))
        before = Snapshot(tree)
        results, self.result = flatten(self.function(tree))
        _check_leaves(self.transform, "results", self.result, _PLAIN)
        self.writes, self.result_variables = before.writes(), _core._variables_among(results)
        return results

    def tree_of(self, values: list[Array]) -> Any:
        """Return the last result, with these arrays."""
        return unflatten(self.result, _marked(values, self.result_variables))


def _marked(arrays: list[Array], variables: list[int]) -> list[Array]:
    """Let `+=` change those arrays of no axes in place, as it does the ones that they stand for."""
    for number in variables:
        _core._variable(arrays[number])
    return arrays


def _check_leaves(transform: str, role: str, form: Form, allowed: Any) -> None:
    for leaf in others(form):
        if not isinstance(leaf, allowed):
            remedy = "pass its key()" if isinstance(leaf, _core.Generator) else "use asarray, in tuples, lists or dicts"
            raise TypeError(f"{transform}: the {role} hold a {type(leaf).__name__}, which is no isobit array; {remedy}")


def _variables(transform: str, tree: Any) -> tuple[list[Array], Form]:
    """Return the arrays that a derivative is taken by, and their form."""
    arrays, form = flatten(tree, counts_scalars(tree))
    _check_leaves(transform, "arguments", form, type(None))
    return arrays, form


def _filled(cotangents: list[Array | None], arrays: list[Array]) -> list[Array]:
    return [_core.zeros_like(x) if g is None else g for g, x in zip(cotangents, arrays, strict=True)]


def _chosen(
    transform: str, function: Callable[..., Any], argnums: int | Sequence[int], args: Any, kwargs: Any
) -> tuple[list[Any], Callable[[list[Any]], Any]]:
    """Return the arguments that `argnums` names, and the call as a function of those."""
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(0 <= number < len(args) for number in numbers) or len(set(numbers)) != len(numbers):
        raise ValueError(f"{transform}: argnums is {argnums}, for a call with {len(args)} positional arguments")

    def of_chosen(chosen: list[Any]) -> Any:
        replaced = dict(zip(numbers, chosen, strict=True))
        return function(*(replaced.get(number, arg) for number, arg in enumerate(args)), **kwargs)

    return [args[number] for number in numbers], of_chosen


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Make a function that gives the result of `function`, a real scalar, and its gradient by those arguments.

    With `has_aux`, `function` gives a pair of that scalar and any tree.
    """

    @functools.wraps(function)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        tree, call = _chosen("grad", function, argnums, args, kwargs)

        def of_chosen(chosen: list[Any]) -> Any:
            result = call(chosen)
            if not isinstance(
                result[0] if has_aux and isinstance(result, tuple) else None if has_aux else result, Array | ndarray
            ):
                wanted = (
                    "a pair that starts with an isobit array" if has_aux else "an isobit array, or a pair with has_aux"
                )
                raise TypeError(f"grad: the function gave a {type(result).__name__}, but must give {wanted}")
            return result

        arrays, form = _variables("grad", tree)
        flat = _Flat("grad", of_chosen, form, arrays)
        before = _core._copies(arrays)
        values, gradients = _core._differentiated(flat, before)
        carry_back("grad", flat.writes, tree, before, scalars=True)
        trees = unflatten(form, map(_core._variable, gradients))
        return flat.tree_of(values), trees[0] if isinstance(argnums, int) else tuple(trees)

    return both


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """Make a function that gives the gradient alone; with `has_aux`, the gradient and that tree."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


class VjpResult(NamedTuple, Generic[Result]):
    """A function's result, and a function from its cotangent to a tuple of those of the arguments."""

    values: Result
    pull_back: Callable[[Any], tuple[Any, ...]]


def vjp(function: Callable[..., Result], *args: Any) -> VjpResult[Result]:
    """Return the result of `function`, and a function from its cotangent to a tuple of those of the arguments."""
    arrays, form = _variables("vjp", args)
    flat = _Flat("vjp", lambda given: function(*given), form, arrays)
    before = _core._copies(arrays)
    values, flat_pull_back = _core._vjp(flat, before)
    carry_back("vjp", flat.writes, args, before, scalars=True)

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        return tuple(unflatten(form, flat_pull_back(_filled(aligned("vjp", flat.result, cotangent), values))))

    return VjpResult(flat.tree_of(values), pull_back)


def _refuse_writes(transform: str, flat: _Flat) -> None:
    if flat.writes:
        raise ValueError(f"{transform}: the function writes to its arguments, which it cannot pass on; copy them first")


def jvp(function: Callable[..., Result], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Result, Result]:
    """Return `function(*primals)`, and its derivative along `tangents`, which are nested as `primals` are."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp: the primals and the tangents are tuples, with an entry for each argument")
    arrays, form = _variables("jvp", primals)
    flat = _Flat("jvp", lambda given: function(*given), form, arrays)
    values, slopes = _core._jvp(flat, arrays, _filled(aligned("jvp", form, tangents), arrays))
    _refuse_writes("jvp", flat)
    return flat.tree_of(values), unflatten(flat.result, slopes)


def jacobian(function: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Make a function that gives the Jacobian of `function` by those arguments: the result's axes, then the argument's.

    For trees, each array of the result is replaced by a tree like the argument.
    """

    @functools.wraps(function)
    def matrices(*args: Any, **kwargs: Any) -> Any:
        tree, of_chosen = _chosen("jacobian", function, argnums, args, kwargs)
        arrays, form = _variables("jacobian", tree)
        if not arrays:
            raise ValueError("jacobian: the arguments hold no array")
        flat = _Flat("jacobian", of_chosen, form, arrays)
        blocks = _core._jacobians(flat, arrays)
        _refuse_writes("jacobian", flat)
        rows = (unflatten(form, blocks[first : first + len(arrays)]) for first in range(0, len(blocks), len(arrays)))
        trees: list[Any] = [row[0] if isinstance(argnums, int) else tuple(row) for row in rows]
        return with_objects(flat.result, trees)

    return matrices


def hessian(function: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Make a function that gives the Jacobian of the Jacobian."""
    return jacobian(jacobian(function, argnums), argnums)


def checkpoint(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a function like `function`, of which a gradient keeps only the arguments, and computes the rest again."""

    @functools.wraps(function)
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        if not _core._is_transforming():
            return function(*args, **kwargs)
        arrays, form = flatten((args, kwargs))
        flat = _Flat("checkpoint", lambda given: function(*given[0], **given[1]), form, arrays)
        values = _core._checkpointed(flat, arrays)
        _refuse_writes("checkpoint", flat)
        return flat.tree_of(values)

    return recomputed


def custom_vjp(function: Callable[..., Result], rule: Callable[[Any, Result, Any], Any]) -> Callable[..., Result]:
    """Give `function` a gradient of your own.

    `rule(arguments, result, cotangent)` gives a tuple with a cotangent for each positional argument, or None for zeros.
    """

    @functools.wraps(function)
    def ruled(*args: Any) -> Any:
        arrays, form = flatten(args)
        _check_leaves("custom_vjp", "arguments", form, _PLAIN)
        flat = _Flat("custom_vjp", lambda given: function(*given), form, arrays)

        def flat_rule(inputs: list[Array], results: list[Array], cotangents: list[Array]) -> list[Array]:
            answer = rule(unflatten(form, inputs), unflatten(flat.result, results), unflatten(flat.result, cotangents))
            return _filled(
                aligned("custom_vjp", form, (answer,) if isinstance(answer, Array | ndarray) else answer), inputs
            )

        values = _core._with_rule(flat, flat_rule, arrays)
        _refuse_writes("custom_vjp", flat)
        return flat.tree_of(values)

    return ruled


def vmap(
    function: Callable[..., Any], in_axes: int | Sequence[int | None] = 0, out_axes: int = 0
) -> Callable[..., Any]:
    """Make a function that runs `function` on each slice of its arguments at once.

    `in_axes` has an axis for each positional argument, or None for one that the batch shares, as it does keywords.
    """

    @functools.wraps(function)
    def batched(*args: Any, **kwargs: Any) -> Any:
        axes = [in_axes] * len(args) if isinstance(in_axes, int) else list(in_axes)
        if len(axes) != len(args):
            raise ValueError(f"vmap: in_axes has {len(axes)} entries for {len(args)} arguments")
        _check_leaves(
            "vmap",
            "batched arguments",
            flatten([x for x, axis in zip(args, axes, strict=True) if axis is not None])[1],
            _PLAIN,
        )
        arrays, form = flatten(args)

        # A slice is an array of its own, as it would be in a loop, so the function may write to it.
        def of_slices(given: tuple[Any, ...]) -> Any:
            shared = Snapshot([arg for arg, axis in zip(given, axes, strict=True) if axis is None])
            result = function(*given, **kwargs)
            if shared.writes():
                raise ValueError("vmap: the function writes to an argument that all the slices share; copy it first")
            return result

        flat = _Flat("vmap", of_slices, form, arrays)
        values = _core._mapped(flat, arrays, [len(flatten(arg)[0]) for arg in args], axes, out_axes)
        return flat.tree_of(values)

    return batched


class _Recordings:
    """The replays of a function, for as long as its surroundings stay as they were."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.replays = _core._Replays()
        self.surroundings: Surroundings | None = None
        self.change: str | None = None
        self.renewals = 0  # In a row.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self.drop_if_outdated()
        arrays, form = flatten((args, kwargs))
        signature = repr((form, _core._variables_among(arrays)))
        note: Any
        before = _core._copies(arrays)
        values, note = self.replays.run(signature, before, functools.partial(self.trace, (args, kwargs)))
        traced, variables = note
        result, writes = unflatten(traced, _marked(values, variables))
        carry_back("capture", writes, (args, kwargs), before)
        return result

    def drop_if_outdated(self) -> None:
        """Forget the replays if something that they depend on has changed."""
        change = self.change or (self.surroundings and self.surroundings.change())
        self.renewals = self.renewals + 1 if change else 0
        if change:
            self.replays, self.surroundings, self.change = _core._Replays(), None, None
        if self.renewals == _MANY_RENEWALS:
            message = f"capture: {change} keeps changing, so each call is recorded anew; pass what changes as an array"
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def trace(self, tree: Any, placeholders: list[Array]) -> tuple[list[Array], Any, bool]:
        """Run the function, and return the arrays of its result and of its writes, their form, and whether it wrote."""
        arrays, form = flatten(tree)
        _check_leaves("capture", "arguments", form, _PLAIN)
        flat = _Flat("capture", lambda given: self.function(*given[0], **given[1]), form, arrays)
        before = Surroundings(self.function)
        try:
            results = flat(placeholders)
        finally:
            lost = before.undo_lost_writes()
        if lost:
            raise ValueError(
                f"capture: the function assigns to {lost[0]!r}, which is not among its arguments, and a replay would not; "
                "pass it in"
            )
        if any(map(before.reaches, targets(flat.writes, tree))):
            raise ValueError(
                "capture: the function writes to an argument that it also reaches by another name, where it would "
                "not see that write; use the argument alone"
            )
        # A function that moves its surroundings on, as a step count, has to run at each call.
        self.change = "the function's own state" if before.have_moved_on() else None
        self.surroundings = Surroundings(self.function)
        outputs, traced = flatten((flat.tree_of(results), flat.writes))
        return outputs, (traced, _core._variables_among(outputs)), bool(flat.writes)


def capture(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a function that runs `function` once for each signature, and then replays its kernels.

    A signature is the arguments' nesting, shapes, types and plain values. `function` runs again once anything else
    that it reads has changed, so pass in what changes often.
    """
    recordings = _Recordings(function)

    @functools.wraps(function)
    def replayed(*args: Any, **kwargs: Any) -> Any:
        # Another transform must see the operations themselves.
        return function(*args, **kwargs) if _core._is_transforming() else recordings(*args, **kwargs)

    return replayed
