"""Filters, geometry, colours, features and image files. An image is an array's last two axes, unless `channels_last`."""

import typing as _typing

from . import _core, _namespace
from ._core._image import *  # noqa: F403


class Corners(_typing.NamedTuple):
    """Each corner's index along each axis, in row-major order, and the threshold at which it stops being one."""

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


def fast(x: _core.Array, /, *, threshold: float = 20, suppress: bool = True) -> Corners:
    """Find the pixels with nine neighbours in a row on their circle of 16 that are all brighter, or all darker."""
    return Corners(*_core._image._fast(x, threshold, suppress))


def orb(x: _core.Array, /, *, count: int = 500, scale: float = 1.2, levels: int = 8, threshold: float = 20) -> Features:
    """Find corners at several scales, with descriptors that do not depend on how the image is turned."""
    return Features(*_core._image._orb(x, count, scale, levels, threshold))


def match(a: _core.Array, b: _core.Array, /, *, cross_check: bool = True, max_distance: int | None = None) -> Matches:
    """Pair each descriptor of `a` with its nearest in `b`; with `cross_check`, only if that is mutual."""
    return Matches(*_core._image._match(a, b, cross_check, max_distance))


_namespace.publish(globals())
