"""Fused array programs with the same bits on the CPU, CUDA and OpenCL, under the names of the Array API standard."""

import math as _math

from . import _complaints, _core, _libraries, _namespace, _protocols, _signatures
from . import distributed as distributed
from . import fft as fft
from . import image as image
from . import lanes as lanes
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import signal as signal
from . import sparse as sparse
from . import tree as tree
from . import tune as tune
from ._core import *  # noqa: F403
from ._exchange import asarray as asarray
from ._exchange import from_dlpack as from_dlpack
from ._inspection import Info as _Info
from ._inspection import isdtype as isdtype
from ._loops import cond as cond
from ._loops import scan as scan
from ._loops import while_loop as while_loop
from ._numerics import numerics as numerics
from ._protocols import _restore_array as _restore_array
from ._results import HistogramResult as HistogramResult
from ._results import TopKResult as TopKResult
from ._results import UniqueAllResult as UniqueAllResult
from ._results import UniqueCountsResult as UniqueCountsResult
from ._results import UniqueInverseResult as UniqueInverseResult
from ._results import histogram as histogram
from ._results import top_k as top_k
from ._results import unique_all as unique_all
from ._results import unique_counts as unique_counts
from ._results import unique_inverse as unique_inverse
from ._transforms import VjpResult as VjpResult
from ._transforms import capture as capture
from ._transforms import checkpoint as checkpoint
from ._transforms import custom_vjp as custom_vjp
from ._transforms import grad as grad
from ._transforms import hessian as hessian
from ._transforms import jacobian as jacobian
from ._transforms import jvp as jvp
from ._transforms import value_and_grad as value_and_grad
from ._transforms import vjp as vjp
from ._transforms import vmap as vmap

__version__ = _core._version()
__array_api_version__ = "2025.12"
__array_namespace_info__ = _Info

bool = _core.DType.bool
complex = _core._complex

e = _math.e
inf = _math.inf
nan = _math.nan
newaxis = None
pi = _math.pi


def einsum(subscripts: str, /, *operands: _core.Array) -> _core.Array:
    """Sum products over the labelled axes, as NumPy does. Of several operands, the cheapest pair goes first."""
    if not isinstance(subscripts, str) or [operand for operand in operands if not isinstance(operand, _core.Array)]:
        raise TypeError("einsum: it takes a string of subscripts, then isobit arrays; use asarray")
    return _core._einsum(subscripts, operands)


for _folder in _libraries.library_folders():
    _core.add_library_folder(_folder)

_namespace.publish(globals())
_restore_array.__module__ = _Info.__module__ = __name__
_Info.__name__ = _Info.__qualname__ = "__array_namespace_info__"
for _name in ("to_device", "__array_namespace__", "__dlpack__"):
    setattr(_core.Array, _name, _signatures.inspectable(getattr(_core.Array, _name), __name__))
_core.Array.__getattr__ = _complaints.missing_method  # type: ignore[attr-defined]
_core.DType.dtype = property(_protocols.numpy_type)  # type: ignore[attr-defined]
