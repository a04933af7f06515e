"""Searches for the quickest way to run a convolution, a product or a filter, and the log that later calls follow."""

from . import _namespace
from ._core._tune import *  # noqa: F403

_namespace.publish(globals())
