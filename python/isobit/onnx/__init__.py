"""Trained models in the ONNX format. `isobit.onnx.backend` has the interface of the `onnx` package."""

from .. import _namespace
from .._core._onnx import *  # noqa: F403

_namespace.publish(globals())
