"""Arrays of positions."""

import math
from collections.abc import Callable
from typing import Any

from ._arguments import as_array, counting, native, one_of, positions, sizes, unboxed
from ._creation import spread_out, tri
from ._order import nonzero
from ._ufuncs import maximum, minimum


def bounded(function: str, places: Any, extent: int, mode: str) -> Any:
    """Return positions from 0 to below `extent`. Others are an error, are wrapped or are clipped."""
    one_of(function, "mode", mode, ("raise", "wrap", "clip"))
    if (mode == "raise" or not extent) and ((places < 0) | (places >= extent)).any():
        raise (ValueError if mode == "raise" else IndexError)(
            f"{function}: an index is out of bounds for size {extent}"
        )
    return places if mode == "raise" else places % extent if mode == "wrap" else minimum(maximum(places, 0), extent - 1)


def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    """Return, for each axis, the coordinates of positions in the flattened array."""
    one_of("unravel_index", "order", order, ("C", "F"))
    extents, step = sizes(shape), -1 if order == "C" else 1
    rest = bounded("unravel_index", positions("unravel_index", indices), math.prod(extents), "raise")
    coordinates = []
    for extent in extents[::step]:
        coordinates.append(rest % extent)
        rest = rest // extent
    return tuple(coordinates[::step])


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    """Return the positions in the flattened array of coordinates, which are listed by axis."""
    one_of("ravel_multi_index", "order", order, ("C", "F"))
    extents = sizes(dims)
    modes = [mode] * len(extents) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(extents) or math.prod(extents) >= 2**63:
        raise ValueError(f"ravel_multi_index: the shape {extents} must fit int64, and have coordinates for each axis")
    total = as_array(0)
    for places, extent, rule in list(zip(multi_index, extents, modes, strict=True))[:: 1 if order == "C" else -1]:
        total = total * extent + bounded("ravel_multi_index", positions("ravel_multi_index", places), extent, rule)
    return unboxed(total)


def ix_(*args: Any) -> tuple[Any, ...]:
    """Return index arrays that choose every combination of some positions or masks."""
    vectors = [as_array(it) for it in args]
    if any(it.ndim != 1 for it in vectors):
        raise ValueError(f"ix_: it takes vectors, not the shapes {[it.shape for it in vectors]}")
    vectors = [nonzero(it)[0] if it.dtype.kind == "b" else it if it.size else as_array(it, int) for it in vectors]
    return tuple(spread_out(vectors))


def diag_indices(n: int, ndim: int = 2) -> tuple[Any, ...]:
    """Return the coordinates of the main diagonal."""
    return (counting(0, n),) * ndim


def diag_indices_from(arr: Any) -> tuple[Any, ...]:
    """Return the coordinates of an array's main diagonal."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"diag_indices_from: it takes two or more axes of one size, not the shape {arr.shape}")
    return diag_indices(len(arr), arr.ndim)


def mask_indices(n: int, mask_func: Callable[..., Any], k: Any = 0) -> tuple[Any, ...]:
    """Return the coordinates that a function such as `triu` keeps of a square matrix."""
    return nonzero(mask_func(native.full((n, n), 1, int), k))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Any, ...]:
    """Return the coordinates at and below a diagonal."""
    return nonzero(tri(n, m, k, bool))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Any, ...]:
    """Return the coordinates at and above a diagonal."""
    return nonzero(~tri(n, m, k - 1, bool))


def _matrix_shape(function: str, arr: Any) -> Any:
    if arr.ndim != 2:
        raise ValueError(f"{function}: it takes a matrix, not the shape {arr.shape}")
    return arr.shape


def tril_indices_from(arr: Any, k: int = 0) -> tuple[Any, ...]:
    """Return the coordinates at and below a diagonal of a matrix."""
    rows, columns = _matrix_shape("tril_indices_from", arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: Any, k: int = 0) -> tuple[Any, ...]:
    """Return the coordinates at and above a diagonal of a matrix."""
    rows, columns = _matrix_shape("triu_indices_from", arr)
    return triu_indices(rows, k, columns)
