"""Discrete Fourier transforms of any length: the Array API's `fft` extension."""

from . import _namespace
from ._core._fft import *  # noqa: F403

_namespace.publish(globals())
