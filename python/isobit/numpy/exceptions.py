"""NumPy's own errors and warnings, which isobit.numpy raises too."""

from numpy.exceptions import *  # noqa: F403
from numpy.exceptions import RankWarning as RankWarning
