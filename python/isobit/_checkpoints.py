"""Checkpoints of trees. The file holds each array under its path, and in a group of its own how they are nested."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._exchange import asarray
from ._trees import flatten, named, unflatten, with_named

_NESTING = "isobit.trees"


def _described(tree: Any) -> Any:
    """Return JSON's form of a tree without its arrays."""
    if isinstance(tree, Array):
        return {"array": True}
    if isinstance(tree, dict) and all(isinstance(key, str | int) for key in tree):
        return {"dict": [[key, _described(branch)] for key, branch in tree.items()]}
    if isinstance(tree, tuple | list):
        return {"list" if isinstance(tree, list) else "tuple": [_described(branch) for branch in tree]}
    if isinstance(tree, np.bool_ | np.integer | np.float16 | np.float32):
        return {"value": tree.item()}
    if tree is None or isinstance(tree, int | float | str):
        return {"value": tree}
    raise TypeError(
        f"save_checkpoint: it takes isobit arrays, numbers, text and None, in tuples, lists and dicts with text or int "
        f"keys, not this {type(tree).__name__}"
    )


def _rebuilt(description: Any, filler: Array) -> Any:
    [(kind, content)] = description.items()
    if kind == "dict":
        return {key: _rebuilt(branch, filler) for key, branch in content}
    if kind in ("list", "tuple"):
        return (list if kind == "list" else tuple)(_rebuilt(branch, filler) for branch in content)
    return filler if kind == "array" else content


def _is_flat(tree: Any) -> bool:
    return isinstance(tree, dict) and all(isinstance(key, str) and isinstance(x, Array) for key, x in tree.items())


def save_checkpoint(path: str | os.PathLike[str], checkpoint: Mapping[str, Any]) -> None:
    """Write named trees as a safetensors file, all at once or not at all. A named tuple is kept as a plain one."""
    if not isinstance(checkpoint, Mapping) or not all(isinstance(it, str) and it != _NESTING for it in checkpoint):
        raise TypeError(f"save_checkpoint: it takes a dict of trees, whose keys are text other than {_NESTING!r}")
    nesting = {group: _described(tree) for group, tree in checkpoint.items() if not _is_flat(tree)}
    groups = {group: tree for group, tree in checkpoint.items() if group not in nesting}
    for group, description in nesting.items():
        # The paths must be those of the tree that is loaded, which has no named tuples.
        form = flatten(_rebuilt(description, _core.zeros((), device="cpu")))[1]
        groups[group] = named(unflatten(form, flatten(checkpoint[group])[0]))
    if nesting:
        groups[_NESTING] = {"json": asarray(np.frombuffer(json.dumps(nesting).encode(), np.uint8), device="cpu")}
    _core._nn._save_checkpoint(path, groups)


def load_checkpoint(path: str | os.PathLike[str], *, device: _core.Device | str | None = None) -> dict[str, Any]:
    """Read what `save_checkpoint` wrote."""
    groups: dict[str, Any] = _core._nn._load_checkpoint(path, device)
    if _NESTING in groups:
        try:
            text = groups.pop(_NESTING)["json"]
            for group, description in json.loads(bytes(text.tolist())).items():
                groups[group] = with_named(_rebuilt(description, text), groups[group])
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise OSError(f"load_checkpoint: {os.fspath(path)!r}: its nesting is damaged: {error}") from error
    return groups
