"""Convolution and pooling. What is computed element by element from one of them runs in its kernel."""

from . import _signatures
from ._core._nn import *  # noqa: F403

_signatures.make_inspectable(globals())
