"""The functions whose results have several named parts."""

from collections.abc import Sequence
from typing import NamedTuple

from . import _core
from ._core import Array
from ._exchange import asarray


class TopKResult(NamedTuple):
    """The best elements first, and their positions."""

    values: Array
    indices: Array


class UniqueAllResult(NamedTuple):
    """The distinct elements, where each first occurs, each element's place among them, and how often each occurs."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    """The distinct elements, and how often each occurs."""

    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    """The distinct elements, and each element's place among them."""

    values: Array
    inverse_indices: Array


class HistogramResult(NamedTuple):
    """The count of each bin, and their edges."""

    counts: Array
    edges: Array


def top_k(x: Array, /, k: int, *, axis: int = -1, largest: bool = True) -> TopKResult:
    """Return the `k` largest elements along an axis, or the smallest. NaN is chosen last."""
    return TopKResult(*_core._top_k(x, k, axis, largest))


def unique_all(x: Array, /) -> UniqueAllResult:
    """Return the distinct elements in ascending order, and where they are. Each NaN is one of its own."""
    return UniqueAllResult(*_core._unique_all(x))


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """Return the distinct elements in ascending order, and how often each occurs."""
    return UniqueCountsResult(*_core._unique_counts(x))


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """Return the distinct elements in ascending order, and the positions among them that make `x` again."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def histogram(
    x: Array,
    /,
    bins: int | Array | Sequence[float] = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Array | None = None,
    density: bool = False,
) -> HistogramResult:
    """Count the elements in equal bins, or between the edges in `bins`, by NumPy's rules."""
    if isinstance(bins, str):
        raise TypeError(f"histogram: bins must be a count or edges, not {bins!r}; isobit.numpy has NumPy's named rules")
    if isinstance(bins, Sequence) or getattr(bins, "ndim", 0) > 0:
        # Plain floats are float32 only beside float32, as in a comparison.
        is_plain = isinstance(bins, Sequence) and any(isinstance(edge, float) for edge in bins)
        widens = is_plain and x.dtype != _core.DType.float32 and x.device.supports(_core.DType.float64)
        bins = asarray(bins, dtype=_core.DType.float64 if widens else None, device=x.device)
    return HistogramResult(*_core._histogram(x, bins, range, weights, density))
