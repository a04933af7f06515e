"""The layers of networks as plain functions of their parameters, optimisers and checkpoints."""

import typing as _typing

from . import _core, _namespace, _trees
from ._checkpoints import load_checkpoint as load_checkpoint
from ._checkpoints import save_checkpoint as save_checkpoint
from ._core._nn import *  # noqa: F403


class BatchNormResult(_typing.NamedTuple):
    """The normalised batch, and the running mean and variance for the next call."""

    output: _core.Array
    running_mean: _core.Array
    running_var: _core.Array


def batch_norm(
    x: _core.Array,
    /,
    running_mean: _core.Array,
    running_var: _core.Array,
    weight: _core.Array | None = None,
    bias: _core.Array | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    layout: str = "nchw",
) -> BatchNormResult:
    """Take each channel's mean and variance out of `x`: the running ones, or while `training` the batch's own."""
    parts = _core._nn._batch_norm(x, running_mean, running_var, weight, bias, training, momentum, eps, layout)
    return BatchNormResult(*parts)


def clip_grad_norm(gradients: _typing.Any, max_norm: float) -> tuple[_typing.Any, _core.Array]:
    """Scale a tree of gradients so that their norm as one vector is at most `max_norm`. Return it, and the norm before."""
    clipped, norm = _core._nn._clip_grad_norm(_trees.named(gradients), float(max_norm))
    return _trees.with_named(gradients, clipped), norm


_namespace.publish(globals())
