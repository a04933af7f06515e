"""The parts of `numpy.lib` that isobit.numpy has."""

from numpy.lib import NumpyVersion as NumpyVersion
from numpy.lib import array_utils as array_utils

from .. import emath as _emath
from . import stride_tricks as stride_tricks

scimath = _emath
