"""The commonest parts of `numpy.polynomial`: power series, and Gauss-Legendre quadrature."""

from .._missing import lacking as _lacking
from . import legendre as legendre
from . import polynomial as polynomial
from .polynomial import Polynomial as Polynomial

__all__ = ["Polynomial", "legendre", "polynomial"]
__getattr__ = _lacking(__name__)
