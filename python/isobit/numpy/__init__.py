"""NumPy's interface on isobit's engine: `import isobit.numpy as np`."""

from ._base import array as array
from ._base import asanyarray as asanyarray
from ._base import asarray as asarray
from ._base import ascontiguousarray as ascontiguousarray
from ._base import asfortranarray as asfortranarray
from ._base import copy as copy
from ._base import empty as empty
from ._base import empty_like as empty_like
from ._base import full as full
from ._base import full_like as full_like
from ._base import ndarray as ndarray
from ._base import ones as ones
from ._base import ones_like as ones_like
from ._base import zeros as zeros
from ._base import zeros_like as zeros_like
