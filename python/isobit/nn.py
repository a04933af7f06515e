"""The layers of networks as plain functions of their parameters, optimisers and checkpoints."""

from . import _signatures
from ._core._nn import *  # noqa: F403

_signatures.make_inspectable(globals())
