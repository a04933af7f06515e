"""Products of vectors, matrices and tensors."""

import math
import string
from typing import Any

import numpy

from ._arguments import as_array, as_type, check_cast, computed, core, native, promoted, several_axes, unboxed, warn
from ._base import delivered
from ._memory import converted
from ._reductions import sum as total
from ._shapes import diagonal, moveaxis

_matmul, _reshape = native.matmul, native.reshape
_multiply, _conjugate = native.function("multiply"), native.function("conjugate")


def dot(a: Any, b: Any, out: Any = None) -> Any:
    """Return the sums of products along the last axis of `a` and the last but one of `b`."""
    a, b = as_array(a), as_array(b)
    if not (a.ndim and b.ndim):
        found = _multiply(a, b)
    else:
        found = _matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))
    return found if out is None else delivered(found, out)


def vdot(a: Any, b: Any, /) -> Any:
    """Return the sum of `conj(a) * b`, with both flattened."""
    a = _reshape(a, -1)
    return _matmul(_conjugate(a) if a.dtype.kind == "c" else a, _reshape(b, -1))


def inner(a: Any, b: Any, /) -> Any:
    """Return the sums of products along both last axes."""
    a, b = as_array(a), as_array(b)
    return dot(a, b.T) if b.ndim <= 2 and a.ndim else unboxed(tensordot(a, b, (-1, -1))) if a.ndim else dot(a, b)


def outer(a: Any, b: Any, out: Any = None) -> Any:
    """Return the matrix of each element of `a` times each of `b`."""
    found = _multiply(_reshape(a, (-1, 1)), _reshape(b, -1))
    return found if out is None else delivered(found, out)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    """Return the sums of products over the last `axes` of `a` and the first of `b`, or over two lists of axes."""
    a, b = as_array(a), as_array(b)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int | numpy.integer) else axes
    left, right = several_axes(pair[0], a.ndim), several_axes(pair[1], b.ndim)
    depths = [a.shape[it] for it in left]
    if depths != [b.shape[it] for it in right]:
        raise ValueError(f"tensordot: axes {left} of the shape {a.shape} do not match axes {right} of {b.shape}")
    a, b = moveaxis(a, left, range(-len(left), 0)), moveaxis(b, right, range(len(right)))
    rows, columns, depth = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(depths)
    product = _matmul(_reshape(a, (math.prod(rows), depth)), _reshape(b, (depth, math.prod(columns))))
    return _reshape(product, rows + columns)


def kron(a: Any, b: Any) -> Any:
    """Return the Kronecker product: a block of `b` times each element of `a`."""
    return computed(core.kron, *promoted(a, b))


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None) -> Any:
    """Return the sum of a diagonal."""
    return total(diagonal(a, offset, axis1, axis2), -1, dtype, out)


def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Any:
    """Return the cross product of vectors of 3 elements, or of 2 with a third of 0."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = (
        it if place == -1 and it.ndim else moveaxis(it, place, -1)
        for it, place in zip(promoted(a, b), (axisa, axisb), strict=True)
    )
    lengths = {a.shape[-1], b.shape[-1]}
    if not lengths <= {2, 3}:
        raise ValueError(f"cross: it takes vectors of 2 or 3 elements, not {a.shape[-1]} and {b.shape[-1]}")
    if 2 in lengths:
        warn("cross: vectors of 2 elements are deprecated in NumPy 2; give them a third", DeprecationWarning)
        if lengths == {2}:
            return as_array(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])
        a, b = (native.concatenate([it, native.full((*it.shape[:-1], 1), 0, it.dtype)], -1)[..., :3] for it in (a, b))
    # Written twice over, a vector has both of its rotations as slices.
    a, b = native.concatenate([a, a], -1), native.concatenate([b, b], -1)
    found = a[..., 1:4] * b[..., 2:5] - a[..., 2:5] * b[..., 1:4]
    return found if axisc == -1 else moveaxis(found, -1, axisc)


def _spelled(operands: tuple[Any, ...]) -> tuple[str, list[Any]]:
    """Return the subscripts and the arrays, also where each array is followed by a list of its axes' numbers."""
    if not operands:
        raise ValueError("einsum: it needs subscripts and at least one array")
    if isinstance(operands[0], str):
        return operands[0].replace(" ", ""), [as_array(it) for it in operands[1:]]

    def text(labels: Any) -> str:
        if not all(it is ... or 0 <= it < 52 for it in labels):
            raise ValueError(f"einsum: the labels {labels} must be from 0 to 51")
        return "".join("..." if it is ... else (string.ascii_uppercase + string.ascii_lowercase)[it] for it in labels)

    result = "->" + text(operands[-1]) if len(operands) % 2 else ""
    return ",".join(map(text, operands[1::2])) + result, [as_array(it) for it in operands[:-1:2]]


def _rearranged(subscripts: str, a: Any) -> Any:
    """Return the view that valid subscripts of one array ask for, or None if they ask for a sum."""
    given, arrow, wanted = subscripts.partition("->")
    if not arrow:
        wanted = "..." + "".join(sorted(it for it in given if it != "." and given.count(it) == 1))
    unnamed = "".join(map(chr, range(256, 256 + a.ndim - len(given.replace("...", "")))))
    given, wanted = given.replace("...", unnamed), wanted.replace("...", unnamed)
    if set(given) != set(wanted):
        return None
    strides = [sum(step for label, step in zip(given, a.strides, strict=True) if label == it) for it in wanted]
    return native.strided(a, tuple(a.shape[given.index(it)] for it in wanted), tuple(strides), 0, a._writeable)


def einsum(
    *operands: Any, out: Any = None, dtype: Any = None, order: str = "K", casting: Any = "safe", optimize: Any = False
) -> Any:
    """Sum products over the labelled axes. Whatever `optimize` says, the cheapest pair goes first."""
    subscripts, arrays = _spelled(operands)
    if not arrays:
        raise ValueError("einsum: it needs at least one array")
    wanted = numpy.dtype(numpy.result_type(*[it.dtype for it in arrays]) if dtype is None else dtype)
    values = []
    for array in arrays:
        if array.dtype is not wanted:
            check_cast("einsum", array.dtype, wanted, casting)
        values.append(native.value(as_array(as_array(array, wanted), int if wanted.kind == "b" else None)))
    found = core._einsum(subscripts, values)
    view = _rearranged(subscripts, arrays[0]) if len(arrays) == 1 and dtype is None and found.ndim else None
    found = as_type(native.result(found), wanted) if view is None else view
    if order != "K" and found.ndim:
        found = converted(found, wanted, order, copy=False)
    return delivered(found, out, casting)


def einsum_path(*operands: Any, optimize: Any = "greedy") -> Any:
    """Return NumPy's order of contraction for these shapes, and its report. `einsum` chooses its own."""
    subscripts, arrays = _spelled(operands)
    return numpy.einsum_path(subscripts, *(numpy.broadcast_to(0.0, it.shape) for it in arrays), optimize=optimize)
