"""The backend interface of the `onnx` package, which this module needs. It takes and gives NumPy's arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from .. import _core
from .._exchange import asarray
from . import Model, parse

_BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)


def _from_numpy(x: Any, device: _core.Device) -> _core.Array:
    x = np.asarray(x)
    if x.dtype == _BFLOAT16:
        return asarray(x.astype(np.float32), dtype=_core.bfloat16, device=device)
    return asarray(x, device=device)


def _to_numpy(x: _core.Array) -> Any:
    return np.asarray(x).astype(_BFLOAT16) if x.dtype == _core.bfloat16 else np.asarray(x)


class BackendRep(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, model: Model, device: _core.Device) -> None:
        self.model, self.device = model, device

    def run(self, inputs: Any, seed: int = 0, **kwargs: Any) -> tuple[Any, ...]:
        """Return the outputs, by place and by name. The inputs are a dict, a list in the model's order, or one array."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(self.model.inputs):
                raise ValueError(f"run: the model takes {len(self.model.inputs)} inputs, not {len(arrays)}")
            inputs = {info.name: x for info, x in zip(self.model.inputs, arrays, strict=True)}
        results = self.model.run({name: _from_numpy(x, self.device) for name, x in inputs.items()}, seed=seed)
        _core.eval(results)
        names = [info.name for info in self.model.outputs]
        return base.namedtupledict("Outputs", names)(*(_to_numpy(results[name]) for name in names))


class Backend(base.Backend):
    """Its devices are ONNX's, such as "CPU" and "CUDA:1", and isobit's own."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Load a model."""
        chosen = _core.Device(device.lower())
        return BackendRep(parse(model.SerializeToString(), device=chosen), chosen)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Return whether isobit has all the model's operators and types."""
        try:
            cls.prepare(model, "interp")
        except ValueError:
            return False
        return cls.supports_device(device)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Run one node, in the opset `opset_version` or the newest."""

        def infos(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
            return [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names) if name]

        graph = onnx.helper.make_graph([node], "node", infos(node.input), infos(node.output))
        opset = onnx.helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device).run(inputs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Return whether this machine has the device."""
        try:
            _core.Device(device.lower())
        except (_core.DeviceError, ValueError):
            return False
        return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
