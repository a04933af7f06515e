"""Filters, geometry, colours, features and image files. An image is an array's last two axes, unless `channels_last`."""

import typing as _typing

from . import _core, _namespace
from ._core._image import *  # noqa: F403


class Corners(_typing.NamedTuple):
    """Each corner's index along each axis, in row-major order, and how strong it is."""

    points: _core.Array
    responses: _core.Array


class Features(_typing.NamedTuple):
    """Each feature's position, Harris's measure, angle in radians, level of the pyramid, and 32 bytes."""

    points: _core.Array
    responses: _core.Array
    angles: _core.Array
    levels: _core.Array
    descriptors: _core.Array


class Matches(_typing.NamedTuple):
    """Each match's two rows, and their differing bits."""

    pairs: _core.Array
    distances: _core.Array


class Labels(_typing.NamedTuple):
    """Each element's region, from 1, or 0 for the background; and the number of regions, as an array with no axes."""

    labels: _core.Array
    num_features: _core.Array


class Homography(_typing.NamedTuple):
    """Three rows of three numbers that map (row, column, 1), and whether each pair of points agrees with them."""

    matrix: list[list[float]]
    inliers: _core.Array


def label(x: _core.Array, /, structure: _core.Array | None = None) -> Labels:
    """Number the connected regions of nonzero elements as SciPy does. All of the array's axes count."""
    return Labels(*_core._image._label(x, structure))


def harris(
    x: _core.Array, /, *, size: int = 3, k: float = 0.04, mode: str = "mirror", quality: float = 0.01
) -> Corners:
    """Find the peaks of `harris_response` that exceed `quality` times their image's greatest."""
    return Corners(*_core._image._harris(x, size, k, mode, quality))


def fast(x: _core.Array, /, *, threshold: float = 20, suppress: bool = True) -> Corners:
    """Find the pixels with nine neighbours in a row on their circle of 16 that are all brighter, or all darker."""
    return Corners(*_core._image._fast(x, threshold, suppress))


def orb(x: _core.Array, /, *, count: int = 500, scale: float = 1.2, levels: int = 8, threshold: float = 20) -> Features:
    """Find corners at several scales, with descriptors that do not depend on how the image is turned."""
    return Features(*_core._image._orb(x, count, scale, levels, threshold))


def match(a: _core.Array, b: _core.Array, /, *, cross_check: bool = True, max_distance: int | None = None) -> Matches:
    """Pair each descriptor of `a` with its nearest in `b`; with `cross_check`, only if that is mutual."""
    return Matches(*_core._image._match(a, b, cross_check, max_distance))


def find_homography(
    source: _core.Array,
    target: _core.Array,
    /,
    *,
    threshold: float = 3,
    iterations: int = 2000,
    confidence: float = 0.995,
    seed: int = 0,
) -> Homography:
    """Find the perspective map that takes the most rows of `source` to within `threshold` of `target`, by RANSAC."""
    return Homography(*_core._image._find_homography(source, target, threshold, iterations, confidence, seed))


def decode(
    data: bytes | bytearray | memoryview, /, *, device: _core.Device | str | None = None, max_pixels: int = 2**28
) -> _core.Array:
    """Read an image from the bytes of a PNG or JPEG file."""
    return _core._image._decode(data if isinstance(data, bytes) else bytes(memoryview(data)), device, max_pixels)


_namespace.publish(globals())
