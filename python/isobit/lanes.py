"""Kernels of your own: a formula says what one element of the result is, and is compiled for each device."""

from . import _namespace
from ._core._lanes import *  # noqa: F403

_namespace.publish(globals())
