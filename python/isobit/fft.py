"""Discrete Fourier transforms of any length: the Array API's `fft` extension."""

from . import _signatures
from ._core._fft import *  # noqa: F403

_signatures.make_inspectable(globals())
