"""Reading and writing by positions, masks and conditions."""

from typing import Any

from ._arguments import (
    UNSET,
    along,
    as_array,
    check_cast,
    common_type,
    counting,
    line_or_axis,
    native,
    one_axis,
    one_of,
    positions,
    unboxed,
    written,
)
from ._base import delivered
from ._creation import spread_out
from ._foreign import rearranging
from ._indices import bounded, unravel_index
from ._joining import resize, stack
from ._order import flatnonzero, nonzero
from ._shapes import broadcast_arrays, broadcast_to, diagonal_view, is_packed

_where = native.where


def where(condition: Any, x: Any = UNSET, y: Any = UNSET, /) -> Any:
    """Return `x` where the condition holds, and else `y`. With the condition alone it is `nonzero`."""
    if y is not UNSET:
        return _where(condition, x, y)
    if x is not UNSET:
        raise ValueError("where: give both x and y, or neither")
    return nonzero(condition)


@rearranging
def take(a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise") -> Any:
    """Return the slices at some positions along an axis, or the elements of the flattened array."""
    a, axis = line_or_axis(a, axis)
    places = positions("take", indices)
    places = places if mode == "raise" else as_array(bounded("take", places, a.shape[axis], mode))
    found = a[along(axis, places)]
    return delivered(native.copy(found) if places.ndim == 0 and found.ndim else found, out)


def _key_along(function: str, a: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    indices = as_array(indices)
    if indices.dtype.kind not in "iu":
        raise IndexError(f"{function}: indices must be integers, not {indices.dtype}")
    if indices.ndim != a.ndim:
        raise ValueError(f"{function}: indices of the shape {indices.shape} need the {a.ndim} axes of the array")
    axis = one_axis(axis, a.ndim)
    grids = spread_out([counting(0, 0 if i == axis else extent) for i, extent in enumerate(a.shape)])
    return (*grids[:axis], indices, *grids[axis + 1 :])


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    """Return an element for each index, which counts along one axis and broadcasts along the others."""
    a, axis = line_or_axis(arr, axis)
    return a[_key_along("take_along_axis", a, indices, axis)]


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """Write values where `take_along_axis` would read."""
    with written("put_along_axis", arr) as a:
        if axis is None:
            write_flat(a, _key_along("put_along_axis", native.reshape(a, -1), indices, 0)[0], values)
        else:
            a[_key_along("put_along_axis", a, indices, axis)] = values


def write_flat(a: Any, places: Any, values: Any) -> None:
    """Write at an array of positions in row-major order, whatever the strides."""
    if a.ndim <= 1 or is_packed(a, "C"):
        native.reshape(a, -1)[places] = values
    elif ((places < -a.size) | (places >= a.size)).any():
        raise IndexError(f"an index is out of bounds for an array of size {a.size}")
    else:
        a[unravel_index(places % a.size, a.shape)] = values


def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Write values, over and over if they are too few, at positions of the flattened array."""
    with written("put", a) as target:
        places, values = native.reshape(positions("put", ind), -1), as_array(v, target.dtype)
        if places.size and values.size:
            places = places if mode == "raise" else bounded("put", places, target.size, mode)
            write_flat(target, places, resize(values, places.size))


def _mask_for(function: str, a: Any, mask: Any) -> Any:
    mask = as_array(mask, bool)
    if mask.size != a.size:
        raise ValueError(f"{function}: the mask has {mask.size} elements, and the array {a.size}")
    return native.reshape(mask, a.shape)


def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where the mask holds, write the value of the same flat position. The values repeat to fill the array."""
    with written("putmask", a) as target:
        mask, values = _mask_for("putmask", target, mask), as_array(values, target.dtype)
        if values.size:
            target[...] = _where(mask, resize(values, target.shape), target)


def place(arr: Any, mask: Any, vals: Any) -> None:
    """Write the values in turn, over and over, where the mask holds."""
    with written("place", arr) as target:
        places = flatnonzero(_mask_for("place", target, mask))
        if places.size and not as_array(vals).size:
            raise ValueError("place: there are no values to write")
        put(target, places, vals)


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Write values into an array, everywhere or where a mask holds."""
    with written("copyto", dst) as target:
        source_type = common_type(target, src) if type(src) in (int, float, complex) else as_array(src).dtype
        check_cast("copyto", source_type, target.dtype, casting)
        if where is not True:
            check_cast("copyto", as_array(where).dtype, bool, "safe")
            src = _where(broadcast_to(where, target.shape), as_array(src, target.dtype), target)
        target[...] = src


def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Write values along the main diagonal. With `wrap`, a tall matrix's starts again after a row's gap."""
    with written("fill_diagonal", a) as target:
        if target.ndim < 2 or (target.ndim > 2 and len(set(target.shape)) > 1):
            raise ValueError(f"fill_diagonal: it takes a matrix, or axes of one size, not the shape {target.shape}")
        if wrap and target.ndim == 2:
            put(target, counting(0, target.size, target.shape[1] + 1), val)
            return
        while target.ndim > 1:
            target = diagonal_view(target, 0, 0, 1, True)
        values = as_array(val, target.dtype)
        if values.size:
            target[...] = values if values.shape in ((), target.shape) else resize(values, target.shape)


def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    """Return, at each place, the element of the choice that `a` names there."""
    one_of("choose", "mode", mode, ("raise", "wrap", "clip"))
    dtype = common_type(*choices)
    places, *options = broadcast_arrays(positions("choose", a), *(as_array(it, dtype) for it in choices))
    places = as_array(bounded("choose", places, len(options), mode))
    return delivered(unboxed(take_along_axis(stack(options), places[None], 0)[0, ...]), out, "unsafe")


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """Return, at each place, the choice of the first condition that holds."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(
            f"select: {len(condlist)} conditions and {len(choicelist)} choices; give as many, at least one"
        )
    dtype = common_type(*choicelist, default)
    result = as_array(default, dtype)
    for condition, choice in reversed(list(zip(map(as_array, condlist), choicelist, strict=True))):
        if condition.dtype.kind != "b":
            raise TypeError(f"select: conditions must be bools, not {condition.dtype}")
        result = _where(condition, as_array(choice, dtype), result)
    return result


def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    """Return each function, or number, of the elements where its condition holds. One more is for all the rest."""
    x, conditions = as_array(x), as_array(condlist, bool)
    if conditions.ndim == 0 or (conditions.ndim == 1 and x.ndim):
        conditions = conditions[None]
    masks = [conditions[i, ...] for i in range(len(conditions))]
    if len(funclist) == len(masks) + 1:
        masks.append(as_array(~conditions.any(0)))
    if len(funclist) != len(masks):
        raise ValueError(f"piecewise: {len(masks)} conditions take as many functions or one more, not {len(funclist)}")
    result = native.full(x.shape, 0, x.dtype, x.device)
    for mask, function in zip(masks, funclist, strict=True):
        if not callable(function):
            result[mask] = function
        elif (chosen := x[mask]).size:
            result[mask] = function(chosen, *args, **kw)
    return result


def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    """Return the slices along an axis for which a vector of conditions holds."""
    if as_array(condition).ndim != 1:
        raise ValueError(f"compress: the condition must be a vector, not of the shape {as_array(condition).shape}")
    return take(a, flatnonzero(condition), axis, out)


def extract(condition: Any, arr: Any) -> Any:
    """Return the elements for which the condition holds, with both flattened."""
    return take(arr, flatnonzero(condition))
