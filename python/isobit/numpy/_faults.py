"""NumPy raises its errors at the call, where isobit would wait until the result is read."""

from .. import _core


def settled(x: _core.Array) -> _core.Array:
    """Return `x`, once any fault that it carries has been raised. Inside `vmap` or `capture` that has to wait."""
    if x.size != 0 and not _core._is_traced(x):
        _core.eval(x)
        x[(0,) * x.ndim].item()
    return x
